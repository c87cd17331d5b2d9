"""Whole files or none, and one writer at a time."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import TryOnError

_PARTIAL_GLOB = ".*.partial"
_PAUSES = (0.02, 0.1, 0.5, 1, 2, 0)  # seconds


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.touch()
        permissions = scratch.stat().st_mode
        yield scratch
        scratch.chmod(permissions)  # safetensors makes its files private, which hides them from a server's user
        with scratch.open("r+b") as written:  # Windows flushes only handles that may write
            os.fsync(written.fileno())
        move(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, which a virus scanner does for a moment."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    visible = target if source.match(_PARTIAL_GLOB) else source
    raise TryOnError(f"{visible} is open in another program, or is read-only. Close it, and run again.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def sole_user(folder: Path) -> Iterator[None]:
    """Keep a second run out of a folder. The system frees the lock if this process is killed."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise TryOnError(f"Another run is using {folder}. Wait for it, or choose another folder.") from error
    try:
        for leftover in folder.glob(_PARTIAL_GLOB):
            leftover.unlink()
        yield
    finally:
        lock.release()
