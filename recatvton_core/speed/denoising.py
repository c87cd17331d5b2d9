"""A whole run of the denoiser, with the garment half reused wherever that is wanted and sound."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..errors import TryOnError, log
from ..method.canvas import VAE_FACTOR, Condition, split
from ..method.denoiser import Denoiser, Solve
from ..method.noise import Noise
from ..method.presets import Sampling
from ..tensor_batches import OutOfMemory, in_batches
from .engine import Engine
from .halves import rows_multiple
from .reuse_check import remembered_errors


def denoiser_for(
    engine: Engine,
    condition: Condition,
    noise: Noise,
    sampling: Sampling,
    solve: Solve,
    pause: Callable[[], object] = lambda: None,
) -> Denoiser:
    """The denoiser for one run on a prepared engine. `solve` and `pause` are for `will_reuse`."""
    reuses = will_reuse(engine, sampling, condition.mask.shape[2], solve, pause)
    return Denoiser(engine, condition, split(noise.start)[1], sampling, reuses)


def will_reuse(
    engine: Engine, sampling: Sampling, rows: int, solve: Solve, pause: Callable[[], object] = lambda: None
) -> bool:
    """Whether a run on latents of so many rows reuses the garment half. For `auto`, this may run the check."""
    obstacle = _obstacle_to_reuse(engine, sampling, rows)
    if obstacle and sampling.reuse == "on":
        raise TryOnError(f"Reuse needs {obstacle}. Set reuse to auto or off.")
    if obstacle or sampling.reuse == "off" or len(sampling.whole_steps) == sampling.steps:
        return False
    if sampling.reuse == "on":
        return True
    if not engine.is_resident:  # weights that are offloaded show that memory is short
        return False
    errors = remembered_errors(engine.unet, sampling, solve, pause)
    return errors.reuse <= errors.bf16


def sampled_in_batches(count: int, sampling: Sampling, run: Callable[[slice, Sampling], Tensor]) -> Tensor:
    """All rows at once. If memory runs out, in smaller batches, and at last without the reuse that `auto` chose."""
    try:
        return torch.cat(in_batches(count, count, lambda rows: run(rows, sampling)))
    except OutOfMemory:
        if sampling.reuse != "auto":
            raise
    log.warning("Out of memory. Trying without reuse.")
    return sampled_in_batches(count, replace(sampling, reuse="off"), run)


def _obstacle_to_reuse(engine: Engine, sampling: Sampling, rows: int) -> str | None:
    multiple = rows_multiple(engine.unet.architecture)
    if not sampling.inject:
        return "ground-truth injection, which is off for this checkpoint or run"
    if rows % multiple:
        return f"a height that is a multiple of {multiple * VAE_FACTOR}, not {rows * VAE_FACTOR}"
    return None
