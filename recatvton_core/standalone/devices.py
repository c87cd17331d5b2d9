"""Where to compute, and in which precision."""

import os
import re
import shutil

import torch

from ..errors import TryOnError, log, require_choice
from ..speed.cpu import has_fast_bf16
from ..terms import PRECISIONS

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Turing chips on which fp16 is known to give NaN.
_WITHOUT_TENSOR_CORES = re.compile(r"GTX 16|MX[45]50|CMP 30HX|\bT(400|500|550|600|1000|1200|2000)\b")


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device of that name, or the best there is. Refuses one that cannot be used."""
    if name in (None, "auto"):
        name = _best_device()
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise TryOnError(f"The device '{name}' is not available: {str(error).splitlines()[0]}") from error


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    if shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
        log.warning("Running on the CPU: this torch cannot use your NVIDIA card. Get a CUDA build at pytorch.org.")
    return "cpu"


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type to compute in. `auto` is half precision wherever that is faster."""
    require_choice("precision", precision, PRECISIONS)
    if precision != "auto":
        return DTYPES[precision]
    if device.type == "cpu":
        return torch.bfloat16 if has_fast_bf16() else torch.float32
    return torch.float16 if has_fast_fp16(device) else torch.float32


def has_fast_fp16(device: torch.device) -> bool:
    if device.type != "cuda":
        return device.type in ("mps", "xpu")
    is_before_volta = torch.cuda.get_device_capability(device)[0] < 7
    return not (is_before_volta or _WITHOUT_TENSOR_CORES.search(torch.cuda.get_device_name(device)))
