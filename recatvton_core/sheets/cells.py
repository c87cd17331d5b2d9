"""From a CSV file or a workbook to lines of text cells."""

import csv
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from ..errors import TryOnError, log

MAX_BYTES = 256 << 20
DELIMITERS = ",;\t|"

Line = tuple[int, list[str]]


class Formatted(str):
    """A number or a date that Excel shows as something else. `place` is its cell, such as D2."""

    place: str
    number_format: str


def decoded(path: Path) -> tuple[str, str]:
    """A text file's content, and its encoding."""
    if path.suffix.lower() in (".xls", ".xlsx"):
        raise TryOnError(f"{path} is an old, locked or damaged workbook. Save it again as .xlsx or CSV.")
    readings = charset_normalizer.from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"])
    text = next((each for each in readings if each.encoding == "utf_8"), readings.best())  # never valid by chance
    if text is None:
        raise TryOnError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
    if text.encoding == "cp1252" and not str(text).isascii():
        log.warning("%s is not UTF-8, so it is read as Western European. For other alphabets, save 'CSV UTF-8'.", path)
    return str(text), text.encoding


def csv_lines(text: str, delimiter: str, path: Path) -> Iterator[Line]:
    """Each record's line number and cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TryOnError(f"{path}, line {line}: {error}. Look for a quote that is not closed.") from error


def worksheets(path: Path) -> dict[str, Iterator[Line]]:
    """The lines of each worksheet in a workbook, by its title."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise ValueError("it unpacks to more than 1 GB")
            has_merges = any(
                b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name
            )
        # The streaming reader, which needs far less memory, does not see merged cells.
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=not has_merges, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise TryOnError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from error
    return {sheet.title: _worksheet_lines(sheet, path, has_merges) for sheet in book.worksheets}


def _worksheet_lines(sheet: Any, path: Path, has_merges: bool) -> Iterator[Line]:
    """Each row's number and cells. Every cell of a merged range holds its value."""
    try:
        merged = {}
        if has_merges:
            merged = {place: area.start_cell for area in sheet.merged_cells.ranges for place in area.cells}
        else:
            sheet.reset_dimensions()  # some programs record them wrongly, which would drop rows
        for line, cells in enumerate(sheet.iter_rows(), start=1):
            yield line, [_shown(merged.get((line, column), cell)) for column, cell in enumerate(cells, start=1)]
    except Exception as error:
        raise TryOnError(f"{path} is damaged ({error}). Save it again.") from error


def _shown(cell: Any) -> str:
    """A cell's text as Excel shows it, if that is plain: a product number keeps its zeros, and gains no decimals."""
    value = cell.value
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    is_whole = isinstance(value, int | float) and value % 1 == 0
    text, number_format = str(int(value) if is_whole else value), cell.number_format
    if is_whole and set(number_format) == {"0"}:
        return text.zfill(len(number_format))
    if number_format.lower() in ("general", "@"):
        return text
    formatted = Formatted(text)
    formatted.place, formatted.number_format = cell.coordinate, number_format
    return formatted
