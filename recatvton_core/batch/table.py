"""results.csv: every row of the sheet, and what became of it."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..atomic import replacing
from ..errors import log
from ..sheets import Row
from .ledger import FAILED, Ledger, Outcome
from .names import OUTDATED
from .plan import Item

TABLE = "results.csv"
_COLUMNS = [
    "line",
    "name",
    "person",
    "garment",
    "mask",
    "category",
    "seed",
    "status",
    "file",
    "error",
    "flags",
    "bottom",
]


class Entry(NamedTuple):
    line: int
    row: Row | None  # None if it could not be read
    item: Item | None  # None if it is a bad row
    outcome: Outcome

    @property
    def category(self) -> str | None:
        take = self.outcome.take
        return take.category if take and take.category else self.item.category if self.item else None

    @property
    def seed(self) -> int | None:
        take = self.outcome.take
        return take.seed if take and take.seed is not None else self.item.seed if self.item else None


def entries_of(ledger: Ledger) -> list[Entry]:
    """In the sheet's order."""
    plan, faults = ledger.plan, defaultdict(list)
    for line, message in dict.fromkeys(plan.faults.found):
        faults[line].append(message)
    entries = [Entry(item.row.line, item.row, item, ledger.outcomes[item.file]) for item in ledger.items]
    for row in plan.bad_rows:  # rows from folders have no lines, so their faults are told by their files
        own = [each for each in faults[row.line] if row.line or any(str(path) in each for path in row.files)]
        entries.append(Entry(row.line, row, None, Outcome(FAILED, " ".join(own))))
    unread = faults.keys() - {row.line for row in plan.bad_rows}
    entries += [Entry(line, None, None, Outcome(FAILED, " ".join(faults[line]))) for line in unread]
    return sorted(entries, key=lambda entry: entry.line)


def write_table(ledger: Ledger) -> None:
    """One that someone has added their notes to is set aside first."""
    path = ledger.record.folder / TABLE
    with replacing(path) as scratch:
        with scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            csv.writer(file).writerows(map(_as_text, cells) for cells in _lines(entries_of(ledger), path.parent))
        if path.exists() and not ledger.record.wrote(path):
            ledger.deliverables.set_aside(TABLE, OUTDATED)
            log.info("Moved the earlier %s to %s.", TABLE, path.parent / OUTDATED)
        ledger.record.put_report(scratch)


def _lines(entries: list[Entry], folder: Path) -> Iterator[list[object]]:
    @cache
    def relative(path: Path | None) -> str | None:
        if path is None or path.drive != folder.absolute().drive:
            return str(path) if path else None
        return Path(os.path.relpath(path, folder)).as_posix()

    titles = list(dict.fromkeys(title for entry in entries if entry.row for title, _ in entry.row.others))
    yield [*_COLUMNS, *(f"{title} (sheet)" if title.lower() in _COLUMNS else title for title in titles)]
    for entry in entries:
        row, outcome = entry.row, entry.outcome
        person, garment, mask, bottom = map(
            relative, (row.person, row.garment, row.mask, row.bottom) if row else [None] * 4
        )
        file = entry.item.file if entry.item and outcome.take else None
        given = [entry.line or None, row and row.name, person, garment, mask, entry.category, entry.seed]
        own = dict(row.others if row else ())
        yield [*given, outcome.status, file, outcome.error, " ".join(outcome.flags), bottom, *map(own.get, titles)]


def _as_text(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
