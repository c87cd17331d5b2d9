"""What `prepare` leaves for a person to look at."""

from pathlib import Path

from PIL import Image

from recatvton_core.atomic import write_text
from recatvton_core.imaging.contact import contact_sheet, labelled
from recatvton_core.imaging.files import save_image
from recatvton_core.imaging.pairs import FramedPair, Framer
from recatvton_core.imaging.previews import model_view
from recatvton_core.sheets import Faults

from .pairs import Pair

PROBLEMS, CONTACT_SHEET = "problems.txt", "contact-sheet.jpg"
_COLUMNS, _SHOWN = 3, 30


def write_problems(out: Path, faults: Faults, doubts: Faults) -> None:
    write_text(out / PROBLEMS, f"Bad:\n{faults.listing() or '  none'}\n\nFlagged:\n{doubts.listing() or '  none'}\n")


def write_contact_sheet(out: Path, pairs: list[Pair], flagged: dict[Pair, str], framer: Framer) -> None:
    """Save a picture of what the model will get: flagged pairs first, and then others from all through the set."""
    others = [pair for pair in pairs if pair not in flagged]
    shown = list(flagged)[: _SHOWN // 2]
    shown += others[:: max(1, len(others) // (_SHOWN - len(shown)))][: _SHOWN - len(shown)]
    cells = [labelled(_view(pair.framed(framer)), f"{pair.name} {flagged.get(pair, '')}") for pair in shown]
    if cells:
        rows = [cells[start : start + _COLUMNS] for start in range(0, len(cells), _COLUMNS)]
        save_image(contact_sheet(rows), out / CONTACT_SHEET)


def _view(pair: FramedPair) -> Image.Image:
    """The person as they should be redrawn, beside what the model is given."""
    view = Image.new("RGB", (3 * pair.person.width, pair.person.height))
    view.paste(pair.person)
    view.paste(model_view(*pair), (pair.person.width, 0))
    return view
