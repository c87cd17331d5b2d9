"""The Python API."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tqdm.auto import tqdm

from ..checkpoints.catalogue import DEFAULT_CHECKPOINT, OWN_PARSER, VAE, releases_for
from ..checkpoints.loading import open_checkpoint
from ..checkpoints.store import Store
from ..errors import TryOnError
from ..imaging.files import Picture, read_image
from ..imaging.pairs import FramedPair
from ..imaging.paste import paste_back as paste
from ..imaging.pixels import to_image
from ..method.presets import DEFAULT_PRESET, require_seed
from ..speed.engine import Engine
from ..tensor_batches import common_length
from ..terms import Size
from .devices import pick_device, pick_dtype
from .finder import Finder
from .generator import Generator
from .inputs import SEQUENCES, as_list, read_rows
from .vae import Vae

Pictures = Picture | Sequence[Picture]


class TryOn:
    """A loaded model. Call it with a person and a garment, and if you like a mask or a category.

    >>> tryon = TryOn("DressCode-1024")
    >>> save_image(tryon("me.jpg", "shirt.jpg", seed=7), "result.png")
    """

    def __init__(
        self,
        checkpoint: str | Path = DEFAULT_CHECKPOINT,
        *,
        base: str | Path | None = None,
        lora: str | Path | Sequence[str | Path] = (),
        vae: str | Path = VAE,
        parser: str | Path = OWN_PARSER,
        device: str | torch.device | None = None,
        precision: str = "auto",
        compile: bool | None = None,
    ) -> None:
        self.device = pick_device(device)
        self.finder = Finder(parser, self.device)
        self.mask, self.garment, self.check = self.finder.mask, self.finder.garment, self.finder.check
        dtype = pick_dtype(precision, self.device)
        with Store().naming_all_missing(releases_for(checkpoint, base, vae)):
            self.checkpoint = open_checkpoint(checkpoint, base).with_loras(as_list(lora))
            self.vae_path = Store().locate(vae)
            autoencoder = Vae.load(self.vae_path, dtype, self.device, compile)
        self.generator = Generator(Engine(self.checkpoint.load(dtype, self.device)), autoencoder, compile)

    def inputs(
        self,
        person: Picture,
        garment: Picture,
        mask: Picture | None = None,
        *,
        category: str | None = None,
        cut_out: bool = True,
        size: str | tuple[int, int] | None = None,
        framing: str = "auto",
    ) -> FramedPair:
        """What the model would get for this call."""
        working = Size.parse(size or self.checkpoint.card.size)
        return read_rows(self.finder, [person], [garment], [mask], category, cut_out, working, framing)[0].pair

    def __call__(self, person: Pictures, garment: Pictures, mask: Pictures | None = None, **options: Any) -> Any:
        """One picture for single inputs, a list if any input is a list. The options are those of `batch`."""
        results = self.batch(as_list(person), as_list(garment), as_list(mask), **options)
        several = any(isinstance(each, SEQUENCES) for each in (person, garment, mask, options.get("seed")))
        return results if several else results[0]

    def batch(
        self,
        people: Sequence[Picture],
        garments: Sequence[Picture],
        masks: Sequence[Picture | None],
        *,
        category: str | None = None,
        cut_out: bool = True,
        size: str | tuple[int, int] | None = None,
        framing: str = "auto",
        preset: str = DEFAULT_PRESET,
        sampler: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        eta: float | None = None,
        reuse: str | None = None,
        seed: int | Sequence[int] = 0,
        inject: bool | None = None,
        garment_free: bool | None = None,
        paste_back: bool = True,
        batch_size: int = 8,
        progress: bool = True,
    ) -> list[Image.Image]:
        """Each list holds one item, which is shared, or one per result. None means the preset's or checkpoint's."""
        card = self.checkpoint.card
        overrides = {"sampler": sampler, "steps": steps, "guidance": guidance, "eta": eta, "reuse": reuse}
        sampling = card.sampling(preset, **overrides, inject=inject, garment_free=garment_free)
        seeds = as_list(seed)
        for each in seeds:
            require_seed(each)
        count = common_length(person=len(people), garment=len(garments), mask=len(masks), seed=len(seeds))
        seeds *= count // len(seeds)
        if batch_size < 1:
            raise TryOnError(f"batch_size must be at least 1, not {batch_size}.")
        working = Size.parse(size or card.size)

        # Everything is read first, so that a bad picture late in a list wastes no sampling.
        rows = read_rows(self.finder, people, garments, masks, category, cut_out, working, framing)
        for each_category in {row.category for row in rows}:
            card.warn_if_unsuited(working, each_category)
        rows *= count // len(rows)
        photo_of = lru_cache(maxsize=1)(lambda index: read_image(people[index], "person"))

        results: list[Image.Image] = []
        with tqdm(desc=str(self.device), total=count * sampling.steps, unit="step", disable=not progress) as bar:
            for start in range(0, count, batch_size):
                batch = slice(start, start + batch_size)
                condition = self.generator.encode_pairs([row.pair for row in rows[batch]])
                latents = self.generator.sample(condition, sampling, seeds[batch], bar.update)
                for row, picture in zip(rows[batch], map(to_image, self.generator.decode(latents)), strict=True):
                    results.append(
                        paste(photo_of(len(results) % len(people)), row.framed, picture) if paste_back else picture
                    )
        return results
