"""The pictures of one call, read and framed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from ..errors import naming_row
from ..imaging.files import Picture, describe
from ..imaging.framing import Framed, frame_person
from ..imaging.garment import frame_garment
from ..tensor_batches import common_length
from ..terms import Size
from .finder import Finder

SEQUENCES = (list, tuple, range)


class Subject(NamedTuple):
    photo: Picture  # as it was given: many decoded photos would fill the memory
    framed: Framed


class Rows(NamedTuple):
    """Each list holds one item, which is shared, or one per result."""

    subjects: list[Subject]
    garments: list[Image.Image]
    categories: set[str | None]


class ModelInputs(NamedTuple):
    """Exactly what the model gets, at its own size."""

    person: Image.Image
    mask: Image.Image
    garment: Image.Image


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, SEQUENCES) else [value]


def rows_of(items: Sequence[Any], rows: slice) -> Sequence[Any]:
    """A single item is shared by every row."""
    return items if len(items) == 1 else items[rows]


def read_rows(
    finder: Finder,
    people: Sequence[Picture],
    garments: Sequence[Picture],
    masks: Sequence[Picture | None],
    category: str | None,
    cut_out: bool,
    size: Size,
    framing: str,
) -> Rows:
    findings, framed_garments = [], []
    for row, picture in enumerate(garments):
        unmasked = any(mask is None for mask in (masks if len(garments) == 1 else rows_of(masks, slice(row, row + 1))))
        with naming_row(row, len(garments)):
            garment = finder.garment(picture, category, cut_out and framing == "auto", needs_category=unmasked)
        findings.append(garment.finding)
        framed_garments.append(frame_garment(garment.shown, size, framing))

    # A person is masked and framed once for each category that they are dressed in.
    framed: dict[tuple[int, int, str | None], Subject] = {}
    subjects = []
    count = common_length(person=len(people), garment=len(garments), mask=len(masks))
    for row in range(count):
        person, mask, finding = people[row % len(people)], masks[row % len(masks)], findings[row % len(findings)]
        key = (row % len(people), row % len(masks), finding.category if mask is None else None)
        if key not in framed:
            with naming_row(row, count):
                photo, region = finder.photo_and_mask(person, mask, finding)
                name = describe(mask or region, "mask")
                framed[key] = Subject(person, frame_person(photo, region, size, framing, name))
        subjects.append(framed[key])
    return Rows(subjects[:1] if len(framed) == 1 else subjects, framed_garments, {each.category for each in findings})
