"""A spreadsheet of people and garments, as Excel and its kin save it. The trainer and the runner both read here."""

import csv
import difflib
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer

from .errors import TryOnError, counted, log, some
from .method.presets import MAX_SEED
from .terms import CATEGORIES

COLUMNS = ("person", "garment", "mask", "category", "name", "seed")
MAX_ROWS = 1_000_000
MAX_BYTES = 256 << 20
_HEADER_WITHIN = 50  # rows
_NOT_WESTERN = re.compile(r"[¡-ÿ]{4,}")  # how a word in another alphabet looks in Windows-1252
_DELIMITERS = ",;\t|"
_CATEGORY_WORDS = {"top": "upper", "upper_body": "upper", "bottom": "lower", "lower_body": "lower", "dresses": "dress"}

Line = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    person: Path
    garment: Path
    mask: Path | None = None
    category: str | None = None
    name: str | None = None
    seed: int | None = None


class Faults:
    """Everything wrong with a set of inputs, so that one run reports it all."""

    def __init__(self) -> None:
        self.messages: list[tuple[int, str]] = []

    def add(self, line: int, message: object) -> None:
        self.messages.append((line, f"line {line}: {message}" if line else str(message)))

    def stop_if_any(self, source: object) -> None:
        if self.messages:
            listed = "\n".join(f"  {message}" for _, message in sorted(self.messages, key=lambda fault: fault[0]))
            raise TryOnError(
                f"{source} has {counted(len(self.messages), 'problem')}, so nothing was started:\n{listed}"
            )


def read_sheet(path: Path, faults: Faults) -> list[Row]:
    """The well-formed rows. The others go to `faults`. Whether the files exist is not checked here."""
    if path.stat().st_size > MAX_BYTES:
        raise TryOnError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split it.")
    text_file = not zipfile.is_zipfile(path)
    text, encoding = _decoded(path) if text_file else ("", "")
    # Of the ways in which a text might divide into cells, the right one has the header.
    for lines in (_csv_lines(text, each, path) for each in _DELIMITERS) if text_file else _worksheets(path):
        header = next((cells for _, cells in islice(lines, _HEADER_WITHIN) if _is_header(cells)), None)
        if header:
            columns = _columns(header, path)
            break
    else:
        raise TryOnError(
            f"{path} has no header row with the columns person and garment. It may also have {', '.join(COLUMNS[2:])}."
        )

    folder = path.absolute().parent

    @cache
    def locate(text: str) -> Path:
        if re.match("https?://", text):
            raise TryOnError(f"{text} is a web address. Download the picture, and name the file.")
        return folder / text.replace("\\", "/")

    rows: list[Row] = []
    for line, cells in lines:
        values = {name: cells[index].strip() for name, index in columns.items() if index < len(cells)}
        if not any(values.values()) or cells == header:
            continue
        if len(rows) + len(faults.messages) >= MAX_ROWS:
            raise TryOnError(f"{path} has more than {MAX_ROWS:,} rows. Split it.")
        try:
            if any("\n" in value or "\r" in value or "\0" in value for value in values.values()):
                raise TryOnError("a cell runs over several lines. Look for a quote that is not closed.")
            if text_file and any(cell.strip() for cell in cells[len(header) :]):
                raise TryOnError(
                    "it has more cells than the header. Put quotes around a cell that holds the separator."
                )
            if encoding == "cp1252" and (word := _NOT_WESTERN.search(" ".join(values.values()))):
                raise TryOnError(f"{word[0]!r} is in another alphabet's encoding. Save the sheet as 'CSV UTF-8'.")
            if missing := [name for name in COLUMNS[:2] if not values.get(name)]:
                raise TryOnError(f"no {' and no '.join(missing)} is given.")
            person, garment, mask, category, name, seed = map(values.get, COLUMNS)
            rows.append(
                Row(
                    line,
                    locate(person),
                    locate(garment),
                    locate(mask) if mask else None,
                    _category(category) if category else None,
                    unicodedata.normalize("NFC", name) if name else None,
                    _seed(seed) if seed else None,
                )
            )
        except TryOnError as error:
            faults.add(line, error)
    if not rows and not faults.messages:
        raise TryOnError(f"{path} has a header and no rows.")
    return rows


def _decoded(path: Path) -> tuple[str, str]:
    """The text, and its encoding."""
    if path.suffix.lower() in (".xls", ".xlsx"):
        raise TryOnError(f"{path} is an old, locked or damaged workbook. Save it again as .xlsx or CSV.")
    text = charset_normalizer.from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise TryOnError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
    if text.encoding == "cp1252" and not str(text).isascii():
        log.warning("%s is not UTF-8, so it is read as Western European. For other alphabets, save 'CSV UTF-8'.", path)
    return str(text), text.encoding


def _csv_lines(text: str, delimiter: str, path: Path) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TryOnError(f"{path}, line {line}: {error}. Look for a quote that is not closed.") from error


def _worksheets(path: Path) -> Iterator[Iterator[Line]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise ValueError("it unpacks to more than 1 GB")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise TryOnError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record them wrongly, which would drop rows
        yield _worksheet_lines(sheet, path)


def _worksheet_lines(sheet: Any, path: Path) -> Iterator[Line]:
    try:
        for line, cells in enumerate(sheet.iter_rows(), start=1):
            yield line, [_shown(cell) for cell in cells]
    except Exception as error:
        raise TryOnError(f"{path} is damaged ({error}). Save it again.") from error


def _shown(cell: Any) -> str:
    """As Excel shows it: a product number keeps its leading zeros, and gains no decimals."""
    if cell.value is None:
        return ""
    if type(cell.value) in (int, float) and cell.value % 1 == 0:
        return str(int(cell.value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return str(cell.value)


def _is_header(cells: list[str]) -> bool:
    return {"person", "garment"} <= {cell.strip().lower() for cell in cells}


def _columns(header: list[str], path: Path) -> dict[str, int]:
    names = [cell.strip().lower() for cell in header]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise TryOnError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    others = [name for name in names if name and name not in COLUMNS]
    for name in {"mask", "category"} - set(names):  # without these a row still runs, and comes out wrong
        if near := [other for other in others if _is_slip(other, name)]:
            raise TryOnError(f"{path} has a column {near[0]!r}. Call it {name!r}, or something unlike it to ignore it.")
    if others:
        log.info("Columns that are ignored: %s.", some(others, 10))
    return {name: names.index(name) for name in COLUMNS if name in names}


def _is_slip(typed: str, name: str) -> bool:
    if typed.startswith(name):  # "category id" is a column of the shop's own
        return typed == f"{name}s"
    return sorted(typed) == sorted(name) or difflib.SequenceMatcher(None, typed, name).ratio() >= 0.85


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
