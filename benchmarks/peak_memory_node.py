"""A ComfyUI node that reports the server's peak memory since it last ran, as `harness.peak_gib` measures it."""

from pathlib import Path
from typing import Any

import torch


class PeakMemory:
    RETURN_TYPES, FUNCTION = ("IMAGE",), "report"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"images": ("IMAGE",)}}

    def report(self, images: torch.Tensor) -> dict[str, Any]:
        peak, process = None, Path("/proc/self")
        if torch.cuda.is_initialized():
            peak = torch.cuda.max_memory_allocated()
            torch.cuda.reset_peak_memory_stats()
        elif process.exists():
            peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024
            (process / "clear_refs").write_text("5")
        return {"ui": {"bytes": [peak]}, "result": (images,)}


NODE_CLASS_MAPPINGS = {"PeakMemory": PeakMemory}
