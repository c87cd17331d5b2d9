"""How rows become a job, and the job's pictures become results."""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

from PIL import Image

from ..errors import TryOnError
from ..imaging.colour import flatten, profile_of, to_srgb
from ..imaging.files import describe, read_image
from ..imaging.framing import Framed, frame_person, resize
from ..imaging.garment import frame_garment
from ..imaging.masks import checked
from ..imaging.paste import paste_back
from ..terms import Size
from .plan import Item
from .server import JobFailed, Server, Unreachable
from .workflow import Workflow, node

Result = Callable[[], Image.Image]  # finishes one picture, on whichever thread calls it

_PARSED_SIDE = 1536  # the parser works at a third of this, so a larger upload would only be slower
_SUBJECTS_KEPT = 6


class Maker(Protocol):
    batches: bool

    def make(self, server: Server, items: Sequence[Item]) -> list[Result]:
        """The items share one subject."""


def as_png(image: Image.Image) -> bytes:
    """Upright sRGB pixels, since ComfyUI ignores colour profiles and its versions disagree on JPEG and EXIF."""
    to_srgb(image, profile_of(image)).save(buffer := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
    return buffer.getvalue()


def _run(server: Server, workflow: Workflow, output: str, count: int) -> list[Image.Image]:
    """Through ComfyUI's temporary folder, so that its output folder does not fill up."""
    workflow.graph["batch result"] = node("PreviewImage", images=workflow.inputs(output)["images"])
    pictures = server.run(workflow.needed_for("batch result"), "batch result")
    if len(pictures) != count:
        raise JobFailed(f"The workflow gave {len(pictures)} pictures where {count} were expected.")
    return pictures


@dataclass
class _Subject:
    lock: threading.Lock = field(default_factory=threading.Lock)
    ready: tuple[Image.Image, Framed, bytes, bytes] | None = None
    error: TryOnError | None = None


class FramingHere:
    """For the shipped workflow. Framing and paste-back happen here, so the server sees only model-sized pictures.

    It then spends its time on the GPU whatever the photos' size, and rows can share a batch.
    """

    batches = True

    def __init__(self, workflow: Workflow, size: Size, framing: str) -> None:
        self.workflow, self.size, self.framing = workflow, size, framing
        self._subjects: OrderedDict[Any, _Subject] = OrderedDict()
        self._lock = threading.Lock()
        self._garment = lru_cache(maxsize=256)(self._framed_garment)

    def make(self, server: Server, items: Sequence[Item]) -> list[Result]:
        photo, framed, person, mask = self._subject(server, items[0])
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(person)
        job.use_mask(server.upload(mask))
        names = " ".join(server.upload(self._garment(item.row.garment)) for item in items)
        job.graph["batch garments"] = node("ReCatLoadUploads", names=names)
        del job.inputs(job.encoder)["garment_mask"]
        job.override(
            "GarmentConcatEncode",
            garment=["batch garments", 0],
            width=self.size.width,
            height=self.size.height,
            framing="whole",
        )
        job.override("ReCatSampler", seeds=" ".join(str(item.seed) for item in items))
        job.inputs(job.output)["images"] = [job.only("VAEDecode"), 0]
        return [partial(paste_back, photo, framed, picture) for picture in _run(server, job, job.output, len(items))]

    def _framed_garment(self, path: Path) -> bytes:
        return as_png(frame_garment(read_image(path, "garment"), self.size, self.framing))

    def _subject(self, server: Server, item: Item) -> tuple[Image.Image, Framed, bytes, bytes]:
        """Read, parsed and framed once, by whichever thread comes first."""
        with self._lock:
            subject = self._subjects[item.subject] = self._subjects.pop(item.subject, _Subject())
            if len(self._subjects) > _SUBJECTS_KEPT:
                self._subjects.popitem(last=False)
        with subject.lock:
            if subject.error:
                raise TryOnError(str(subject.error))
            if subject.ready is None:
                try:
                    photo, path = read_image(item.row.person, "person"), item.row.mask
                    mask = read_image(path, "mask") if path else self._parsed(server, photo, item.category)
                    framed = frame_person(photo, mask, self.size, self.framing, describe(path or mask, "mask"))
                except TryOnError as error:
                    subject.error = None if isinstance(error, Unreachable) else error
                    raise
                subject.ready = (photo, framed, as_png(framed.person), as_png(framed.mask))
            return subject.ready

    def _parsed(self, server: Server, photo: Image.Image, category: str | None) -> Image.Image:
        scale = min(1, _PARSED_SIDE / max(photo.size))
        small = resize(flatten(photo), (max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(as_png(small))
        job.use_automatic_mask(category)
        job.graph["mask picture"] = node("MaskToImage", mask=job.inputs(job.encoder)["mask"])
        job.inputs(job.output)["images"] = ["mask picture", 0]
        return _run(server, job, job.output, 1)[0]


class AsExported:
    """For a user's workflow, which may do anything to the whole photo: one row per job, at full size."""

    batches = False

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._png = lru_cache(maxsize=_SUBJECTS_KEPT)(self._read)

    def make(self, server: Server, items: Sequence[Item]) -> list[Result]:
        (item,), job = items, self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(self._png(item.row.person, "person"))
        job.inputs(job.garment)["image"] = server.upload(self._read(item.row.garment, "garment"))
        if item.row.mask:
            job.use_mask(server.upload(self._png(item.row.mask, "mask")))
        else:
            job.use_automatic_mask(item.category)
        job.set_seed(item.seed)
        return [picture.copy for picture in _run(server, job, job.output, 1)]

    @staticmethod
    def _read(path: Path, role: str) -> bytes:
        image = read_image(path, role)
        return as_png(checked(image, image.size, describe(path, role))[0] if role == "mask" else flatten(image))
