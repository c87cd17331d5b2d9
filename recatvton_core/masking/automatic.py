"""The automatic mask."""

from PIL import Image

from ..parsing.parsers import Parsers
from .making import mask_from_parts
from .request import MaskRequest


def mask_from_photo(
    photo: Image.Image, request: MaskRequest, parsers: Parsers, name: str = "The person"
) -> Image.Image:
    """The mask for a photo, at its size, from the parts that a parser finds in it."""
    return mask_from_parts(parsers.for_people().parts(photo, name), request, photo.size, name)
