"""Put the generated clothes back on the full-size photo."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from scipy import ndimage

from ..errors import TryOnError
from .colour import flatten, from_srgb, profile_of
from .framing import FramedPerson
from .geometry import Box, extent
from .regions import Region, to_region
from .resizing import aspect_difference

_FEATHER = 0.006  # of the frame's height. The fade lies outside the mask, so the old garment never shows through
_MAX_DRIFT = 12  # levels; a larger difference outside the mask is content, not the VAE's colour drift


class Patch(NamedTuple):
    """New pixels for one box of the photo, and how much of each to use."""

    box: Box
    pixels: Image.Image
    alpha: Image.Image


def paste_back(photo: Image.Image, framed: FramedPerson, generated: Image.Image) -> Image.Image:
    """The photo with the generated clothes on it, in its own colour space.

    Every pixel outside the blend is untouched.
    """
    patch = make_patch(framed, generated, profile_of(photo))
    result = flatten(photo).copy()
    result.paste(patch.pixels, patch.box, patch.alpha)
    return result


def make_patch(framed: FramedPerson, generated: Image.Image, profile: bytes | None = None) -> Patch:
    """What to blend into the photo.

    `generated` is the framed person in new clothes, at the model's size or upscaled.
    """
    width, height = framed.person.size
    if aspect_difference(generated.size, framed.person.size) > 0.02:
        raise TryOnError(
            f"The picture to paste back is {generated.width}x{generated.height}, but the person was framed at "
            f"{width}x{height}. Decode the person half alone (Split Canvas), not the whole canvas."
        )
    region = to_region(framed.mask)
    feather = max(2.0, _FEATHER * height)
    ramp = np.clip(1 - ndimage.distance_transform_edt(~region) / (feather + 1), 0, 1)
    alpha = Image.fromarray(np.round(255 * ramp * ramp * (3 - 2 * ramp)).astype(np.uint8))
    corrected = from_srgb(_undrifted(generated, framed.person, region, 3 * feather), profile)

    window, blend = framed.window, extent(ramp > 0)
    x, y = window.size[0] / width, window.size[1] / height
    box = Box(
        window.left + int(max(blend.left - 1, 0) * x),
        window.top + int(max(blend.top - 1, 0) * y),
        min(window.left + int((blend.right + 1) * x) + 1, window.right),
        min(window.top + int((blend.bottom + 1) * y) + 1, window.bottom),
    ).within(framed.photo_size)
    return Patch(
        box,
        _at_photo_scale(corrected, window, box, Image.Resampling.BICUBIC),
        _at_photo_scale(alpha, window, box, Image.Resampling.BILINEAR),
    )


def change_outside_mask(framed: FramedPerson, generated: Image.Image) -> float:
    """The mean difference in levels, where the model should have given the photo back."""
    difference = np.asarray(ImageChops.difference(generated.resize(framed.person.size), framed.person))
    outside = ~to_region(framed.mask)
    return float(difference[outside].mean()) if outside.any() else 0.0


def _at_photo_scale(image: Image.Image, window: Box, box: Box, method: Image.Resampling) -> Image.Image:
    """The part of `image`, which spans the window, that lies under `box`."""
    left, right = ((edge - window.left) * image.width / window.size[0] for edge in (box.left, box.right))
    top, bottom = ((edge - window.top) * image.height / window.size[1] for edge in (box.top, box.bottom))
    return image.resize(box.size, method, (left, top, right, bottom))


def _undrifted(generated: Image.Image, original: Image.Image, region: Region, reach: float) -> Image.Image:
    """Cancel the colour drift that shows just outside the mask. The correction fades out within the garment."""
    step = max(1, int(reach / 2))  # drift is smooth, so it is measured on a coarse grid
    grid = (max(1, original.width // step), max(1, original.height // step))

    def coarse(image: Image.Image) -> NDArray[np.float32]:
        return np.asarray(image.resize(grid, Image.Resampling.BOX), dtype=np.float32)

    outside = (coarse(Image.fromarray(region.astype(np.float32))) == 0).astype(np.float32)[..., None]
    difference = np.clip(coarse(original) - coarse(generated), -_MAX_DRIFT, _MAX_DRIFT) * outside
    sigma = (reach / step, reach / step, 0)
    drift = ndimage.gaussian_filter(difference, sigma) / np.maximum(ndimage.gaussian_filter(outside, sigma), 0.25)
    offset = Image.fromarray(np.round(drift + 128).astype(np.uint8)).resize(generated.size, Image.Resampling.BILINEAR)
    return ImageChops.add(generated, offset, offset=-128)
