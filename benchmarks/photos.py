"""Inputs of any size that compress, and so decode, as photos do."""

from pathlib import Path

import numpy as np
from PIL import Image

from recatvton_core.demo.drawing import draw
from recatvton_core.sheets import Row


def parse_size(text: str) -> tuple[int, int]:
    width, height = map(int, text.split("x"))
    return width, height


def write_sheet(folder: Path, rows: int, people: int, size: tuple[int, int]) -> list[Row]:
    """Writes sheet.csv and its pictures, which are new each time, so that no server has them cached."""
    chance = np.random.default_rng()
    folder.mkdir(parents=True)
    names = []
    for row in range(rows):
        drawing = draw(int(chance.integers(10**9)))
        for role in ("garment", "person")[: 1 + (row < people)]:
            clean = np.asarray(getattr(drawing, role).resize(size), np.int16)
            grainy = (clean + chance.integers(-4, 5, clean.shape, np.int16) * (clean < 250)).clip(0, 255)
            Image.fromarray(grainy.astype(np.uint8)).save(folder / f"{role}-{row}.jpg", quality=92)
        if row < people:
            drawing.mask.resize(size).save(folder / f"mask-{row}.png")
        person = row * min(people, rows) // rows
        names.append((f"person-{person}.jpg", f"garment-{row}.jpg", f"mask-{person}.png"))
    (folder / "sheet.csv").write_text("\n".join(map(",".join, [("person", "garment", "mask"), *names])))
    return [Row(0, folder / person, folder / garment, folder / mask) for person, garment, mask in names]
