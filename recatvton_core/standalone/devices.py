"""Where to compute, and in which precision."""

import os
import shutil

import torch

from ..errors import TryOnError, log, require_choice
from ..speed.cpu import has_fast_bf16
from ..terms import PRECISIONS

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str | torch.device | None = None) -> torch.device:
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        if name == "cpu" and shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
            log.warning("Running on the CPU: this torch cannot use your NVIDIA card. Get a CUDA build at pytorch.org.")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise TryOnError(f"The device '{name}' is not available: {str(error).splitlines()[0]}") from error


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is half precision wherever that is faster."""
    require_choice("precision", precision, PRECISIONS)
    if precision != "auto":
        return DTYPES[precision]
    if device.type == "cpu":
        return torch.bfloat16 if has_fast_bf16() else torch.float32
    # Before Volta fp16 is slow, and the GTX 16 series is known to give NaN with it.
    if device.type == "cuda" and (
        torch.cuda.get_device_capability(device)[0] < 7 or "GTX 16" in torch.cuda.get_device_name(device)
    ):
        return torch.float32
    return torch.float16
