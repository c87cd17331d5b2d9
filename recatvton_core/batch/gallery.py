"""The gallery: a fixed page, and a script of rows that it reads again while the run goes on.

The script is written whole at the start and the end. In between it gains a line for each row, so no kill outdates it.
"""

import json
import os
import re
import threading
from pathlib import Path
from typing import Any

from PIL import Image

from ..atomic import write_text
from .ledger import Ledger
from .plan import Item
from .rejects import token_of
from .table import report_rows
from .thumbnails import Thumbnails

GALLERY, _ROWS = "gallery.html", "gallery-rows.js"
_PAGE = Path(__file__).with_name("page")


class Gallery:
    """The writer of one output folder's gallery."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.folder = ledger, ledger.record.folder
        self.thumbnails, self._adding = Thumbnails(self.folder, ledger.hashes), threading.Lock()
        self._lacking: list[Item] = []  # finished rows whose thumbnails are missing or out of date

    def write(self) -> None:
        """Write the page and all its rows. This makes no thumbnails."""
        rows, self._lacking = [], []
        for entry in report_rows(self.ledger):
            row = entry.row
            facts: dict[str, Any] = {"line": entry.line, "status": entry.outcome.status, "error": entry.outcome.error}
            if row:
                names = [(title, f"{path.parent.name}/{path.name}") for title, path in row.files_by_column.items()]
                facts |= {"name": row.name, "cells": [*names, *row.others]}
            if item := entry.item:
                facts |= self._state(item, make=False)
                if entry.outcome.take and None in (facts["thumbnail"], *facts["inputs"]):
                    self._lacking.append(item)
            rows.append(facts)
        write_text(self.folder / _ROWS, f"gallery.begin({_json(self.ledger.record.client)}, {_json(rows)});\n")
        write_text(self.folder / GALLERY, _page())
        for name in os.listdir(self.folder):
            if re.fullmatch(r"gallery-\d+\.html", name):  # the further pages of release 0.2.0, which are now untrue
                (self.folder / name).unlink()

    def catch_up(self, stop: threading.Event) -> None:
        """Make the thumbnails that `write` found lacking."""
        for item in self._lacking:
            if not stop.is_set():
                self.update(item)

    def update(self, item: Item, picture: Image.Image | None = None, make: bool = True) -> None:
        """Add a row's new state to the script. `make` says whether to make its thumbnails."""
        self._state(item, make, picture)  # makes them, which is too slow to do under the lock
        with self._adding, (self.folder / _ROWS).open("a", encoding="ascii") as script:
            script.write(f"gallery.update({_json(self._state(item, make=False))});\n")

    def _state(self, item: Item, make: bool, picture: Image.Image | None = None) -> dict[str, Any]:
        """What the page shows of a row that can change in a run."""
        outcome, row = self.ledger.outcomes[item.file], item.row
        take = outcome.take
        return {
            "file": item.file,
            "status": outcome.status,
            "error": outcome.error,
            "flags": outcome.flags,
            "category": outcome.category_of(item),
            "seed": str(outcome.seed_of(item)),
            "remade": take is not None and self.ledger.rejections_of(item) > 0,
            "token": take and token_of(take),
            "thumbnail": take and self.thumbnails.of_result(item.file, take, make, picture),
            "inputs": [self.thumbnails.of_input(path, make) for path in (row.person, row.garment, row.bottom) if path],
        }


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _page() -> str:
    """The page with its style and script inside, so that it can say what is wrong when taken out of a zip by itself."""
    page, style, script = ((_PAGE / f"gallery.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    return page.replace("/* style */", style).replace("/* script */", script)
