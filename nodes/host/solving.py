"""The solvers of the table, as ComfyUI has them. Its latents are ours times sqrt(1 + sigma^2)."""

from typing import Any

import comfy.k_diffusion.sampling as k_diffusion
import comfy.samplers
from torch import Tensor

from ...recatvton_core.method import schedule
from ...recatvton_core.method.denoiser import Step
from ...recatvton_core.method.noise import Noise
from ...recatvton_core.method.presets import Sampling
from ...recatvton_core.method.schedule import scale_at


def solve(step: Step, noise: Noise, sampling: Sampling) -> Tensor:
    """Run the sampling's solver from `noise.start`, and return the final canvas."""
    sigmas = schedule.sigmas(sampling)  # on the CPU, so that no step waits to read them
    last, name = float(sigmas[-1]), sampling.solver.host
    options: dict[str, Any] = {"extra_args": {}, "disable": True}
    if name == "sample_euler_ancestral":
        options |= {"eta": sampling.fresh_noise, "noise_sampler": lambda *_: noise.draw()}
    if name == "sample_unipc_bh2":  # it moves them itself, at every use
        sigmas = sigmas.to(noise.start.device)
    solver = getattr(k_diffusion, name, None) or getattr(comfy.samplers.uni_pc, name)
    return solver(_Denoised(step), noise.start * scale_at(float(sigmas[0])), sigmas, **options) / scale_at(last)


class _Denoised:
    """A step as the host's solvers call it: from a noisy latent to its clean estimate."""

    model_sampling = None  # they look for this under `inner_model`, to tell flow models

    def __init__(self, step: Step) -> None:
        self.step = step

    @property
    def inner_model(self) -> "_Denoised":
        return self

    def __call__(self, x: Tensor, sigma: Tensor) -> Tensor:
        sigma = sigma.view(-1, 1, 1, 1)
        return x - sigma * self.step(x / scale_at(sigma))
