"""Grounds to put people and garments on, since the data has no studios and few that match the cloth."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage

from recatvton_core.parsing.parts import Part

from .labels import Labelled

VIEW_SIZE = (336, 448)  # of every view
Levels = NDArray[np.float32]  # colours from 0 to 255, with the channel last


def to_picture(levels: Levels) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def any_colour(rng: Random) -> Levels:
    grey, spread = rng.uniform(10, 245), rng.choice([5, 25, 60])
    return np.array([rng.gauss(grey, spread) for _ in range(3)], np.float32).clip(0, 255)


def studio(rng: Random) -> Image.Image:
    """A ground that is white or light grey, as in a catalogue."""
    level = rng.choice([255, 255, 246, rng.uniform(190, 255)])
    return plain(rng, np.full(3, level, np.float32))


def plain(rng: Random, colour: Levels) -> Image.Image:
    """One colour, evenly or unevenly lit."""
    return to_picture(colour + rng.choice([0, 0, 3, 10]) * _clouds(rng, 3)[..., None])


def patterned(rng: Random, colour: Levels) -> Image.Image:
    """Stripes, checks or blotches around a colour."""
    rows, columns = np.indices(VIEW_SIZE[::-1], np.float32) * rng.uniform(0.05, 0.7)
    slant = rng.choice([0, 0, rng.uniform(-1, 1)])
    across, down = np.sin(columns + slant * rows), np.sin(rows - slant * columns)
    blotches = _clouds(rng, rng.choice([8, 20, 60, 200]))
    pattern = rng.choice([across, down, across * down, across + down, blotches, blotches])
    pattern = np.sign(pattern) if rng.random() < 0.4 else pattern
    contrast = rng.uniform(4, 45) + np.array([rng.gauss(0, 6) for _ in range(3)], np.float32)
    return to_picture(colour + contrast * pattern[..., None] + 5 * _clouds(rng, 100)[..., None])


def real(rng: Random, items: Sequence[Labelled]) -> Image.Image:
    """The largest bare square of some photo's floor, bed or street, mirrored to fill a view."""
    photo, labels = rng.choice(items).read()
    room = ndimage.distance_transform_cdt(np.pad(np.asarray(labels)[::4, ::4] == Part.BACKGROUND, 1))
    if room.max() < 6:
        return patterned(rng, any_colour(rng))
    row, column = (4 * (int(index) - 1) for index in np.unravel_index(room.argmax(), room.shape))
    reach, side = 4 * (int(room.max()) - 2), rng.randint(150, VIEW_SIZE[1])
    tile = np.asarray(photo.crop((column - reach, row - reach, column + reach, row + reach)).resize((side, side)))
    return Image.fromarray(
        np.pad(tile, ((0, VIEW_SIZE[1]), (0, VIEW_SIZE[0]), (0, 0)), "symmetric")[: VIEW_SIZE[1], : VIEW_SIZE[0]]
    )


def placed(rng: Random, picture: Image.Image, subject: NDArray[np.bool_], ground: Image.Image) -> Image.Image:
    """The subject's pixels on the ground, half the time with a shadow."""
    alpha = Image.fromarray(ndimage.binary_erosion(subject, border_value=1)).convert("L")
    if rng.random() < 0.5:
        shadow = alpha.rotate(0, translate=(rng.randint(-10, 10), rng.randint(0, 8)))
        darkness = np.asarray(shadow.filter(ImageFilter.GaussianBlur(rng.uniform(2, 9))), np.float32) / 255
        ground = to_picture(np.asarray(ground) * (1 - rng.uniform(0.05, 0.35) * darkness[..., None]))
    return Image.composite(picture, ground, alpha.filter(ImageFilter.GaussianBlur(0.6)))


def _clouds(rng: Random, cells: int) -> Levels:
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal((cells, cells), np.float32)
    return np.asarray(Image.fromarray(noise).resize(VIEW_SIZE, Image.Resampling.BICUBIC))
