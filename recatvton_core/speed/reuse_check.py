"""Whether reusing the garment half costs these weights less accuracy than bf16 does, which the authors' commands use.

It is tried on a drawing of ours and not on the user's picture, so that no result depends on what was run before it.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..atomic import write_text
from ..checkpoints.store import default_folder
from ..errors import TryOnError, announce_wait, log
from ..hashing import digest
from ..method.canvas import Condition, split
from ..method.denoiser import Denoiser, Solve
from ..method.noise import Noise
from ..method.presets import Sampling
from ..model.unet import UNet
from .choice import Setup
from .engine import Engine

PROBE = Path(__file__).with_name("probe.safetensors")  # the `Condition` of a drawn figure and top, at 96x128
_LAYERS = (F.conv2d, F.linear, F.group_norm, F.layer_norm, F.scaled_dot_product_attention)


class Errors(NamedTuple):
    """The errors of the final latent inside the mask, relative to an exact run in fp32."""

    reuse: float
    bf16: float


def remembered_errors(unet: UNet, sampling: Sampling, solve: Solve, pause: Callable[[], object]) -> Errors:
    """The errors for these weights and this schedule, measured once and kept on disk. Guidance scales both alike."""
    sampling = replace(sampling, guidance=Sampling.guidance, reuse="auto")
    samples = torch.cat([weight[:1].reshape(-1)[:16].float() for weight in unet.parameters()])
    path = default_folder() / "reuse-checks" / f"{digest(samples.tolist(), sampling)[:32]}.json"
    with suppress(OSError, ValueError, TypeError):
        return Errors(**json.loads(path.read_bytes()))
    announce_wait(
        "Testing whether a faster way of sampling suits these weights. This is done once, and on a CPU takes minutes."
    )
    errors = measure_errors(unet, sampling, solve, pause)
    log.info("Reuse changes a picture by %.2f%%, and bf16 by %.2f%%.", 100 * errors.reuse, 100 * errors.bf16)
    with suppress(OSError, TryOnError):  # a read-only home only means checking again
        write_text(path, json.dumps(errors._asdict()))
    return errors


@torch.no_grad()
def measure_errors(unet: UNet, sampling: Sampling, solve: Solve, pause: Callable[[], object] = lambda: None) -> Errors:
    """Sample the probe exactly, with reuse, and as bf16 would.

    `pause` is called at each step, and may raise to cancel.
    """
    device, engine = next(unet.parameters()).device, Engine(unet)
    engine.prepare(Setup(device, torch.float32, resident=False))
    condition = Condition(**load_file(PROBE)).to(device)

    def run(reuses: bool = False, as_bf16: bool = False) -> Tensor:
        noise = Noise([0], condition)
        denoiser = Denoiser(engine, condition, split(noise.start)[1], sampling, reuses)

        def step(noisy: Tensor) -> Tensor:
            pause()
            with _InFp32(as_bf16):
                return denoiser(noisy)

        return split(solve(step, noise, sampling))[0] * condition.mask

    exact = run()
    return Errors(*(float((each - exact).norm() / exact.norm()) for each in (run(reuses=True), run(as_bf16=True))))


class _InFp32(TorchFunctionMode):
    """A context in which layers compute in fp32 whatever their weights' type, with no second copy of the model.

    With `as_bf16`, what they take and give is rounded as bf16 would round it, even on a card that lacks it.
    """

    def __init__(self, as_bf16: bool) -> None:
        super().__init__()
        self.as_bf16 = as_bf16

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function not in _LAYERS:
            return function(*arguments, **(options or {}))
        named = {name: self._converted(value) for name, value in (options or {}).items()}
        return self._converted(function(*map(self._converted, arguments), **named))

    def _converted(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        # Scaled first, so that weights which are stored in bf16 are rounded by as much as the originals were.
        return (value * 1.3).bfloat16().float().div_(1.3) if self.as_bf16 else value.float()
