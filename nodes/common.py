"""What the nodes share: their menu, and the host's tensors as pictures."""

import numpy as np
from PIL import Image
from torch import Tensor

from ..recatvton_core.errors import TryOnError

MENU = "Re-CatVTON"
CATEGORY_TAG = "recat_category"  # set on ReCatMask's MASK, so that the encoder can warn of unsuited weights
PLACEHOLDER = (64, 64)  # a loader's MASK is zeros of this size for a picture with no transparency or painted mask
_BAND = 64  # rows converted at a time: a float copy of a whole 48 MP photo would take 0.6 GB


def picture(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE or a MASK."""
    # In NumPy: torch would wake all its threads for every band, which is slow on a busy machine.
    values = pixels.detach().float().cpu().numpy()
    levels = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), _BAND):
        levels[top : top + _BAND] = np.rint(values[top : top + _BAND] * 255).clip(0, 255)
    return Image.fromarray(levels[..., 0] if levels.shape[2:] == (1,) else levels)


def photo(pixels: Tensor) -> Image.Image:
    """One row of an IMAGE, as RGB or RGBA."""
    image = picture(pixels)
    return image if image.mode in ("RGB", "RGBA") else image.convert("RGB")


def mask_rows(mask: Tensor) -> Tensor:
    """Some nodes give a MASK no batch dimension, and some give it a channel."""
    return mask.reshape(-1, *mask.shape[-2:])


def require_painted(mask: Tensor) -> None:
    if mask.shape[-2:] == PLACEHOLDER and not mask.any():
        raise TryOnError(
            "The mask is empty. Right-click the node that loads the person, open the MaskEditor, paint over the "
            "clothes and save. For a black and white mask file, use 'Load Image (as Mask)' with channel red."
        )


def require_canvas(samples: Tensor) -> None:
    if samples.ndim != 4 or samples.shape[1] != 4 or samples.shape[2] % 2:
        raise TryOnError(f"A latent of shape {list(samples.shape)} is not a canvas. Use GarmentConcatEncode's.")
