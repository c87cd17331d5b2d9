"""Present a garment as the training sets do: centred, nearly filling the frame, on a light ground."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from ..terms import Size
from .colour import WHITE, flatten, profile_of, to_srgb
from .framing import resize
from .geometry import Box, extent, rescaled
from .masks import Region, border, despeckle, islands, shrunk

_FILL = 0.92  # of the frame's width or height
_LIGHT = 225  # a ground with no channel darker than this stays as it is
_SHADE = 5  # levels by which a garment differs from a light ground; white cloth on white is that faint
_COLOUR = 24  # the same for a coloured ground, whose lighting and JPEG noise vary more


def frame_garment(garment: Image.Image, size: Size, framing: str = "auto") -> Image.Image:
    """`auto` trims and places it. `whole` stretches, as the benchmarks do."""
    profile = profile_of(garment)
    flat = flatten(garment)
    if framing == "whole":
        return to_srgb(resize(flat, size), profile)

    ground, shape = _separate(flat)
    if garment.mode == "RGBA":
        opaque = despeckle(np.asarray(shrunk(garment.getchannel("A"), 512)) >= 128)
        if _is_cut_out(opaque) and (shape is None or (opaque & ~shape).sum() > 0.02 * opaque.sum()):
            ground, shape = WHITE, opaque  # white cloth, which only the alpha outlines
    box = Box(0, 0, *flat.size)
    if shape is not None:
        if min(ground) < _LIGHT:
            outline = Image.fromarray(shape.astype(np.uint8) * 255).resize(flat.size, Image.Resampling.BILINEAR)
            flat, ground = Image.composite(flat, Image.new("RGB", flat.size, WHITE), outline), WHITE
        box = rescaled(extent(shape), (shape.shape[1], shape.shape[0]), flat.size)

    scale = (1 if shape is None else _FILL) * min(size.width / box.size[0], size.height / box.size[1])
    width, height = (max(1, round(side * scale)) for side in box.size)
    placed = Image.new("RGB", size, WHITE if shape is None else ground)
    placed.paste(resize(flat.crop(box), (width, height)), ((size.width - width) // 2, (size.height - height) // 2))
    return to_srgb(placed, profile)


def _is_cut_out(opaque: Region) -> bool:
    """Rather than a whole product photo inside a transparent border."""
    return bool(opaque.any()) and opaque.sum() < 0.97 * math.prod(extent(opaque).size)


def _separate(image: Image.Image) -> tuple[tuple[int, int, int], Region | None]:
    """The ground's colour and the garment's shape, at low resolution. No shape if there is no plain ground."""
    pixels = np.asarray(shrunk(image, 512), dtype=np.int16)
    edge = border(pixels)
    red, green, blue = (int(level) for level in np.median(edge, axis=0))
    ground = (red, green, blue)
    light = min(ground) >= _LIGHT
    tolerance = _SHADE if light else _COLOUR
    # On a coloured ground the garment must be clear of the edges: otherwise that colour may be its own.
    if (np.abs(edge - ground).max(axis=1) <= tolerance).mean() < (0.6 if light else 0.97):
        return ground, None
    shape = despeckle(np.abs(pixels - np.array(ground, np.int16)).max(axis=2) > tolerance)
    if not light:
        shape = ndimage.binary_fill_holes(shape)
        # Stripes of the ground's colour, or a print on cloth that fills the frame, leave no garment-sized piece.
        if islands(shape)[1].max() < max(0.9 * shape.sum(), 0.03 * shape.size):
            return ground, None
    return ground, shape if shape.any() else None
