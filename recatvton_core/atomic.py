"""Write whole files or none, and keep a folder to one writer at a time."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from .errors import TryOnError

_SCRATCH_GLOB = ".*.partial"
_PAUSES = (0.02, 0.1, 0.5, 1, 2, 0)  # seconds


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(path.parent.absolute())
    # A folder, so that it also holds whatever temporary file a library puts beside ours.
    folder = path.with_name(f".{uuid.uuid4().hex}.partial")
    with _claimed(folder):
        folder.mkdir()
        scratch = folder / "new"
        scratch.touch()
        permissions = scratch.stat().st_mode
        yield scratch
        scratch.chmod(permissions)  # safetensors makes its files private, which hides them from a server's user
        with scratch.open("r+b") as written:  # Windows flushes only handles that may write
            os.fsync(written.fileno())
        move(scratch, path)


@contextmanager
def _claimed(scratch: Path) -> Iterator[None]:
    """Hold a scratch folder's lock, and remove both afterwards. The system frees the lock if this process is killed."""
    from filelock import FileLock

    lock = FileLock(scratch.with_name(scratch.name + ".lock"))
    lock.acquire(timeout=0)
    try:
        yield
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            scratch.unlink()  # if it is a file
        lock.release()
        with suppress(OSError):
            os.unlink(lock.lock_file)


def sweep(folder: Path) -> None:
    """Remove what killed saves have left in the folder, and nothing that is still being written."""
    for scratch in folder.glob(_SCRATCH_GLOB):
        if re.fullmatch(r"\.[0-9a-f]{32}\.partial", scratch.name):
            with suppress(OSError), _claimed(scratch):  # a lock that is taken raises one too
                pass


_sweep_once = cache(sweep)  # listing a folder for each of 10,000 files would take too long


def move(source: Path, target: Path) -> None:
    """Rename a file over another.

    Windows refuses while any program has either open, as a virus scanner does for a moment, so this tries for a few
    seconds.
    """
    for pause in _PAUSES:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    visible = target if source.parent.match(_SCRATCH_GLOB) else source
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
        sweep(folder)
        yield
    finally:
        lock.release()
