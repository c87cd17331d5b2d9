"""Each step's samples and noise, as a function of the seed and the step alone.

So a run resumes exactly, and gives the same result however its batch is divided among devices.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recatvton_core.errors import TryOnError
from recatvton_core.method import schedule
from recatvton_core.method.canvas import LATENT_SCALE, Condition, stack
from recatvton_core.terms import Size

from ..data.cache import Cache, Contents
from .objective import Batch
from .settings import Settings


class Batches:
    """One process's share of every step's batch."""

    def __init__(
        self,
        cache: Cache,
        contents: Contents,
        settings: Settings,
        device: torch.device,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        if settings.batch % processes:
            raise TryOnError(f"A batch of {settings.batch} does not divide among {processes} processes.")
        self.cache, self.settings, self.device = cache, settings, device
        self.contents = contents  # those to train on
        self.size = Size.parse(self.contents.size)
        share = settings.batch // processes
        self.mine = slice(rank * share, (rank + 1) * share)
        self.micro_batch = max(size for size in range(1, min(settings.micro_batch, share) + 1) if share % size == 0)
        self.alpha_bars = schedule.alpha_bars().to(device)

    def starting_at(self, first: int) -> Iterator[list[Batch]]:
        """This process's micro-batches for each step. The next step is read while this one trains."""
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._read, first)
            for step in range(first, self.settings.steps):
                planes, ahead = ahead.result(), reader.submit(self._read, step + 1)
                yield self._noised(step, planes.to(self.device))

    def _read(self, step: int) -> Tensor:
        keys, seed = self.contents.keys, self.settings.seed
        positions = range(step * self.settings.batch, (step + 1) * self.settings.batch)[self.mine]
        rows = (_shuffled(len(keys), seed, position // len(keys))[position % len(keys)] for position in positions)
        return self.cache.read([keys[row] for row in rows], self.size)

    def _noised(self, step: int, planes: Tensor) -> list[Batch]:
        """A step's micro-batches: latents sampled from the planes, with their noise, timesteps and dropout."""
        count = self.settings.batch
        seed = int(np.random.SeedSequence([self.settings.seed, step, 1]).generate_state(1)[0])
        generator = torch.Generator(self.device).manual_seed(seed)
        # Every process draws for the whole batch and takes its own rows.
        normal = torch.randn(5, count, 4, *planes.shape[2:], generator=generator, device=self.device)[:, self.mine]
        timestep = torch.randint(schedule.TRAIN_STEPS, (count,), generator=generator, device=self.device)[self.mine]
        keep = (torch.rand(count, generator=generator, device=self.device)[self.mine] >= self.settings.dropout).float()
        person, condition = unpack(planes, normal[:3])
        noise, alpha_bar = stack(normal[3], normal[4]), self.alpha_bars[timestep].view(-1, 1, 1, 1)
        parts = (slice(start, start + self.micro_batch) for start in range(0, len(planes), self.micro_batch))
        return [
            Batch(person[rows], condition.rows(rows), noise[rows], timestep[rows], alpha_bar[rows], keep[rows])
            for rows in parts
        ]


def unpack(planes: Tensor, normal: Tensor | float = 0.0) -> tuple[Tensor, Condition]:
    """The person's latent and the condition: samples of the VAE's posterior, or its means."""
    mean, log_variance = planes[:, :-1].float().unflatten(1, (3, 2, 4)).permute(2, 1, 0, 3, 4, 5)
    person, masked_person, garment = (mean + (log_variance / 2).exp() * normal) * LATENT_SCALE
    return person, Condition(masked_person, planes[:, -1:].float(), garment)


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)
