"""Pictures that show a user what will change."""

from PIL import Image

from .colour import flatten, profile_of, to_srgb
from .resizing import shrunk


def overlay(photo: Image.Image, mask: Image.Image) -> Image.Image:
    """A small copy of the photo, tinted where it will change."""
    small = to_srgb(shrunk(flatten(photo), 768), profile_of(photo))
    tinted = Image.blend(small, Image.new("RGB", small.size, (255, 0, 120)), 0.5)
    return Image.composite(tinted, small, mask.resize(small.size, Image.Resampling.NEAREST))


def model_view(person: Image.Image, mask: Image.Image, garment: Image.Image) -> Image.Image:
    """The framed person, tinted where the model is blind, beside the framed garment."""
    both = Image.new("RGB", (2 * person.width, person.height))
    both.paste(overlay(person, mask).resize(person.size))
    both.paste(garment, (person.width, 0))
    return both
