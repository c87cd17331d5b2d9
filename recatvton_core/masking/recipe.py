"""The mask recipe, shared by inference and training.

A mask must hide the old garment's outline and leave room for any new one, so it is loose: the
clothes and the limbs that they might cover, with a margin, less whatever has to stay.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops

from ..errors import TryOnError, log, require_choice
from ..imaging.colour import flatten, profile_of, to_srgb
from ..imaging.geometry import Box, extent, rescaled
from ..imaging.masks import Region, checked, to_mask
from ..terms import CATEGORIES
from .body import ARMS, Body
from .people import find_people
from .schemes import Part
from .shapes import distance_to, grown_and_closed, hull, swept_down

_MARGIN = 0.3  # like every length here, in the body's units
_FLARE, _LEG = 0.7, 4.5  # a dress's extra margin at the floor, and how far below the waist that is
_OVERVIEW, _DETAIL = 256, 448  # pixels on the longer side, to find the people and to shape one's mask
_ALWAYS_STAYS = (Part.FACE, Part.CARRIED, Part.HANDS, Part.FEET)
_OTHER_HALF = {"upper": (Part.BOTTOM, Part.LEGS), "lower": (Part.TOP, *ARMS), "dress": ()}
_GARMENT = {"upper": Part.TOP, "lower": Part.BOTTOM, "dress": Part.DRESS}


@dataclass(frozen=True)
class Fit:
    category: str
    widen: float = 0.0  # extra room on every side
    lengthen: float = 0.0  # extra room below, over the other garment too
    who: int = 1  # 1 is the largest person, 2 the next

    def __post_init__(self) -> None:
        require_choice("category", self.category, CATEGORIES)
        if not (0 <= self.widen <= 2 and 0 <= self.lengthen <= 5 and self.who >= 1):
            raise TryOnError(f"widen goes from 0 to 2, lengthen from 0 to 5, and who from 1. Got {self}.")


def mask_from_rough(rough: Image.Image, photo: tuple[int, int], fit: Fit, name: str = "The rough mask") -> Image.Image:
    """From the worn garment's outline alone. The face and hands are unknown, so it grows mostly sideways."""
    outline, _ = checked(rough, photo, name)
    return mask_from_parts(outline.point([0] * 128 + [int(_GARMENT[fit.category])] * 128), fit, photo, rough=True)


def mask_from_parts(
    parts: Image.Image, fit: Fit, size: tuple[int, int] | None = None, rough: bool = False
) -> Image.Image:
    """A black and white mask, at `size` or the size of the map of parts."""
    people = _choose(parts, fit.who, rough)
    box = _surroundings(people, parts.size, fit)
    crop = parts.crop(box)
    detail = _sampled(crop, _DETAIL)
    own = np.asarray(_nearest_owner(people, parts.size, box, detail.size))
    labels = np.asarray(detail)
    body = Body(labels * own)

    loose = _loose(body, fit, rough)
    stays = body.hands | (body(Part.HAIR) & ~body.hair_below_chin) | ((labels != Part.BACKGROUND) & ~own)
    if fit.category != "dress":
        loose &= ~(body(Part.DRESS) & (body.below_waist == (fit.category == "upper")))

    # What has a label of its own is cut out at full resolution, so that its edge is exact.
    mask = _enlarged(loose & ~stays, crop, (*_ALWAYS_STAYS, *_OTHER_HALF[fit.category]))
    if fit.lengthen:
        longer = swept_down(loose & ~body(*_OTHER_HALF[fit.category]), fit.lengthen * body.unit)
        mask = ImageChops.lighter(mask, _enlarged(longer & ~stays, crop, _ALWAYS_STAYS))
    whole = Image.new("L", parts.size)
    whole.paste(mask, box)
    return whole if size in (None, whole.size) else whole.resize(size or whole.size, Image.Resampling.NEAREST)


