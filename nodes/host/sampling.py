"""Try-On Sampler's run: inside the host's own, which loads and patches the model."""

from collections.abc import Callable
from typing import Any

import comfy.latent_formats
import comfy.model_management as management
import comfy.samplers
import comfy.utils
import latent_preview
import torch
from torch import Tensor
from tqdm.auto import tqdm

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.method import schedule
from ...recatvton_core.method.canvas import Condition, split, stack
from ...recatvton_core.method.denoiser import Step
from ...recatvton_core.method.noise import Noise
from ...recatvton_core.method.presets import Sampling
from ...recatvton_core.method.schedule import scale_at
from ...recatvton_core.method.switches import Switches
from ...recatvton_core.speed.denoising import denoiser_for, sampled_in_batches
from .model import CONDITION, NO_TEXT, SWITCHES, require_fitting
from .solving import solve

_STEP_WRAPPERS = ("predict_noise", "calc_cond_batch", "apply_model")


def sample(
    model: Any, positive: list[Any], negative: list[Any], canvas: Tensor, seeds: list[int], sampling: Sampling
) -> Tensor:
    """The sampled canvas, with one seed for each of its rows."""

    def run(rows: slice, sampling: Sampling) -> Tensor:
        conds = [_for_rows(sign, rows, len(canvas), sampling) for sign in (positive, negative)]
        condition = conds[0][0][1][CONDITION].to(model.load_device)
        require_fitting(canvas[rows], condition)
        noise, guider = Noise(seeds[rows], condition), comfy.samplers.CFGGuider(model)
        guider.set_conds(*conds)
        sampler = _Sampler(sampling, condition, noise, _is_plain(model, *conds))
        samples = guider.sample(noise.start, canvas[rows], sampler, schedule.sigmas(sampling), seed=seeds[rows][0])
        return samples.to(management.intermediate_device())

    return sampled_in_batches(len(canvas), sampling, run)


def _for_rows(conditioning: list[Any], rows: slice, count: int, sampling: Sampling) -> list[Any]:
    """The conditioning for these rows of a batch of `count`, which may repeat the conditioning's own."""
    narrowed = []
    for keep, values in conditioning:
        if CONDITION not in values:
            raise TryOnError(NO_TEXT)
        if count % len(values[CONDITION].mask):
            raise TryOnError(f"The latent holds {count} images and the conditioning {len(values[CONDITION].mask)}.")
        index = torch.arange(count)[rows] % len(values[CONDITION].mask)
        ours = {CONDITION: values[CONDITION].rows(index), SWITCHES: Switches(sampling.inject, sampling.garment_free)}
        narrowed.append([keep, values | ours])
    return narrowed


def _is_plain(model: Any, positive: list[Any], negative: list[Any]) -> bool:
    """Whether the host would do nothing in a step but guide between the encoder's two outputs."""
    if len(positive) != 1 or len(negative) != 1:
        return False
    (shown, first), (hidden, second) = positive[0], negative[0]
    return (
        first.keys() == second.keys() == {CONDITION, SWITCHES}
        and bool((shown == 1).all() and (hidden == 0).all())
        and all(map(torch.equal, first[CONDITION], second[CONDITION]))
        and model.model_options.keys() <= {"transformer_options"}
        and not any(model.wrappers.get(kind) for kind in _STEP_WRAPPERS)
        and "model_sampling" not in model.object_patches
    )


class _Sampler(comfy.samplers.Sampler):
    """Our solver and noise rule, in the form of the host's samplers."""

    def __init__(self, sampling: Sampling, condition: Condition, noise: Noise, is_plain: bool) -> None:
        self.sampling, self.condition, self.noise, self.is_plain = sampling, condition, noise, is_plain

    def sample(self, guider: Any, sigmas: Tensor, extra_args: dict[str, Any], *unused: Any) -> Tensor:
        sampling, levels = self.sampling, schedule.sigmas(self.sampling).tolist()
        predict, show = self._step(guider, extra_args, levels), _progress(guider.model_patcher, sampling.steps)
        with tqdm(total=sampling.steps, disable=not comfy.utils.PROGRESS_BAR_ENABLED) as bar:
            numbers = iter(range(sampling.steps))

            def step(noisy: Tensor) -> Tensor:
                number, predicted = next(numbers), predict(noisy)
                show(number, lambda: noisy * scale_at(levels[number]) - levels[number] * predicted)
                bar.update()
                return predicted

            canvas = solve(step, self.noise, sampling)
        # An injected garment is known, so it is returned without the last step's noise.
        return stack(split(canvas)[0], self.condition.garment) if sampling.inject else canvas

    def _step(self, guider: Any, extra_args: dict[str, Any], levels: list[float]) -> Step:
        """Our own denoiser, or else the host's slower one, so that what other nodes have added takes effect."""
        sampling = self.sampling
        if self.is_plain:
            pause = management.throw_exception_if_processing_interrupted
            return denoiser_for(guider.inner_model.engine, self.condition, self.noise, sampling, solve, pause)
        if sampling.reuse == "on":
            raise TryOnError("Reuse cannot run with nodes that change guidance or conditioning. Set it to auto or off.")
        numbers = iter(range(sampling.steps))

        def through_the_host(noisy: Tensor) -> Tensor:
            number = next(numbers)
            sigma, x = levels[number], noisy * scale_at(levels[number])
            guider.set_cfg(sampling.guidance_at(number))
            return (x - guider(x, x.new_full((len(x),), sigma), **extra_args)) / sigma

        return through_the_host


def _progress(model: Any, steps: int) -> Callable[[int, Callable[[], Tensor]], None]:
    """The host's progress bar, with previews of the person alone."""
    previewer = latent_preview.get_previewer(model.load_device, comfy.latent_formats.SD15())
    bar = comfy.utils.ProgressBar(steps)

    def show(step: int, denoised: Callable[[], Tensor]) -> None:
        management.throw_exception_if_processing_interrupted()
        preview = previewer.decode_latent_to_preview_image("JPEG", split(denoised())[0]) if previewer else None
        bar.update_absolute(step + 1, steps, preview)

    return show
