"""ReCatSampler: the authors' schedules and our noise rule, on the host's solvers."""

from collections.abc import Callable
from typing import Any

import comfy.k_diffusion.sampling as solvers
import comfy.latent_formats
import comfy.model_management as management
import comfy.samplers
import comfy.utils
import latent_preview
import torch
from comfy_api.latest import io
from torch import Tensor

from ..recatvton_core.batching import in_batches
from ..recatvton_core.errors import TryOnError, require_choice
from ..recatvton_core.method import presets
from ..recatvton_core.method.canvas import split, stack
from ..recatvton_core.method.noise import Noise
from ..recatvton_core.method.presets import Sampling
from ..recatvton_core.method.recipe import Recipe
from ..recatvton_core.method.schedule import sigmas as sigmas_of
from .common import MENU, require_canvas
from .model import CONDITION, RECIPE, require_try_on_model

_SWITCH = {"checkpoint": None, "on": True, "off": False}
_PRESET = "preset"


class ReCatSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatSampler",
            display_name="Try-On Sampler",
            category=MENU,
            description="Samples as the paper does. A seed gives the same picture alone or in a batch.",
            inputs=[
                io.Model.Input("model", tooltip="From ReCatLoader, with any LoRAs."),
                io.Conditioning.Input("positive", tooltip="From GarmentConcatEncode."),
                io.Conditioning.Input("negative", tooltip="From GarmentConcatEncode."),
                io.Latent.Input("latent", tooltip="From GarmentConcatEncode."),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=presets.MAX_SEED,
                    control_after_generate=True,
                    tooltip="Change it for another take. Every image of a batch gets this seed.",
                ),
                io.Combo.Input(
                    "preset",
                    options=list(presets.PRESETS),
                    default=presets.DEFAULT_PRESET,
                    tooltip="paper: DDIM, 50 steps. fast: DPM++ 2M, 25 steps. turbo: a quick approximation.",
                ),
                io.Int.Input(
                    "steps", default=0, min=0, max=presets.MAX_STEPS, optional=True, tooltip="0 is the preset's."
                ),
                io.Float.Input(
                    "guidance",
                    default=Sampling.guidance,
                    min=0.0,
                    max=30.0,
                    step=0.1,
                    optional=True,
                    tooltip="How strongly to follow the garment. 1 is twice as fast.",
                ),
                io.Combo.Input(
                    "sampler", options=[_PRESET, *presets.SAMPLERS], optional=True, tooltip="Overrides the preset's."
                ),
                io.Float.Input(
                    "eta",
                    default=Sampling.eta,
                    min=0.0,
                    max=1.0,
                    step=0.05,
                    optional=True,
                    tooltip="DDIM's fresh noise per step. 0 adds none.",
                ),
                io.Combo.Input(
                    "gt_injection",
                    options=list(_SWITCH),
                    optional=True,
                    tooltip="Rebuild the garment half from the real one at each step. Re-CatVTON: on. CatVTON: off.",
                ),
                io.Combo.Input(
                    "garment_free_cfg",
                    options=list(_SWITCH),
                    optional=True,
                    tooltip="Hide the garment entirely from the negative. Re-CatVTON: on. CatVTON: off.",
                ),
                io.String.Input(
                    "seeds",
                    optional=True,
                    force_input=True,
                    tooltip="One seed per image, such as '3 14 15'. Replaces seed.",
                ),
            ],
            outputs=[io.Latent.Output(tooltip="The canvas. Split it before decoding.")],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: list[Any],
        negative: list[Any],
        latent: dict[str, Any],
        seed: int,
        preset: str,
        steps: int = 0,
        guidance: float | None = None,
        sampler: str = _PRESET,
        eta: float | None = None,
        gt_injection: str = "checkpoint",
        garment_free_cfg: str = "checkpoint",
        seeds: str = "",
    ) -> io.NodeOutput:
        require_choice("gt_injection", gt_injection, _SWITCH)
        require_choice("garment_free_cfg", garment_free_cfg, _SWITCH)
        recipe = require_try_on_model(model).card.switches.switched(_SWITCH[gt_injection], _SWITCH[garment_free_cfg])
        sampling = presets.resolve_sampling(
            preset, sampler=None if sampler == _PRESET else sampler, steps=steps or None, guidance=guidance, eta=eta
        )
        canvas = latent["samples"]
        require_canvas(canvas)
        if "noise_mask" in latent or split(canvas)[0].any():
            raise TryOnError("ReCatSampler starts from pure noise. For a start picture or a noise mask, use KSampler.")
        own_seeds = _seeds(seeds, seed, len(canvas))

        def run(rows: slice) -> Tensor:
            conds = [_for_rows(sign, rows, len(canvas), recipe) for sign in (positive, negative)]
            return _sample(model, conds, canvas[rows], own_seeds[rows], sampling)

        samples = torch.cat(in_batches(len(canvas), len(canvas), run))
        if recipe.inject:
            garment = model.model.process_latent_out(
                _for_rows(positive, slice(None), len(canvas), recipe)[0][1][CONDITION].garment
            )
            samples = stack(split(samples)[0], garment.to(samples))
        return io.NodeOutput({"samples": samples})


def _seeds(listed: str, shared: int, count: int) -> list[int]:
    words = listed.replace(",", " ").split()
    if words and (len(words) != count or not all(word.isdecimal() for word in words)):
        raise TryOnError(f"seeds must be {count} whole numbers, one per image, not {listed[:80]!r}.")
    seeds = [int(word) for word in words] or [shared] * count
    for seed in seeds:
        presets.require_seed(seed)
    return seeds


def _for_rows(conditioning: list[Any], rows: slice, count: int, recipe: Recipe) -> list[Any]:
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


def _sample(model: Any, conds: list[Any], canvas: Tensor, seeds: list[int], sampling: Sampling) -> Tensor:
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
