"""The solvers of the table, as diffusers has them."""

from typing import Any

import diffusers
from torch import Tensor

from ..method import schedule
from ..method.denoiser import Step
from ..method.noise import Noise
from ..method.presets import Sampling


def solve(step: Step, noise: Noise, sampling: Sampling) -> Tensor:
    """Run the sampling's solver from `noise.start`, and return the final canvas."""
    canvas, scheduler = noise.start, _scheduler(sampling)
    for timestep in scheduler.timesteps:
        canvas = scheduler.step(step(canvas), timestep, canvas, **_randomness(sampling, noise)).prev_sample
    return canvas


def _scheduler(sampling: Sampling) -> Any:
    betas = {"beta_start": schedule.BETA_START, "beta_end": schedule.BETA_END, "beta_schedule": "scaled_linear"}
    scheduler = getattr(diffusers, sampling.solver.diffusers)(**betas, **sampling.solver.options)
    if sampling.solver.takes_timesteps:
        scheduler.set_timesteps(timesteps=schedule.timesteps(sampling))
    else:
        scheduler.set_timesteps(sampling.steps)
    return scheduler


def _randomness(sampling: Sampling, noise: Noise) -> dict[str, Any]:
    if not sampling.fresh_noise:
        return {}
    if sampling.solver.eta is None:
        return {"eta": sampling.eta, "variance_noise": noise.draw()}
    return {"generator": noise.generators}
