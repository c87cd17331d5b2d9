"""What the nodes share: their menu, and checks of their inputs."""

from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.errors import TryOnError
from ..host.uploads import PLACEHOLDER

MENU = "Re-CatVTON"
CategorySocket = io.Custom("COMBO")


def require_painted(mask: Tensor) -> None:
    """Refuse the placeholder that a loader gives when nothing was painted."""
    if mask.shape[-2:] == PLACEHOLDER and not mask.any():
        raise TryOnError(
            "The mask is empty. Right-click the node that loads the person, open the MaskEditor, paint over the "
            "clothes and save. For a black and white mask file, use 'Load Image (as Mask)' with channel red."
        )


def require_canvas(samples: Tensor) -> None:
    """Refuse a latent that has no two halves."""
    if samples.ndim != 4 or samples.shape[1] != 4 or samples.shape[2] % 2:
        raise TryOnError(f"A latent of shape {list(samples.shape)} is not a canvas. Use Encode Person and Garment's.")
