"""Where each row of a plan stands in its output folder."""

from collections.abc import Iterable
from dataclasses import replace
from os.path import splitext
from typing import NamedTuple

from .deliverables import Deliverables
from .file_names import REJECTED, same_file_key
from .fingerprints import Fingerprints
from .lasting_names import settle_names
from .plan import Item, Plan
from .preflight import ServerWeights
from .record import Record, Take
from .seeds import next_seed
from .workflow import Workflow

DONE, FAILED, PENDING = "done", "failed", "pending"


class Outcome(NamedTuple):
    """What has become of one row."""

    status: str = PENDING
    error: str = ""
    take: Take | None = None  # if it is done

    @property
    def flags(self) -> list[str]:
        """What its check found, and the doubts that were raised on the way."""
        return [*self.take.failings, *self.take.doubts] if self.take else []

    def category_of(self, item: Item) -> str | None:
        """The category that the picture was made for, or else the one that the row asks for."""
        return self.take.category if self.take and self.take.category else item.category

    def seed_of(self, item: Item) -> int:
        """The seed that the picture was made with, which a retake changes, or else the row's own."""
        return self.take.seed if self.take and self.take.seed is not None else item.seed


class Ledger:
    """Each row's file, fingerprint and outcome. Making one moves no picture: `bring_back` and `reject` do."""

    def __init__(self, plan: Plan, record: Record, workflow: Workflow, weights: ServerWeights) -> None:
        self.plan, self.record, self.deliverables = plan, record, Deliverables(record)
        self.hashes = record.content_hashes({path for item in plan.items for path in item.row.files})
        self._fingerprints = Fingerprints(workflow, weights, self.hashes, record.first_loras)
        self._named, names = settle_names(plan.items, record.names, self._made_before)
        self.deliverables.require_no_strangers([item.file for item in self._named])
        record.put_names(names)
        self.restorable: dict[str, str] = {}  # the path in `outdated` of each file's right take
        self._assess()

    @property
    def missing(self) -> list[Item]:
        """One item for each file that must be made."""
        return [
            item
            for file, item in self.by_file.items()
            if self.outcomes[file].status != DONE and file not in self.restorable
        ]

    def due_for_retake(self, number: int) -> list[Item]:
        """The items whose pictures failed their check, have had fewer retakes than `number`, and are not retouched."""
        takes = ((item, self.outcomes[file].take) for file, item in self.by_file.items())
        return [item for item, take in takes if take and take.failings and take.retakes < number and not take.retouched]

    def rejections_of(self, item: Item) -> int:
        """How many of this row's pictures have been rejected."""
        return self.record.names[_key(item.file)].rejections

    def bring_back(self) -> int:
        """Restore the pictures that were set aside under other settings. Returns how many."""
        restored = 0
        for file, path in self.restorable.items():
            if take := self.deliverables.current(path, self._fingerprints.of(self.by_file[file])):
                take = replace(take, fingerprint=self.fingerprint[file])
                self.deliverables.restore(path, file, take)
                self.outcomes[file], restored = Outcome(DONE, take=take), restored + 1
        self.restorable = {}
        return restored

    def reject(self, files: Iterable[str], move_files: bool = True) -> None:
        """Give these rows new seeds for good, and move their pictures, in every format, to `rejected`."""
        keys = {_key(file) for file in files}
        for path in [path for path in self.record.takes if move_files and "/" not in path and _key(path) in keys]:
            self.deliverables.set_aside(path, REJECTED, for_good=True)
        names = (self.record.names[key] for key in keys)
        self.record.put_names([name._replace(rejections=name.rejections + 1) for name in names])
        self._assess()

    def _assess(self) -> None:
        """Compare every row with what the folder holds."""
        self.items = [self._reseeded(item) for item in self._named]
        self.by_file = {item.file: item for item in self.items}
        self.fingerprint: dict[str, str] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.restorable = {}
        changed = {}
        for file, item in self.by_file.items():
            fingerprints = self._fingerprints.of(item)
            self.fingerprint[file], self.outcomes[file] = fingerprints[0], Outcome()
            if take := self.deliverables.current(file, fingerprints):
                take = replace(take, fingerprint=fingerprints[0])
                self.outcomes[file] = Outcome(DONE, take=take)
                if take != self.record.takes[file]:
                    changed[file] = take
            elif path := self.deliverables.outdated(file, fingerprints):
                self.restorable[file] = path
        self.record.put_takes(changed)

    def _reseeded(self, item: Item) -> Item:
        rejections = self.rejections_of(item)
        return replace(item, seed=next_seed(item.seed, "rejected", rejections)) if rejections else item

    def _made_before(self, item: Item) -> bool:
        """Whether the item's file is its own.

        Records of version 1 hold no names, but a ~ suffix is only ever one row's.
        """
        take = self.record.takes.get(item.file)
        return take is not None and ("~" in item.file or take.fingerprint in self._fingerprints.of(item))


def _key(file: str) -> str:
    return same_file_key(splitext(file)[0])