def overlay(photo: Image.Image, mask: Image.Image) -> Image.Image:
    """A small copy of the photo, tinted where it will change."""
    small = to_srgb(flatten(photo).reduce(max(1, max(photo.size) // 768)), profile_of(photo))
    tinted = Image.blend(small, Image.new("RGB", small.size, (255, 0, 120)), 0.5)
    return Image.composite(tinted, small, mask.resize(small.size, Image.Resampling.NEAREST))


def _loose(body: Body, fit: Fit, rough: bool) -> Region:
    upper = body(Part.TOP, Part.SKIN, *ARMS) & ~body.hands | body(Part.DRESS) & ~body.below_waist
    lower = body(Part.BOTTOM, Part.LEGS) | body(Part.DRESS) & body.below_waist
    wanted = {"upper": upper, "lower": lower, "dress": upper | lower}[fit.category]
    if wanted.sum() < 0.03 * np.count_nonzero(body.parts):
        raise TryOnError(
            f"The person shows nothing that a '{fit.category}' garment would cover. Choose another category."
        )

    margin = (_MARGIN + fit.widen) * body.unit
    loose = np.zeros_like(wanted)
    if fit.category != "lower":
        loose |= grown_and_closed(upper | body.hair_below_chin, margin, body.unit / 2)
    if fit.category != "upper" and lower.any():
        legs = extent(lower)
        flare = (
            np.clip((body.rows - legs.top) / (_LEG * body.unit), 0, 1) * _FLARE * body.unit * (fit.category == "dress")
        )
        loose |= (distance_to(hull(lower)) <= margin + flare) & (body.rows < legs.bottom + margin)
    if fit.category == "dress":  # a bare midriff has no label in some schemes
        loose |= hull(body(Part.TOP, Part.DRESS, Part.BOTTOM))
    if rough:
        garment, slack = extent(wanted), 0.06 * body.unit
        loose &= (body.rows >= garment.top - slack) & (body.rows < garment.bottom + slack)
    return loose


def _choose(parts: Image.Image, who: int, rough: bool) -> list[Region]:
    """The chosen person first, then the others."""
    people = find_people(np.asarray(_sampled(parts, _OVERVIEW)), rough)
    if not people:
        raise TryOnError("No person was found in the picture. Use a clearer photo, or paint the mask yourself.")
    if who > len(people):
        raise TryOnError(f"Person {who} was asked for, but the picture shows {len(people)}.")
    if len(people) > 1:
        log.warning("The picture shows %d people. Dressing number %d by size; `who` chooses another.", len(people), who)
    return [people.pop(who - 1), *people]


def _surroundings(people: list[Region], size: tuple[int, int], fit: Fit) -> Box:
    """The chosen person, and as far around them as the mask could reach."""
    box = rescaled(extent(people[0]), (people[0].shape[1], people[0].shape[0]), size)
    reach = round(min(box.size) / 2 * (_MARGIN + _FLARE + fit.widen + 0.6))
    below = reach + round(min(box.size) / 2 * fit.lengthen)
    return Box(box.left - reach, box.top - reach, box.right + reach, box.bottom + below).within(size)


def _nearest_owner(people: list[Region], size: tuple[int, int], box: Box, detail: tuple[int, int]) -> Image.Image:
    """Which pixels of `box` lie with the chosen person rather than with someone or something else."""
    distance = distance_to(people[0])
    own = Image.fromarray((distance <= 3) & (distance <= distance_to(np.any([people[0] & False, *people[1:]], axis=0))))
    x, y = own.width / size[0], own.height / size[1]
    edges = (box.left * x, box.top * y, min(box.right * x, own.width), min(box.bottom * y, own.height))
    return own.resize(detail, Image.Resampling.NEAREST, edges)


def _sampled(parts: Image.Image, side: int) -> Image.Image:
    scale = min(1, side / max(parts.size))
    return parts.resize(
        (max(1, round(parts.width * scale)), max(1, round(parts.height * scale))), Image.Resampling.NEAREST
    )


def _enlarged(region: Region, parts: Image.Image, without: tuple[Part, ...]) -> Image.Image:
    # A label that stays becomes 0 and any other 255, so the darker of the two pictures is the mask.
    allowed = parts.point([0 if part in without else 255 for part in range(256)])
    smooth = to_mask(region).resize(parts.size, Image.Resampling.BILINEAR).point([0] * 128 + [255] * 128)
    return ImageChops.darker(smooth, allowed)
