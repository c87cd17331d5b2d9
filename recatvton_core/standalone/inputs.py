"""The pictures of one call, read and framed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PIL import Image

from ..imaging.files import Picture, describe, read_image
from ..imaging.framing import Framed, frame_person
from ..imaging.garment import frame_garment
from ..terms import Size

SEQUENCES = (list, tuple, range)


class Subject(NamedTuple):
    photo: Picture  # as it was given: many decoded photos would fill the memory
    framed: Framed


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, SEQUENCES) else [value]


def rows_of(items: Sequence[Any], rows: slice) -> Sequence[Any]:
    """A single item is shared by every row."""
    return items if len(items) == 1 else items[rows]


def read_subject(
    person: Picture, mask: Picture | Callable[[Image.Image], Image.Image], size: Size, framing: str
) -> Subject:
    photo = read_image(person, "person")
    mask = mask(photo) if callable(mask) else mask
    return Subject(person, frame_person(photo, read_image(mask, "mask"), size, framing, describe(mask, "mask")))


def read_garment(garment: Picture, size: Size, framing: str) -> Image.Image:
    return frame_garment(read_image(garment, "garment"), size, framing)
