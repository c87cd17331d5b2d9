"""From framed pixels to generated pixels: everything that runs on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..method.canvas import Condition
from ..method.conditioning import encode_condition, require_finite
from ..method.presets import Sampling
from ..method.switches import Switches
from ..speed.engine import Engine
from ..tensor_batches import in_batches
from .sampling import denoise
from .vae import Vae


@dataclass
class Generator:
    engine: Engine
    vae: Vae
    compile: bool = False

    def encode(self, person: Tensor, mask: Tensor, garment: Tensor) -> Condition:
        device = self.vae.device
        return encode_condition(self.vae.encode, person.to(device), mask.to(device), garment.to(device))

    @torch.no_grad()
    def sample(
        self,
        condition: Condition,
        recipe: Switches,
        sampling: Sampling,
        seeds: Sequence[int],
        advance: Callable[[int], object] = lambda images: None,
    ) -> Tensor:
        """The person's latents. `advance` hears of each step, with the number of images that took it."""
        self.engine.prepare(self.vae.device, self.compile)
        dtype = self.engine.unet.dtype

        def run(rows: slice) -> Tensor:
            return denoise(
                lambda canvas, timestep: self.engine(canvas.to(dtype), timestep),
                condition.rows(rows),
                recipe,
                sampling,
                seeds[rows],
                lambda: advance(len(seeds[rows])),
            )

        return torch.cat(in_batches(len(seeds), len(seeds), run))

    def decode(self, latents: Tensor) -> Tensor:
        pixels = self.vae.decode(latents)
        require_finite(pixels)
        return pixels
