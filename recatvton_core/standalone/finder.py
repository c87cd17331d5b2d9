"""Masks, cut-outs, categories and checks from Python, with no try-on model loaded."""

from pathlib import Path

import torch
from PIL import Image

from ..checkpoints.catalogue import OWN_PARSER
from ..errors import require_choice
from ..imaging.files import PictureSource, read_image
from ..imaging.masks import read_mask
from ..inspecting.inspection import check_picture
from ..inspecting.verdict import Verdict
from ..masking.request import MaskRequest
from ..pairing.reading import Garment, read_garment, read_person
from ..parsing.parsers import Parsers
from ..terms import CATEGORIES
from .devices import pick_device


class Finder:
    """Finds the person's clothes and the garment in photos.

    >>> finder = Finder()
    >>> mask = finder.mask("me.jpg", finder.garment("shirt.jpg").category)
    """

    def __init__(self, parser: str | Path = OWN_PARSER, device: str | torch.device | None = None) -> None:
        self.parsers = Parsers.on(pick_device(device), parser)

    def mask(
        self, person: PictureSource, category: str, widen: float = 0, lengthen: float = 0, who: int = 1
    ) -> Image.Image:
        """The automatic mask, with more room for a bigger garment, or for another of several people."""
        _, mask = read_person(person, MaskRequest(category, widen, lengthen, who), self.parsers)
        return mask

    def garment(self, garment: PictureSource, category: str | None = None, cut_out: bool = True) -> Garment:
        """The garment's cut-out and category. `category` says which piece, if someone wears it."""
        return read_garment(garment, self.parsers, category, cut_out=cut_out, needs_category=True, needs_outline=True)

    def check(
        self,
        picture: PictureSource,
        garment: PictureSource,
        category: str | None = None,
        mask: PictureSource | None = None,
        before: PictureSource | None = None,
    ) -> Verdict:
        """Does the person in `picture` wear the garment? For a try-on's result, add what it was made from."""
        if category is not None:
            require_choice("category", category, CATEGORIES)
        photo = read_image(picture, "person")
        region = None if mask is None else read_mask(mask, photo.size)
        old = None if before is None else read_image(before, "person")
        wanted = read_garment(garment, self.parsers, category, cut_out=True, needs_category=False)
        return check_picture(self.parsers.own(), photo, wanted.shown, wanted.category, region, old)
