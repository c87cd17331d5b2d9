"""Divide what some schemes lump together: the face from the neck, hands from arms, and bare feet from legs."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..imaging.geometry import extent
from ..imaging.regions import Region, islands
from ..parsing.parts import Part
from .body import Body
from .shapes import distance_to, steps_from

# In the body's units.
_NECK = 0.35  # from the shoulders up to the chin
_TALLEST_NECKLINE = 2.5  # a taller "neck" is a jumpsuit
_WRIST, _HAND = 2.2, 0.65  # from the shoulder to the nearest that a wrist can be, and from there to the fingertips
_FOOT = 0.65  # from the sole up to the ankle

_FACE = 1.27  # a face is this many times as long as it is wide
_BEND = 1.15  # a sleeve is about this many times as long as the straight line from its shoulder to its cuff


def without_lumps(parts: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """One person's map of parts, with none of the lumps left."""
    parts, body = parts.copy(), Body(parts)
    parts[body.region(Part.SKIN_OR_JUMPSUIT)] = Part.SKIN
    parts[_jumpsuit(body)] = Part.DRESS
    parts[body.region(Part.FACE_AND_NECK)] = Part.SKIN
    parts[_face(body)] = Part.FACE
    parts[body.region(Part.LEGS_AND_FEET)] = Part.LEGS
    parts[_feet(body)] = Part.FEET
    for arm in (body.region(Part.LEFT_ARM_AND_HAND), body.region(Part.RIGHT_ARM_AND_HAND)):
        parts[arm] = Part.ARMS
        parts[_hand(body, arm)] = Part.HANDS
    return parts


def _pieces(region: Region) -> list[Region]:
    labels, areas = islands(region)
    return [labels == piece for piece in np.flatnonzero(areas >= max(0.02 * areas.max(), 1))]


def _jumpsuit(body: Body) -> Region:
    either = body.region(Part.SKIN_OR_JUMPSUIT)
    is_long = any(extent(piece).size[1] > _TALLEST_NECKLINE * body.unit for piece in _pieces(either))
    return either if is_long else np.zeros_like(either)


def _face(body: Body) -> Region:
    """The face without the neck: down to a neck's length above the shoulders, and further if the head is bowed."""
    lump = body.region(Part.FACE_AND_NECK)
    if not lump.any():
        return lump
    face = lump & (body.rows < body.shoulders - _NECK * body.unit)
    forehead = extent(lump).top
    if forehead > 0:  # a head that the picture cuts has no known size
        depth = np.where(body.rows < forehead + 0.5 * body.unit, ndimage.distance_transform_edt(lump), 0)
        column = np.unravel_index(depth.argmax(), lump.shape)[1]
        near = np.abs(np.arange(lump.shape[1]) - column) < 1.3 * depth.max()
        face |= lump & near & (body.rows < forehead + _FACE * 2 * depth.max())
    return face


def _feet(body: Body) -> Region:
    """The end of each leg that ends inside the picture, or in a shoe."""
    legs, shoes = body.region(Part.LEGS_AND_FEET), body.region(Part.FEET)
    feet = np.zeros_like(legs)
    if not legs.any():
        return feet
    for piece in _pieces(legs | shoes):
        box = extent(piece)
        end = piece & (body.rows >= box.bottom - _FOOT * body.unit)
        goes_on = box.bottom == len(legs) or body.region(Part.BOTTOM)[box.bottom, piece[box.bottom - 1]].any()
        if not goes_on or (end & shoes).any():
            feet |= end & legs
    return feet


def _hand(body: Body, arm: Region) -> Region:
    """The far end of the arm, as long as that is further from the shoulder than an elbow."""
    hand = np.zeros_like(arm)
    if not arm.any():
        return hand
    shoulder_row = body.parts[min(body.shoulders + round(0.3 * body.unit), len(arm) - 1)]
    ends = np.flatnonzero(shoulder_row)[[0, -1]] if shoulder_row.any() else np.zeros(1)
    column = ends[np.abs(ends - np.nonzero(arm)[1].mean()).argmin()]
    from_shoulder = np.hypot(body.rows - body.shoulders, np.arange(arm.shape[1]) - column)
    by_sleeve = distance_to(body.region(Part.TOP, Part.DRESS)) <= 2

    along = np.zeros(arm.shape)
    for piece in _pieces(arm):
        if extent(piece).top < body.shoulders - 0.3 * body.unit and (piece & by_sleeve).any():
            # Raised. Its sleeve ends lowest, and the way there from the shoulder is not straight.
            start = np.argwhere(piece & by_sleeve)[-1]
            so_far = max(from_shoulder[tuple(start)], (_WRIST + _HAND) * body.unit - extent(piece).size[1])
        else:
            start = np.argwhere(piece)[from_shoulder[piece].argmin()]
            so_far = _BEND * from_shoulder[tuple(start)]
        along[piece] = so_far + steps_from((start[0], start[1]), piece)[piece]
    if along.max() < (_WRIST + _HAND / 2) * body.unit:
        return hand
    return along > max(along.max() - _HAND * body.unit, _WRIST * body.unit)
