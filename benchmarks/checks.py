"""How often `recatvton check` flags true pairs, and the same people with another row's garment."""

import argparse
from collections import Counter
from pathlib import Path

from tqdm.auto import tqdm

from recatvton_core import Finder
from recatvton_core.sheets import Faults, read_sheet

from .harness import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path, help="of true pairs")
    rows, finder = read_sheet(parser.parse_args().sheet, Faults()), Finder()
    flags: dict[str, list[list[str]]] = {"true": [], "wrong": []}
    for row in tqdm(rows):
        alike = [other for other in rows if other.category == row.category]
        others = (other for other in alike[alike.index(row) :] + alike if other.garment != row.garment)
        for kind, garment in (("true", row.garment), ("wrong", next(others).garment)):
            flags[kind].append(finder.check(row.person, garment, row.category).flags)
    table = [
        {"pairs": kind, "count": len(each), "flagged": sum(map(bool, each)) / len(each)}
        | Counter(flag for found in each for flag in found)
        for kind, each in flags.items()
    ]
    report("Flags", table, None)


if __name__ == "__main__":
    main()
