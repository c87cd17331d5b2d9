"""Look at every picture before any long work starts."""

from collections.abc import Sequence
from functools import partial

from tqdm.auto import tqdm

from recatvton_core.errors import TryOnError
from recatvton_core.sheets import Faults
from recatvton_core.terms import Size

from .pairs import Pair
from .workers import in_parallel


def check_pairs(pairs: Sequence[Pair], size: Size, framing: str, faults: Faults) -> None:
    """Decodes and frames each pair that comes from files: only that finds a cut-off picture or an empty mask."""
    stored = [pair for pair in pairs if not isinstance(pair.person, int)]
    found = in_parallel(partial(_fault, size=size, framing=framing), stored)
    for pair, fault in zip(stored, tqdm(found, "checking", len(stored), unit="pair", delay=1), strict=True):
        if fault:
            faults.add(pair.line, fault)


def _fault(pair: Pair, size: Size, framing: str) -> str | None:
    try:
        pair.example(size, framing)
    except TryOnError as error:
        return str(error)
    return None
