"""Find the pairs that cannot be read, and those that are not pairs."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from recatvton_core.batch.input_files import check_files
from recatvton_core.errors import TryOnError
from recatvton_core.imaging.pairs import FramedPair, Framer
from recatvton_core.imaging.regions import to_region
from recatvton_core.inspecting.cloth import cloth_in
from recatvton_core.inspecting.inspection import compare_cloth
from recatvton_core.parsing.own import OwnParser, Survey
from recatvton_core.parsing.parts import CLOTHES, Part
from recatvton_core.sheets import Faults, Row

from .pairs import Pair
from .workers import in_parallel

UNCOVERED = "The mask leaves part of the garment uncovered."
_MOST_FACE, _LEAST_GARMENT = 0.5, 0.85  # that a person's mask covers


def readable(pairs: Sequence[Pair], faults: Faults) -> list[Pair]:
    """The pairs whose files look whole. This decodes no photo, so it answers before any long work."""
    rows = {}
    for pair in pairs:
        if isinstance(pair.person, Path) and isinstance(pair.garment, Path):
            mask = pair.mask if isinstance(pair.mask, Path) and not pair.scheme else None
            rows[pair] = Row(pair.line, pair.person, pair.garment, mask)
    bad = check_files(list(rows.values()), faults)
    return [pair for pair in pairs if rows.get(pair) not in bad]


def framed_pairs(pairs: Sequence[Pair], framer: Framer, faults: Faults) -> Iterator[tuple[Pair, FramedPair]]:
    """Each pair that can be framed, with its pictures. The others go to `faults`."""
    outcomes = in_parallel(partial(_framed_or_fault, framer=framer), pairs)
    for pair, outcome in zip(pairs, outcomes, strict=True):
        if isinstance(outcome, str):
            faults.add(pair.line, outcome)
        else:
            yield pair, outcome


def _framed_or_fault(pair: Pair, framer: Framer) -> FramedPair | str:
    try:
        return pair.framed(framer)
    except TryOnError as error:
        return str(error)


def flags_of(pair: Pair, framed: FramedPair, parser: OwnParser) -> list[str]:
    """The reasons why it may be no pair. What is certainly none is an error."""
    worn, wanted = cloth_in(parser, framed.person, pair.category), cloth_in(parser, framed.garment, pair.category)
    survey = worn.glance.survey
    if survey.scene in CLOTHES and wanted.glance.survey.scene == "person":
        raise TryOnError(
            f"The person {pair.person} shows a garment, and the garment a person. Are the columns swapped?"
        )
    mask = worn.view_of(framed.mask)
    if _covers_face(mask, survey):
        raise TryOnError(
            f"The mask {pair.mask} covers the face. Is it the garment's outline, and not the person's mask?"
        )
    flags = compare_cloth(worn, wanted).flags
    if pair.category and worn.is_found and to_region(mask)[worn.region].mean() < _LEAST_GARMENT:
        return [*flags, UNCOVERED]
    return flags


def _covers_face(mask: Image.Image, survey: Survey) -> bool:
    face = survey.chance_of(Part.FACE) > 0.8
    covered = np.asarray(mask.resize(face.shape[::-1], Image.Resampling.BOX)) / 255
    return bool(face.sum() > 8 and covered[face].mean() > _MOST_FACE)
