"""The automatic mask."""

from PIL import Image

from ..parsing.parsers import Parsers
from .fit import Fit
from .making import mask_from_parts


def mask_from_photo(photo: Image.Image, fit: Fit, parsers: Parsers, name: str = "The person") -> Image.Image:
    return mask_from_parts(parsers.for_people().parts(photo, name), fit, photo.size, name)
