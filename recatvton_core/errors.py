"""How the project tells users about problems."""

import logging
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager

log = logging.getLogger("recatvton")


class TryOnError(ValueError):
    """A problem that the user can fix. The message names the input, what was found and what to do."""


class MissingWeights(TryOnError):
    """Weights are not on disk, and could not be fetched. `releases` are those that the message names."""

    def __init__(self, message: str, *releases: str) -> None:
        super().__init__(message)
        self.releases = releases


def announce_wait(message: str) -> None:
    """Say why nothing seems to happen. The editor shows this too."""
    log.info("%s", message, extra={"is_wait": True})


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise TryOnError(f"Unknown {what} {value!r}. Choose one of: {', '.join(choices)}.")


def require_within(what: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside these bounds, and NaN."""
    if not low <= value <= high:
        bounds = f"from {low} to {high}" if math.isfinite(high) else f"at least {low}"
        raise TryOnError(f"{what} must be {bounds}, not {value}.")


@contextmanager
def naming_row(row: int, count: int) -> Iterator[None]:
    """Make an error inside the block say which image of a batch it is about. `row` counts from 0."""
    try:
        yield
    except TryOnError as error:
        if count == 1 or isinstance(error, MissingWeights):
            raise
        raise TryOnError(f"Image {row + 1} of {count}: {error}") from error
