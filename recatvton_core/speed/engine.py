"""One UNet, run as fast as its device allows. The nodes, the command line and the Python API all sample through it."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ..errors import TryOnError
from ..model.kernels import PLAIN, Kernels
from ..model.unet import UNet
from .cpu import CpuKernels, has_avx
from .cuda import CastingCudaKernels, CudaKernels
from .direct import DirectKernels
from .graphs import Replayer, Step
from .proof import proven

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]

_CPU_TRIAL = 32  # latent pixels on each side: just enough for attention in blocks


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
    return CpuKernels() if has_avx(device) else PLAIN


@dataclass(frozen=True)
class _Choice:
    """All that decides which path a run takes."""

    device: torch.device
    dtype: torch.dtype
    compile: bool
    resident: bool
    direct: bool
    attention: Attention | None
    graphs: bool

    def plain_kernels(self) -> Kernels:
        return self._with_attention(Kernels())

    def fast_kernels(self) -> Kernels | None:
        best = best_kernels(self.device, self.compile)
        if self.resident and self.direct and best is not PLAIN:
            return self._with_attention(best)
        return CastingCudaKernels() if is_nvidia(self.device) and not self.attention else None

    @property
    def replays(self) -> bool:
        """Another's attention may launch its kernels where a capture does not see them, as SageAttention does."""
        return self.graphs and self.resident and is_nvidia(self.device) and not self.attention

    def _with_attention(self, kernels: Kernels) -> Kernels:
        if self.attention:
            kernels.attention = self.attention  # type: ignore[method-assign, assignment]
        return kernels


class Engine:
    def __init__(self, unet: UNet) -> None:
        self.unet = unet
        self._step: Step = unet
        self._fast: Kernels | None = None
        self._verdicts: dict[tuple[_Choice, torch.Size], bool] = {}  # whether the fast kernels were right at a size
        self.release()

    def release(self) -> None:
        """Give back the memory of graphs and derived weights."""
        self._use(None)
        self._choice: _Choice | None = None
        self._addresses: list[int] = []
        self._running: torch.cuda.Event | None = None

    def prepare(
        self,
        device: torch.device,
        compile: bool = False,
        resident: bool = True,
        direct: bool = True,
        attention: Attention | None = None,
        graphs: bool = True,
    ) -> None:
        """Call before each run, once the weights are where they will stay.

        `resident`: the layers neither fetch nor patch their weights when called, so a graph may replay them.
        `direct`: nor do they cast them, so kernels may read them. `attention` replaces ours.
        """
        choice = _Choice(device, self.unet.dtype, compile, resident, direct, attention, graphs)
        if choice != self._choice:
            self.release()
            distrusted = any(choice == earlier and not right for (earlier, _), right in self._verdicts.items())
            self._fast, self._choice = None if distrusted else choice.fast_kernels(), choice
        if isinstance(self._fast, DirectKernels):
            self._fast.adopt(self.unet)
        addresses = [parameter.data_ptr() for parameter in self.unet.parameters()]
        if addresses != self._addresses:
            self._use(self._fast, choice)
            self._addresses = addresses

    def __call__(self, canvas: Tensor, timestep: Tensor) -> Tensor:
        if not canvas.is_cuda:
            return self._trusted_step(canvas, timestep)
        with torch.cuda.device(canvas.device):
            noise = self._trusted_step(canvas, timestep)
            # Stay at most one step ahead of the GPU, so that progress is true and cancel is prompt.
            previous, self._running = self._running, torch.cuda.Event()
            self._running.record()
        if previous:
            previous.synchronize()
        return noise

    def _use(self, fast: Kernels | None, choice: _Choice | None = None) -> None:
        if isinstance(self._step, Replayer):
            self._step.release()
        kernels = fast or (choice.plain_kernels() if choice else PLAIN)
        step = partial(_run, self.unet, kernels)
        self._fast, self._step = fast, Replayer(step) if choice and choice.replays else step

    def _trusted_step(self, canvas: Tensor, timestep: Tensor) -> Tensor:
        """Before the first step at each size, the fast kernels are checked against the plain ones."""
        choice, size = self._choice, canvas.shape[2:]
        if choice and self._fast and (choice, size) not in self._verdicts:
            # A GPU picks its kernels by size. A CPU does not, and would take minutes over a whole plain pass.
            trial = canvas[:1] if canvas.device.type != "cpu" else canvas[:1, :, :_CPU_TRIAL, :_CPU_TRIAL]
            expected = _run(self.unet, choice.plain_kernels(), trial, timestep[:1])
            fast = partial(_run, self.unet, self._fast, trial, timestep[:1])
            self._verdicts[choice, size] = proven(fast, expected, "The model's fast path")
            if not self._verdicts[choice, size]:
                self._use(None, choice)
        return self._step(canvas, timestep)


def _run(unet: UNet, kernels: Kernels, canvas: Tensor, timestep: Tensor) -> Tensor:
    with kernels.running():
        return unet(canvas, timestep, kernels=kernels)
