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

from ..doubts import noting_doubts
from ..errors import TryOnError
from ..imaging.files import describe, png_bytes, read_image
from ..imaging.framing import Framed
from ..imaging.pairs import Framer
from ..imaging.paste import paste_back
from .plan import Item
from .server import JobFailed, Unreachable

_SITTERS_KEPT, _PHOTOS_KEPT = 40, 3  # a sitter is model-sized; a photo may take hundreds of megabytes

Parse = Callable[[Image.Image], tuple[Image.Image, list[str]]]  # a photo, to its mask and any doubts


class Sitter(NamedTuple):
    path: Path
    modified: int | None
    framed: Framed
    person: bytes
    mask: bytes
    doubts: list[str]


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    sitter: Sitter | None = None
    failed_jobs: int = 0
    error: str = ""


class Sitters:
    def __init__(self, framer: Framer) -> None:
        self.framer = framer
        self._entries: OrderedDict[object, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self._photo = lru_cache(maxsize=_PHOTOS_KEPT)(_read_photo)

    def get(self, item: Item, parse: Parse) -> Sitter:
        """A person who cannot be used fails the rest of their rows at once, but not for one unlucky job."""
        with self._lock:
            entry = self._entries[item.sitter] = self._entries.pop(item.sitter, _Entry())
            if len(self._entries) > _SITTERS_KEPT:
                self._entries.popitem(last=False)
        with entry.lock:
            if entry.error:
                raise TryOnError(entry.error)
            try:
                entry.sitter = entry.sitter or self._frame(item, parse)
            except TryOnError as error:
                entry.failed_jobs += isinstance(error, JobFailed)
                if entry.failed_jobs > 1 or not isinstance(error, JobFailed | Unreachable):
                    entry.error = str(error)
                raise
            return entry.sitter

    def dressed(self, sitter: Sitter, generated: Image.Image) -> Image.Image:
        return paste_back(self._photo(sitter.path, sitter.modified), sitter.framed, generated)

    def _frame(self, item: Item, parse: Parse) -> Sitter:
        row = item.row
        modified = _modified(row.person)
        photo = self._photo(row.person, modified)
        mask, parsing_doubts = (read_image(row.mask, "mask", keep_grey=True), []) if row.mask else parse(photo)
        with noting_doubts() as doubts:
            framed = self.framer.person(photo, mask, describe(row.mask or mask, "mask"))
        pngs = png_bytes(framed.person), png_bytes(framed.mask)
        return Sitter(row.person, modified, framed, *pngs, parsing_doubts + doubts)


def _modified(path: Path) -> int | None:
    with suppress(OSError):  # reading it will say why
        return path.stat().st_mtime_ns
    return None


def _read_photo(path: Path, modified: int | None) -> Image.Image:
    photo = read_image(path, "person")
    if _modified(path) != modified:
        raise TryOnError(f"{describe(path, 'person')} was changed while its row was being made. Run again.")
    return photo
