"""How rows become a job, and the job's pictures become results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from PIL import Image

from ..imaging.colour import as_srgb
from ..imaging.files import png_bytes, read_image
from ..imaging.masks import read_mask
from ..imaging.pairs import Framer
from ..inspecting.verdict import Verdict
from ..parsing.overview import overview_of
from .garments import Garments, Question
from .jobs import pictures_of
from .people import Sitter, Sitters
from .plan import Item
from .server import Server
from .workflow import Workflow, node


class Result(NamedTuple):
    finish: Callable[[], Image.Image]  # on whichever thread calls it
    category: str | None  # the row's own, or the one that was found
    doubts: list[str]
    verdict: Verdict | None


class Maker(Protocol):
    """Uploads are upright sRGB PNGs: Load Image ignores colour profiles, and its versions disagree on JPEG and EXIF."""

    batches: bool

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        """`pool` is for work that never waits on a server."""


class FramingHere:
    """For the shipped workflow. Framing and paste-back happen here, so the server sees only model-sized pictures.

    It then spends its time on the GPU whatever the photos' size, and any rows can share a batch.
    """

    batches = True

    def __init__(self, workflow: Workflow, framer: Framer) -> None:
        self.workflow, self.size = workflow, framer.size
        self._sitters = Sitters(framer)
        self._garments = Garments(workflow, framer)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        questions = [Question.of(item) for item in items]
        findings = self._garments.find(server, questions, pool)
        items = [
            replace(item, category=finding.category if item.row.mask else finding.required_category())
            for item, finding in zip(items, findings, strict=True)
        ]
        garments = pool.map(self._garments.framed, questions)
        each_of = pool.map if all(item.row.mask for item in items) else map
        sitters = list(each_of(partial(self._sitter, server), items))
        sent = sitters[:1] if len({item.sitter for item in items}) == 1 else sitters
        job = self.workflow.copy()
        for key, pngs in (
            ("batch people", [sitter.person for sitter in sent]),
            ("batch mask pictures", [sitter.mask for sitter in sent]),
            ("batch garments", list(garments)),
        ):
            job.graph[key] = node("ReCatLoadUploads", names=" ".join(map(server.upload, pngs)))
        job.graph["batch masks"] = node("ImageToMask", image=["batch mask pictures", 0], channel="red")
        del job.inputs(job.encoder)["garment_mask"]
        job.override(
            "GarmentConcatEncode",
            person=["batch people", 0],
            mask=["batch masks", 0],
            garment=["batch garments", 0],
            width=self.size.width,
            height=self.size.height,
            framing="whole",
        )
        job.override("ReCatSampler", seeds=" ".join(str(item.seed) for item in items))
        categories = [item.category for item in items] if server.checks else []
        handed = pictures_of(server, job, [job.only("VAEDecode"), 0], len(items), categories)
        results = []
        for row, (item, sitter, finding) in enumerate(zip(items, sitters, findings, strict=True)):
            doubts = [*sitter.doubts, f"The garment {finding.doubt}"] if finding.doubt else sitter.doubts
            finish = partial(self._sitters.dressed, sitter, handed.pictures[row])
            verdict = handed.verdicts[row] if handed.verdicts else None
            results.append(Result(finish, item.category, doubts + handed.doubts, verdict))
        return results

    def _sitter(self, server: Server, item: Item) -> Sitter:
        return self._sitters.get(item, partial(self._parsed, server, item.category))

    def _parsed(self, server: Server, category: str | None, photo: Image.Image) -> tuple[Image.Image, list[str]]:
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(png_bytes(overview_of(photo)))
        job.set_category(category)
        job.graph["mask picture"] = node("MaskToImage", mask=job.inputs(job.encoder)["mask"])
        (mask,), doubts, _ = pictures_of(server, job, ["mask picture", 0], 1)
        return mask, doubts


class AsExported:
    """For a user's workflow, which may do anything to the whole photo: one row per job, at full size."""

    batches = False

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._photo = lru_cache(maxsize=6)(_read)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        (item,), job = items, self.workflow.copy()
        garment, (person, size) = (
            pool.submit(_read, item.row.garment, "garment"),
            self._photo(item.row.person, "person"),
        )
        job.inputs(job.person)["image"] = server.upload(person)
        job.inputs(job.garment)["image"] = server.upload(garment.result()[0])
        if mask := item.row.mask:  # at the photo's size, as the loader's own MASK would be
            region = read_mask(mask, size)
            job.use_mask(server.upload(png_bytes(region.resize(size, Image.Resampling.NEAREST))))
        else:
            job.use_automatic_mask(item.category)
        job.set_category(item.category)
        job.set_seed(item.seed)
        images = job.inputs(job.output)["images"]
        (picture,), doubts, verdicts = pictures_of(server, job, images, 1, [item.category] if server.checks else [])
        return [Result(picture.copy, item.category, doubts, verdicts[0] if verdicts else None)]


def _read(path: Path, role: str) -> tuple[bytes, tuple[int, int]]:
    image = as_srgb(read_image(path, role))
    return png_bytes(image), image.size
