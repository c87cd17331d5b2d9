"""From framed pixels to generated pixels: everything that runs on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..imaging.pairs import FramedPair
from ..method.canvas import VAE_FACTOR, Condition
from ..method.conditioning import encode_condition, require_finite
from ..method.presets import Sampling
from ..pairing.encoding import encode_pairs
from ..speed.choice import Setup
from ..speed.denoising import sampled_in_batches, will_reuse
from ..speed.engine import Engine
from ..terms import Size
from .sampling import denoise
from .solving import solve
from .vae import Vae


@dataclass
class PictureGenerator:
    """The UNet and the VAE on one device."""

    engine: Engine
    vae: Vae
    compile: bool | None = None

    def encode_pairs(self, pairs: Sequence[FramedPair]) -> Condition:
        return encode_pairs(self.vae.encode, pairs, self.vae.device)

    def encode(self, person: Tensor, mask: Tensor, garment: Tensor) -> Condition:
        device = self.vae.device
        return encode_condition(self.vae.encode, person.to(device), mask.to(device), garment.to(device))

    @torch.no_grad()
    def sample(
        self,
        condition: Condition,
        sampling: Sampling,
        seeds: Sequence[int],
        advance: Callable[[int], object] = lambda images: None,
    ) -> Tensor:
        """The person's latents. `advance` hears of each step, with the number of images that took it."""
        self._prepare()

        def run(rows: slice, sampling: Sampling) -> Tensor:
            return denoise(self.engine, condition.rows(rows), sampling, seeds[rows], lambda: advance(len(seeds[rows])))

        return sampled_in_batches(len(seeds), sampling, run)

    def check_reuse(self, sampling: Sampling, size: Size) -> None:
        """Run now any check that the first such run would wait for."""
        self._prepare()
        will_reuse(self.engine, sampling, size.height // VAE_FACTOR, solve)

    def decode(self, latents: Tensor) -> Tensor:
        pixels = self.vae.decode(latents)
        require_finite(pixels)
        return pixels

    def _prepare(self) -> None:
        self.engine.prepare(Setup(self.vae.device, self.engine.unet.dtype, self.compile))
