"""The list of rejected pictures that the gallery saves, or that someone has typed."""

from pathlib import Path

from ..errors import TryOnError
from ..hashing import digest
from ..sheets.cells import csv_lines, decoded
from ..wording import first_few
from .ledger import Ledger
from .record import Take

_MOST_BYTES = 64 << 20


def token_of(take: Take) -> str:
    """A word that tells this take from any later one. It starts with a letter, so a spreadsheet leaves it as text."""
    return "t" + digest(take.fingerprint, take.seed)[:10]


def apply_rejects(path: Path, ledger: Ledger, move_files: bool = True) -> int:
    """Reject the pictures that a file lists, and return how many. Giving the same list again rejects no new take.

    Each line has a result's file name, and perhaps a comma and the token of the take that was seen.
    """
    if not path.is_file():
        raise TryOnError(f"{path} does not exist. The gallery's rejects.csv is wherever your browser saves downloads.")
    if path.stat().st_size > _MOST_BYTES:
        raise TryOnError(f"{path} is too large for a list of rejects.")
    text, _ = decoded(path)
    lines = [
        [cell.strip() for cell in cells] for _, cells in csv_lines(text.replace(";", ","), ",", path) if any(cells)
    ]
    listed = [(cells[0], cells[1] if cells[1:] else "") for cells in lines if cells[0].lower() != "file"]
    if unknown := [file for file, _ in listed if file not in ledger.by_file]:
        raise TryOnError(
            f"{path} names {first_few(unknown)}, which this run does not make. Nothing was rejected. "
            "Give the same sheet and --format as before."
        )
    note = f"rejects {digest(text, path.stat().st_mtime_ns)}"
    is_new = not ledger.record.note(note)
    files = {
        file
        for file, token in listed
        if (take := ledger.outcomes[file].take) and (token == token_of(take) if token else is_new)
    }
    ledger.reject(files, move_files)
    ledger.record.put_note(note, True)
    return len(files)
