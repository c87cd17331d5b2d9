"""The denoising step, for every solver and every interface."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from . import schedule
from .canvas import Condition, assemble, guide, inject, split, stack
from .noise import Noise
from .presets import Sampling

Step = Callable[[Tensor], Tensor]  # a noisy canvas of unit variance, to the noise in it. Called once for each timestep
Solve = Callable[[Step, Noise, Sampling], Tensor]  # runs the sampling's solver, and gives the final canvas
GarmentFeatures = tuple[Tensor, ...]  # what the person half needs of the garment half. Each is [batch, any length]


class Network(Protocol):
    """The UNet, from its fp32 input and timesteps to its fp32 noise prediction."""

    def __call__(self, canvas: Tensor, timestep: Tensor) -> Tensor: ...

    def recording(self, canvas: Tensor, timestep: Tensor) -> tuple[Tensor, GarmentFeatures]:
        """The same, and the garment half's features."""

    def recalling(self, person: Tensor, timestep: Tensor, garment: GarmentFeatures) -> Tensor:
        """The person half alone, beside a garment half with these features."""


def branch_input(
    noisy: Tensor,
    condition: Condition,
    garment_noise: Tensor | None,
    alpha_bar: Tensor | float,
    keep: Tensor,
    garment_free: bool,
) -> Tensor:
    """The UNet's input at one noise level. With `garment_noise`, the garment is injected."""
    if garment_noise is not None:
        noisy = inject(noisy, condition.garment, garment_noise, alpha_bar)
    return assemble(noisy, condition, keep, garment_free)


class _WholeStep(NamedTuple):
    """What a step over the whole canvas leaves for later steps to reuse."""

    timestep: int
    garment: GarmentFeatures


class Denoiser:
    """The guided noise prediction of one run. Each call is that run's next step."""

    def __init__(
        self, network: Network, condition: Condition, garment_noise: Tensor, sampling: Sampling, reuses: bool = False
    ) -> None:
        self.network, self.sampling, self.reuses = network, sampling, reuses
        self.count, self.step = len(garment_noise), 0
        self.timesteps, self.alpha_bars = schedule.timesteps(sampling), schedule.alpha_bars().tolist()
        # The conditional branch, then the unconditional one.
        self.condition = Condition(*(torch.cat([part, part]) for part in condition))
        self.garment_noise = torch.cat([garment_noise, garment_noise])
        self.keep = (torch.arange(2 * self.count, device=garment_noise.device) < self.count).float()
        self.earlier: deque[_WholeStep] = deque(maxlen=2)

    def __call__(self, noisy: Tensor) -> Tensor:
        """The guided noise in the canvas `noisy` [batch, 4, 2h, w], which has unit variance."""
        step, self.step = self.step, self.step + 1
        timestep, guidance = self.timesteps[step], self.sampling.guidance_at(step)
        if self.reuses and step not in self.sampling.whole_steps:
            return stack(self._person_alone(noisy, timestep, guidance), self.garment_noise[: self.count])
        return self._whole(noisy, timestep, guidance)

    def _whole(self, noisy: Tensor, timestep: int, guidance: float) -> Tensor:
        inputs = self._inputs(noisy, timestep, guided=guidance != 1)
        if not self.reuses:
            return self._guided(self.network(*inputs), guidance)
        if len(self.earlier) == 2:
            self.earlier.popleft()  # before the next takes as much memory again
        predicted, garment = self.network.recording(*inputs)
        self.earlier.append(_WholeStep(timestep, garment))
        return self._guided(predicted, guidance)

    def _person_alone(self, noisy: Tensor, timestep: int, guidance: float) -> Tensor:
        """A step on the person half. The garment half changes smoothly, so it is extrapolated from two whole steps."""
        older, newer = self.earlier
        ahead = (timestep - older.timestep) / (newer.timestep - older.timestep)
        canvas, timesteps = self._inputs(noisy, timestep, guided=guidance != 1)
        rows = len(canvas)
        garment = tuple(
            old[:rows].lerp(new[:rows], ahead) for old, new in zip(older.garment, newer.garment, strict=True)
        )
        predicted = self.network.recalling(split(canvas)[0], timesteps, garment)
        return self._guided(predicted, guidance)

    def _inputs(self, noisy: Tensor, timestep: int, guided: bool) -> tuple[Tensor, Tensor]:
        """The UNet's canvas and timesteps, for the conditional branch or for both."""
        branches = 2 if guided else 1
        rows = slice(branches * self.count)
        canvas = branch_input(
            noisy.repeat(branches, 1, 1, 1),
            self.condition.rows(rows),
            self.garment_noise[rows] if self.sampling.inject else None,
            self.alpha_bars[timestep],
            self.keep[rows],
            self.sampling.garment_free,
        )
        return canvas, torch.full((len(canvas),), float(timestep), device=canvas.device)

    def _guided(self, predicted: Tensor, guidance: float) -> Tensor:
        if len(predicted) == self.count:
            return predicted
        return guide(predicted[: self.count], predicted[self.count :], guidance)
