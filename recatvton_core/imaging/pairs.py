"""A person and a garment as the model gets them."""

from typing import NamedTuple

from PIL import Image


class FramedPair(NamedTuple):
    """All three are at the model's size."""

    person: Image.Image
    mask: Image.Image
    garment: Image.Image
