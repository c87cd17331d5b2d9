"""One UNet, run as fast as its device allows. The nodes, the command line and the Python API all sample through it."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..method.canvas import split
from ..method.denoiser import GarmentFeatures
from ..model.kernels import Kernels
from ..model.unet import UNet
from .choice import Setup
from .direct import DirectKernels
from .graphs import Replayer, TensorFunction
from .halves import recalling_pass, recording_pass
from .proof import proven

Pass = Callable[..., tuple[Tensor, ...]]  # takes the UNet, its kernels, and then tensors

_CPU_TRIAL = 32  # latent pixels on each side: just enough for attention in blocks


class Engine:
    """A UNet with its proven kernels and captured graphs. It is the denoiser's `Network`."""

    def __init__(self, unet: UNet) -> None:
        self.unet = unet
        self.steps: dict[Pass, TensorFunction] = {}
        self._trusted: set[tuple[object, ...]] = set()
        self._made_by: Callable[[], Kernels] = Kernels
        self._distrusted: set[Callable[[], Kernels]] = set()
        self.release()

    def release(self) -> None:
        """Give back the memory of graphs and derived weights."""
        self._drop_steps()
        self.setup: Setup | None = None
        self.kernels: Kernels | None = None
        self._addresses: list[int] = []
        self._running: torch.cuda.Event | None = None

    def prepare(self, setup: Setup) -> None:
        """Get ready for a run. Call this before each, once the weights are where they will stay."""
        if setup != self.setup:
            self.release()
            self.setup, self._candidates = setup, setup.candidates()
        if isinstance(self.kernels, DirectKernels):
            self.kernels.adopt(self.unet)
        if self._addresses != self._weights_addresses():
            self._drop_steps()

    @property
    def is_resident(self) -> bool:
        return bool(self.setup and self.setup.resident)

    def __call__(self, canvas: Tensor, timestep: Tensor) -> Tensor:
        return self._run(_whole_pass, canvas, timestep)[0].float()

    def recording(self, canvas: Tensor, timestep: Tensor) -> tuple[Tensor, GarmentFeatures]:
        noise, *garment = self._run(recording_pass, canvas, timestep)
        return noise.float(), tuple(garment)

    def recalling(self, person: Tensor, timestep: Tensor, garment: GarmentFeatures) -> Tensor:
        return self._run(recalling_pass, person, timestep, *garment)[0].float()

    def _run(self, kind: Pass, canvas: Tensor, timestep: Tensor, *garment: Tensor) -> tuple[Tensor, ...]:
        """One pass of that kind, with the best kernels and from a graph if it has one."""
        setup = self.setup
        assert setup, "prepare() comes first"
        canvas = canvas.to(setup.dtype)
        with torch.cuda.device_of(canvas):
            if kind is not recalling_pass:  # that is proved along with the recording, which always comes first
                self._choose_kernels(setup, kind, canvas, timestep)
            if kind not in self.steps:
                step = partial(kind, self.unet, self.kernels)
                self.steps[kind], self._addresses = Replayer(step) if setup.replays else step, self._weights_addresses()
            outputs = self.steps[kind](canvas, timestep, *garment)
            if canvas.is_cuda:
                self._stay_one_step_ahead()
        return outputs

    def _choose_kernels(self, setup: Setup, kind: Pass, canvas: Tensor, timestep: Tensor) -> None:
        """Use the best kernels that give the plain ones' result. That is checked before the first step at each size."""
        for make in (each for each in self._candidates if each not in self._distrusted):
            claim = (setup, make, kind, canvas.shape[2:])
            if claim in self._trusted or self._proves(setup, make, kind, canvas, timestep):
                self._trusted.add(claim)
                return self._use(setup, make)
            self._distrusted.add(make)
        return self._use(setup, Kernels)

    def _use(self, setup: Setup, make: Callable[[], Kernels]) -> None:
        if self.kernels is None or make is not self._made_by:
            self._drop_steps()
            kernels = setup.made(make)
            if isinstance(kernels, DirectKernels):
                kernels.adopt(self.unet)
            self.kernels, self._made_by = kernels, make

    def _proves(self, setup: Setup, make: Callable[[], Kernels], kind: Pass, canvas: Tensor, timestep: Tensor) -> bool:
        """Whether those kernels give the plain ones' result on a sample of this input."""
        # A GPU picks its kernels by size. A CPU does not, and would take minutes over a whole plain pass.
        trial = canvas[:1] if canvas.device.type != "cpu" else canvas[:1, :, :_CPU_TRIAL, :_CPU_TRIAL]
        (plain,) = _whole_pass(self.unet, setup.made(Kernels), trial, timestep[:1])

        def fast() -> tuple[Tensor, ...]:
            self._use(setup, make)
            noise, *garment = kind(self.unet, self.kernels, trial, timestep[:1])
            if not garment or not self.kernels:
                return (noise,)
            return noise, *recalling_pass(self.unet, self.kernels, split(trial)[0], timestep[:1], *garment)

        expected = (plain, split(plain)[0]) if kind is recording_pass else (plain,)
        return proven(fast, expected, "One of the model's fast paths")

    def _stay_one_step_ahead(self) -> None:
        """Wait until the GPU is at most one step behind, so that progress is true and cancel is prompt."""
        previous, self._running = self._running, torch.cuda.Event()
        self._running.record()
        if previous:
            previous.synchronize()

    def _weights_addresses(self) -> list[int]:
        return [parameter.data_ptr() for parameter in self.unet.parameters()]

    def _drop_steps(self) -> None:
        for step in self.steps.values():
            if isinstance(step, Replayer):
                step.release()
        self.steps = {}


def _whole_pass(unet: UNet, kernels: Kernels, canvas: Tensor, timestep: Tensor) -> tuple[Tensor]:
    with kernels.running():
        return (unet(canvas, timestep, kernels=kernels),)
