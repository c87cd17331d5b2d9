"""The noise rule: a picture's noise depends on its seed alone, never on its batch or device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .canvas import Condition


class Noise:
    """One CPU generator per image.

    The first draw, `start`, starts the person (upper half) and is the garment's noise for the whole run
    (lower half). A stochastic sampler draws once more per step.
    """

    def __init__(self, seeds: Sequence[int], condition: Condition) -> None:
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        _, channels, height, width = condition.garment.shape
        self.shape, self.device = (1, channels, 2 * height, width), condition.garment.device
        self.start = self.draw()

    def draw(self) -> Tensor:
        """The next noise for the whole canvas, [batch, 4, 2h, w]."""
        noise = torch.cat([torch.randn(self.shape, generator=generator) for generator in self.generators])
        return noise.to(self.device, non_blocking=self.device.type == "cuda")
