"""Which kernels a device may try, best first."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import TryOnError
from ..model.kernels import Kernels
from .cpu import CpuKernels, has_avx
from .cuda import CastingCudaKernels, CudaKernels

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def is_nvidia(device: torch.device) -> bool:
    return device.type == "cuda" and torch.version.hip is None


def has_compiler(device: torch.device) -> bool:
    return is_nvidia(device) and importlib.util.find_spec("triton") is not None


def require_compiler(device: torch.device) -> None:
    if not has_compiler(device):
        raise TryOnError("Compiling needs an NVIDIA GPU and Triton (on Windows, triton-windows). Switch it off.")


def direct_kernels(device: torch.device, compile: bool | None = None) -> list[Callable[[], Kernels]]:
    """The kernels to try on weights that sit on `device` in their working type. A `compile` of None uses any Triton."""
    if compile:
        require_compiler(device)
    if is_nvidia(device):
        return [_triton_kernels, CudaKernels] if compile is not False and has_compiler(device) else [CudaKernels]
    return [CpuKernels] if has_avx(device) else []


def _triton_kernels() -> Kernels:
    from .fused import FusedKernels  # a broken Triton fails here, where the proof catches it

    return FusedKernels()


@dataclass(frozen=True)
class Setup:
    """All that decides which path a run takes."""

    device: torch.device
    dtype: torch.dtype  # of the arithmetic
    compile: bool | None = None
    resident: bool = True  # the layers neither fetch nor patch their weights when called, so a graph may replay them
    direct: bool = True  # nor do they cast them, so kernels may read them
    attention: Attention | None = None  # replaces ours
    graphs: bool = True

    def candidates(self) -> list[Callable[[], Kernels]]:
        """The fast kernels that this set-up allows, best first."""
        direct = direct_kernels(self.device, self.compile)
        if self.resident and self.direct:
            return direct
        return [CastingCudaKernels] if is_nvidia(self.device) and not self.attention else []

    def made(self, make: Callable[[], Kernels]) -> Kernels:
        """New kernels, with any attention that replaces ours."""
        kernels = make()
        if self.attention:
            kernels.attention = self.attention  # type: ignore[method-assign, assignment]
        return kernels

    @property
    def replays(self) -> bool:
        """Whether to use CUDA graphs.

        Another's attention may launch kernels that a capture misses, as SageAttention does.
        """
        return self.graphs and self.resident and is_nvidia(self.device) and not self.attention
