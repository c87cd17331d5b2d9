"""A sheet's lines as rows of pictures."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ..errors import TryOnError
from ..method.presets import MAX_SEED
from ..terms import CATEGORIES
from .cells import MAX_BYTES, Formatted
from .faults import Faults
from .header import COLUMNS, Table, find_table, our_columns

MAX_ROWS = 1_000_000
_NOT_WESTERN = re.compile(r"[¡-ÿ]{4,}")  # how a word in another alphabet looks in Windows-1252
_EXCEL_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]{3,}[!?])")
_CATEGORY_WORDS = {"top": "upper", "upper_body": "upper", "bottom": "lower", "lower_body": "lower", "dresses": "dress"}


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a sheet, with its paths resolved."""

    line: int
    person: Path
    garment: Path
    mask: Path | None = None
    category: str | None = None
    name: str | None = None
    seed: int | None = None
    bottom: Path | None = None  # a second garment. The first is then the top
    others: tuple[tuple[str, str], ...] = ()  # the sheet's own columns, each with its title

    @property
    def pieces(self) -> list[tuple[Path, str | None]]:
        """Each garment, with its category."""
        return [(self.garment, "upper"), (self.bottom, "lower")] if self.bottom else [(self.garment, self.category)]

    @property
    def files_by_column(self) -> dict[str, Path]:
        cells = {"person": self.person, "garment": self.garment, "mask": self.mask, "bottom": self.bottom}
        return {column: path for column, path in cells.items() if path}

    @property
    def files(self) -> list[Path]:
        return list(self.files_by_column.values())


def read_sheet(path: Path, faults: Faults, worksheet: str | None = None) -> list[Row]:
    """The well-formed rows. The others go to `faults`. Whether the files exist is not checked here."""
    if path.stat().st_size > MAX_BYTES:
        raise TryOnError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split it.")
    table = find_table(path, worksheet)
    columns, locate = our_columns(table.header, path), cache(partial(file_beside, path.absolute()))
    titles = {index: title.strip() for index, title in enumerate(table.header) if index not in columns.values()}

    rows: list[Row] = []
    for line, cells in table.lines:
        ours = {name: cells[index] for name, index in columns.items() if index < len(cells) and cells[index].strip()}
        if not ours or cells == table.header:
            continue
        if len(rows) + len(faults.found) >= MAX_ROWS:
            raise TryOnError(f"{path} has more than {MAX_ROWS:,} rows. Split it.")
        others = tuple(
            (title, str(cells[index]).strip()) for index, title in titles.items() if title and index < len(cells)
        )
        try:
            _require_legible(ours, cells, table)
            rows.append(_row(line, {name: cell.strip() for name, cell in ours.items()}, others, locate))
        except TryOnError as error:
            faults.add(line, error)
    if not rows and not faults.found:
        raise TryOnError(f"{path} has a header and no rows.")
    return rows


def file_beside(sheet: Path, cell: str) -> Path:
    """The file that a cell names, relative to the sheet."""
    if re.match("https?://", cell):
        raise TryOnError(f"{cell} is a web address. Download the picture, and name the file.")
    return sheet.parent / cell.replace("\\", "/")


def _require_legible(ours: dict[str, str], cells: list[str], table: Table) -> None:
    """Refuse a line that does not say what its author saw."""
    if table.encoding and any(cell.strip() for cell in cells[len(table.header) :]):
        raise TryOnError("it has more cells than the header. Put quotes around a cell that holds the separator.")
    for name, cell in ours.items():
        if re.search("[\n\r\0]", cell.strip()):
            raise TryOnError("a cell runs over several lines. Look for a quote that is not closed.")
        if table.encoding == "cp1252" and (word := _NOT_WESTERN.search(cell)):
            raise TryOnError(f"{word[0]!r} is in another alphabet's encoding. Save the sheet as 'CSV UTF-8'.")
        if _EXCEL_ERROR.fullmatch(cell.strip()):
            raise TryOnError(f"its {name} is the spreadsheet error {cell.strip()}. Mend the formula.")
        if isinstance(cell, Formatted) and name != "seed":
            raise TryOnError(
                f"cell {cell.place} holds {cell}, which the format {cell.number_format!r} shows as something else. "
                "Enter it as text, or save the sheet as 'CSV UTF-8', which keeps what is shown."
            )


def _row(line: int, values: dict[str, str], others: tuple[tuple[str, str], ...], locate: Callable[[str], Path]) -> Row:
    if missing := [name for name in COLUMNS[:2] if name not in values]:
        raise TryOnError(f"no {' and no '.join(missing)} is given.")
    mask, category, name, seed, bottom = map(values.get, COLUMNS[2:])
    category = _category(category) if category else None
    if bottom and (mask or category not in (None, "upper")):
        raise TryOnError("with a bottom, the garment is the top and both masks are found. Clear its mask and category.")
    return Row(
        line,
        locate(values["person"]),
        locate(values["garment"]),
        locate(mask) if mask else None,
        category,
        unicodedata.normalize("NFC", name) if name else None,
        _seed(seed) if seed else None,
        locate(bottom) if bottom else None,
        others,
    )


def _category(text: str) -> str:
    word = text.lower().replace(" ", "_")
    if (category := _CATEGORY_WORDS.get(word, word)) not in CATEGORIES:
        raise TryOnError(f"the category {text!r} is not one of {', '.join(CATEGORIES)}.")
    return category


def _seed(text: str) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,20})(?:[.,]00?)?", text)
    if not match or int(match[1]) > MAX_SEED:
        raise TryOnError(f"the seed {text!r} is not a whole number from 0 up, written in plain digits.")
    return int(match[1])
