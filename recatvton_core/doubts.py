"""A doubt is a warning about one picture. It is logged, and also travels with the picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import log

_noted: ContextVar[list[str] | None] = ContextVar("doubts", default=None)


def doubt(message: str) -> None:
    """Log a warning about the picture in hand, and add it to whoever is `noting_doubts`."""
    log.warning("%s", message, extra={"is_doubt": True})
    if (noted := _noted.get()) is not None:
        noted.append(message)


@contextmanager
def noting_doubts() -> Iterator[list[str]]:
    """Yield a list that collects the doubts raised inside the block, on this thread."""
    noted: list[str] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)
