"""What a person watches: the progress bar, TensorBoard curves and validation pictures."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.store import Store
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.imaging.files import save_image
from recatvton_core.imaging.pixels import to_image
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

_PICTURES = 4


class Monitor:
    def __init__(self, folder: Path, learner: Learner, card: Card, examples: Cache, vae: str) -> None:
        self.folder, self.learner, self.card = folder, learner, card
        self.device = learner.accelerator.device
        self.dtype = pick_dtype("auto", self.device)
        if learner.settings.validate_every:  # a missing VAE should stop the run now, not hours in
            self.vae = Vae.load(Store().locate(vae), self.dtype, self.device)
            planes = examples.read(examples.contents().keys[:_PICTURES], card.size)
            self.person, self.condition = unpack(planes.to(self.device))
        self.curves = SummaryWriter(str(folder / "logs"), purge_step=learner.step + 1)
        self.bar = tqdm(desc="training", initial=learner.step, total=learner.settings.steps, unit="step")

    def stepped(self, loss: float, norm: float) -> None:
        step, settings = self.learner.step, self.learner.settings
        for name, value in (
            ("loss", loss),
            ("gradient_norm", norm),
            ("learning_rate", settings.learning_rate_at(step - 1)),
        ):
            self.curves.add_scalar(name, value, step)
        self.bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
        self.bar.update()

    def validate(self) -> None:
        """The same people, garments and seeds every time, so that the pictures show only what was learned."""
        weights = {name: value.to(self.dtype) for name, value in plain_weights(self.learner.result()).items()}
        unet = unet_from_weights(self.learner.unet.architecture, weights)
        swapped = self.condition._replace(garment=self.condition.garment.roll(-1, 0))
        engine = Engine(unet)
        engine.prepare(Setup(self.device, self.dtype, compile=False, graphs=False))
        sampling = self.card.sampling(DEFAULT_PRESET if self.card.distilled else "turbo", reuse="off")
        results = [denoise(engine, each, sampling, range(len(self.person))) for each in (self.condition, swapped)]
        rows = zip(*self._references, *map(self.vae.decode, results), strict=True)
        captions = ["person", "garment", "redrawn in it", "in the next row's"]
        sheet = contact_sheet([[to_image(pixels) for pixels in row] for row in rows], captions)
        save_image(sheet, self.folder / "pictures" / f"step-{self.learner.step:06}.png")
        self.curves.add_image("validation", np.array(sheet), self.learner.step, dataformats="HWC")

    @cached_property
    def _references(self) -> list[torch.Tensor]:
        return [self.vae.decode(latents).cpu() for latents in (self.person, self.condition.garment)]

    def close(self) -> None:
        self.bar.close()
        self.curves.close()
