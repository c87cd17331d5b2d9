"""Tables for people to read."""

from collections.abc import Mapping, Sequence

from tabulate import tabulate


def markdown_table(rows: Sequence[Mapping[str, object]], number_format: str = ".3f") -> str:
    """A column for every key of any row."""
    cells = [{name: _cell(value, number_format) for name, value in row.items()} for row in rows]
    return tabulate(cells, "keys", "github", disable_numparse=True)


def named_rows_table(corner: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    """The names make the first column, under `corner`."""
    return markdown_table([{corner: name, **row} for name, row in rows.items()])


def _cell(value: object, number_format: str) -> str | None:
    if value is None:
        return None
    return format(value, number_format) if isinstance(value, float) else str(value).replace("|", "\\|")
