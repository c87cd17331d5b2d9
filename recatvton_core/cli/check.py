"""`recatvton check`."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..errors import MissingWeights, TryOnError
from ..wording import counted
from .options import add_worksheet
from .runner import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("sheet", type=Path, help="CSV or .xlsx: person, garment[, mask, category]")
    parser.add_argument("--json", action="store_true", help="print every row's line, flags and mismatch")
    parser.add_argument("--device", help="default: the best there is")
    add_worksheet(parser)


def check(options: argparse.Namespace) -> None:
    """Does each row's person wear its garment? This finds gross failures, and does not grade beauty."""
    from tqdm.auto import tqdm

    from ..sheets import Faults, read_sheet
    from ..standalone.finder import Finder

    rows = read_sheet(options.sheet, faults := Faults(), options.worksheet)
    finder = Finder(device=options.device)
    report: list[dict[str, Any]] = [{"line": line, "flags": [fault], "mismatch": None} for line, fault in faults.found]
    for row in tqdm(rows, "checking", unit="row", delay=2):
        facts = {"line": row.line, "person": str(row.person), "garment": str(row.garment)}
        try:
            verdicts = [finder.check(row.person, garment, category, row.mask) for garment, category in row.pieces]
            flags = [flag for verdict in verdicts for flag in verdict.flags]
            report.append(facts | {"flags": flags, "mismatch": round(max(each.mismatch for each in verdicts), 3)})
        except MissingWeights:
            raise
        except TryOnError as error:
            report.append(facts | {"flags": [str(error)], "mismatch": None})
    report.sort(key=lambda entry: entry["line"])
    if options.json:
        print(json.dumps(report, indent=2))
        return
    flagged = [entry for entry in report if entry["flags"]]
    for entry in flagged:
        print(f"line {entry['line']}: {' '.join(entry['flags'])}")
    print(f"{len(flagged)} of {counted(len(report), 'row')} flagged.")
