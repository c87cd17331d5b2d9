"""What a person reads in the morning: a table of results and a gallery."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

from PIL import Image, ImageOps

from ..atomic import replacing, write_text
from ..errors import TryOnError
from ..hashing import digest
from ..imaging.colour import flatten, profile_of, to_srgb
from ..imaging.files import open_image, read_image, save_image
from .plan import Item
from .record import DONE, FAILED, Outcome

TABLE, GALLERY = "results.csv", "gallery.html"
PER_PAGE, _THUMBNAIL = 300, (180, 240)
_STYLE = """body{font:14px system-ui;margin:16px;background:#f4f4f4}nav a{margin-right:8px}
main{display:flex;flex-wrap:wrap;gap:12px;margin:12px 0}
figure{margin:0;padding:8px;width:372px;background:#fff;overflow-wrap:anywhere}
img{width:120px;height:160px;object-fit:contain;margin-right:4px}.failed{outline:2px solid #c00}.failed p{color:#c00}"""


class Thumbnails:
    def __init__(self, folder: Path, hashes: Mapping[Path, str]) -> None:
        self.folder, self.hashes = folder, hashes
        self._begun: dict[Path, Item] = {}

    def names(self, item: Item) -> list[str]:
        """The person's, the garment's and the result's."""
        keys = (self.hashes[item.row.person], self.hashes[item.row.garment], digest(item.file))
        return [f"thumbnails/{key[:24]}.jpg" for key in keys]

    def add(self, item: Item, result: Image.Image | None) -> None:
        *inputs, own = (self.folder / name for name in self.names(item))
        if result:
            _save_thumbnail(result, own)
        for source, target in zip((item.row.person, item.row.garment), inputs, strict=True):
            # Only one thread writes each: Windows refuses to replace a file that another is replacing.
            if self._begun.setdefault(target, item) is item and not target.exists():
                with suppress(TryOnError), open_image(source) as image:  # perhaps the very fault that failed the row
                    image.draft(None, (2 * _THUMBNAIL[1],) * 2)  # a JPEG decodes several times faster
                    _save_thumbnail(read_image(image), target)


def _save_thumbnail(image: Image.Image, path: Path) -> None:
    small = flatten(image).reduce(max(1, image.height // (2 * _THUMBNAIL[1])))
    small = ImageOps.contain(small, _THUMBNAIL) if min(small.size) * _THUMBNAIL[1] > max(small.size) else small
    save_image(to_srgb(small, profile_of(image)), path)


def write_table(folder: Path, items: Sequence[Item], outcomes: Mapping[str, Outcome]) -> None:
    with (
        replacing(folder / TABLE) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(["line", "name", "person", "garment", "mask", "category", "seed", "status", "file", "error"])
        for item in items:
            row, (status, error, found) = item.row, outcomes[item.file]
            category = item.category or (found if status == DONE else None)
            cells = (row.line or None, row.name, row.person, row.garment, row.mask, category, item.seed, status)
            table.writerow(map(_as_text, (*cells, item.file if status == DONE else None, error)))


def _as_text(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_gallery(items: Sequence[Item], outcomes: Mapping[str, Outcome], thumbnails: Thumbnails) -> None:
    """Plain pages of lazy thumbnails, so that it opens at once however many rows there are. Failures come first."""
    ordered = sorted(items, key=lambda item: (outcomes[item.file].status != FAILED, outcomes[item.file].status == DONE))
    pages = [GALLERY, *(f"gallery-{number + 1}.html" for number in range(1, -(-len(items) // PER_PAGE)))]
    done, failed = (sum(outcomes[item.file].status == status for item in items) for status in (DONE, FAILED))
    heading = f"{done} of {len(items)} done, {failed} failed"
    for number, page in enumerate(pages):
        near = sorted({0, len(pages) - 1, *range(max(number - 20, 0), min(number + 21, len(pages)))})
        links = "".join(
            f'<a href="{pages[other]}">{other + 1}</a>' if other != number else f"<a><b>{other + 1}</b></a>"
            for other in near
            if len(pages) > 1
        )
        cards = "\n".join(
            map(partial(_card, outcomes, thumbnails), ordered[number * PER_PAGE : (number + 1) * PER_PAGE])
        )
        write_text(
            thumbnails.folder / page,
            f'<!doctype html><html lang="en"><meta charset="utf-8">'
            f"<title>Try-on: {heading}</title><style>{_STYLE}</style>"
            f"<h1>{heading}</h1><nav>{links}</nav><main>\n{cards}\n</main><nav>{links}</nav></html>",
        )


def _card(outcomes: Mapping[str, Outcome], thumbnails: Thumbnails, item: Item) -> str:
    status, error, _ = outcomes[item.file]
    roles = zip(thumbnails.names(item), ("person", "garment", "result"), strict=True)
    person, garment, result = (f'<img loading="lazy" src="{name}" alt="{role}">' for name, role in roles)
    result = f'<a href="{quote(item.file)}">{result}</a>' if status == DONE else ""
    caption = escape((f"line {item.row.line}: " if item.row.line else "") + (item.row.name or item.file))
    note = "" if status == DONE else f"<p>{escape(error or 'Not run yet.')}</p>"
    return f'<figure class="{status}">{person}{garment}{result}<figcaption>{caption}{note}</figcaption></figure>'
