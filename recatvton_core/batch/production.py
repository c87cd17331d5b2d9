"""Make the rows that are missing, and then other takes of those that fail their check."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tqdm.auto import tqdm

from ..errors import log
from ..wording import counted, first_few
from .dispatch import Dispatcher
from .gallery import Gallery
from .ledger import DONE, FAILED, Ledger, Outcome
from .makers import Maker, Result
from .plan import Item
from .record import Take
from .seeds import next_seed
from .server import Server

_MOST_ILLUSTRATED = 32  # failures at once that get thumbnails. When every server is gone, there may be thousands


@dataclass
class Production:
    """The making of one run's pictures, with each outcome saved as it comes."""

    ledger: Ledger
    gallery: Gallery
    maker: Maker
    servers: dict[Server, int]  # each with its batch size
    patience: float
    vouch: Callable[[Server], None]
    misfits: Callable[[str | None], list[str]]  # of the checkpoint, for a category
    _improved: set[str] = field(default_factory=set)  # the files that a retake replaced
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def run(self, retakes: int) -> None:
        self._dispatch(self.ledger.missing, "making", self._save, self._fail)
        for number in range(1, retakes + 1):
            due = self.ledger.due_for_retake(number)
            items = [replace(item, seed=next_seed(item.seed, "retake", number)) for item in due]
            self._dispatch(items, f"retake {number}", partial(self._save_retake, number), lambda items, error: None)
        if improved := sorted(self._improved):
            log.info("Retakes replaced %s: %s.", counted(len(improved), "picture"), first_few(improved, 10))

    def _dispatch(
        self,
        items: list[Item],
        title: str,
        save: Callable[[Item, Result], None],
        fail: Callable[[Sequence[Item], str], None],
    ) -> None:
        """Make these items under one progress bar."""

        def saved(item: Item, result: Result) -> None:
            save(item, result)
            with self._counting:
                bar.update()

        def failed(items: Sequence[Item], error: str) -> None:
            fail(items, error)
            with self._counting:
                bar.update(len(items))

        if items:
            with tqdm(desc=title, total=len(items), unit="picture", smoothing=0.02) as bar:
                Dispatcher(self.maker, saved, failed, self.patience, self.vouch).run(items, self.servers)

    def _save(self, item: Item, result: Result, retakes: int = 0) -> None:
        failings, mismatch = result.verdict or ([], None)
        misfits = [*self.misfits(result.category), *(self.misfits("lower") if item.row.bottom else ())]
        doubts = list(dict.fromkeys(result.doubts + misfits))
        fingerprint, picture = self.ledger.fingerprint[item.file], result.finish()
        take = Take(fingerprint, 0, item.seed, result.category, doubts, failings, mismatch, retakes)
        self.ledger.outcomes[item.file] = Outcome(DONE, take=self.ledger.deliverables.deliver(item.file, picture, take))
        self.gallery.update(item, picture)

    def _save_retake(self, number: int, item: Item, result: Result) -> None:
        """Keep the better of the new take and the earlier one."""
        earlier = self.ledger.outcomes[item.file].take
        if earlier is None or earlier.mismatch is None or result.verdict is None:
            return
        if result.verdict.mismatch < earlier.mismatch:
            self._save(item, result, number)
            self._improved.add(item.file)
        else:
            self.ledger.record.put_takes({item.file: (kept := replace(earlier, retakes=number))})
            self.ledger.outcomes[item.file] = Outcome(DONE, take=kept)

    def _fail(self, items: Sequence[Item], error: str) -> None:
        for item in items:
            self.ledger.outcomes[item.file] = Outcome(FAILED, error)
            self.gallery.update(item, make=len(items) <= _MOST_ILLUSTRATED)
