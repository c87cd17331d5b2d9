"""A row's seeds, which are the same on every run."""

from ..hashing import digest


def seed_for(identity: str) -> int:
    """The seed of a row that names none."""
    return int(identity[:8], 16)


def next_seed(seed: int, *why: object) -> int:
    """Another seed for the same row, which is again the same on every run."""
    return seed_for(digest(seed, *why))
