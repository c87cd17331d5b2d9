"""Masks for photos that come with neither a mask nor a label map."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from tqdm.auto import tqdm

from recatvton_core.checkpoints.store import sha256
from recatvton_core.errors import TryOnError
from recatvton_core.imaging.files import read_image, save_image
from recatvton_core.masking.parser import Parser
from recatvton_core.masking.recipe import Fit
from recatvton_core.sheets import Faults

from .pairs import Pair


def with_masks(pairs: list[Pair], folder: Path, parser: str, device: torch.device, faults: Faults) -> list[Pair]:
    """The pairs that have a mask or could be given one. Masks are kept in `folder`, where users may correct them."""
    load = cache(lambda: Parser(parser).to(device))
    masked = []
    for pair in tqdm(pairs, "masking", unit="pair", delay=1):
        if pair.mask is not None or isinstance(pair.person, int):
            masked.append(pair)
        elif pair.category is None:
            faults.add(pair.line, "it needs a mask, or a category (upper, lower or dress) to make one for.")
        elif not pair.person.is_file():
            faults.add(pair.line, f"The person {pair.person} does not exist.")
        else:
            path = folder / f"{pair.person.stem[:40]}-{pair.category}-{sha256(pair.person)[:12]}.png"
            parse = None if path.exists() else load()  # a parser that cannot be had is no fault of the row's
            try:
                if parse:
                    save_image(parse.mask(read_image(pair.person, "person"), Fit(pair.category)), path)
                masked.append(replace(pair, mask=path))
            except TryOnError as error:
                faults.add(pair.line, f"{pair.person}: {error}")
    return masked
