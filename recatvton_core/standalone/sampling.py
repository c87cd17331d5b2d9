"""The denoising loop."""

from collections.abc import Callable, Sequence
from typing import Any

import diffusers
import torch
from torch import Tensor

from ..method import schedule
from ..method.canvas import Condition, assemble, guide, inject, split, stack
from ..method.conditioning import require_finite
from ..method.noise import Noise
from ..method.presets import Sampling
from ..method.switches import Switches

Predictor = Callable[[Tensor, Tensor], Tensor]  # the UNet's fp32 input and timesteps, to its noise prediction


@torch.no_grad()
def denoise(
    predict: Predictor,
    condition: Condition,
    recipe: Switches,
    sampling: Sampling,
    seeds: Sequence[int],
    on_step: Callable[[], object] = lambda: None,
) -> Tensor:
    """The person's latents [batch, 4, h, w], for one seed per row of `condition`."""
    count, device = len(seeds), condition.garment.device
    noise = Noise(seeds, stack(condition.garment, condition.garment).shape, device)
    canvas = noise.draw()
    garment_noise = split(canvas)[1]
    both = Condition(*(torch.cat([part, part]) for part in condition))
    keep = (torch.arange(2 * count, device=device) < count).float()
    scheduler, alpha_bars = _scheduler(sampling), schedule.alpha_bars().tolist()

    for step, timestep in enumerate(scheduler.timesteps):
        if recipe.inject:
            canvas = inject(canvas, condition.garment, garment_noise, alpha_bars[timestep])
        guidance = sampling.guidance_at(step)
        rows = count if guidance == 1 else 2 * count
        inputs = assemble(
            canvas.repeat(rows // count, 1, 1, 1), both.rows(slice(rows)), keep[:rows], recipe.garment_free
        )
        predicted = predict(inputs, torch.full((rows,), float(timestep), device=device)).float()
        if rows > count:
            predicted = guide(predicted[:count], predicted[count:], guidance)
        canvas = scheduler.step(predicted, timestep, canvas, **_randomness(sampling, noise)).prev_sample
        on_step()
    person = split(canvas)[0]
    require_finite(person)
    return person


def _scheduler(sampling: Sampling) -> Any:
    betas = {"beta_start": schedule.BETA_START, "beta_end": schedule.BETA_END, "beta_schedule": "scaled_linear"}
    scheduler: Any
    if sampling.sampler == "ddim":
        scheduler = diffusers.DDIMScheduler(**betas, clip_sample=False, set_alpha_to_one=False, steps_offset=1)
    elif sampling.sampler == "ddpm":
        scheduler = diffusers.DDPMScheduler(**betas, clip_sample=False)
    elif sampling.sampler == "dpmpp":
        scheduler = diffusers.DPMSolverMultistepScheduler(**betas)
    else:
        scheduler = diffusers.UniPCMultistepScheduler(**betas)
    if sampling.sampler in ("ddim", "unipc"):  # these take no list, and space their steps as we do
        scheduler.set_timesteps(sampling.steps)
    else:
        scheduler.set_timesteps(timesteps=schedule.timesteps(sampling))
    return scheduler


def _randomness(sampling: Sampling, noise: Noise) -> dict[str, Any]:
    if sampling.sampler == "ddim" and sampling.eta > 0:
        return {"eta": sampling.eta, "variance_noise": noise.draw()}
    return {"generator": noise.generators} if sampling.sampler == "ddpm" else {}
