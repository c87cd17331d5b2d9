"""How rows become a job, and the job's pictures become results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from PIL import Image

from ..graph import node
from ..imaging.colour import as_srgb
from ..imaging.files import png_bytes, read_image
from ..imaging.masks import read_mask
from ..imaging.pairs import Framer
from ..inspecting.verdict import Verdict
from ..parsing.overview import overview_of
from .garments import Garments, Question
from .jobs import pictures_of
from .mask_wiring import use_automatic_mask, use_mask
from .people import People, PersonUpload
from .plan import Item
from .server import Server
from .workflow import Workflow


class Result(NamedTuple):
    """One row's result, before it is pasted back and saved."""

    finish: Callable[[], Image.Image]  # on whichever thread calls it
    category: str | None  # the row's own, or the one that was found
    doubts: list[str]
    verdict: Verdict | None


class Maker(Protocol):
    """Turns rows into a job, and its pictures into results.

    Uploads are upright sRGB PNGs: Load Image ignores colour profiles, and its versions disagree on JPEG and EXIF.
    """

    batches: bool

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        """One result for each item. `pool` is for work that never waits on a server."""


class FramingHere:
    """The maker for the shipped workflow, which frames and pastes back on this machine.

    The server sees only model-sized pictures. So it spends its time on the GPU whatever the photos' size, and any rows
    can share a batch.
    """

    batches = True

    def __init__(self, workflow: Workflow, framer: Framer) -> None:
        self.workflow, self.size = workflow, framer.size
        self._people = People(framer)
        self._garments = Garments(workflow, framer)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        questions = [Question.of(item) for item in items]
        findings = self._garments.find(server, questions, pool)
        items = [
            replace(item, category=finding.category if item.row.mask else finding.required_category())
            for item, finding in zip(items, findings, strict=True)
        ]
        garments = pool.map(self._garments.framed, questions)
        # A person with no mask waits on the server, which the pool's threads may not.
        each_of = pool.map if all(item.row.mask for item in items) else map
        uploads = list(each_of(partial(self._upload, server), items))
        sent = uploads[:1] if len({item.person_key for item in items}) == 1 else uploads
        job = self.workflow.copy()
        for key, pngs in (
            ("batch people", [upload.person for upload in sent]),
            ("batch mask pictures", [upload.mask for upload in sent]),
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
        for row, (item, upload, finding) in enumerate(zip(items, uploads, findings, strict=True)):
            doubts = [*upload.doubts, f"The garment {finding.doubt}"] if finding.doubt else upload.doubts
            finish = partial(self._people.dressed, upload, handed.pictures[row])
            verdict = handed.verdicts[row] if handed.verdicts else None
            results.append(Result(finish, item.category, doubts + handed.doubts, verdict))
        return results

    def _upload(self, server: Server, item: Item) -> PersonUpload:
        return self._people.get(item, partial(self._parsed, server, item.category))

    def _parsed(self, server: Server, category: str | None, photo: Image.Image) -> tuple[Image.Image, list[str]]:
        """The server's automatic mask for a photo, and its doubts."""
        job = self.workflow.copy()
        job.inputs(job.person)["image"] = server.upload(png_bytes(overview_of(photo)))
        job.set_category(category)
        job.graph["mask picture"] = node("MaskToImage", mask=job.inputs(job.encoder)["mask"])
        (mask,), doubts, _ = pictures_of(server, job, ["mask picture", 0], 1)
        return mask, doubts


class AsExported:
    """The maker for a user's workflow, which may do anything to the whole photo: one row per job, at full size."""

    batches = False

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._photo = lru_cache(maxsize=6)(_read)

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        (item,), job = items, self.workflow.copy()
        garment = pool.submit(_read, item.row.garment, "garment")
        person, size = self._photo(item.row.person, "person")
        job.inputs(job.person)["image"] = server.upload(person)
        job.inputs(job.garment)["image"] = server.upload(garment.result()[0])
        if mask := item.row.mask:  # at the photo's size, as the loader's own MASK would be
            region = read_mask(mask, size)
            use_mask(job, server.upload(png_bytes(region.resize(size, Image.Resampling.NEAREST))))
        else:
            use_automatic_mask(job, item.category)
        job.set_category(item.category)
        job.set_seed(item.seed)
        images = job.inputs(job.output)["images"]
        (picture,), doubts, verdicts = pictures_of(server, job, images, 1, [item.category] if server.checks else [])
        return [Result(picture.copy, item.category, doubts, verdicts[0] if verdicts else None)]


def _read(path: Path, role: str) -> tuple[bytes, tuple[int, int]]:
    image = as_srgb(read_image(path, role))
    return png_bytes(image), image.size
