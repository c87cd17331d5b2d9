"""Which part of a photo the model sees."""

import math
from typing import NamedTuple

import numpy as np

from ..terms import Size
from .masks import Region

# The window is this many times the mask's extent. Training photos show the head and hips around a top.
_CONTEXT_WIDTH, _CONTEXT_HEIGHT = 1.5, 2.2
_SNAP = 0.75  # a window this near the largest that fits becomes that one, so well-framed photos stay as shot
_GRID = 64  # the mask's extent is rounded outwards to this many cells, so its resolution does not move the window


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def within(self, size: tuple[int, int]) -> "Box":
        return Box(max(self.left, 0), max(self.top, 0), min(self.right, size[0]), min(self.bottom, size[1]))


def extent(region: Region) -> Box:
    """The smallest box around a region that is not empty."""
    columns, rows = np.flatnonzero(region.any(axis=0)), np.flatnonzero(region.any(axis=1))
    return Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)


def rescaled(box: Box, source: tuple[int, int], target: tuple[int, int]) -> Box:
    """The same box on a picture of another size, rounded outwards."""
    x, y = target[0] / source[0], target[1] / source[1]
    scaled = Box(int(box.left * x), int(box.top * y), math.ceil(box.right * x), math.ceil(box.bottom * y))
    return scaled.within(target)


def window_around(region: Region, photo: tuple[int, int], size: Size) -> Box:
    """A box at the model's aspect that holds the whole region. It overhangs the photo only if it must."""
    cells = rescaled(extent(region), (region.shape[1], region.shape[0]), (_GRID, _GRID))
    subject = rescaled(cells, (_GRID, _GRID), photo)
    aspect = size.width / size.height
    needed = max(subject.size[0] / aspect, subject.size[1])
    wanted = max(subject.size[0] * _CONTEXT_WIDTH / aspect, subject.size[1] * _CONTEXT_HEIGHT)
    fitting = min(photo[0] / aspect, photo[1])
    height = max(needed, fitting if wanted > _SNAP * fitting else wanted)
    width, height = max(round(height * aspect), subject.size[0]), round(height)
    left = _place(subject.left + subject.right, width, photo[0])
    top = _place(subject.top + subject.bottom, height, photo[1])
    return Box(left, top, left + width, top + height)


def _place(twice_centre: int, length: int, available: int) -> int:
    """Centred on the subject, then slid to show as much of the photo as it can."""
    spare = available - length
    return min(max((twice_centre - length) // 2, min(spare, 0)), max(spare, 0))
