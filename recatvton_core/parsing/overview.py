"""All that our parser sees of a photo. The batch runner uploads no more, and does without torch."""

from PIL import Image

from ..imaging.colour import flatten, profile_of, to_srgb

SIDE = 1536  # at most. That leaves enough for a closer look at someone far away


def reduced(photo: Image.Image) -> Image.Image:
    """The photo in sRGB, averaged down by a whole factor until it fits `SIDE`."""
    return to_srgb(photo.reduce(-(-max(photo.size) // SIDE)), profile_of(photo))


def overview_of(photo: Image.Image) -> Image.Image:
    """The photo as the parser takes it: reduced, and opaque."""
    return flatten(reduced(photo))
