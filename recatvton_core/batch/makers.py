"""How rows become a job, and the job's pictures become results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from PIL import Image

from ..imaging.colour import as_srgb
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.masks import checked
from ..parsing.overview import overview_of
from ..terms import Size
from .garments import Garments, Question
from .jobs import pictures_of
from .plan import Item
from .server import Server
from .subjects import Subject, Subjects
from .workflow import Workflow, node

RUNNER_NODES = ("ReCatLoadUploads", "ReCatFindGarment", "ReCatHandOver")


class Result(NamedTuple):
    finish: Callable[[], Image.Image]  # on whichever thread calls it
    category: str | None  # the row's own, or the one that was found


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

    def __init__(self, workflow: Workflow, size: Size, framing: str, cut_out: bool) -> None:
        self.workflow, self.size = workflow, size
        self._subjects = Subjects(size, framing)
        self._garments = Garments(workflow, size, framing, cut_out)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        questions = [Question.of(item) for item in items]
        findings = self._garments.find(server, questions, pool)
        items = [
            replace(item, category=finding.category if item.row.mask else finding.required_category())
            for item, finding in zip(items, findings, strict=True)
        ]
        garments = pool.map(self._garments.framed, questions)
        each_of = pool.map if all(item.row.mask for item in items) else map
        subjects = list(each_of(partial(self._subject, server), items))
        sent = subjects[:1] if len({item.subject for item in items}) == 1 else subjects
        job = self.workflow.copy()
        for key, pngs in (
            ("batch people", [subject.person for subject in sent]),
            ("batch mask pictures", [subject.mask for subject in sent]),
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
        pictures = pictures_of(server, job, [job.only("VAEDecode"), 0], len(items))
        return [
            Result(partial(self._subjects.dressed, subject, picture), item.category)
            for item, subject, picture in zip(items, subjects, pictures, strict=True)
        ]

    def _subject(self, server: Server, item: Item) -> Subject:
        return self._subjects.get(item, partial(self._parsed, server, item.category))

    def _parsed(self, server: Server, category: str | None, photo: Image.Image) -> Image.Image:
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(png_bytes(overview_of(photo)))
        job.set_category(category)
        job.graph["mask picture"] = node("MaskToImage", mask=job.inputs(job.encoder)["mask"])
        return pictures_of(server, job, ["mask picture", 0], 1)[0]


class AsExported:
    """For a user's workflow, which may do anything to the whole photo: one row per job, at full size."""

    batches = False

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._png = lru_cache(maxsize=6)(self._read)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        (item,), job = items, self.workflow.copy()
        garment = pool.submit(self._read, item.row.garment, "garment")
        job.inputs(job.person)["image"] = server.upload(self._png(item.row.person, "person"))
        job.inputs(job.garment)["image"] = server.upload(garment.result())
        if item.row.mask:
            job.use_mask(server.upload(self._png(item.row.mask, "mask")))
        else:
            job.use_automatic_mask(item.category)
        job.set_category(item.category)
        job.set_seed(item.seed)
        (picture,) = pictures_of(server, job, job.inputs(job.output)["images"], 1)
        return [Result(picture.copy, item.category)]

    @staticmethod
    def _read(path: Path, role: str) -> bytes:
        image = read_image(path, role)
        return png_bytes(checked(image, image.size, describe(path, role))[0] if role == "mask" else as_srgb(image))
