"""What the nodes share: their menu, and the host's tensors as pictures."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..recatvton_core.errors import TryOnError

MENU = "Re-CatVTON"
CATEGORY_TAG = "recat_category"  # set on ReCatMask's MASK, so that the encoder can warn of unsuited weights
_BAND = 64  # rows converted at a time: a float copy of a whole 48 MP photo would take 0.6 GB


def picture(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE or a MASK."""
    levels = torch.empty(pixels.shape, dtype=torch.uint8)
    for band, out in zip(pixels.split(_BAND), levels.split(_BAND), strict=True):
        out.copy_(band.float().mul(255).round_().clamp_(0, 255))
    return Image.fromarray(np.squeeze(levels.numpy(), 2) if pixels.shape[2:] == (1,) else levels.numpy())


def photo(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE, as RGB or RGBA."""
    image = picture(pixels)
    return image if image.mode in ("RGB", "RGBA") else image.convert("RGB")


def mask_rows(mask: Tensor) -> Tensor:
    """Some nodes give a MASK no batch dimension, and some give it a channel."""
    return mask.reshape(-1, *mask.shape[-2:])


def is_placeholder(mask: Tensor) -> bool:
    """LoadImage gives 64x64 zeros for a picture without transparency or a painted mask."""
    return mask.shape[-2:] == (64, 64) and not mask.any()


def require_canvas(samples: Tensor) -> None:
    if samples.ndim != 4 or samples.shape[1] != 4 or samples.shape[2] % 2:
        raise TryOnError(f"A latent of shape {list(samples.shape)} is not a canvas. Use GarmentConcatEncode's.")
