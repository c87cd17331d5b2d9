"""How the project tells users about problems."""

import logging
from collections.abc import Collection, Sequence

log = logging.getLogger("recatvton")


class TryOnError(ValueError):
    """A problem that the user can fix. The message names the input, what was found and what to do."""


class MissingWeights(TryOnError):
    """Weights are not on disk, and could not be fetched."""


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise TryOnError(f"Unknown {what} {value!r}. Choose one of: {', '.join(choices)}.")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], limit: int = 3) -> str:
    """The first few of a list that may be long, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
