"""Each person, read, masked and framed once, however many rows and threads ask."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..doubts import noting_doubts
from ..errors import TryOnError
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.framing import FramedPerson
from ..imaging.pairs import Framer
from ..imaging.paste import paste_back
from ..recent import Recent
from .connection import JobFailed, Unreachable
from .plan import Item

_UPLOADS_KEPT, _PHOTOS_KEPT = 40, 3  # an upload is model-sized; a photo may take hundreds of megabytes

Parse = Callable[[Image.Image], tuple[Image.Image, list[str]]]  # a photo, to its mask and any doubts


class PersonUpload(NamedTuple):
    """A framed person, ready to send, and what is needed to paste a result back."""

    path: Path
    modified: int | None  # the file's time when it was read
    framed: FramedPerson
    person: bytes  # PNG
    mask: bytes
    doubts: list[str]


@dataclass
class _Entry:
    """One person's upload, or why there is none."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    upload: PersonUpload | None = None
    failed_jobs: int = 0
    error: str = ""


class People:
    """The people of a run who were framed lately."""

    def __init__(self, framer: Framer) -> None:
        self.framer = framer
        self._entries = Recent[_Entry](_UPLOADS_KEPT)
        self._lock = threading.Lock()
        self._photo = lru_cache(maxsize=_PHOTOS_KEPT)(_read_photo)

    def get(self, item: Item, parse: Parse) -> PersonUpload:
        """The item's person, framed.

        One who cannot be used fails their other rows at once, but not for one unlucky job.
        """
        with self._lock:
            entry = self._entries.get_or_make(item.person_key, _Entry)
        with entry.lock:
            if entry.error:
                raise TryOnError(entry.error)
            try:
                entry.upload = entry.upload or self._frame(item, parse)
            except TryOnError as error:
                if isinstance(error, JobFailed):
                    entry.failed_jobs += 1
                may_pass = isinstance(error, JobFailed | Unreachable) and entry.failed_jobs < 2
                if not may_pass:
                    entry.error = str(error)
                raise
            return entry.upload

    def dressed(self, upload: PersonUpload, generated: Image.Image) -> Image.Image:
        """The person's photo with the generated clothes pasted back."""
        return paste_back(self._photo(upload.path, upload.modified), upload.framed, generated)

    def _frame(self, item: Item, parse: Parse) -> PersonUpload:
        row = item.row
        modified = _modified(row.person)
        photo = self._photo(row.person, modified)
        mask, parsing_doubts = (read_image(row.mask, "mask", keep_grey=True), []) if row.mask else parse(photo)
        with noting_doubts() as doubts:
            framed = self.framer.person(photo, mask, describe(row.mask or mask, "mask"))
        pngs = png_bytes(framed.person), png_bytes(framed.mask)
        return PersonUpload(row.person, modified, framed, *pngs, parsing_doubts + doubts)


def _modified(path: Path) -> int | None:
    with suppress(OSError):  # reading it will say why
        return path.stat().st_mtime_ns
    return None


def _read_photo(path: Path, modified: int | None) -> Image.Image:
    photo = read_image(path, "person")
    if _modified(path) != modified:
        raise TryOnError(f"{describe(path, 'person')} was changed while its row was being made. Run again.")
    return photo
