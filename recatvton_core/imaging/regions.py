"""Regions: boolean maps of a picture, and their connected parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Region = NDArray[np.bool_]

_SPECK = 0.002  # islands and holes smaller than this share of the main shape are noise
_SMALLEST = 16  # pixels; a main shape smaller than this is noise too


def to_region(mask: Image.Image) -> Region:
    return np.asarray(mask) >= 128


def to_mask(region: Region) -> Image.Image:
    return Image.fromarray(region.astype(np.uint8) * 255)


def border(pixels: NDArray[Any]) -> NDArray[Any]:
    """The pixels along the four edges."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def is_ground(region: Region) -> bool:
    """Whether a region lies around a subject: in both top corners, and more along the edges than in the picture."""
    return bool(region[0, 0] and region[0, -1] and border(region).mean() > max(region.mean(), 0.5))


def islands(region: Region) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each pixel's connected part, and each part's area. Part 0 is the rest, and counts as empty."""
    labels, _ = ndimage.label(region)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return labels, sizes


def despeckle(region: Region) -> Region:
    """The region without its stray dots and pinholes."""
    labels, sizes = islands(region)
    if sizes.max() < _SMALLEST:
        return np.zeros_like(region)
    limit = max(_SPECK * sizes.max(), 3)
    region = (sizes >= limit)[labels]
    labels, sizes = islands(~region)
    return region | (sizes < limit)[labels]


def without_islands_under(region: Region, share: float) -> Region:
    """The region without the connected parts that are smaller than this share of the largest."""
    labels, sizes = islands(region)
    return (sizes >= max(share * sizes.max(), 1))[labels]
