"""From a mask as users paint and save it to a clean black and white one."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from scipy import ndimage

from ..errors import TryOnError
from .colour import flatten

Region = NDArray[np.bool_]

_SPECK = 0.002  # islands and holes smaller than this share of the main shape are noise
_SMALLEST = 16  # pixels; a main shape smaller than this is noise too


def checked(mask: Image.Image, photo: tuple[int, int], name: str) -> tuple[Image.Image, Region]:
    """The mask in black and white, and its shape at low resolution. Refuses one that cannot be the photo's."""
    mask = binary(mask, name)
    overview = despeckle(to_region(shrunk(mask, 384)))
    if not overview.any():
        raise TryOnError(f"{name} is empty. Paint it over the clothes to change: white there, black elsewhere.")
    require_same_aspect(mask.size, photo, name)
    return mask, overview


def binary(mask: Image.Image, name: str) -> Image.Image:
    """Mode L, 0 or 255, cut at half the brightest value so that soft, JPEG and 0/1 masks all agree."""
    if mask.mode != "L":
        red, green, blue = flatten(mask, (0, 0, 0)).split()
        mask = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    counts = np.array(mask.histogram())
    peak = int(np.flatnonzero(counts)[-1])
    if counts[peak // 8 + 1 : peak - peak // 8].sum() > 0.5 * counts.sum():
        raise TryOnError(f"{name} is mostly grey, like a photo. A mask is white on the clothes and black elsewhere.")
    return mask.point([255 * (2 * level > peak) for level in range(256)])


def despeckle(region: Region) -> Region:
    """Drop stray dots and fill pinholes."""
    labels, sizes = islands(region)
    if sizes.max() < _SMALLEST:
        return np.zeros_like(region)
    limit = max(_SPECK * sizes.max(), 3)
    region = (sizes >= limit)[labels]
    labels, sizes = islands(~region)
    return region | (sizes < limit)[labels]


def islands(region: Region) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each pixel's connected part, and each part's area. Part 0 is the rest, and counts as empty."""
    labels, _ = ndimage.label(region)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return labels, sizes


def shrunk(image: Image.Image, side: int) -> Image.Image:
    """Averaged down by a whole factor, until the longer side is under twice `side`."""
    return image.reduce(max(1, max(image.size) // side))


def to_region(mask: Image.Image) -> Region:
    return np.asarray(mask) >= 128


def to_mask(region: Region) -> Image.Image:
    return Image.fromarray(region.astype(np.uint8) * 255)


def require_same_aspect(mask: tuple[int, int], photo: tuple[int, int], name: str) -> None:
    """Rounding to whole pixels, or to a multiple of 8, is forgiven."""
    slack = 0.01 + 1 / min(*mask, *photo)
    if abs(mask[0] * photo[1] / (mask[1] * photo[0]) - 1) > slack:
        raise TryOnError(
            f"{name} is {mask[0]}x{mask[1]} but the photo is {photo[0]}x{photo[1]}. "
            "Make the mask on this photo, upright and uncropped."
        )
