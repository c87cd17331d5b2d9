"""Masks for photos that come with neither a mask nor a label map."""

from dataclasses import replace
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
    loaded: list[Parser | None] = []

    def load(line: int) -> Parser | None:
        """A parser that cannot be had is one fault, listed with the other rows' own."""
        if not loaded:
            try:
                loaded.append(Parser(parser).to(device))
            except TryOnError as error:
                faults.add(line, f"it has no mask, so it needs the parser. {error}")
                loaded.append(None)
        return loaded[0]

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
            try:
                if not path.exists() and (parse := load(pair.line)):
                    save_image(parse.mask(read_image(pair.person, "person"), Fit(pair.category)), path)
                masked += [replace(pair, mask=path)] if path.exists() else []
            except TryOnError as error:
                faults.add(pair.line, f"{pair.person}: {error}")
    return masked
