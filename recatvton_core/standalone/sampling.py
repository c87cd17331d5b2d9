"""From a condition to the person's latents."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..method.canvas import Condition, split
from ..method.conditioning import require_finite
from ..method.noise import Noise
from ..method.presets import Sampling
from ..speed.denoising import denoiser_for
from ..speed.engine import Engine
from .solving import solve


@torch.no_grad()
def denoise(
    engine: Engine,
    condition: Condition,
    sampling: Sampling,
    seeds: Sequence[int],
    on_step: Callable[[], object] = lambda: None,
) -> Tensor:
    """The latents [batch, 4, h, w], for one seed per row of `condition`. The engine must be prepared."""
    noise = Noise(seeds, condition)
    denoiser = denoiser_for(engine, condition, noise, sampling, solve)

    def step(noisy: Tensor) -> Tensor:
        predicted = denoiser(noisy)
        on_step()
        return predicted

    person = split(solve(step, noise, sampling))[0]
    require_finite(person)
    return person
