"""The authors' schedules and our noise rule, on the host's solvers."""

from collections.abc import Callable
from typing import Any

import comfy.k_diffusion.sampling as solvers
import comfy.latent_formats
import comfy.model_management as management
import comfy.samplers
import comfy.utils
import latent_preview
import torch
from torch import Tensor

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.method.canvas import split, stack
from ...recatvton_core.method.noise import Noise
from ...recatvton_core.method.presets import Sampling
from ...recatvton_core.method.schedule import sigmas as sigmas_of
from ...recatvton_core.method.switches import Switches
from ...recatvton_core.tensor_batches import in_batches
from .model import CONDITION, RECIPE


def sample(
    model: Any,
    positive: list[Any],
    negative: list[Any],
    canvas: Tensor,
    seeds: list[int],
    sampling: Sampling,
    recipe: Switches,
) -> Tensor:
    """The whole batch at once, or in parts if memory runs out."""

    def run(rows: slice) -> Tensor:
        conds = [_for_rows(sign, rows, len(canvas), recipe) for sign in (positive, negative)]
        samples = _solve(model, conds, canvas[rows], seeds[rows], sampling)
        if not recipe.inject:
            return samples
        _, values = conds[0][0]  # an injected garment is known, so return it without the last step's noise
        return stack(split(samples)[0], model.model.process_latent_out(values[CONDITION].garment).to(samples))

    return torch.cat(in_batches(len(canvas), len(canvas), run))


def _for_rows(conditioning: list[Any], rows: slice, count: int, recipe: Switches) -> list[Any]:
    """These rows of a batch of `count`, which may repeat the conditioning's own."""
    narrowed = []
    for keep, values in conditioning:
        if CONDITION in values and count % len(values[CONDITION].mask) == 0:
            index = torch.arange(count)[rows] % len(values[CONDITION].mask)
            values = values | {CONDITION: values[CONDITION].rows(index)}
        elif CONDITION in values:
            raise TryOnError(f"The latent holds {count} images and the conditioning {len(values[CONDITION].mask)}.")
        narrowed.append([keep, values | {RECIPE: recipe}])
    return narrowed


def _solve(model: Any, conds: list[Any], canvas: Tensor, seeds: list[int], sampling: Sampling) -> Tensor:
    noise = Noise(seeds, canvas.shape, model.load_device)
    start = noise.draw()
    guider = comfy.samplers.CFGGuider(model)
    guider.set_conds(*conds)
    guider.set_cfg(sampling.guidance_at(0))
    show = _progress(model, sampling.steps)

    def on_step(step: int, denoised: Tensor, x: Tensor, total: int) -> None:
        guider.set_cfg(sampling.guidance_at(step + 1))
        show(step, denoised)

    def solve(denoiser: Any, x: Tensor, sigmas: Tensor, **options: Any) -> Tensor:
        # The host's latents are diffusers' times sqrt(1 + sigma^2), which matters at both ends of this schedule.
        x = start * (1 + sigmas[0] ** 2).sqrt()
        if sampling.sampler == "dpmpp":
            x = solvers.sample_dpmpp_2m(denoiser, x, sigmas.cpu(), **options)  # so that no step waits to read them
        elif sampling.sampler == "unipc":
            x = comfy.samplers.uni_pc.sample_unipc_bh2(denoiser, x, sigmas.clone(), **options)
        else:  # ancestral Euler is DDIM at the same eta, and DDPM at eta 1
            eta = sampling.eta if sampling.sampler == "ddim" else 1.0
            x = solvers.sample_euler_ancestral(
                denoiser, x, sigmas, eta=eta, noise_sampler=lambda *_: noise.draw(), **options
            )
        return x / (1 + sigmas[-1] ** 2).sqrt()

    quiet = not comfy.utils.PROGRESS_BAR_ENABLED
    samples = guider.sample(
        start,
        canvas,
        comfy.samplers.KSAMPLER(solve),
        sigmas_of(sampling),
        callback=on_step,
        disable_pbar=quiet,
        seed=seeds[0],
    )
    return samples.to(management.intermediate_device())


def _progress(model: Any, steps: int) -> Callable[[int, Tensor], None]:
    """The host's progress bar, with previews of the person alone."""
    previewer = latent_preview.get_previewer(model.load_device, comfy.latent_formats.SD15())
    bar = comfy.utils.ProgressBar(steps)

    def show(step: int, denoised: Tensor) -> None:
        management.throw_exception_if_processing_interrupted()
        preview = previewer.decode_latent_to_preview_image("JPEG", split(denoised)[0]) if previewer else None
        bar.update_absolute(step + 1, steps, preview)

    return show
