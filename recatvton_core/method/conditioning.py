"""From framed pictures to a `Condition`, with whichever VAE the caller has."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..errors import TryOnError
from .canvas import LATENT_SCALE, VAE_FACTOR, Condition

Encoder = Callable[[Tensor], Tensor]  # pixels [batch, height, width, 3] in 0..1, to unscaled latent means

# The scaled latent of a mid-grey picture. Every SD 1.x VAE shares it; SDXL's, of the same shapes, does not.
GREY_LATENT = (0.82, -0.69, 0.64, 0.14)


def hide(person: Tensor, mask: Tensor) -> Tensor:
    """Grey out the clothes. The released weights were trained with this done in pixels, before the VAE."""
    return person.masked_fill(mask[..., None] >= 0.5, 0.5)


def latent_mask(mask: Tensor) -> Tensor:
    """A mask [batch, height, width] at latent size, by nearest neighbour."""
    return (mask[:, None, ::VAE_FACTOR, ::VAE_FACTOR] >= 0.5).float()


def encode_unscaled(encode: Encoder, person: Tensor, mask: Tensor, garment: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The three parts of a `Condition`, as the VAE gives them. The trainer caches these."""
    return encode(hide(person, mask)), latent_mask(mask), encode(garment)


def encode_condition(encode: Encoder, person: Tensor, mask: Tensor, garment: Tensor) -> Condition:
    """The condition for these pixels. A single person or garment is encoded once, and shared by the whole batch."""
    masked_person, small_mask, encoded_garment = encode_unscaled(encode, person, mask, garment)
    condition = Condition(masked_person * LATENT_SCALE, small_mask, encoded_garment * LATENT_SCALE)
    return condition.shared_by(max(len(person), len(garment)))


def require_sd15_vae(encode: Encoder, name: str) -> None:
    """Refuse a VAE of another latent space, which would give a wrong picture and no error."""
    latent = encode(torch.full((1, 64, 64, 3), 0.5)).float().cpu() * LATENT_SCALE
    if latent.shape != (1, 4, 8, 8):
        found = f"it turns a 64x64 picture into latents of shape {list(latent.shape[1:])}, not [4, 8, 8]"
    elif not torch.dist(latent.mean(dim=(0, 2, 3)), torch.tensor(GREY_LATENT)) < 0.6:
        found = "its latents have the right shape but other values, as SDXL's do"
    else:
        return
    raise TryOnError(f"{name} is not an SD 1.5 VAE: {found}. Use sd-vae-ft-mse.")


def require_finite(latents: Tensor) -> None:
    """Refuse NaN and infinity, which would decode to a black picture."""
    if not latents.isfinite().all():
        raise TryOnError(
            "The model produced NaN or infinite values, so there is no picture. "
            "Try bf16 or fp32 precision; if that fails too, the checkpoint or a LoRA is damaged."
        )
