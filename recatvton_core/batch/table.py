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
from .file_names import OUTDATED
from .ledger import FAILED, Ledger, Outcome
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


class ReportRow(NamedTuple):
    """One line of the sheet, as the reports show it."""

    line: int
    row: Row | None  # None if it could not be read
    item: Item | None  # None if it is a bad row
    outcome: Outcome


def report_rows(ledger: Ledger) -> list[ReportRow]:
    """Every line of the sheet, the bad ones too, in order."""
    plan, faults = ledger.plan, defaultdict(list)
    for line, message in dict.fromkeys(plan.faults.found):
        faults[line].append(message)
    entries = [ReportRow(item.row.line, item.row, item, ledger.outcomes[item.file]) for item in ledger.items]
    for row in plan.bad_rows:  # rows from folders have no lines, so their faults are told by their files
        own = [each for each in faults[row.line] if row.line or any(str(path) in each for path in row.files)]
        entries.append(ReportRow(row.line, row, None, Outcome(FAILED, " ".join(own))))
    unread = faults.keys() - {row.line for row in plan.bad_rows}
    entries += [ReportRow(line, None, None, Outcome(FAILED, " ".join(faults[line]))) for line in unread]
    return sorted(entries, key=lambda entry: entry.line)


def write_table(ledger: Ledger) -> None:
    """Write results.csv. One that someone has added their notes to is set aside first."""
    path = ledger.record.folder / TABLE
    with replacing(path) as scratch:
        with scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            csv.writer(file).writerows(map(_as_text, cells) for cells in _lines(report_rows(ledger), path.parent))
        if path.exists() and not ledger.record.wrote(path):
            ledger.deliverables.set_aside(TABLE, OUTDATED)
            log.info("Moved the earlier %s to %s.", TABLE, path.parent / OUTDATED)
        ledger.record.put_report(scratch)


def _lines(entries: list[ReportRow], folder: Path) -> Iterator[list[object]]:
    @cache
    def relative(path: Path) -> str:
        if path.drive != folder.absolute().drive:
            return str(path)
        return Path(os.path.relpath(path, folder)).as_posix()

    titles = list(dict.fromkeys(title for entry in entries if entry.row for title, _ in entry.row.others))
    yield [*_COLUMNS, *(f"{title} (sheet)" if title.lower() in _COLUMNS else title for title in titles)]
    for entry in entries:
        row, outcome = entry.row, entry.outcome
        cells: dict[str, object] = {"line": entry.line or None, "status": outcome.status, "error": outcome.error}
        if row:
            cells |= {role: relative(path) for role, path in row.files_by_column.items()} | {"name": row.name}
        if item := entry.item:
            cells |= {"category": outcome.category_of(item), "seed": outcome.seed_of(item)}
            cells |= {"file": item.file if outcome.take else None, "flags": " ".join(outcome.flags)}
        own = dict(row.others) if row else {}
        yield [*map(cells.get, _COLUMNS), *map(own.get, titles)]


def _as_text(value: object) -> str:
    """A cell that stays text. A spreadsheet would run one that starts like a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
