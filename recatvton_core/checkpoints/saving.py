"""Write a model as our single file, or in the authors' diffusers layout."""

import json
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from ..atomic import write_text
from ..model.config import Architecture
from .card import Card, to_metadata
from .catalogue import DIFFUSERS_WEIGHTS
from .foreign import TEXT_WIDTH, diffusers_config
from .tensorfile import write_tensors


def save_checkpoint(
    path: Path, weights: Mapping[str, Tensor], architecture: Architecture, card: Card, **notes: str
) -> None:
    """Write one self-describing file. `notes` join its metadata."""
    write_tensors(path, weights, to_metadata(card, architecture) | notes)


def save_diffusers(folder: Path, weights: Mapping[str, Tensor], architecture: Architecture, card: Card) -> None:
    """Write a diffusers folder.

    The cross-attention layers, which the authors' pipeline loads and never runs, are zeros.
    """
    complete = dict(weights)
    for name, value in weights.items():
        if ".attn1." in name:
            shape = (len(value), TEXT_WIDTH) if ".to_k." in name or ".to_v." in name else value.shape
            complete[name.replace(".attn1.", ".attn2.")] = value.new_zeros(shape)
    write_text(folder / "config.json", json.dumps(diffusers_config(architecture), indent=2))
    save_checkpoint(folder / DIFFUSERS_WEIGHTS, complete, architecture, card)
