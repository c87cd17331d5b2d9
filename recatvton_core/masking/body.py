"""One person's parts, with what no scheme labels: a scale, the shoulders and the waist."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..imaging.geometry import extent
from ..imaging.regions import Region
from ..parsing.parts import Part
from .shapes import thickness

ARMS = (Part.ARMS, Part.LEFT_ARM_AND_HAND, Part.RIGHT_ARM_AND_HAND)
LEGS = (Part.LEGS, Part.LEGS_AND_FEET)
_TRUNK = (Part.TOP, Part.DRESS, Part.BOTTOM, Part.SKIN, Part.SKIN_OR_JUMPSUIT, *LEGS, *ARMS)
_COLLAR, _HEAD = 1.0, 1.3  # units across, at most
_WAIST = 2.1  # units below the shoulders


class Body:
    """A map of one person's `Part`s, and the measures that follow from it."""

    def __init__(self, parts: NDArray[np.uint8]) -> None:
        self.parts = parts
        self.rows = np.arange(len(parts))[:, None]

    def region(self, *parts: Part) -> Region:
        """The pixels that are any of these parts."""
        return np.isin(self.parts, parts, kind="table")

    @cached_property
    def unit(self) -> float:
        """About half the width of the torso with the arms beside it. Every length is measured in this."""
        trunk = self.region(*_TRUNK)
        if not trunk.any():
            return 1.0
        # A wide skirt is no measure of the body, so look no further down than the shoulders' width.
        top = extent(trunk).top
        whole = thickness(ndimage.binary_fill_holes(trunk))
        return max(thickness(ndimage.binary_fill_holes(trunk & (self.rows < top + 3 * whole))), whole / 2, 1.0)

    @cached_property
    def shoulders(self) -> int:
        """The first row in which the trunk is wider than a collar, or with a lumped face much wider than a head."""
        trunk, face = self.region(*_TRUNK).sum(axis=1), self.region(Part.FACE_AND_NECK).sum(axis=1)
        widths = np.maximum(trunk / _COLLAR, (trunk + face) / _HEAD)
        return int(np.argmax(widths >= min(self.unit, widths.max())))

    @cached_property
    def waist(self) -> float:
        return self.shoulders + _WAIST * self.unit
