"""The pictures of one call, read and framed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from ..errors import naming_row
from ..imaging.files import Picture, describe
from ..imaging.framing import Framed, frame_person
from ..imaging.garment import frame_garment
from ..imaging.pairs import FramedPair
from ..tensor_batches import common_length
from ..terms import Size
from .finder import Finder

SEQUENCES = (list, tuple, range)


class Row(NamedTuple):
    """One result's inputs. Rows that share a picture hold the very same object."""

    framed: Framed
    garment: Image.Image
    category: str | None

    @property
    def pair(self) -> FramedPair:
        return FramedPair(self.framed.person, self.framed.mask, self.garment)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, SEQUENCES) else [value]


def read_rows(
    finder: Finder,
    people: Sequence[Picture],
    garments: Sequence[Picture],
    masks: Sequence[Picture | None],
    category: str | None,
    cut_out: bool,
    size: Size,
    framing: str,
) -> list[Row]:
    findings, framed_garments = [], []
    for row, picture in enumerate(garments):
        unmasked = any(mask is None for mask in (masks if len(garments) == 1 else [masks[row % len(masks)]]))
        with naming_row(row, len(garments)):
            garment = finder.garment(picture, category, cut_out and framing == "auto", needs_category=unmasked)
        findings.append(garment.finding)
        framed_garments.append(frame_garment(garment.shown, size, framing))

    # A person is masked and framed once for each category that they are dressed in.
    framed: dict[tuple[int, int, str | None], Framed] = {}
    rows = []
    count = common_length(person=len(people), garment=len(garments), mask=len(masks))
    for row in range(count):
        person, mask, finding = people[row % len(people)], masks[row % len(masks)], findings[row % len(findings)]
        key = (row % len(people), row % len(masks), finding.category if mask is None else None)
        if key not in framed:
            with naming_row(row, count):
                photo, region = finder.photo_and_mask(person, mask, finding)
                name = describe(mask or region, "mask")
                framed[key] = frame_person(photo, region, size, framing, name)
        rows.append(Row(framed[key], framed_garments[row % len(garments)], finding.category))
    return rows
