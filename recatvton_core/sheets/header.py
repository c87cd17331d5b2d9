"""Where a sheet's rows begin, and which column is which."""

import difflib
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import TryOnError, require_choice
from ..wording import first_few
from .cells import DELIMITERS, Line, csv_lines, decoded, worksheets

COLUMNS = ("person", "garment", "mask", "category", "name", "seed", "bottom")
_HEADER_WITHIN = 50  # rows


class Table(NamedTuple):
    """The part of a sheet from its header row on."""

    header: list[str]
    lines: Iterator[Line]  # those after it
    encoding: str | None  # None for a workbook


def find_table(path: Path, worksheet: str | None) -> Table:
    """The one table in a CSV file or a workbook that has our columns."""
    if zipfile.is_zipfile(path):
        sheets = worksheets(path)
        if worksheet is not None:
            require_choice("worksheet", worksheet, sheets)
        found = {name: _from_header(lines, None) for name, lines in sheets.items() if worksheet in (None, name)}
        if len(names := [repr(name) for name, table in found.items() if table]) > 1:
            raise TryOnError(f"{path} has rows on several worksheets: {first_few(names)}. Choose one with --worksheet.")
        tables = iter(found.values())
    else:  # of the ways in which a text might divide into cells, the right one has the header
        text, encoding = decoded(path)
        tables = (_from_header(csv_lines(text, each, path), encoding) for each in DELIMITERS)
    if table := next(filter(None, tables), None):
        return table
    raise TryOnError(
        f"{path} has no header row with the columns person and garment. It may also have {', '.join(COLUMNS[2:])}."
    )


def _from_header(lines: Iterator[Line], encoding: str | None) -> Table | None:
    for _, cells in islice(lines, _HEADER_WITHIN):
        if {"person", "garment"} <= {cell.strip().lower() for cell in cells}:
            return Table(cells, lines, encoding)
    return None


def our_columns(header: list[str], path: Path) -> dict[str, int]:
    """The index of each of our columns in the header. Refuses one that is doubled or misspelt."""
    names = [cell.strip().lower() for cell in header]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise TryOnError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    others = [name for name in names if name and name not in COLUMNS]
    for name in {"mask", "category"} - set(names):  # without these a row still runs, and comes out wrong
        if near := [other for other in others if _may_mean(other, name)]:
            raise TryOnError(f"{path} has a column {near[0]!r}. Call it {name!r}, or something unlike it to ignore it.")
    return {name: names.index(name) for name in COLUMNS if name in names}


def _may_mean(typed: str, name: str) -> bool:
    if name in typed:  # "category id" is a column of the shop's own, but a shop has no masks of its own
        return name == "mask" or typed.replace(name, "").strip(" _-") in ("s", "garment")
    return sorted(typed) == sorted(name) or difflib.SequenceMatcher(None, typed, name).ratio() >= 0.85
