"""The Python API."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tqdm.auto import tqdm

from ..batching import common_length
from ..checkpoints.catalogue import DEFAULT_CHECKPOINT, PARSERS, VAE
from ..checkpoints.loading import open_checkpoint
from ..checkpoints.store import Store
from ..errors import TryOnError, require_choice
from ..imaging.files import Picture, read_image
from ..imaging.paste import paste_back as paste
from ..masking.parser import Parser
from ..masking.recipe import Fit
from ..method.conditioning import to_image, to_pixels
from ..method.presets import DEFAULT_PRESET, require_seed, resolve_sampling
from ..speed.engine import Engine
from ..terms import CATEGORIES, Size
from .devices import pick_device, pick_dtype
from .generator import Generator
from .inputs import SEQUENCES, as_list, read_garment, read_subject, rows_of
from .vae import Vae

Pictures = Picture | Sequence[Picture]


class TryOn:
    """A loaded model. Call it with a person, a garment, and a mask or a category.

    >>> tryon = TryOn("DressCode-1024")
    >>> save_image(tryon("me.jpg", "shirt.jpg", "mask.png", seed=7), "result.png")
    """

    def __init__(
        self,
        checkpoint: str | Path = DEFAULT_CHECKPOINT,
        *,
        base: str | Path | None = None,
        vae: str | Path = VAE,
        parser: str | Path = PARSERS[0],
        device: str | torch.device | None = None,
        precision: str = "auto",
        compile: bool = False,
    ) -> None:
        self.device, self._parser_source = pick_device(device), parser
        dtype = pick_dtype(precision, self.device)
        self.checkpoint = open_checkpoint(checkpoint, base)
        autoencoder = Vae.load(Store().locate(vae), dtype, self.device, compile)
        self.generator = Generator(Engine(self.checkpoint.load(dtype, self.device)), autoencoder, compile)

    @cached_property
    def parser(self) -> Parser:
        return Parser(self._parser_source).to(self.device)

    def mask(self, person: Picture, category: str, widen: float = 0, lengthen: float = 0, who: int = 1) -> Image.Image:
        """The automatic mask, with more room for a bigger garment, or for another of several people."""
        return self.parser.mask(read_image(person, "person"), Fit(category, widen, lengthen, who))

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
        size: str | tuple[int, int] | None = None,
        framing: str = "auto",
        preset: str = DEFAULT_PRESET,
        sampler: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        eta: float | None = None,
        seed: int | Sequence[int] = 0,
        inject: bool | None = None,
        garment_free: bool | None = None,
        paste_back: bool = True,
        batch_size: int = 8,
        progress: bool = True,
    ) -> list[Image.Image]:
        """Each list holds one item, which is shared, or one per result. None means the preset's or checkpoint's."""
        card = self.checkpoint.card
        sampling = resolve_sampling(preset, sampler=sampler, steps=steps, guidance=guidance, eta=eta)
        recipe = card.switches.switched(inject, garment_free)
        seeds = as_list(seed)
        for each in seeds:
            require_seed(each)
        count = common_length(person=len(people), garment=len(garments), mask=len(masks), seed=len(seeds))
        seeds *= count // len(seeds)
        if category is not None:
            require_choice("category", category, CATEGORIES)
        elif any(mask is None for mask in masks):
            raise TryOnError(f"Give a mask, or a category ({', '.join(CATEGORIES)}) to have one made.")
        if batch_size < 1:
            raise TryOnError(f"batch_size must be at least 1, not {batch_size}.")
        working = Size.parse(size or card.size)
        card.warn_if_unsuited(working, category)

        # Everything is read first, so that a bad picture late in a list wastes no sampling.
        automatic = partial(self.mask, category=str(category))
        subjects = [
            read_subject(people[row % len(people)], masks[row % len(masks)] or automatic, working, framing)
            for row in range(max(len(people), len(masks)))
        ]
        clothes = [read_garment(garment, working, framing) for garment in garments]
        photo_of = lru_cache(maxsize=1)(lambda index: read_image(subjects[index].photo, "person"))

        results: list[Image.Image] = []
        with tqdm(desc=str(self.device), total=count * sampling.steps, unit="step", disable=not progress) as bar:
            for start in range(0, count, batch_size):
                rows = slice(start, start + batch_size)
                condition = self.generator.encode(
                    to_pixels([subject.framed.person for subject in rows_of(subjects, rows)]),
                    to_pixels([subject.framed.mask for subject in rows_of(subjects, rows)]),
                    to_pixels(rows_of(clothes, rows)),
                ).shared_by(len(seeds[rows]))
                latents = self.generator.sample(condition, recipe, sampling, seeds[rows], bar.update)
                for picture in map(to_image, self.generator.decode(latents)):
                    index = len(results) % len(subjects)
                    results.append(paste(photo_of(index), subjects[index].framed, picture) if paste_back else picture)
        return results
