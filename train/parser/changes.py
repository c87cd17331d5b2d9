"""Random changes to a labelled picture: its framing, the colour of cloth and skin, and the camera."""

import io
import math
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from recatvton_core.imaging.regions import Region
from recatvton_core.parsing.parts import Part

from .grounds import VIEW_SIZE, Levels, any_colour, to_picture


def reframed(
    rng: Random,
    pair: tuple[Image.Image, Image.Image],
    centre: tuple[float, float],
    height: float,
    degrees: float = 0,
    widening: float = 1,
) -> tuple[Image.Image, Image.Image]:
    """A view of a picture and its labels, `height` pixels of them high, and mirrored half the time."""
    step, cos, sin = height / VIEW_SIZE[1], math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across = step / widening * rng.choice([-1, 1])
    matrix = np.array([[across * cos, -step * sin], [across * sin, step * cos]])
    affine = np.column_stack([matrix, centre - matrix @ VIEW_SIZE / 2]).ravel().tolist()
    picture, labels = pair
    fill = picture.getpixel((0, 0)) if rng.random() < 0.7 else "white"
    return (
        picture.transform(VIEW_SIZE, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR, fillcolor=fill),
        labels.transform(VIEW_SIZE, Image.Transform.AFFINE, affine),
    )


def dyed(picture: Image.Image, region: Region, colour: Levels, contrast: float) -> Image.Image:
    """The region in another colour, with its folds kept at `contrast` times their depth."""
    if not region.any():
        return picture
    levels = np.array(picture, np.float32)
    shade = levels[region].mean(axis=1, keepdims=True)
    levels[region] = colour + contrast * (shade - shade.mean())
    return to_picture(levels)


def cloth_colour(rng: Random) -> Levels:
    """A colour for cloth. It is often nearly white, the hardest to see in a studio."""
    return np.full(3, rng.uniform(215, 248), np.float32) if rng.random() < 0.4 else any_colour(rng)


def with_other_skin(rng: Random, picture: Image.Image, skin: Region) -> Image.Image:
    """The picture with another skin tone. It is mostly darker, since dark skin is rare in the data."""
    levels = np.array(picture, np.float32)
    gamma, gain = rng.uniform(0.8, 1.9), rng.uniform(0.45, 1)
    levels[skin] = 255 * gain * (levels[skin] / 255) ** gamma
    return to_picture(levels)


def with_phone(rng: Random, picture: Image.Image, labels: Image.Image) -> None:
    """Draws a phone at a hand or before the face, as in a mirror."""
    spots = np.argwhere(np.isin(np.asarray(labels), (Part.HANDS, Part.FACE)))
    if len(spots):
        (y, x), half = rng.choice(spots), 0.2 * math.sqrt(len(spots))
        box = (x - half, y - 2 * half, x + half, y + 2 * half)
        ImageDraw.Draw(picture).rounded_rectangle(box, half / 3, tuple(map(int, any_colour(rng))), "grey")
        ImageDraw.Draw(picture).ellipse((x - 0.7 * half, y - 1.7 * half, x - 0.1 * half, y - 1.1 * half), "black")
        ImageDraw.Draw(labels).rounded_rectangle(box, half / 3, int(Part.CARRIED))


def rephotographed(rng: Random, picture: Image.Image) -> Image.Image:
    """The picture in other light, and sometimes black and white, small or compressed."""
    if rng.random() < 0.5:
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            picture = enhancer(picture).enhance(rng.uniform(0.7, 1.3))
    if rng.random() < 0.07:
        picture = picture.convert("L").convert("RGB")
    if rng.random() < 0.2:
        scale = rng.uniform(0.35, 0.8)
        picture = picture.resize((round(scale * VIEW_SIZE[0]), round(scale * VIEW_SIZE[1])))
    if rng.random() < 0.3:
        picture.save(file := io.BytesIO(), "JPEG", quality=rng.randint(40, 90))
        picture = Image.open(file)
    return picture.resize(VIEW_SIZE)
