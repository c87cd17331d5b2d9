"""From framed pairs to a `Condition`, for the nodes, the Python API and evaluation alike."""

from collections.abc import Sequence

import torch
from PIL import Image

from ..imaging.pairs import FramedPair
from ..imaging.pixels import to_pixels
from ..method.canvas import Condition
from ..method.conditioning import Encoder, encode_condition


def encode_pairs(encode: Encoder, pairs: Sequence[FramedPair], device: torch.device | None = None) -> Condition:
    """A condition with one row for each pair. A picture that all of them share is encoded once."""
    people, masks, garments = (to_pixels(_unless_shared(column), device) for column in zip(*pairs, strict=True))
    return encode_condition(encode, people, masks, garments).shared_by(len(pairs))


def _unless_shared(pictures: Sequence[Image.Image]) -> Sequence[Image.Image]:
    return pictures[:1] if all(each is pictures[0] for each in pictures) else pictures
