"""One piece of cloth as the parser sees it, worn or by itself."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ..imaging.colour import lab_of
from ..imaging.geometry import Box, extent_on, rescaled
from ..imaging.regions import Region, to_region, without_islands_under
from ..parsing.own import Glance, OwnParser
from ..parsing.parts import CLOTHES, Part

Values = NDArray[np.float32]

_SURE = 0.6  # the chance from which a pixel is the cloth
_SMALL = 0.15  # a piece whose box takes less of the picture gets a closer look
_LEAST_PIXELS = 150
_QUANTILES = np.linspace(0.05, 0.95, 19)
_SHALLOW = 384  # the channels of the backbone's first layer, which say little beyond colour


@dataclass(frozen=True)
class Cloth:
    """A piece of cloth in a photo, and what the parser saw there."""

    glance: Glance
    lab: Values  # what the glance saw, [rows, columns, 3] in CIELAB
    chances: Values  # of being the cloth, at the head's resolution
    region: Region  # in `lab`

    @property
    def is_found(self) -> bool:
        return int(self.region.sum()) >= _LEAST_PIXELS

    def colours(self, lab: Values | None = None) -> Values:
        """Quantiles [19, 3] of its own colours, or of those at its place in another picture."""
        return np.quantile((self.lab if lab is None else lab)[self.region], _QUANTILES, axis=0)

    def patches(self) -> torch.Tensor:
        """Its tokens [count, channels], of unit length."""
        tokens = self.glance.tokens[_SHALLOW:].float()
        shares = F.adaptive_avg_pool2d(torch.from_numpy(self.chances)[None], tuple(tokens.shape[1:]))[0]  # type: ignore[arg-type]
        return F.normalize(tokens[:, shares >= min(_SURE, 0.9 * float(shares.max()))].T, dim=1)

    def view_of(self, other: Image.Image) -> Image.Image:
        """The part of another picture of the same scene that the glance saw."""
        return _view(self.glance, other, self.glance.seen.size)


def cloth_in(parser: OwnParser, photo: Image.Image, category: str | None, mask: Image.Image | None = None) -> Cloth:
    """The garment in a photo.

    On a person, `mask` or `category` says which piece, and with neither it is all that they wear.
    """
    glance = parser.glance(photo)
    chances = _chances(glance, category, mask)
    if (piece := without_islands_under(chances > _SURE, 0.1)).any():
        box = extent_on(piece, glance.survey.size)
        if math.prod(box.size) < _SMALL * math.prod(glance.survey.size):
            glance = parser.glance(photo, box)
            chances = _chances(glance, category, mask)
    region = np.asarray(Image.fromarray(chances).resize(glance.seen.size, Image.Resampling.BILINEAR)) > _SURE
    inner = ndimage.binary_erosion(region, iterations=2)
    return Cloth(glance, lab_of(glance.seen), chances, inner if inner.sum() >= _LEAST_PIXELS else region)


def _chances(glance: Glance, category: str | None, mask: Image.Image | None) -> Values:
    """Each pixel's chance of being the wanted piece."""
    survey = glance.survey
    clothes = survey.chance_of(*CLOTHES.values())
    if survey.scene in CLOTHES:
        return clothes + survey.chance_of(Part.SKIN)  # which is how a neck's lining reads
    if mask is not None:
        return np.where(to_region(_view(glance, mask, (clothes.shape[1], clothes.shape[0]))), clothes, 0)
    if category not in ("upper", "lower") or not (rows := np.flatnonzero(clothes.sum(axis=1) > 2)).size:
        return clothes
    # What the parser takes for a dress may be either piece. It is divided one shoulders' width down.
    waist = rows[0] + clothes.sum(axis=1)[rows[0] : rows[0] + len(clothes) // 4].max()
    is_above = np.arange(len(clothes))[:, None] < waist
    is_in_half = is_above if category == "upper" else ~is_above
    return survey.chance_of(CLOTHES[category]) + np.where(is_in_half, survey.chance_of(Part.DRESS), 0)


def _view(glance: Glance, other: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The glance's box in another picture of the same scene, at any resolution."""
    box: Box = rescaled(glance.survey.box, glance.survey.size, other.size).within(other.size)
    return other.resize(size, Image.Resampling.BILINEAR, box, reducing_gap=2.0)
