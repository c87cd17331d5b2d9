"""Find the pairs that cannot be read, and those that are not pairs."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from recatvton_core.batch.input_files import check_files
from recatvton_core.errors import TryOnError
from recatvton_core.imaging.masks import to_region
from recatvton_core.imaging.pairs import FramedPair
from recatvton_core.inspecting.cloth import cloth_in
from recatvton_core.inspecting.inspection import compare
from recatvton_core.parsing.own import OwnParser
from recatvton_core.parsing.parts import CLOTHES, Part
from recatvton_core.sheets import Faults, Row
from recatvton_core.terms import Size

from .pairs import Pair
from .workers import in_parallel

UNCOVERED = "The mask leaves part of the garment uncovered."
_MOST_FACE, _LEAST_GARMENT = 0.5, 0.85  # that a person's mask covers


def readable(pairs: Sequence[Pair], faults: Faults) -> list[Pair]:
    """Those whose files look whole. This decodes no photo, so it answers before any long work."""
    rows = {
        pair: Row(
            pair.line, pair.person, pair.garment, None if pair.scheme else Path(str(pair.mask)) if pair.mask else None
        )
        for pair in pairs
        if isinstance(pair.person, Path) and isinstance(pair.garment, Path)
    }
    bad = check_files(list(rows.values()), faults)
    return [pair for pair in pairs if rows.get(pair) not in bad]


def framed_pairs(pairs: Sequence[Pair], size: Size, framing: str, faults: Faults) -> Iterator[tuple[Pair, FramedPair]]:
    """Each that can be framed. The others go to `faults`."""
    for pair, found in zip(
        pairs, in_parallel(partial(_framed_or_fault, size=size, framing=framing), pairs), strict=True
    ):
        if isinstance(found, str):
            faults.add(pair.line, found)
        else:
            yield pair, found


def _framed_or_fault(pair: Pair, size: Size, framing: str) -> FramedPair | str:
    try:
        return pair.example(size, framing)
    except TryOnError as error:
        return str(error)


def flags_of(pair: Pair, framed: FramedPair, parser: OwnParser) -> list[str]:
    """Why it may be no pair. What is certainly none is an error."""
    worn, wanted = cloth_in(parser, framed.person, pair.category), cloth_in(parser, framed.garment, pair.category)
    survey = worn.glance.survey
    if survey.scene in CLOTHES and wanted.glance.survey.scene == "person":
        raise TryOnError(
            f"The person {pair.person} shows a garment, and the garment a person. Are the columns swapped?"
        )
    mask = worn.view_of(framed.mask)
    face = survey.chance_of(Part.FACE) > 0.8
    if (
        face.sum() > 8
        and np.asarray(mask.resize(face.shape[::-1], Image.Resampling.BOX))[face].mean() > 255 * _MOST_FACE
    ):
        raise TryOnError(
            f"The mask {pair.mask} covers the face. Is it the garment's outline, and not the person's mask?"
        )
    is_covered = not (pair.category and worn.is_found) or to_region(mask)[worn.region].mean() >= _LEAST_GARMENT
    return compare(worn, wanted).flags + ([] if is_covered else [UNCOVERED])
