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
    """Call once the engine is prepared. `solve` and `pause` serve the check behind `auto`."""
    obstacle = _obstacle_to_reuse(engine, sampling, condition.mask.shape[2])
    if sampling.reuse == "on" and obstacle:
        raise TryOnError(f"Reuse needs {obstacle}. Set reuse to auto or off.")
    reuses = sampling.reuse != "off" and not obstacle and len(sampling.whole_steps) < sampling.steps
    if reuses and sampling.reuse == "auto":
        # Weights that are offloaded show that memory is short.
        errors = remembered_errors(engine.unet, sampling, solve, pause) if engine.is_resident else None
        reuses = errors is not None and errors.reuse <= errors.bf16
    return Denoiser(engine, condition, split(noise.start)[1], sampling, reuses)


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
