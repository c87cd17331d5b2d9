"""ComfyUI computes in fp32 on every CPU. One that has bf16 is much faster in it."""

import torch
from comfy.cli_args import args

from ...recatvton_core.speed.cpu import has_fast_bf16


def prefers_bf16(device: torch.device, part: str) -> bool:
    """Whether to use bf16 for 'unet' or 'vae': on a CPU that has it, unless a flag of the user's chose a precision."""
    chosen = any(value is True for flag, value in vars(args).items() if flag.endswith(f"_{part}") and flag != "cpu_vae")
    return device.type == "cpu" and has_fast_bf16() and not (chosen or args.force_fp32 or args.force_fp16)
