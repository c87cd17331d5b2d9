"""One person's parts, with what the label schemes leave out: a scale, a waist and the hands."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..imaging.geometry import extent
from ..imaging.masks import Region, islands
from .schemes import Part
from .shapes import steps_from, thickness

ARMS = (Part.ARMS, Part.LEFT_ARM, Part.RIGHT_ARM)
_WAIST = 2.6  # units below the shoulders
_HAND = 0.6  # units from wrist to fingertips


class Body:
    def __init__(self, parts: NDArray[np.uint8]) -> None:
        self.parts = parts
        self.rows = np.arange(len(parts))[:, None]

    def __call__(self, *parts: Part) -> Region:
        return np.isin(self.parts, parts)

    @cached_property
    def unit(self) -> float:
        """About half the width of the torso with the arms beside it. Every margin is measured in this."""
        trunk = self(Part.TOP, Part.DRESS, Part.BOTTOM, Part.SKIN, Part.LEGS, *ARMS)
        if not trunk.any():
            return 1.0
        # A wide skirt is no measure of the body, so look no further down than the shoulders' width.
        top = extent(trunk).top
        whole = thickness(ndimage.binary_fill_holes(trunk))
        return max(thickness(ndimage.binary_fill_holes(trunk & (self.rows < top + 3 * whole))), whole / 2, 1.0)

    @cached_property
    def below_waist(self) -> Region:
        """Where a dress counts as the lower garment. Over trousers it is a long top, so nowhere."""
        if self(Part.BOTTOM).sum() > 0.1 * self(Part.DRESS).sum():
            return self.rows < 0
        shoulders = self(Part.TOP, Part.DRESS)
        return self.rows >= (extent(shoulders).top + _WAIST * self.unit if shoulders.any() else 0)

    @cached_property
    def hair_below_chin(self) -> Region:
        """It lies where a collar or shoulder may go. Seen from behind, the chin is just above the clothes."""
        face, clothes = self(Part.FACE), self(Part.TOP, Part.DRESS)
        chin = extent(face).bottom if face.any() else extent(clothes).top if clothes.any() else len(self.parts)
        return self(Part.HAIR) & (self.rows >= chin)

    @cached_property
    def hands(self) -> Region:
        """For schemes that label each hand as arm: the far end of the arm, unless that leaves the picture."""
        hands = np.zeros(self.parts.shape, bool)
        cuffs = ndimage.binary_dilation(self(Part.TOP, Part.DRESS, Part.SKIN), iterations=2)
        for side in (Part.LEFT_ARM, Part.RIGHT_ARM):
            pieces, areas = islands(self(side))
            if not areas.any():
                continue
            # Of an arm in several pieces, the one that starts lowest is the nearest to the hand.
            arm = max(
                (pieces == piece for piece in np.flatnonzero(areas >= 0.1 * areas.max())),
                key=lambda each: extent(each).top,
            )
            box = extent(arm)
            window = np.s_[box.top : box.bottom, box.left : box.right]
            entry = arm & cuffs if (arm & cuffs).any() else arm
            row, column = np.argwhere(entry[window])[0]
            steps = steps_from((row, column), arm[window])
            tip = arm[window] & (steps > steps.max() - _HAND * self.unit)
            cropped = box.bottom == len(self.parts) and tip[-1].any()
            if not cropped or steps.max() < 1.5 * _HAND * self.unit:
                hands[window] |= tip
        return hands
