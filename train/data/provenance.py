"""A checkpoint remembers the photos that it learned from, by short checksums, so that a test can avoid them."""

from collections.abc import Iterable, Mapping

_KEY = "recatvton_trained_on"


def trained_on(metadata: Mapping[str, str]) -> set[str]:
    """The marks of the photos that a file's weights learned from."""
    return set(metadata.get(_KEY, "").split())


def provenance_note(marks: Iterable[str]) -> dict[str, str]:
    """The metadata that stores such marks."""
    return {_KEY: " ".join(sorted(marks))}
