"""Geometry on regions."""

from itertools import count

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from ..imaging.geometry import extent
from ..imaging.regions import Region


def distance_to(region: Region) -> NDArray[np.float64]:
    return ndimage.distance_transform_edt(~region) if region.any() else np.full(region.shape, np.inf)


def thickness(region: Region) -> float:
    """The radius of the largest disc inside."""
    return float(ndimage.distance_transform_edt(np.pad(region, 1)).max())


def grown_and_closed(region: Region, margin: float, gap: float) -> Region:
    """Grown by `margin`, with every inlet narrower than twice `gap` filled."""
    border = int(margin + gap) + 2  # or the picture's edge would close inlets too
    grown = distance_to(np.pad(region, border)) <= margin + gap
    return (distance_to(~grown) >= gap)[border:-border, border:-border]


def hull(region: Region) -> Region:
    """The convex hull."""
    if not region.any():
        return region
    rows = np.flatnonzero(region.any(axis=1))
    ends = (region[rows].argmax(axis=1), region.shape[1] - 1 - region[rows, ::-1].argmax(axis=1))
    # Each row's end pixels, by their corners, so that the points never lie on one line.
    points = np.concatenate(
        [np.stack([x + dx, rows + dy], axis=1) for x, dx in zip(ends, (0, 0.9), strict=True) for dy in (0, 0.9)]
    )
    image = Image.new("1", region.shape[::-1])
    ImageDraw.Draw(image).polygon([tuple(point) for point in points[ConvexHull(points).vertices]], 1)
    return np.asarray(image) | region


def steps_from(start: tuple[int, int], region: Region) -> NDArray[np.float64]:
    """How far each pixel is from `start` without leaving the region: this follows a bent arm. 0 outside."""
    box = extent(region)
    window = np.s_[box.top : box.bottom, box.left : box.right]
    steps, reached = np.zeros(region.shape), np.zeros_like(region)
    reached[start] = True
    # Steps to four and to eight neighbours take turns, which comes close to the true distance in any direction.
    for step in count(1):
        neighbours = ndimage.generate_binary_structure(2, 1 + step % 2)
        new = ndimage.binary_dilation(reached[window], neighbours, mask=region[window]) & ~reached[window]
        if step % 2 and not new.any():
            break
        steps[window][new], reached[window][new] = step, True
    return steps
