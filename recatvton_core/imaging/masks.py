"""From a mask as users paint and save it to a clean black and white one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from scipy import ndimage

from ..doubts import doubt
from ..errors import TryOnError
from .colour import flatten

Region = NDArray[np.bool_]

_SPECK = 0.002  # islands and holes smaller than this share of the main shape are noise
_SMALLEST = 16  # pixels; a main shape smaller than this is noise too
_BLACK = (0, 0, 0)
_MOST_LABELS = 32
_WHAT_A_MASK_IS = "A mask is white on the clothes and black elsewhere. `recatvton mask` makes one from either."


def checked(mask: Image.Image, photo: tuple[int, int], name: str) -> tuple[Image.Image, Region]:
    """The mask in black and white, and its shape at low resolution. Refuses one that cannot be the photo's."""
    mask = binary(mask, name)
    overview = despeckle(to_region(shrunk(mask, 384)))
    if not overview.any():
        raise TryOnError(f"{name} is empty. Paint it over the clothes to change: white there, black elsewhere.")
    require_same_aspect(mask.size, photo, name)
    if is_ground(overview):
        raise TryOnError(
            f"{name} covers the background rather than the clothes. It is inverted, or is the transparent ground of a "
            "cut-out. It must be white, painted or erased on the clothes alone."
        )
    return mask, overview


def is_ground(region: Region) -> bool:
    """Whether it lies around a subject: in both top corners, and more along the edges than in the picture."""
    return bool(region[0, 0] and region[0, -1] and border(region).mean() > max(region.mean(), 0.5))


def warn_if_inverted(region: Region, name: str) -> None:
    if region.mean() > 0.85 or border(region).mean() > 0.75:
        doubt(f"{name} covers most of the photo, or of its edge, and may be inverted.")


def binary(mask: Image.Image, name: str) -> Image.Image:
    """Mode L, 0 or 255, cut at half the brightest value so that soft, JPEG and 0/1 masks all agree."""
    if mask.mode == "RGBA" and _is_erased(sampled(mask, 256)):
        mask = ImageChops.invert(mask.getchannel("A"))  # as ComfyUI's MaskEditor and an eraser leave a photo
    elif mask.mode != "L":
        mask = flatten(mask, _BLACK)
        if _off_colour(shrunk(mask, 128)) > 0.02:
            raise TryOnError(f"{name} has several colours, like a photo or a label map. {_WHAT_A_MASK_IS}")
        red, green, blue = mask.split()
        mask = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    counts = np.array(mask.histogram())
    peak = int(np.flatnonzero(counts)[-1])
    if peak < _MOST_LABELS and np.count_nonzero(counts[1:]) > 2 and _has_steps(mask):
        raise TryOnError(f"{name} holds small numbers, like a label map. {_WHAT_A_MASK_IS}")
    if counts[peak // 8 + 1 : peak - peak // 8].sum() > 0.5 * counts.sum():
        raise TryOnError(f"{name} is mostly grey, like a photo. {_WHAT_A_MASK_IS}")
    return mask.point([255 * (2 * level > peak) for level in range(256)])


def border(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _is_erased(image: Image.Image) -> bool:
    """Whether the transparency is the mask, because what is opaque is a photo or plain black.

    A painted mask may have transparency too, but it has only black and one flat colour.
    """
    pixels = np.asarray(image, np.int16)
    opaque = pixels[..., 3] == 255
    if not opaque.any() or (pixels[..., 3] >= 128).all():
        return False
    colours = pixels[opaque][:, :3]
    brightest = colours[colours.sum(axis=1).argmax()]
    other_tones = np.zeros(opaque.shape, bool)
    other_tones[opaque] = np.minimum(colours.max(axis=1), np.abs(colours - brightest).max(axis=1)) > 8
    return not brightest.any() or ndimage.binary_erosion(other_tones).any()  # a smoothed edge is thinner than that


def _off_colour(image: Image.Image) -> float:
    """The share of pixels that no mask would have: be it red, or soft, its colours lie on one line from black."""
    colours = np.asarray(image, np.float32).reshape(-1, 3)
    _, axes = np.linalg.eigh(colours.T @ colours)
    return float((np.linalg.norm(colours @ axes[:, :2], axis=1) > 32).mean())


def _has_steps(mask: Image.Image) -> bool:
    """Neighbours differ by one in a faint soft mask, and by anything in a label map."""
    steps = np.abs(np.diff(np.asarray(mask, np.int16)))
    return bool((steps > 1).sum() > (steps == 1).sum())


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


def without_islands_under(region: Region, share: float) -> Region:
    """Less the connected parts that are smaller than this share of the largest."""
    labels, sizes = islands(region)
    return (sizes >= max(share * sizes.max(), 1))[labels]


def sampled(labels: Image.Image, side: int) -> Image.Image:
    """No longer than `side`, with no value that was not there before."""
    return labels.resize(sampled_size(labels.size, side), Image.Resampling.NEAREST)


def sampled_size(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk(image: Image.Image, side: int) -> Image.Image:
    """Averaged down by a whole factor, until the longer side is under twice `side`."""
    return image.reduce(max(1, max(image.size) // side))


def to_region(mask: Image.Image) -> Region:
    return np.asarray(mask) >= 128


def to_mask(region: Region) -> Image.Image:
    return Image.fromarray(region.astype(np.uint8) * 255)


def is_same_aspect(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Rounding to whole pixels, or to a multiple of 8, is forgiven."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= 0.01 + 1 / min(*first, *second)


def require_same_aspect(mask: tuple[int, int], photo: tuple[int, int], name: str) -> None:
    if not is_same_aspect(mask, photo):
        raise TryOnError(
            f"{name} is {mask[0]}x{mask[1]} but the photo is {photo[0]}x{photo[1]}. "
            "Make the mask on this photo, upright and uncropped."
        )
