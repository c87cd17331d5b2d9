"""From a mask as users paint and save it to a clean black and white one."""

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

from ..doubts import doubt
from ..errors import TryOnError
from .colour import flatten
from .files import PictureSource, describe, read_image
from .regions import Region, border, despeckle, is_ground, to_region
from .resizing import is_same_aspect, sampled, shrunk

_BLACK = (0, 0, 0)
_MOST_LABELS = 32
_WHAT_A_MASK_IS = "A mask is white on the clothes and black elsewhere. `recatvton mask` makes one from either."


def read_mask(source: PictureSource, photo_size: tuple[int, int]) -> Image.Image:
    """A user's mask for a photo of that size, as `clean_mask` gives it."""
    return clean_mask(read_image(source, "mask", keep_grey=True), photo_size, describe(source, "mask"))


def clean_mask(mask: Image.Image, photo_size: tuple[int, int], name: str) -> Image.Image:
    """The mask in black and white, at its own size. Refuses one that is empty, inverted or of another aspect."""
    mask = _binary(mask, name)
    shape = coarse_shape(mask)
    if not shape.any():
        raise TryOnError(f"{name} is empty. Paint it over the clothes to change: white there, black elsewhere.")
    require_same_aspect(mask.size, photo_size, name)
    if is_ground(shape):
        raise TryOnError(
            f"{name} covers the background rather than the clothes. It is inverted, or is the transparent ground of a "
            "cut-out. It must be white, painted or erased on the clothes alone."
        )
    return mask


def coarse_shape(mask: Image.Image) -> Region:
    """A black and white mask at low resolution, without its specks."""
    return despeckle(to_region(shrunk(mask, 384)))


def warn_if_inverted(region: Region, name: str) -> None:
    """Raise a doubt about a mask that covers most of the photo, or of its edge."""
    if region.mean() > 0.85 or border(region).mean() > 0.75:
        doubt(f"{name} covers most of the photo, or of its edge, and may be inverted.")


def _binary(mask: Image.Image, name: str) -> Image.Image:
    """The mask in mode L, 0 or 255.

    It is cut at half its brightest value, so that soft, JPEG and 0/1 masks all agree.
    """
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
    return mask.point([255 if level > peak / 2 else 0 for level in range(256)])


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
    """Whether most neighbours that differ do so by more than one, as in a label map and not in a faint soft mask."""
    steps = np.abs(np.diff(np.asarray(mask, np.int16)))
    return bool((steps > 1).sum() > (steps == 1).sum())


def require_same_aspect(mask_size: tuple[int, int], photo_size: tuple[int, int], name: str) -> None:
    if not is_same_aspect(mask_size, photo_size):
        raise TryOnError(
            f"{name} is {mask_size[0]}x{mask_size[1]} but the photo is {photo_size[0]}x{photo_size[1]}. "
            "Make the mask on this photo, upright and uncropped."
        )
