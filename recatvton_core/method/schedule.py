"""SD 1.5's noise schedule, and the timesteps that each sampler visits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .presets import Sampling

TRAIN_STEPS = 1000
BETA_START, BETA_END = 0.00085, 0.012
ALIGNED = (999, 850, 736, 645, 545, 455, 343, 233, 124, 24)  # Align Your Steps (Sabour et al., 2024), SD 1.5


def alpha_bars() -> Tensor:
    """For each training timestep, the share of the clean latent's variance that is left."""
    betas = torch.linspace(BETA_START**0.5, BETA_END**0.5, TRAIN_STEPS) ** 2
    return torch.cumprod(1 - betas, dim=0)


def timesteps(sampling: Sampling) -> list[int]:
    """The timesteps that a run visits, from the noisiest down, spaced as in the authors' pipeline."""
    steps = sampling.steps
    if sampling.solver.leading:
        return [1 + index * (TRAIN_STEPS // steps) for index in reversed(range(steps))]
    if sampling.aligned and sampling.solver.takes_timesteps:
        spaced = np.interp(np.linspace(0, 1, steps), np.linspace(0, 1, len(ALIGNED)), ALIGNED)
    else:
        spaced = np.linspace(0, TRAIN_STEPS - 1, steps + 1)[:0:-1]
    return [int(timestep) for timestep in spaced.round()]


def sigmas(sampling: Sampling) -> Tensor:
    """The noise level at each of a run's `timesteps`, and then the one that it ends at."""
    alpha_bar = alpha_bars()
    levels = ((1 - alpha_bar) / alpha_bar).sqrt()
    last = levels[:1] if sampling.solver.ends_at_first_timestep else torch.zeros(1)
    return torch.cat([levels[timesteps(sampling)], last])


def scale_at(sigma: Any) -> Any:
    """The standard deviation of a clean latent plus `sigma` times noise. The UNet takes it divided by this."""
    return (1 + sigma**2) ** 0.5
