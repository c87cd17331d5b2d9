"""Pictures as tensors in ComfyUI's layout, and back."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def to_pixels(images: Sequence[Image.Image], device: torch.device | None = None) -> Tensor:
    """RGB pictures as [batch, height, width, 3] in 0..1, or grey ones as [batch, height, width]."""
    levels = np.stack(list(map(np.asarray, images))) if len(images) > 1 else np.asarray(images[0])[None]
    if device and device.type != "cpu":
        return torch.tensor(levels, device=device).float().div_(255)
    return torch.from_numpy(np.divide(levels, 255, dtype=np.float32))  # one pass, and no threads to wake


def to_image(pixels: Tensor) -> Image.Image:
    """One row of what `to_pixels` gives."""
    return Image.fromarray(pixels.float().mul(255).round_().clamp_(0, 255).byte().cpu().numpy())
