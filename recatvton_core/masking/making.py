"""From any source of parts to a mask at the photo's size. Inference and training share it."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops

from ..doubts import doubt
from ..errors import TryOnError
from ..imaging.geometry import Box, extent_on, rescaled
from ..imaging.masks import clean_mask
from ..imaging.regions import Region, to_mask
from ..imaging.resizing import sampled, sampled_size
from ..parsing.overview import SIDE
from ..parsing.parts import CLOTHES, Part
from .body import Body
from .cover import REACH, cover, cover_outline
from .fit import Fit
from .lumps import divided
from .people import find_people
from .shapes import distance_to
from .strays import without_strays

_OVERVIEW, _DETAIL = 256, 512  # pixels on the longer side, to find the people and to shape one's mask
_SMOOTH = 2048  # and to smooth its edge at: no model works at more


def mask_from_parts(
    parts: Image.Image, fit: Fit, size: tuple[int, int] | None = None, name: str = "The photo"
) -> Image.Image:
    """A black and white mask, at `size` or the size of the map of parts."""
    clean = Image.fromarray(without_strays(np.asarray(sampled(parts, SIDE))))
    return _mask(clean, _people(clean, fit.who, name), fit, size or parts.size, lambda body: cover(body, fit, name))


def mask_from_rough(rough: Image.Image, photo: tuple[int, int], fit: Fit, name: str = "The rough mask") -> Image.Image:
    """From the worn garment's outline alone."""
    outline = clean_mask(rough, photo, name)
    parts = sampled(outline, SIDE).point([0] * 128 + [int(CLOTHES[fit.category])] * 128)
    people = _people(parts, fit.who, name, rough=True)
    return _mask(parts, people, fit, photo, lambda body: cover_outline(body, fit, name))


def _mask(
    parts: Image.Image, people: list[Region], fit: Fit, size: tuple[int, int], rule: Callable[[Body], Region]
) -> Image.Image:
    box = _surroundings(people[0], parts.size, fit)
    crop = parts.crop(box)
    labels = np.asarray(sampled(crop, _DETAIL))
    own = np.asarray(_nearest_owner(people, parts.size, box, (labels.shape[1], labels.shape[0])))
    body = Body(divided(labels * own))
    region = rule(body) & (own | (labels == Part.BACKGROUND))

    # The face is cut out again at the labels' own resolution, so that its edge is exact.
    face = crop.point([255 * (part == Part.FACE) for part in range(256)])
    printed = _resized(to_mask(region & body(Part.FACE)), crop.size, threshold=1)
    mask = ImageChops.subtract(_resized(to_mask(region), crop.size), ImageChops.subtract(face, printed))
    whole, place = Image.new("L", size), rescaled(box, parts.size, size)
    smooth = _resized(mask, sampled_size(place.size, _SMOOTH))
    whole.paste(smooth.resize(place.size, Image.Resampling.NEAREST), place)
    return whole


def _people(parts: Image.Image, who: int, name: str, rough: bool = False) -> list[Region]:
    """The chosen person first, then the others."""
    people = find_people(np.asarray(sampled(parts, _OVERVIEW)), rough)
    if not people:
        raise TryOnError(f"{name} shows no person. Use a clearer photo, or paint the mask yourself.")
    if who > len(people):
        raise TryOnError(f"Person {who} was asked for, but the picture shows {len(people)}.")
    if len(people) > 1:
        doubt(f"{name} shows {len(people)} people. Dressing number {who} by size; `who` chooses another.")
    return [people.pop(who - 1), *people]


def _surroundings(person: Region, size: tuple[int, int], fit: Fit) -> Box:
    """The person, and as far around them as the mask could reach."""
    box = extent_on(person, size)
    unit = min(box.size) / 2  # or less
    reach = round(unit * (REACH + fit.widen))
    below = reach + round(unit * fit.lengthen)
    return Box(box.left - reach, box.top - reach, box.right + reach, box.bottom + below).within(size)


def _nearest_owner(people: list[Region], size: tuple[int, int], box: Box, detail: tuple[int, int]) -> Image.Image:
    """Which pixels of `box` lie with the chosen person rather than with someone or something else."""
    distance = distance_to(people[0])
    own = Image.fromarray((distance <= 3) & (distance <= distance_to(np.any([people[0] & False, *people[1:]], axis=0))))
    x, y = own.width / size[0], own.height / size[1]
    edges = (box.left * x, box.top * y, min(box.right * x, own.width), min(box.bottom * y, own.height))
    return own.resize(detail, Image.Resampling.NEAREST, edges)


def _resized(mask: Image.Image, size: tuple[int, int], threshold: int = 128) -> Image.Image:
    return mask.resize(size, Image.Resampling.BILINEAR).point([0] * threshold + [255] * (256 - threshold))
