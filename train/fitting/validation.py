"""The same pairs, noise and seeds every time, so that the loss and the pictures show only what was learned."""

from functools import cached_property

import torch
from PIL import Image
from torch import Tensor

from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.store import Store
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.imaging.pixels import to_image
from recatvton_core.method import schedule
from recatvton_core.method.noise import Noise
from recatvton_core.method.presets import DEFAULT_PRESET
from recatvton_core.model.unet import unet_from_weights
from recatvton_core.speed.choice import Setup
from recatvton_core.speed.engine import Engine
from recatvton_core.standalone.devices import pick_dtype
from recatvton_core.standalone.sampling import denoise
from recatvton_core.standalone.vae import Vae

from ..data.cache import Cache
from .batches import unpack
from .learner import Learner
from .network import plain_weights
from .objective import Batch

_PICTURES, _MOST_PAIRS = 4, 64
_TIMESTEPS = (125, 375, 625, 875)


class Validation:
    """Measures and pictures a learner on the held-out pairs."""

    def __init__(self, learner: Learner, card: Card, cache: Cache, keys: list[str], vae: str) -> None:
        self.learner, self.card, self.device = learner, card, learner.accelerator.device
        self.dtype = pick_dtype("auto", self.device)
        self.vae = Vae.load(Store().locate(vae), self.dtype, self.device)
        self.person, self.condition = unpack(cache.read(keys[:_MOST_PAIRS], card.size).to(self.device))

    @torch.no_grad()
    def __call__(self) -> tuple[float, Image.Image]:
        """The loss and the pictures of the run's result as it is now."""
        weights = {name: value.to(self.dtype) for name, value in plain_weights(self.learner.result()).items()}
        engine = Engine(unet_from_weights(self.learner.unet.architecture, weights))
        engine.prepare(Setup(self.device, self.dtype, compile=False, graphs=False))
        return self._loss(engine), self._pictures(engine)

    def _loss(self, engine: Engine) -> float:
        teaching, size = self.learner.teaching.for_validation(), self.learner.settings.micro_batch
        losses: list[Tensor] = []
        for turn, timestep in enumerate(_TIMESTEPS[:1] if self.card.distilled else _TIMESTEPS):  # a student has its own
            for rows in torch.arange(len(self.person)).split(size):
                condition, ones = self.condition.rows(rows), torch.ones(len(rows), device=self.device)
                noise = Noise((rows + turn * _MOST_PAIRS).tolist(), condition).start
                alpha_bar = (ones * float(schedule.alpha_bars()[timestep])).view(-1, 1, 1, 1)
                batch = Batch(self.person[rows], condition, noise, ones * timestep, alpha_bar, ones)
                losses += [lesson(engine).expand(len(rows)) for lesson in teaching.lessons(engine, batch)]
        return float(torch.cat(losses).mean())

    def _pictures(self, engine: Engine) -> Image.Image:
        own = self.condition.rows(slice(_PICTURES))
        sampling = self.card.sampling(DEFAULT_PRESET if self.card.distilled else "turbo", reuse="off")
        conditions = (own, own._replace(garment=own.garment.roll(-1, 0)))
        results = (self.vae.decode(denoise(engine, each, sampling, range(len(own.mask)))) for each in conditions)
        rows = [list(map(to_image, row)) for row in zip(*self._references, *results, strict=True)]
        return contact_sheet(
            rows, ["person, via the VAE", "garment, via the VAE", "redrawn in it", "in the next row's"]
        )

    @cached_property
    def _references(self) -> list[Tensor]:
        return [self.vae.decode(latents[:_PICTURES]).cpu() for latents in (self.person, self.condition.garment)]
