"""Cut a photo and its mask to the model's size. Training and inference both frame here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from ..errors import TryOnError
from ..terms import Size
from .colour import flatten, profile_of, to_srgb
from .geometry import Box, window_around
from .masks import clean_mask, coarse_shape, warn_if_inverted
from .regions import despeckle, to_mask, to_region
from .resizing import resize


@dataclass(frozen=True)
class FramedPerson:
    """What the model sees of a photo, and where that came from."""

    person: Image.Image  # sRGB, at the model's size
    mask: Image.Image  # 0 or 255, at the model's size
    window: Box  # in the photo's pixels; may overhang the photo
    photo_size: tuple[int, int]


def frame_person(
    photo: Image.Image, mask: Image.Image, size: Size, framing: str = "auto", mask_name: str = "The mask"
) -> FramedPerson:
    """A photo and its mask at the model's size.

    `auto` crops around the mask, and `whole` stretches as the benchmarks do.
    """
    mask = clean_mask(mask, photo.size, mask_name)
    shape = coarse_shape(mask)
    warn_if_inverted(shape, mask_name)

    window = window_around(shape, photo.size, size) if framing == "auto" else Box(0, 0, *photo.size)
    region = despeckle(to_region(_cut(mask, photo.size, window, size, "constant")))
    if not region.any():
        raise TryOnError(f"{mask_name} is too small to show at {size}. Paint over the whole garment.")
    person = to_srgb(_cut(flatten(photo), photo.size, window, size, "edge"), profile_of(photo))
    return FramedPerson(person, to_mask(region), window, photo.size)


def _cut(
    image: Image.Image, photo_size: tuple[int, int], window: Box, size: Size, padding: Literal["constant", "edge"]
) -> Image.Image:
    """The window's view of `image`, which covers the photo at any resolution."""
    # Resample only the output pixels that lie wholly on the photo, and pad the rest at the model's size.
    spans, box = [], []
    for axis in (0, 1):
        start, length, count = window[axis], window.size[axis], size[axis]
        first = min(max(0, -(start * count // length)), count - 1)
        last = max(min(count, (photo_size[axis] - start) * count // length), first + 1)
        spans.append((first, last))
        edges = [(start + index * length / count) * image.size[axis] / photo_size[axis] for index in (first, last)]
        box.append(np.clip(edges, 0, image.size[axis]).tolist())
    (left, right), (top, bottom) = spans
    inside = np.asarray(resize(image, (right - left, bottom - top), (box[0][0], box[1][0], box[0][1], box[1][1])))
    margins = [(top, size.height - bottom), (left, size.width - right), (0, 0)][: inside.ndim]
    return Image.fromarray(np.pad(inside, margins, mode=padding))
