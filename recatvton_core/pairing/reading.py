"""Read a garment's photo and a person's, and find in them whatever the user did not give."""

from dataclasses import dataclass

from PIL import Image

from ..garments.finding import Finding
from ..garments.search import find_garment
from ..imaging.files import PictureSource, describe, read_image
from ..imaging.masks import read_mask
from ..masking.automatic import mask_from_photo
from ..masking.request import MaskRequest
from ..parsing.parsers import Parsers


@dataclass(frozen=True)
class Garment:
    """A garment's photo, and what was found in it."""

    photo: Image.Image
    finding: Finding

    @property
    def category(self) -> str | None:
        """The garment's category, or None if it could not be told."""
        return self.finding.category

    @property
    def cut_out(self) -> Image.Image:
        """RGBA at the photo's size, opaque on what the model is shown as the garment."""
        return self.finding.cut_out(self.photo)

    @property
    def shown(self) -> Image.Image:
        """The product photo that the model gets, before it is scaled."""
        return self.finding.shown(self.photo)


def read_garment(
    source: PictureSource,
    parsers: Parsers,
    category: str | None,
    *,
    cut_out: bool,
    needs_category: bool,
    needs_outline: bool = False,
) -> Garment:
    """A garment's photo, and what `find_garment` finds in it."""
    photo, name = read_image(source, "garment"), describe(source, "garment")
    finding = find_garment(
        photo, parsers, category, needs_category=needs_category, needs_outline=needs_outline, cut_out=cut_out, name=name
    )
    return Garment(photo, finding)


def refuse_if_swapped(person: PictureSource, garment: Finding, parsers: Parsers) -> None:
    """Refuse a garment in the person's place. Only a garment's photo that shows someone gives cause to look."""
    if garment.worn:
        parsers.own().require_no_lone_garment(read_image(person, "person"), describe(person, "person"))


def read_person(
    source: PictureSource, mask: PictureSource | MaskRequest, parsers: Parsers
) -> tuple[Image.Image, Image.Image]:
    """A person's photo and its mask, which is read if it is a picture, and made if it is a request."""
    photo = read_image(source, "person")
    if isinstance(mask, MaskRequest):
        return photo, mask_from_photo(photo, mask, parsers, describe(source, "person"))
    return photo, read_mask(mask, photo.size)
