"""The outfit-only DREAM loss (Eq. 7-10)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from recatvton_core.method.canvas import Condition, add_noise, assemble, split, stack


class Batch(NamedTuple):
    """The samples of one pass."""

    person: Tensor  # [batch, 4, h, w], the clean latent to learn
    condition: Condition
    noise: Tensor  # [batch, 4, 2h, w]
    timestep: Tensor  # [batch]
    alpha_bar: Tensor  # [batch, 1, 1, 1]
    keep: Tensor  # [batch], 0 where the garment is dropped


Predict = Callable[[Tensor, Tensor], Tensor]  # the UNet's input and timesteps, to its noise
Lesson = Callable[[Predict], Tensor]  # one pass of the UNet that learns, to a loss


class Teaching(Protocol):
    """How batches become losses: the paper's objective, or distillation."""

    def lessons(self, unet: Predict, batch: Batch) -> list[Lesson]:
        """The passes to learn from, whose losses are averaged. `unet` may be asked, without gradients, to make them."""

    def for_validation(self) -> "Teaching":
        """A teaching whose loss means the same at every step."""


@dataclass(frozen=True)
class Objective:
    """The paper's loss. `Settings` explains its fields."""

    dream: float = 10.0
    outfit_only: bool = True
    garment_free: bool = True
    high_noise: float = 1.0

    def lessons(self, unet: Predict, batch: Batch) -> list[Lesson]:
        return [partial(self, batch=batch)]

    def for_validation(self) -> "Objective":
        return replace(self, dream=0)  # DREAM's target moves with the model

    def __call__(self, predict: Predict, batch: Batch) -> Tensor:
        def predicted(noisy: Tensor) -> Tensor:
            return predict(assemble(noisy, batch.condition, batch.keep, self.garment_free), batch.timestep).float()

        target, alpha_bar = batch.noise, batch.alpha_bar
        noisy = add_noise(stack(batch.person, batch.condition.garment), target, alpha_bar)
        if self.dream:
            with torch.no_grad():  # the paper's frozen copy
                correction = (1 - alpha_bar) ** (self.dream / 2) * (target - predicted(noisy))
            if self.outfit_only:
                split(correction)[1].zero_()
            target = target + correction  # Eq. 8
            noisy = noisy + (1 - alpha_bar).sqrt() * correction  # Eq. 9

        squared = (target - predicted(noisy)) ** 2
        if self.outfit_only:
            squared = split(squared)[0]  # Eq. 10
        # A small model trained from scratch spends too little on the noisy steps that decide colour and layout.
        return (squared * (1 / alpha_bar).clamp(max=self.high_noise)).mean()
