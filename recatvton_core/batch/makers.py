"""How rows become a job, and the job's pictures become results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

from PIL import Image

from ..imaging.colour import as_srgb
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.framing import resize
from ..imaging.garment import frame_garment
from ..imaging.masks import checked
from ..terms import Size
from .plan import Item
from .server import JobFailed, Server
from .subjects import Subject, Subjects
from .workflow import Workflow, node

Result = Callable[[], Image.Image]  # finishes one picture, on whichever thread calls it

RUNNER_NODES = ("ReCatLoadUploads", "ReCatHandOver")
_PARSED_SIDE = 1536  # the parser works at a third of this, so a larger upload would only be slower


class Maker(Protocol):
    """Uploads are upright sRGB PNGs: Load Image ignores colour profiles, and its versions disagree on JPEG and EXIF."""

    batches: bool

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        """`pool` is for work that never waits on a server."""


def _run(server: Server, job: Workflow, images: list[object], count: int) -> list[Image.Image]:
    loader = job.only("ReCatLoader")  # ComfyUI drops a model as soon as one job does not mention it
    job.graph["batch result"] = node("ReCatHandOver", images=images)
    pictures = server.run(job.needed_for(loader) | job.needed_for("batch result"), "batch result")
    if len(pictures) != count:
        raise JobFailed(f"The workflow gave {len(pictures)} pictures where {count} were expected.")
    return pictures


class FramingHere:
    """For the shipped workflow. Framing and paste-back happen here, so the server sees only model-sized pictures.

    It then spends its time on the GPU whatever the photos' size, and any rows can share a batch.
    """

    batches = True

    def __init__(self, workflow: Workflow, size: Size, framing: str) -> None:
        self.workflow, self.size, self.framing = workflow, size, framing
        self._subjects = Subjects(size, framing)
        self._garment = lru_cache(maxsize=256)(self._framed_garment)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        garments = pool.map(self._garment, [item.row.garment for item in items])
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
        pictures = _run(server, job, [job.only("VAEDecode"), 0], len(items))
        return [partial(self._subjects.dressed, *each) for each in zip(subjects, pictures, strict=True)]

    def _subject(self, server: Server, item: Item) -> Subject:
        return self._subjects.get(item, partial(self._parsed, server, item.category))

    def _framed_garment(self, path: Path) -> bytes:
        return png_bytes(frame_garment(read_image(path, "garment"), self.size, self.framing))

    def _parsed(self, server: Server, category: str | None, photo: Image.Image) -> Image.Image:
        scale = min(1, _PARSED_SIDE / max(photo.size))
        small = resize(photo, (max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(png_bytes(as_srgb(small)))
        job.use_automatic_mask(category)
        job.graph["mask picture"] = node("MaskToImage", mask=job.inputs(job.encoder)["mask"])
        return _run(server, job, ["mask picture", 0], 1)[0]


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
        job.set_seed(item.seed)
        return [picture.copy for picture in _run(server, job, job.inputs(job.output)["images"], 1)]

    @staticmethod
    def _read(path: Path, role: str) -> bytes:
        image = read_image(path, role)
        return png_bytes(checked(image, image.size, describe(path, role))[0] if role == "mask" else as_srgb(image))
