"""How a stored format grows: each new version comes with the step that reads the one before it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from .errors import TryOnError

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class StoredFormat(Generic[Stored]):
    """The versions of one kind of file that users keep."""

    upgrades: tuple[Callable[[Stored], Stored], ...] = ()  # the first turns version 1 into version 2, and so on

    @property
    def version(self) -> int:
        """The newest."""
        return len(self.upgrades) + 1

    def upgraded(self, stored: Stored, version: object, name: object) -> Stored:
        """What was stored at `version`, in the newest version's form. `name` is for the message."""
        if type(version) is not int or not 1 <= version <= self.version:
            raise TryOnError(
                f"{name} has format version {version}, and this release reads up to {self.version}. Update Re-CatVTON."
            )
        for upgrade in self.upgrades[version - 1 :]:
            stored = upgrade(stored)
        return stored
