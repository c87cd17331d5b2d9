"""Each garment, looked at once by a server's parser, and then cut out and framed here."""

import io
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..errors import log
from ..garments.finding import Finding
from ..graph import node
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.garment import is_product_photo
from ..imaging.pairs import Framer
from ..parsing.overview import reduced
from .jobs import run_node
from .plan import Item
from .server import Server
from .workflow import Workflow


class Question(NamedTuple):
    """All that decides what is found in a row's garment."""

    path: Path
    category: str | None
    needs_category: bool

    @classmethod
    def of(cls, item: Item) -> "Question":
        return cls(item.row.garment, item.category, not (item.row.mask or item.category))


class Garments:
    """What has been found in each of a run's garments, and their framed pictures."""

    def __init__(self, workflow: Workflow, framer: Framer) -> None:
        self.workflow, self.framer = workflow, framer
        self._answers: dict[Question, tuple[Finding, bytes | None]] = {}  # the outlines as PNG, or they would not fit
        self._asking: defaultdict[Question, threading.Lock] = defaultdict(threading.Lock)
        self.framed = lru_cache(maxsize=256)(self._framed)

    def find(self, server: Server, questions: Sequence[Question], pool: Executor) -> list[Finding]:
        """Each question's finding, asking the server only new ones.

        They lack their outlines, which `framed` applies.
        """
        new = [each for each in dict.fromkeys(questions) if each not in self._answers]
        uploads = {
            each: pool.submit(self._first_upload, each) for each in new if self.framer.cuts_out or each.needs_category
        }
        for question in new:
            with self._asking[question]:
                if question in self._answers:
                    continue
                if question in uploads:
                    self._answers[question] = self._answer(server, question, *uploads[question].result())
                else:
                    self._answers[question] = Finding(describe(question.path, "garment"), question.category), None
        return [self._answers[question][0] for question in questions]

    def _first_upload(self, question: Question) -> tuple[bytes, bool]:
        """The PNG to ask about, and whether it is already framed.

        A product photo that needs no category is sent as the model will get it. The server then looks at it once, both
        to tell whether someone wears it and to check the result.
        """
        photo = read_image(question.path, "garment")
        if question.needs_category or not is_product_photo(photo):
            return png_bytes(reduced(photo)), False
        return png_bytes(self.framer.garment(photo)), True

    def _answer(self, server: Server, question: Question, png: bytes, is_framed: bool) -> tuple[Finding, bytes | None]:
        finding, outline = self._ask(server, question, png)
        if is_framed and (outline or finding.worn or finding.doubt):  # an outline is needed on the photo itself
            finding, outline = self._ask(server, question, png_bytes(reduced(read_image(question.path, "garment"))))
        if finding.doubt:
            log.warning("%s %s", finding.name, finding.doubt)
        return finding, outline

    def _ask(self, server: Server, question: Question, png: bytes) -> tuple[Finding, bytes | None]:
        """One job on the server. Returns its finding, and any outline as a PNG."""
        job = self.workflow.copy()
        job.graph["batch garment"] = node(
            "ReCatFindGarment",
            name=server.upload(png),
            category=question.category or "auto",
            needs_category=question.needs_category,
            cut_out=self.framer.cuts_out,
        )
        outlines, (facts,) = run_node(server, job, "batch garment")
        finding = Finding(describe(question.path, "garment"), needs_cutting=bool(outlines), **facts)
        return finding, png_bytes(outlines[0]) if outlines else None

    def _framed(self, question: Question) -> bytes:
        finding, outline = self._answers[question]
        if outline:
            finding = replace(finding, outline=Image.open(io.BytesIO(outline)))
        return png_bytes(self.framer.garment(finding.shown(read_image(question.path, "garment"))))
