"""Which pairs are kept from training, to validate on."""

from collections import Counter

from recatvton_core.errors import TryOnError
from recatvton_core.hashing import digest

from .cache import Contents

_SHARE, _MOST, _FEWEST_PAIRS = 0.1, 64, 20


def usual_hold_out(contents: Contents) -> int:
    """How many pairs to hold out: a tenth, within limits. A set that has few garments has none to spare."""
    if len(set(contents.garments)) < _FEWEST_PAIRS:
        return 0
    return min(round(_SHARE * len(contents.keys)), _MOST)


def split_off(contents: Contents, hold_out: int) -> tuple[Contents, Contents]:
    """The pairs to train on, and at least `hold_out` others. No garment is in both."""
    counts, held, total = Counter(contents.garments), set(), 0
    for garment in sorted(counts, key=digest):
        if total >= hold_out:
            break
        held.add(garment)
        total += counts[garment]
    if total == len(contents.keys):
        raise TryOnError(
            f"Holding out {hold_out} of {total} pairs by garment leaves none to train on. Lower --hold-out."
        )
    return _part(contents, counts.keys() - held), _part(contents, held)


def _part(contents: Contents, garments: set[str]) -> Contents:
    def chosen(values: list[str]) -> list[str]:
        return [value for value, garment in zip(values, contents.garments, strict=False) if garment in garments]

    return Contents(
        contents.size, contents.categories, *map(chosen, (contents.keys, contents.people, contents.garments))
    )
