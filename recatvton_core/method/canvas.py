"""The UNet's input: the person above the garment. Training and every sampler build it here."""

from typing import NamedTuple

import torch
from torch import Tensor

LATENT_SCALE = 0.18215
VAE_FACTOR = 8


class Condition(NamedTuple):
    """What is known before denoising, in scaled latents."""

    masked_person: Tensor  # [batch, 4, h, w]
    mask: Tensor  # [batch, 1, h, w], 1 where the clothes change
    garment: Tensor  # [batch, 4, h, w]

    def rows(self, index: slice | Tensor) -> "Condition":
        return Condition(*(part[index] for part in self))

    def shared_by(self, count: int) -> "Condition":
        """The condition for a batch of `count`, in which a part that has one row is repeated."""
        return Condition(*(part.expand(count, -1, -1, -1) for part in self))

    def to(self, device: torch.device) -> "Condition":
        return Condition(*(part.to(device, torch.float32) for part in self))


def stack(person: Tensor, garment: Tensor) -> Tensor:
    """The paper's spatial concatenation (Eq. 6)."""
    return torch.cat([person, garment], dim=-2)


def split(canvas: Tensor) -> tuple[Tensor, Tensor]:
    """The person half and the garment half (Eq. 7)."""
    person, garment = canvas.chunk(2, dim=-2)
    return person, garment


def add_noise(clean: Tensor, noise: Tensor, alpha_bar: Tensor | float) -> Tensor:
    """The forward process. Keep `alpha_bar` in fp32: in bf16 it rounds to 1 at the last step."""
    return alpha_bar**0.5 * clean + (1 - alpha_bar) ** 0.5 * noise


def inject(noisy: Tensor, garment: Tensor, garment_noise: Tensor, alpha_bar: Tensor | float) -> Tensor:
    """Ground-truth injection (Section 4.3): the garment half comes from the forward process."""
    return stack(split(noisy)[0], add_noise(garment, garment_noise, alpha_bar))


def assemble(noisy: Tensor, condition: Condition, keep: Tensor, garment_free: bool) -> Tensor:
    """The UNet's input [batch, 9, 2h, w] from the noisy canvas [batch, 4, 2h, w].

    Rows whose `keep` [batch] is 1 get Eq. 1. Rows where it is 0 are unconditional: they lose the
    clean garment (Eq. 3) and, if `garment_free`, the noisy garment too (Eq. 4).
    """
    keep = keep.view(-1, 1, 1, 1)
    if garment_free:
        person, garment = split(noisy)
        noisy = stack(person, keep * garment)
    mask = stack(condition.mask, torch.zeros_like(condition.mask))
    return torch.cat([noisy, mask, stack(condition.masked_person, keep * condition.garment)], dim=1)


def guide(conditional: Tensor, unconditional: Tensor, guidance: float) -> Tensor:
    """Classifier-free guidance (Eq. 2)."""
    return torch.lerp(unconditional, conditional, guidance)
