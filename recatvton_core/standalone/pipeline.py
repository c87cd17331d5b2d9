"""The Python API."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from tqdm.auto import tqdm

from ..checkpoints.catalogue import DEFAULT_CHECKPOINT, OWN_PARSER, VAE, releases_for
from ..checkpoints.loading import open_checkpoint
from ..checkpoints.store import Store
from ..errors import require_within
from ..imaging.files import PictureSource, read_image
from ..imaging.pairs import FramedPair, Framer
from ..imaging.paste import paste_back as pasted_back
from ..imaging.pixels import to_image
from ..method.presets import DEFAULT_PRESET, Sampling, require_seed
from ..pairing.preparing import PreparedPair, prepare_pairs
from ..speed.engine import Engine
from ..tensor_batches import paired_up
from ..terms import Size
from .devices import pick_device, pick_dtype
from .finder import Finder
from .generator import PictureGenerator
from .vae import Vae

PictureSources = PictureSource | Sequence[PictureSource]

_SEQUENCES = (list, tuple, range)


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
            self.checkpoint = open_checkpoint(checkpoint, base).with_loras(_as_list(lora))
            self.vae_path = Store().locate(vae)
            autoencoder = Vae.load(self.vae_path, dtype, self.device, compile)
        self.generator = PictureGenerator(Engine(self.checkpoint.load(dtype, self.device)), autoencoder, compile)

    def inputs(
        self,
        person: PictureSource,
        garment: PictureSource,
        mask: PictureSource | None = None,
        *,
        category: str | None = None,
        cut_out: bool = True,
        size: str | tuple[int, int] | None = None,
        framing: str = "auto",
    ) -> FramedPair:
        """The three pictures that the model would get for this call."""
        framer = Framer(Size.parse(size or self.checkpoint.card.size), framing, cut_out)
        (pair,) = prepare_pairs([person], [mask], [garment], category, framer, self.finder.parsers)
        return pair.pictures

    def __call__(
        self, person: PictureSources, garment: PictureSources, mask: PictureSources | None = None, **options: Any
    ) -> Any:
        """One picture for single inputs, a list if any input is a list. The options are those of `batch`."""
        results = self.batch(_as_list(person), _as_list(garment), _as_list(mask), **options)
        several = any(isinstance(each, _SEQUENCES) for each in (person, garment, mask, options.get("seed")))
        return results if several else results[0]

    def batch(
        self,
        people: Sequence[PictureSource],
        garments: Sequence[PictureSource],
        masks: Sequence[PictureSource | None],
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
        """One result for each row of the lists.

        Each list holds one item, which is shared, or one for each result. A setting of None is the preset's or the
        checkpoint's.
        """
        card = self.checkpoint.card
        overrides = {"sampler": sampler, "steps": steps, "guidance": guidance, "eta": eta, "reuse": reuse}
        sampling = card.sampling(preset, **overrides, inject=inject, garment_free=garment_free)
        seeds = _as_list(seed)
        for each in seeds:
            require_seed(each)
        rows = paired_up(person=people, garment=garments, mask=masks, seed=seeds)
        require_within("batch_size", batch_size, 1, math.inf)
        framer = Framer(Size.parse(size or card.size), framing, cut_out)

        # Everything is read first, so that a bad picture late in a list wastes no sampling.
        pairs = prepare_pairs(people, masks, garments, category, framer, self.finder.parsers)
        for each_category in {pair.category for pair in pairs}:
            card.warn_if_unsuited(framer.size, each_category)

        takes = paired_up(pair=pairs, seed=seeds)
        generated = self._generate(takes, sampling, batch_size, progress)
        if not paste_back:
            return list(generated)
        shared_photo = read_image(people[0], "person") if len(people) == 1 else None
        return [
            pasted_back(shared_photo or read_image(person, "person"), pair.framed, picture)
            for picture, (pair, _), (person, *_) in zip(generated, takes, rows, strict=True)
        ]

    def _generate(
        self, takes: Sequence[tuple[PreparedPair, int]], sampling: Sampling, batch_size: int, progress: bool
    ) -> Iterator[Image.Image]:
        """The model's own picture for each pair and its seed."""
        with tqdm(desc=str(self.device), total=len(takes) * sampling.steps, unit="step", disable=not progress) as bar:
            for start in range(0, len(takes), batch_size):
                pairs, seeds = zip(*takes[start : start + batch_size], strict=True)
                condition = self.generator.encode_pairs([pair.pictures for pair in pairs])
                latents = self.generator.sample(condition, sampling, seeds, bar.update)
                yield from map(to_image, self.generator.decode(latents))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, _SEQUENCES) else [value]
