"""Masks, cut-outs, categories and checks from Python, with no try-on model loaded."""

from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image

from ..checkpoints.catalogue import OWN_PARSER
from ..errors import require_choice
from ..garments.finding import Finding
from ..garments.search import find_garment, refuse_if_swapped
from ..imaging.files import Picture, describe, read_image
from ..imaging.masks import checked
from ..inspecting.inspection import inspect
from ..inspecting.verdict import Verdict
from ..masking.fit import Fit
from ..masking.photos import mask_from_photo
from ..parsing.parsers import Parsers
from ..terms import CATEGORIES
from .devices import pick_device


@dataclass(frozen=True)
class Garment:
    photo: Image.Image
    finding: Finding

    @property
    def category(self) -> str | None:
        """None if it could not be told."""
        return self.finding.category

    @property
    def cut_out(self) -> Image.Image:
        """RGBA at the photo's size, opaque on what the model is shown as the garment."""
        return self.finding.cut_out(self.photo)

    @property
    def shown(self) -> Image.Image:
        """The product photo that the model gets, before it is scaled."""
        return self.finding.shown(self.photo)


class Finder:
    """Finds the person's clothes and the garment in photos.

    >>> finder = Finder()
    >>> mask = finder.mask("me.jpg", finder.garment("shirt.jpg").category)
    """

    def __init__(self, parser: str | Path = OWN_PARSER, device: str | torch.device | None = None) -> None:
        self.parsers = Parsers.on(pick_device(device), parser)

    def mask(self, person: Picture, category: str, widen: float = 0, lengthen: float = 0, who: int = 1) -> Image.Image:
        """The automatic mask, with more room for a bigger garment, or for another of several people."""
        fit = Fit(category, widen, lengthen, who)
        return mask_from_photo(read_image(person, "person"), fit, self.parsers, describe(person, "person"))

    def garment(
        self, garment: Picture, category: str | None = None, cut_out: bool = True, needs_category: bool = True
    ) -> Garment:
        """`category` says which piece, if someone wears it."""
        photo, name = read_image(garment, "garment"), describe(garment, "garment")
        finding = find_garment(
            photo,
            self.parsers,
            category,
            needs_category=needs_category,
            needs_outline=needs_category,
            cut_out=cut_out,
            name=name,
        )
        return Garment(photo, finding)

    def check(
        self,
        picture: Picture,
        garment: Picture,
        category: str | None = None,
        mask: Picture | None = None,
        before: Picture | None = None,
    ) -> Verdict:
        """Does the person in `picture` wear the garment? For a try-on's result, add what it was made from."""
        if category is not None:
            require_choice("category", category, CATEGORIES)
        photo = read_image(picture, "person")
        region = None if mask is None else checked(read_image(mask, "mask"), photo.size, describe(mask, "mask"))[0]
        old = None if before is None else read_image(before, "person")
        shown = self.garment(garment, category, needs_category=False)
        return inspect(self.parsers.own(), photo, shown.shown, shown.category, region, old)

    def photo_and_mask(
        self,
        person: Picture,
        mask: Picture | None,
        garment: Finding,
        widen: float = 0,
        lengthen: float = 0,
        who: int = 1,
    ) -> tuple[Image.Image, Image.Image]:
        """The person to dress in that garment, and the mask that was given or else the automatic one."""
        photo, name = read_image(person, "person"), describe(person, "person")
        refuse_if_swapped(photo, garment, self.parsers, name)
        if mask is not None:
            return photo, checked(read_image(mask, "mask"), photo.size, describe(mask, "mask"))[0]
        return photo, mask_from_photo(photo, Fit(garment.required_category(), widen, lengthen, who), self.parsers, name)
