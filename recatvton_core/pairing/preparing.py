"""From lists of people, garments and masks to framed pairs."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from PIL import Image

from ..errors import naming_row
from ..garments.finding import Finding
from ..imaging.files import PictureSource, describe
from ..imaging.framing import FramedPerson
from ..imaging.pairs import FramedPair, Framer
from ..masking.request import MaskRequest
from ..parsing.parsers import Parsers
from ..tensor_batches import paired_up
from .reading import read_garment, read_person, refuse_if_swapped


class PreparedPair(NamedTuple):
    """One result's inputs. Pairs that share a person or a garment hold the very same object."""

    framed: FramedPerson
    garment: Image.Image
    category: str | None

    @property
    def pictures(self) -> FramedPair:
        return FramedPair.of(self.framed, self.garment)


def prepare_pairs(
    people: Sequence[PictureSource],
    masks: Sequence[PictureSource | None],
    garments: Sequence[PictureSource],
    category: str | None,
    framer: Framer,
    parsers: Parsers,
) -> list[PreparedPair]:
    """One pair for each row of the lists. A mask or a category that is None is found in the photos."""
    rows = paired_up(person=range(len(people)), mask=range(len(masks)), garment=range(len(garments)))
    unmasked = {garment for _, mask, garment in rows if masks[mask] is None}

    @cache
    def framed_garment(index: int) -> tuple[Finding, Image.Image]:
        found = read_garment(
            garments[index], parsers, category, cut_out=framer.cuts_out, needs_category=index in unmasked
        )
        return found.finding, framer.garment(found.shown)

    @cache
    def framed_person(index: int, mask_index: int, mask_category: str | None) -> FramedPerson:
        given = masks[mask_index]
        photo, mask = read_person(people[index], MaskRequest(str(mask_category)) if given is None else given, parsers)
        return framer.person(photo, mask, describe(given or mask, "mask"))

    pairs, known_people = [], set()
    for row, (person, mask, garment) in enumerate(rows):
        with naming_row(row, len(rows)):
            finding, shown = framed_garment(garment)
            if finding.worn and person not in known_people:  # looking means reading the whole photo again
                refuse_if_swapped(people[person], finding, parsers)
                known_people.add(person)
            mask_category = finding.required_category() if masks[mask] is None else None
            pairs.append(PreparedPair(framed_person(person, mask, mask_category), shown, finding.category))
    return pairs
