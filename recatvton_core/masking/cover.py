"""Which pixels of one person a mask covers.

A mask must hide the old garment's outline and leave room for any new one, so it is loose: the clothes and the skin
that they might cover, with a margin, less whatever has to stay. No label is exact, so it also reaches a little way
into whatever touches the old garment.
"""

import numpy as np
from scipy import ndimage

from ..errors import TryOnError
from ..imaging.geometry import extent
from ..imaging.regions import Region, islands
from ..parsing.parts import Part
from .body import Body
from .request import MaskRequest
from .shapes import distance_to, grown_and_closed, hull

# In the body's units.
_MARGIN, _SLEEVE, _LEG_MARGIN = 0.25, 0.34, 0.2  # around the upper body, bare forearms, and the legs
_INLET = 0.5  # half the width of the gaps that are closed
_FLARE, _LEG = 0.3, 4.5  # a dress's extra margin at the floor, and how far below the waist that is
_OVERLAP = 0.1  # into the other garment
_INTO_HAIR, _RIM = 0.17, 0.035  # into hair, and into hands, feet and things carried
_CHEST = 1.0  # below the shoulders; no lower garment ends above it
_HIPS, _THIGHS = 1.0, 2.3  # below the waist
REACH = _MARGIN + _FLARE + _INLET  # how far from the person anything here looks


def cover(body: Body, request: MaskRequest, name: str) -> Region:
    """The mask for this body. `name` is what an error calls the photo."""
    top, bottom = _worn(body)
    upper, lower = top | body.region(Part.SKIN, Part.ARMS), bottom | body.region(Part.LEGS)
    old, wanted, other_half = {
        "upper": (top, upper, lower),
        "lower": (bottom, lower, upper),
        "dress": (top | bottom, upper | lower, np.zeros_like(top)),
    }[request.category]
    if wanted.sum() < 0.03 * np.count_nonzero(body.parts):
        raise TryOnError(
            f"{name} shows nothing that a '{request.category}' garment would cover. Choose another category."
        )

    from_old = distance_to(old) / body.unit
    loose = np.zeros_like(wanted)
    if request.category != "lower":
        loose |= grown_and_closed(upper | _neck(body), (_MARGIN + request.widen) * body.unit, _INLET * body.unit)
        forearms = body.region(Part.ARMS) & (body.rows > body.shoulders + _CHEST * body.unit)
        loose |= distance_to(forearms) <= (_SLEEVE + request.widen) * body.unit
    if request.category != "upper" and lower.any():
        loose |= _around_legs(
            body, lower, (_LEG_MARGIN + request.widen) * body.unit, flared=request.category == "dress"
        )
    if request.category == "dress":  # a bare midriff has no label in some schemes
        loose |= hull(old)
    loose &= ~other_half | (from_old <= _OVERLAP)
    if request.lengthen:
        loose |= _lengthened(body, loose, old if old.any() else wanted, request.lengthen * body.unit)

    stays = body.region(Part.FACE) | body.region(Part.HAIR) & (from_old > _INTO_HAIR)
    stays |= body.region(Part.HANDS, Part.FEET, Part.CARRIED) & (from_old > _RIM)
    return loose & ~stays | old


def cover_outline(body: Body, request: MaskRequest, name: str) -> Region:
    """The mask when only the garment's outline is known.

    It grows mostly sideways, since the face and hands are unknown.
    """
    garment, slack = extent(body.parts > 0), 0.06 * body.unit
    bottom = garment.bottom + slack + request.lengthen * body.unit
    return cover(body, request, name) & (body.rows >= garment.top - slack) & (body.rows < bottom)


def _worn(body: Body) -> tuple[Region, Region]:
    """The upper and the lower garment. A dress is both, unless a lower garment shows at its hem."""
    top, bottom, dress = body.region(Part.TOP), body.region(Part.BOTTOM), body.region(Part.DRESS)
    top |= _enclosed(body, body.region(Part.FACE, Part.HAIR), top | dress)  # a print
    patches = _enclosed(body, top | dress, bottom)
    top, bottom, dress = top & ~patches, bottom | patches, dress & ~patches
    if top.any() or dress.any():
        pieces, _ = islands(bottom)
        misread = bottom & ~np.isin(pieces, pieces[round(body.shoulders + _CHEST * body.unit) :])
        top, bottom = top | misread, bottom & ~misread
    if not dress.any() or (bottom & (body.rows >= extent(dress).bottom - body.unit / 2)).sum() > 0.02 * dress.sum():
        return top | dress, bottom
    sleeves = _long_sleeves(body)
    # A dress that the photo cuts off at the thighs looks like a long top. Down to the hips it counts as both garments.
    may_be_top = not body.region(Part.LEGS, Part.FEET).any() and extent(dress).bottom < body.waist + _THIGHS * body.unit
    end_of_top = body.waist + (_HIPS * body.unit if may_be_top else 0)
    return top | dress & ((body.rows < end_of_top) | sleeves), bottom | dress & (body.rows >= body.waist) & ~sleeves


def _long_sleeves(body: Body) -> Region:
    """Where sleeves may hang beside a dress: upwards from each hand that has no bare arm."""
    hands, _ = islands(body.region(Part.HANDS))
    bare = hands[ndimage.binary_dilation(body.region(Part.ARMS))]
    sleeves = np.zeros(hands.shape, bool)
    for hand, (rows, columns) in enumerate(ndimage.find_objects(hands), start=1):
        if hand not in bare:
            sleeves[: rows.start + 1, (columns.start + columns.stop) // 2] = True
    return distance_to(sleeves) <= _SLEEVE * body.unit


def _enclosed(body: Body, region: Region, clothes: Region) -> Region:
    """The region's pieces that touch nothing but those clothes, and lie below the shoulders."""
    pieces, _ = islands(~clothes)
    others = np.concatenate([pieces[~region], pieces[: body.shoulders + 1].ravel()])
    return region & ~np.isin(pieces, others, kind="table")


def _neck(body: Body) -> Region:
    """A strip from the chin down to the chest. Standard `lip` gives that no label."""
    face = body.region(Part.FACE) & (body.rows < body.shoulders + 0.3 * body.unit)
    if not face.any():
        return face
    box, neck = extent(face), np.zeros_like(face)
    inset = box.size[0] // 4
    neck[box.bottom - 1 : round(body.shoulders + 0.5 * body.unit), box.left + inset : box.right - inset] = True
    return neck


def _around_legs(body: Body, lower: Region, margin: float, flared: bool) -> Region:
    legs = extent(lower)
    flare = np.clip((body.rows - legs.top) / _LEG, 0, body.unit) * _FLARE if flared else 0
    return (distance_to(hull(lower)) <= margin + flare) & (body.rows < legs.bottom + margin)


def _lengthened(body: Body, loose: Region, garment: Region, length: float) -> Region:
    """The extra room below: straight down from the garment's lower half, to a level hem."""
    box = extent(garment)
    middle = np.s_[box.left + box.size[0] // 3 : box.right - box.size[0] // 3]
    hem = extent(garment[:, middle]).bottom if garment[:, middle].any() else box.bottom  # sleeves may hang lower
    lower_half = loose & (body.rows >= (box.top + hem) // 2) & (body.rows < hem)
    sides = extent(lower_half | garment & (body.rows == hem - 1))
    between = (np.arange(loose.shape[1]) >= sides.left) & (np.arange(loose.shape[1]) < sides.right)
    begun = np.maximum.accumulate(lower_half, axis=0) | (body.rows >= hem)
    return begun & between & (body.rows < hem + length)
