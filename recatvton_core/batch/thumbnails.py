"""Small copies for the gallery. They lie inside the output folder, so that it can be moved or zipped."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from PIL import Image

from ..errors import TryOnError
from ..hashing import digest
from ..imaging.colour import flatten, profile_of, to_srgb
from ..imaging.files import open_image, read_image, save_image
from .file_names import THUMBNAILS
from .record import Take

_SMALL, _CLOSE = 320, 1024  # pixels on the longer side


class Thumbnails:
    """A folder's thumbnails. Each is `thumbnails/KEY.jpg`, and an input also has `KEY-close.jpg`."""

    def __init__(self, folder: Path, hashes: Mapping[Path, str]) -> None:
        self.folder, self.hashes = folder, hashes
        self._writing: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def of_input(self, source: Path, make: bool) -> str | None:
        """The key of an input's thumbnail, or None if it has none. `make` says whether to make a missing one."""
        key = self.hashes[source][:24]
        with self._writing[close := self._path(f"{key}-close")]:
            if make and not close.exists():
                with suppress(TryOnError):  # perhaps the very fault that failed the row
                    picture = _reduced(_read(source, _CLOSE), _CLOSE)
                    save_image(_reduced(picture, _SMALL), self._path(key))
                    save_image(picture, close)
            return key if close.exists() else None

    def of_result(self, file: str, take: Take, make: bool, picture: Image.Image | None = None) -> str | None:
        """The same for a result. One that was retouched gets a new thumbnail."""
        key, source = digest(file, take.fingerprint, take.seed, take.bytes)[:24], self.folder / file
        with self._writing[path := self._path(key)], suppress(TryOnError, FileNotFoundError):
            if path.exists() and path.stat().st_mtime_ns >= source.stat().st_mtime_ns:
                return key
            if make:
                save_image(_reduced(picture or _read(source, _SMALL), _SMALL), path)
                return key
        return None

    def _path(self, key: str) -> Path:
        return self.folder / THUMBNAILS / f"{key}.jpg"


def _read(path: Path, side: int) -> Image.Image:
    with open_image(path) as image:
        image.draft(None, (3 * side // 4,) * 2)  # a JPEG decodes several times faster
        return read_image(image)


def _reduced(image: Image.Image, side: int) -> Image.Image:
    small = flatten(image).reduce(max(1, max(image.size) // side))
    small.thumbnail((side, side), Image.Resampling.BILINEAR)
    return to_srgb(small, profile_of(image))
