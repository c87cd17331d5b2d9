"""Each person, read, masked and framed once, however many rows and threads ask."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..errors import TryOnError
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.framing import Framed, frame_person
from ..imaging.paste import paste_back
from ..terms import Size
from .plan import Item
from .server import JobFailed, Unreachable

_SUBJECTS_KEPT, _PHOTOS_KEPT = 40, 3  # a subject is model-sized; a photo may take hundreds of megabytes


class Subject(NamedTuple):
    path: Path
    modified: int | None
    framed: Framed
    person: bytes
    mask: bytes


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    subject: Subject | None = None
    failed_jobs: int = 0
    error: str = ""


class Subjects:
    def __init__(self, size: Size, framing: str) -> None:
        self.size, self.framing = size, framing
        self._entries: OrderedDict[object, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self._photo = lru_cache(maxsize=_PHOTOS_KEPT)(_read_photo)

    def get(self, item: Item, parse: Callable[[Image.Image], Image.Image]) -> Subject:
        """A person who cannot be used fails the rest of their rows at once, but not for one unlucky job."""
        with self._lock:
            entry = self._entries[item.subject] = self._entries.pop(item.subject, _Entry())
            if len(self._entries) > _SUBJECTS_KEPT:
                self._entries.popitem(last=False)
        with entry.lock:
            if entry.error:
                raise TryOnError(entry.error)
            try:
                entry.subject = entry.subject or self._frame(item, parse)
            except TryOnError as error:
                entry.failed_jobs += isinstance(error, JobFailed)
                if entry.failed_jobs > 1 or not isinstance(error, JobFailed | Unreachable):
                    entry.error = str(error)
                raise
            return entry.subject

    def dressed(self, subject: Subject, generated: Image.Image) -> Image.Image:
        return paste_back(self._photo(subject.path, subject.modified), subject.framed, generated)

    def _frame(self, item: Item, parse: Callable[[Image.Image], Image.Image]) -> Subject:
        row = item.row
        modified = _modified(row.person)
        photo = self._photo(row.person, modified)
        mask = read_image(row.mask, "mask") if row.mask else parse(photo)
        framed = frame_person(photo, mask, self.size, self.framing, describe(row.mask or mask, "mask"))
        return Subject(row.person, modified, framed, png_bytes(framed.person), png_bytes(framed.mask))


def _modified(path: Path) -> int | None:
    with suppress(OSError):  # reading it will say why
        return path.stat().st_mtime_ns
    return None


def _read_photo(path: Path, modified: int | None) -> Image.Image:
    photo = read_image(path, "person")
    if _modified(path) != modified:
        raise TryOnError(f"{describe(path, 'person')} was changed while its row was being made. Run again.")
    return photo
