"""Identify files and values by their content."""

import hashlib
from functools import lru_cache
from pathlib import Path


def digest(*parts: object) -> str:
    """The SHA-256 of how these values print. Stored records hold such digests, so it must never change."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def file_identity(path: Path) -> str:
    """A file's SHA-256, which is read again only when its size or time changes."""
    return _identity(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=1 << 18)
def _identity(path: Path, modified: int, size: int) -> str:
    return sha256(path)
