"""The host's IMAGE and MASK, in all the shapes that other packs give them, as pictures."""

import numpy as np
from PIL import Image
from torch import Tensor

from ...recatvton_core.errors import TryOnError

_CHANNELS = (1, 3, 4)
_BAND = 64  # rows converted at a time: a float copy of a whole 48 MP photo would take 0.6 GB


def image_rows(image: Tensor, name: str) -> Tensor:
    """An IMAGE as [batch, height, width, 1, 3 or 4] in 0..1."""
    rows = _with_all_axes(image, name)
    rows = rows if rows.is_floating_point() else rows / 255
    if len(rows) and rows[:, ::8, ::8].max() > 8:  # far beyond any overshoot of a filter
        raise TryOnError(f"{name} has values up to {rows.max():.0f}, but an IMAGE goes from 0 to 1. Divide it by 255.")
    return rows


def mask_rows(mask: Tensor, name: str) -> Tensor:
    """A MASK as [batch, height, width] in 0..1."""
    rows = _with_all_axes(mask, name)[..., 0]
    return rows if rows.is_floating_point() else rows / max(1, int(rows.max()))


def _with_all_axes(tensor: Tensor, name: str) -> Tensor:
    if tensor.ndim in (2, 3) and tensor.shape[-1] not in _CHANNELS:
        tensor = tensor[..., None]
    while tensor.ndim in (2, 3):
        tensor = tensor[None]
    if tensor.ndim == 4 and tensor.shape[3] not in _CHANNELS and tensor.shape[1] in _CHANNELS:
        tensor = tensor.permute(0, 2, 3, 1)
    if tensor.ndim != 4 or tensor.shape[3] not in _CHANNELS:
        raise TryOnError(f"{name} has the shape {list(tensor.shape)}, which is no batch of pictures.")
    return tensor


def as_image(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE or a MASK, as a Pillow image."""
    # In NumPy: torch would wake all its threads for every band, which is slow on a busy machine.
    values = pixels.detach().float().cpu().numpy()
    levels = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), _BAND):
        levels[top : top + _BAND] = np.rint(values[top : top + _BAND] * 255).clip(0, 255)
    return Image.fromarray(levels[..., 0] if levels.shape[2:] == (1,) else levels)


def as_colour_image(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE, as RGB or RGBA."""
    image = as_image(pixels)
    return image if image.mode in ("RGB", "RGBA") else image.convert("RGB")
