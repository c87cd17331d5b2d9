"""The pictures of one call, read and framed as each batch needs them. A shared one is read once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from PIL import Image

from ..imaging.files import Picture, describe, read_image
from ..imaging.framing import Framed, frame_person
from ..imaging.garment import frame_garment
from ..terms import Size

SEQUENCES = (list, tuple, range)


class Subject(NamedTuple):
    photo: Image.Image
    framed: Framed


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, SEQUENCES) else [value]


def read_subject(person: Picture, mask: Picture, size: Size, framing: str) -> Subject:
    photo = read_image(person, "person")
    return Subject(photo, frame_person(photo, read_image(mask, "mask"), size, framing, describe(mask, "mask")))


def read_garment(garment: Picture, size: Size, framing: str) -> Image.Image:
    return frame_garment(read_image(garment, "garment"), size, framing)


@dataclass
class Inputs:
    people: Sequence[Picture]
    clothes: Sequence[Picture]
    masks: Sequence[Picture | None]
    make_mask: Callable[[Image.Image], Image.Image]
    size: Size
    framing: str

    def subjects(self, rows: range) -> list[Subject]:
        """One per row, or just one if the rows share it."""
        if len(self.people) == len(self.masks) == 1:
            return [self._only_subject]
        return [self._subject(row) for row in rows]

    def garments(self, rows: range) -> list[Image.Image]:
        if len(self.clothes) == 1:
            return [self._only_garment]
        return [read_garment(self.clothes[row], self.size, self.framing) for row in rows]

    def _subject(self, row: int) -> Subject:
        person, mask = self.people[row % len(self.people)], self.masks[row % len(self.masks)]
        if mask is None:
            person = read_image(person, "person")
            mask = self.make_mask(person)
        return read_subject(person, mask, self.size, self.framing)

    @cached_property
    def _only_subject(self) -> Subject:
        return self._subject(0)

    @cached_property
    def _only_garment(self) -> Image.Image:
        return read_garment(self.clothes[0], self.size, self.framing)
