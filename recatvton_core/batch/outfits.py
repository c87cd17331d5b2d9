"""Rows with a top and a bottom: the person is dressed in the one, and that picture in the other."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from ..imaging.files import save_image
from ..inspecting.verdict import Verdict
from .makers import Maker, Result
from .plan import Item
from .server import Server


class WithOutfits:
    """A maker that runs another twice for the rows that have a bottom."""

    def __init__(self, maker: Maker) -> None:
        self.maker, self.batches = maker, maker.batches

    def make(self, server: Server, items: Sequence[Item], pool: Executor) -> list[Result]:
        results = self.maker.make(server, items, pool)
        if not (bottoms := {row: item.row.bottom for row, item in enumerate(items) if item.row.bottom}):
            return results
        with tempfile.TemporaryDirectory() as scratch:
            halfway = []
            for row, bottom in bottoms.items():
                save_image(results[row].finish(), person := Path(scratch, f"{row}.png"))
                second = replace(items[row].row, person=person, garment=bottom, bottom=None)
                halfway.append(replace(items[row], row=second, category="lower"))
            for row, result in zip(bottoms, self.maker.make(server, halfway, pool), strict=True):
                results[row] = _joined(results[row], result)
        return results


def _joined(top: Result, bottom: Result) -> Result:
    verdict = None
    if top.verdict and bottom.verdict:
        flags = [f"Top: {flag}" for flag in top.verdict.flags] + [f"Bottom: {flag}" for flag in bottom.verdict.flags]
        verdict = Verdict(flags, max(top.verdict.mismatch, bottom.verdict.mismatch))
    return Result(bottom.finish().copy, top.category, top.doubts + bottom.doubts, verdict)
