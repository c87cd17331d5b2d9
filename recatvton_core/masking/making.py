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
from .lumps import without_lumps
from .people import find_people
from .request import MaskRequest
from .shapes import distance_to
from .strays import without_strays

_OVERVIEW, _DETAIL = 256, 512  # pixels on the longer side, to find the people and to shape one's mask
_SMOOTH = 2048  # and to smooth its edge at: no model works at more


def mask_from_parts(
    parts: Image.Image, request: MaskRequest, size: tuple[int, int] | None = None, name: str = "The photo"
) -> Image.Image:
    """A black and white mask, at `size` or the size of the map of parts."""
    clean = Image.fromarray(without_strays(np.asarray(sampled(parts, SIDE))))
    return _mask(
        clean, _people(clean, request.who, name), request, size or parts.size, lambda body: cover(body, request, name)
    )


def mask_from_rough(
    rough: Image.Image, photo_size: tuple[int, int], request: MaskRequest, name: str = "The rough mask"
) -> Image.Image:
    """A black and white mask at the photo's size, from the worn garment's outline alone."""
    outline = clean_mask(rough, photo_size, name)
    parts = sampled(outline, SIDE).point([0] * 128 + [int(CLOTHES[request.category])] * 128)
    people = _people(parts, request.who, name, rough=True)
    return _mask(parts, people, request, photo_size, lambda body: cover_outline(body, request, name))


def _mask(
    parts: Image.Image,
    people: list[Region],
    request: MaskRequest,
    size: tuple[int, int],
    rule: Callable[[Body], Region],
) -> Image.Image:
    """Apply `rule` to the first of `people`, in a close-up, and place the result in a mask of `size`."""
    box = _surroundings(people[0], parts.size, request)
    crop = parts.crop(box)
    labels = np.asarray(sampled(crop, _DETAIL))
    own = np.asarray(_nearest_owner(people, parts.size, box, (labels.shape[1], labels.shape[0])))
    body = Body(without_lumps(np.where(own, labels, np.uint8(Part.BACKGROUND))))
    region = rule(body) & (own | (labels == Part.BACKGROUND))

    # The face is cut out again at the labels' own resolution, so that its edge is exact.
    face = crop.point([255 if part == Part.FACE else 0 for part in range(256)])
    printed = _resized(to_mask(region & body.region(Part.FACE)), crop.size, threshold=1)
    mask = ImageChops.subtract(_resized(to_mask(region), crop.size), ImageChops.subtract(face, printed))
    whole, place = Image.new("L", size), rescaled(box, parts.size, size)
    smooth = _resized(mask, sampled_size(place.size, _SMOOTH))
    whole.paste(smooth.resize(place.size, Image.Resampling.NEAREST), place)
    return whole


def _people(parts: Image.Image, who: int, name: str, rough: bool = False) -> list[Region]:
    """Each person's region: the chosen one first, then the others."""
    people = find_people(np.asarray(sampled(parts, _OVERVIEW)), rough)
    if not people:
        raise TryOnError(f"{name} shows no person. Use a clearer photo, or paint the mask yourself.")
    if who > len(people):
        raise TryOnError(f"Person {who} was asked for, but the picture shows {len(people)}.")
    if len(people) > 1:
        doubt(f"{name} shows {len(people)} people. Dressing number {who} by size; `who` chooses another.")
    return [people.pop(who - 1), *people]


def _surroundings(person: Region, size: tuple[int, int], request: MaskRequest) -> Box:
    """The box around the person, and as far beyond as the mask could reach."""
    box = extent_on(person, size)
    unit = min(box.size) / 2  # or less
    reach = round(unit * (REACH + request.widen))
    below = reach + round(unit * request.lengthen)
    return Box(box.left - reach, box.top - reach, box.right + reach, box.bottom + below).within(size)


def _nearest_owner(people: list[Region], size: tuple[int, int], box: Box, detail: tuple[int, int]) -> Image.Image:
    """Which pixels of `box` lie with the chosen person rather than with someone or something else."""
    chosen, *others = people
    distance = distance_to(chosen)
    is_own = distance <= 3
    if others:
        is_own &= distance <= distance_to(np.any(others, axis=0))
    own = Image.fromarray(is_own)
    x, y = own.width / size[0], own.height / size[1]
    edges = (box.left * x, box.top * y, min(box.right * x, own.width), min(box.bottom * y, own.height))
    return own.resize(detail, Image.Resampling.NEAREST, edges)


def _resized(mask: Image.Image, size: tuple[int, int], threshold: int = 128) -> Image.Image:
    return mask.resize(size, Image.Resampling.BILINEAR).point([0] * threshold + [255] * (256 - threshold))
