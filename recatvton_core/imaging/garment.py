"""Present a garment as the training sets do: centred, nearly filling the frame, on a light ground.

Nothing here removes a pixel by its colour. Colour only tells where the empty margins of a product photo are.
"""

import math

import numpy as np
from PIL import Image, ImageChops

from ..terms import Size
from .colour import WHITE, Colour, flatten, profile_of, to_srgb
from .geometry import Box, extent, extent_on, rescaled
from .regions import Region, border, despeckle
from .resizing import resize, shrunk

_FILL = 0.83  # of the frame's width or height, as in the training sets
_LEAST_FILL, _OFF_CENTRE = 0.45, 0.12  # beyond either, a product photo's own framing is not kept
_DETAIL = 1024  # pixels on a cut-out's longer side that are kept at least, if the photo has them
_LIGHT = 225  # a ground with no channel darker than this is a catalogue's
_SHADE = 4  # levels by which a garment differs from such a ground; white cloth on white is that faint


def frame_garment(photo: Image.Image, size: Size, framing: str = "auto") -> Image.Image:
    """A garment's photo at the model's size.

    `auto` keeps a product photo's own scale, unless its margins are far too wide. `whole` stretches.
    """
    flat = flatten(photo)
    if framing == "whole":
        return to_srgb(resize(flat, size), profile_of(photo))
    ground, shape = _ground_and_shape(photo)
    if shape is None or not shape.any():
        placed = _placed(flat, Box(0, 0, *flat.size), 1, size, ground)
    else:
        box = extent_on(shape, flat.size)
        own = _own_frame(box, flat.size, size)
        placed = _placed(flat, own, 1, size, ground) if own else _placed(flat, box, _FILL, size, ground)
    return to_srgb(placed, profile_of(photo))


def is_product_photo(photo: Image.Image) -> bool:
    """Whether the photo has a transparent ground, or a plain and light one."""
    return _ground_and_shape(photo)[1] is not None


def is_cut_out(photo: Image.Image) -> bool:
    return _opaque_shape(photo) is not None


def with_outline(photo: Image.Image, outline: Image.Image) -> Image.Image:
    """The photo at its own size, transparent outside the outline, which may have any resolution."""
    result = photo.convert("RGBA")
    alpha = outline.resize(photo.size, Image.Resampling.BILINEAR)
    result.putalpha(ImageChops.darker(alpha, result.getchannel("A")))
    return result


def as_product_photo(photo: Image.Image, outline: Image.Image) -> Image.Image:
    """What lies inside the outline, on white, in a 3:4 frame."""
    box = Box(*(outline.getbbox() or (0, 0, *outline.size)))
    source = rescaled(box, outline.size, photo.size)
    cloth = photo.reduce(max(1, max(source.size) // _DETAIL), source)
    cloth = flatten(with_outline(cloth, outline.crop(box)))
    height = max(cloth.height, cloth.width * 4 / 3) / _FILL
    frame = Image.new("RGB", (round(height * 3 / 4), round(height)), WHITE)
    frame.paste(cloth, ((frame.width - cloth.width) // 2, (frame.height - cloth.height) // 2))
    frame.info["icc_profile"] = profile_of(photo)
    return frame


def _own_frame(garment: Box, photo_size: tuple[int, int], size: Size) -> Box | None:
    """The photo, less any margins at its sides that the model's aspect has no room for. None if it is badly framed."""
    photo_width, photo_height = photo_size
    width = round(photo_height * size.width / size.height)
    left = (photo_width - width) // 2
    frame = Box(left, 0, left + width, photo_height).within(photo_size)
    if not frame.left <= garment.left < garment.right <= frame.right:
        frame = Box(0, 0, *photo_size)
    fill = _scale_to_fit(frame, size) / _scale_to_fit(garment, size)
    centre = ((garment.left + garment.right) / (2 * photo_width), (garment.top + garment.bottom) / (2 * photo_height))
    off_centre = max(abs(share - 0.5) for share in centre)
    return frame if fill >= _LEAST_FILL and off_centre <= _OFF_CENTRE else None


def _scale_to_fit(box: Box, size: Size) -> float:
    return min(size.width / box.size[0], size.height / box.size[1])


def _placed(photo: Image.Image, box: Box, fill: float, size: Size, ground: Colour) -> Image.Image:
    """The box, centred and filling that share of the frame, with whatever the photo has around it."""
    scale = fill * _scale_to_fit(box, size)
    spare = [round((side / scale - length) / 2) for side, length in zip(size, box.size, strict=True)]
    frame = Box(box.left - spare[0], box.top - spare[1], box.right + spare[0], box.bottom + spare[1])
    seen = frame.within(photo.size)
    target = rescaled(seen.moved(-frame.left, -frame.top), frame.size, size)
    placed = Image.new("RGB", size, ground)
    placed.paste(resize(photo.crop(seen), target.size), target)
    return placed


def _opaque_shape(photo: Image.Image) -> Region | None:
    """A cut-out's shape at low resolution. None for an opaque photo, even one inside a transparent border."""
    if photo.mode != "RGBA":
        return None
    opaque = despeckle(np.asarray(shrunk(photo.getchannel("A"), 512)) >= 128)
    return opaque if opaque.any() and opaque.sum() < 0.97 * math.prod(extent(opaque).size) else None


def _ground_and_shape(photo: Image.Image) -> tuple[Colour, Region | None]:
    """The ground's colour, and at low resolution all that differs from it. No shape unless it is a product photo."""
    if (opaque := _opaque_shape(photo)) is not None:
        return WHITE, opaque
    pixels = np.asarray(shrunk(flatten(photo), 512), dtype=np.int16)
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    red, green, blue = (int(level) for level in np.median(corners, axis=0))
    ground = (red, green, blue)
    plain_corners, plain_edge = (np.abs(each - ground).max(axis=1) <= _SHADE for each in (corners, border(pixels)))
    if min(ground) < _LIGHT or plain_corners.sum() < 3 or plain_edge.mean() < 0.4:  # a tight crop touches the edges
        return WHITE, None
    return ground, despeckle(np.abs(pixels - np.array(ground, np.int16)).max(axis=2) > _SHADE)
