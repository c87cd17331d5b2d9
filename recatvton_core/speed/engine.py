"""One UNet, run as fast as its device allows. The nodes, the command line and the Python API all sample through it."""

import importlib.util
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..errors import TryOnError
from ..model.kernels import PLAIN, Kernels
from ..model.unet import UNet
from .cpu import CpuKernels
from .cuda import CudaKernels
from .direct import DirectKernels
from .graphs import Replayer, Step

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def is_nvidia(device: torch.device) -> bool:
    return device.type == "cuda" and torch.version.hip is None


def require_compiler(device: torch.device) -> None:
    if not is_nvidia(device) or importlib.util.find_spec("triton") is None:
        raise TryOnError("Compiling needs an NVIDIA GPU and Triton (on Windows, triton-windows). Switch it off.")


def best_kernels(device: torch.device, compile: bool = False) -> Kernels:
    """For weights that sit on `device` in their working type. Devices that we could not measure get the plain ones."""
    if compile:
        require_compiler(device)
        from .fused import FusedKernels

        return FusedKernels()
    if is_nvidia(device):
        return CudaKernels()
    return CpuKernels() if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX") else PLAIN


class Engine:
    def __init__(self, unet: UNet) -> None:
        self.unet = unet
        self.release()

    def release(self) -> None:
        """Give back the memory of graphs and derived weights."""
        self._kernels = PLAIN
        self._step: Step = self.unet
        self._choice: object = None
        self._addresses: list[int] = []
        self._running: torch.cuda.Event | None = None

    def prepare(
        self,
        device: torch.device,
        compile: bool = False,
        resident: bool = True,
        direct: bool = True,
        attention: Attention | None = None,
    ) -> None:
        """Call before each run, once the weights are where they will stay.

        `resident`: the layers neither fetch nor patch their weights when called, so a graph may replay them.
        `direct`: nor do they cast them, so kernels may read them. `attention` replaces ours.
        """
        choice = (device, compile, resident, direct, attention, self.unet.dtype)
        if choice != self._choice:
            self.release()
            kernels = best_kernels(device, compile)
            self._kernels = kernels if resident and direct and kernels is not PLAIN else Kernels()
            if attention:
                self._kernels.attention = attention  # type: ignore[method-assign, assignment]
            self._choice = choice
        if isinstance(self._kernels, DirectKernels):
            self._kernels.adopt(self.unet)
        addresses = [parameter.data_ptr() for parameter in self.unet.parameters()]
        if addresses != self._addresses:
            step = partial(self.unet, kernels=self._kernels)
            self._step = Replayer(step) if resident and is_nvidia(device) else step
            self._addresses = addresses

    def __call__(self, canvas: Tensor, timestep: Tensor) -> Tensor:
        if not canvas.is_cuda:
            return self._step(canvas, timestep)
        with torch.cuda.device(canvas.device), self._kernels.running():
            noise = self._step(canvas, timestep)
            # Stay at most one step ahead of the GPU, so that progress is true and cancel is prompt.
            previous, self._running = self._running, torch.cuda.Event()
            self._running.record()
        if previous:
            previous.synchronize()
        return noise
