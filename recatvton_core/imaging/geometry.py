"""Which part of a photo the model sees."""

import math
from typing import NamedTuple

import numpy as np

from ..terms import Size
from .regions import Region

# Training frames are about this many of the mask's widths taller than the mask, and this share of that is above it.
_CONTEXT, _HEADROOM = 0.8, 0.6
# A photo that gives at least this share of that scale stays as shot. One that the person runs out of is no distant
# view, and needs less: in a full-length catalogue photo, a top is small.
_AS_SHOT, _AS_SHOT_IF_FILLED, _NEAR_EDGE = 0.8, 0.58, 0.16
_GRID = 128  # the mask's extent is rounded outwards to this many cells, so its resolution does not move the window


class Box(NamedTuple):
    """A rectangle in pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def moved(self, x: int, y: int) -> "Box":
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def within(self, size: tuple[int, int]) -> "Box":
        """The part of the box that lies on a picture of that size."""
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


def extent_on(region: Region, size: tuple[int, int]) -> Box:
    """The box around a region, on a picture of `size` that the region covers at another resolution."""
    return rescaled(extent(region), (region.shape[1], region.shape[0]), size)


def window_around(region: Region, photo_size: tuple[int, int], size: Size) -> Box:
    """A box at the model's aspect that shows the region at the training scale. It may overhang the photo."""
    cells = extent_on(region, (_GRID, _GRID))
    subject = rescaled(cells, (_GRID, _GRID), photo_size)
    aspect = size.width / size.height
    needed = max(subject.size[0] / aspect, subject.size[1])
    wanted = min(subject.size[1] + _CONTEXT * subject.size[0], photo_size[1])
    fitting = min(photo_size[0] / aspect, photo_size[1])
    filled = min(subject.top, photo_size[1] - subject.bottom) < _NEAR_EDGE * fitting
    as_shot = wanted >= (_AS_SHOT_IF_FILLED if filled else _AS_SHOT) * fitting
    tall = max(needed, wanted, fitting if as_shot else 0)
    width, height = max(round(tall * aspect), subject.size[0]), round(tall)
    left = _slid((subject.left + subject.right - width) // 2, width, photo_size[0])
    top = _slid(subject.top - round(_HEADROOM * (height - subject.size[1])), height, photo_size[1])
    return Box(left, top, left + width, top + height)


def _slid(start: int, length: int, available: int) -> int:
    """The start of a span, moved just enough to show as much of the photo as it can."""
    spare = available - length
    return min(max(start, min(spare, 0)), max(spare, 0))
