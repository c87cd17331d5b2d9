"""Pictures side by side, for people to compare."""

import textwrap
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from .colour import flatten, profile_of, to_srgb

_GAP, _CAPTION = 4, 24


def labelled(picture: Image.Image, label: str, height: int = 256) -> Image.Image:
    """The picture at that height, with a few words across its top."""
    small = ImageOps.contain(picture.convert("RGB"), (4 * height, height), Image.Resampling.LANCZOS)
    text = textwrap.fill(label, max(8, small.width // 7))
    ImageDraw.Draw(small).text((3, 1), text, "black", ImageFont.load_default(13), stroke_width=2, stroke_fill="white")
    return small


def contact_sheet(
    rows: Sequence[Sequence[Image.Image]], captions: Sequence[str] = (), height: int = 256
) -> Image.Image:
    """A grid with a caption over each column. Every cell has the first picture's aspect."""
    cell = (max(1, round(height * rows[0][0].width / rows[0][0].height)), height)
    step, top = (cell[0] + _GAP, cell[1] + _GAP), _CAPTION if captions else 0
    sheet = Image.new("RGB", (step[0] * max(map(len, rows)) - _GAP, top + step[1] * len(rows) - _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for column, caption in enumerate(captions):
        pen.text((column * step[0] + cell[0] // 2, top // 2), caption, "black", font, anchor="mm")
    for row, pictures in enumerate(rows):
        for column, picture in enumerate(pictures):
            opaque = flatten(picture) if picture.mode == "RGBA" else picture.convert("RGB")
            small = ImageOps.pad(opaque, cell, Image.Resampling.LANCZOS, "white")
            sheet.paste(to_srgb(small, profile_of(picture)), (column * step[0], top + row * step[1]))
    return sheet
