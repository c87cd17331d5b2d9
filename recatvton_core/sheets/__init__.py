"""A spreadsheet of people and garments, as Excel and its kin save it. The trainer and the runner both read here."""

from .faults import Faults
from .rows import MAX_ROWS, Row, read_sheet

__all__ = ["MAX_ROWS", "Faults", "Row", "read_sheet"]
