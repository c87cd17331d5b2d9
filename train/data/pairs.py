"""One example: a person, a garment, and where the clothes are. Worker processes import this, so it avoids torch."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from PIL import Image

from recatvton_core.demo.drawing import draw
from recatvton_core.errors import TryOnError
from recatvton_core.hashing import file_identity
from recatvton_core.imaging.files import describe, read_image, read_upright
from recatvton_core.imaging.pairs import FramedPair, Framer
from recatvton_core.masking.making import mask_from_parts
from recatvton_core.masking.request import MaskRequest
from recatvton_core.parsing.label_maps import to_parts

Source = Path | int  # a file, or the number of a drawing
_drawing = lru_cache(maxsize=2)(draw)


@dataclass(frozen=True)
class Pair:
    """Where one example's pictures come from."""

    name: str  # unique in its set, and safe as a file name
    person: Source
    garment: Source
    mask: Source | None
    category: str | None
    line: int = 0  # in its sheet or list
    scheme: str | None = None  # if set, `mask` is a label map in this scheme, to make the mask from

    def framed(self, framer: Framer) -> FramedPair:
        """Its pictures, framed by the same code as at inference. An error names every file that is at fault."""
        pictures, errors = [], []
        for role in ("person", "garment", "mask"):
            try:
                pictures.append(self._picture(role))
            except TryOnError as error:
                errors.append(str(error))
        if errors:
            raise TryOnError(" ".join(errors))
        person, garment, mask = pictures
        mask_name = describe(self.mask, "mask") if isinstance(self.mask, Path) else "The mask"
        return FramedPair.of(framer.person(person, mask, mask_name), framer.garment(garment))

    def fingerprint(self) -> str:
        """A digest that changes with the pictures' content, and not with where they are kept."""
        return hashlib.sha256(b"".join(map(_checksum, (self.person, self.garment, self.mask)))).hexdigest()[:32]

    def marks(self) -> tuple[str, str]:
        """Short checksums of the person's photo and of the garment's."""
        return mark_of(self.person), mark_of(self.garment)

    def _picture(self, role: str) -> Image.Image:
        source = getattr(self, role)
        if role == "mask" and self.scheme:
            name = describe(source, "label map")
            parts = to_parts(read_upright(source, "label map"), self.scheme, name)
            return mask_from_parts(parts, MaskRequest(str(self.category)), name=name)
        if isinstance(source, int):
            return getattr(_drawing(source), role)
        return read_image(source, role, keep_grey=role == "mask")


def mark_of(source: Source) -> str:
    """A short checksum of one picture."""
    return _checksum(source).hex()[:10]


def _checksum(source: Source | None) -> bytes:
    if isinstance(source, Path) and source.is_file():
        return bytes.fromhex(file_identity(source))
    return hashlib.sha256(repr(source).encode()).digest()
