"""Figures and tops, drawn from a number. Lengths are in pixels of the 96x128 picture, before posing."""

import colorsys
import math
import random
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

from ..imaging.colour import Colour
from ..parsing.parts import Part
from ..terms import Size

SIZE = Size(96, 128)
UNSEEN = 1_000_000_000  # training draws numbers below this, and everything else from here on

Point = tuple[float, float]  # from the middle of the collar

_OVERSAMPLE = 4
_TORSO: list[Point] = [(-8, 0), (-5, 4), (5, 4), (8, 0), (22, 4), (21, 62), (-21, 62), (-22, 4)]
_ARM, _SLEEVE_WIDTH = 52, 12
_FILL = 0.92
_PATTERNS = ("plain", "stripes", "stripes", "columns", "halves", "band", "print", "print", "print")
_PRINTS = {"disc": (24, 1.0), "star": (10, 0.45), "triangle": (3, 1.0), "diamond": (4, 1.0), "spark": (8, 0.4)}


class Drawing(NamedTuple):
    """A figure, a top laid flat, and the mask of the figure's top and arms."""

    person: Image.Image
    garment: Image.Image
    mask: Image.Image


@dataclass(frozen=True)
class Top:
    """How a drawn top looks."""

    colour: Colour
    accent: Colour
    sleeve_colour: Colour
    sleeve: float  # share of the arm
    marks: list[list[Point]]  # polygons in the accent colour


@dataclass(frozen=True)
class Pose:
    """Where and how a figure stands."""

    origin: Point
    scale: float
    lean: float  # radians
    arms: tuple[float, float]  # radians from hanging straight

    def place(self, point: Point) -> Point:
        cos, sin = self.scale * math.cos(self.lean), self.scale * math.sin(self.lean)
        x, y = self.origin[0] + point[0] * cos - point[1] * sin, self.origin[1] + point[0] * sin + point[1] * cos
        return _OVERSAMPLE * x, _OVERSAMPLE * y

    def along_arms(self, share: float) -> list[tuple[Point, Point]]:
        """Each shoulder, and the point this far down its arm."""
        return [
            ((19 * side, 9), (side * (19 + share * _ARM * math.sin(angle)), 9 + share * _ARM * math.cos(angle)))
            for side, angle in zip((-1, 1), self.arms, strict=True)
        ]


class Sketch:
    """A picture that is drawn on in a figure's own coordinates."""

    def __init__(self, pose: Pose, mode: str, ground: Colour | int) -> None:
        self.pose = pose
        self.image = Image.new(mode, (_OVERSAMPLE * SIZE.width, _OVERSAMPLE * SIZE.height), ground)
        self.pen = ImageDraw.Draw(self.image)

    def polygon(self, points: list[Point], colour: Colour | int) -> None:
        self.pen.polygon([self.pose.place(point) for point in points], colour)

    def disc(self, centre: Point, radius: float, colour: Colour | int) -> None:
        self.polygon(_star(centre, radius, 24, 1), colour)

    def limb(self, start: Point, end: Point, width: float, colour: Colour | int) -> None:
        self.disc(start, width / 2, colour)
        self.pen.line(
            [self.pose.place(start), self.pose.place(end)], colour, round(_OVERSAMPLE * self.pose.scale * width)
        )

    def wear(self, top: Top) -> None:
        if top.sleeve:
            for shoulder, cuff in self.pose.along_arms(top.sleeve):
                self.limb(shoulder, cuff, _SLEEVE_WIDTH, top.sleeve_colour)
        cloth, outline = Sketch(self.pose, "RGB", top.colour), Sketch(self.pose, "1", 0)
        for mark in top.marks:
            cloth.polygon(mark, top.accent)
        outline.polygon(_TORSO, 1)
        self.image.paste(cloth.image, mask=outline.image)

    def finished(self) -> Image.Image:
        return self.image.reduce(_OVERSAMPLE)


def draw(figure: int, top: int | None = None) -> Drawing:
    """Figure number `figure` wearing top number `top` (its own by default), that top laid flat, and the mask."""
    (pose, colours), clothes = _figure(figure), _top(figure if top is None else top)
    person = _painted(pose, colours, clothes)
    for eye in (-4, 4):
        person.disc((eye, -17), 1.3, (40, 30, 30))
    person.limb((-3, -11), (3, -11), 1.2, (150, 60, 60))

    mask = Sketch(pose, "L", 0)
    mask.polygon([(-12, -4), (12, -4), (26, 0), (25, 66), (-25, 66), (-26, 0)], 255)
    for shoulder, wrist in pose.along_arms(1):
        mask.limb(shoulder, wrist, _SLEEVE_WIDTH + 8, 255)
    for _, hand in pose.along_arms(1.07):
        mask.disc(hand, 5, 0)

    garment = Sketch(Pose((48, 29), 1.12, 0, (0.3, 0.3)), "RGB", (255, 255, 255))
    garment.wear(clothes)
    painted = mask.finished().point(lambda level: 255 if level > 127 else 0)
    return Drawing(person.finished(), _filling(garment.finished()), painted)


def _filling(garment: Image.Image) -> Image.Image:
    """The garment, scaled to the share of its frame that the demo model was trained on."""
    top = garment.crop(ImageOps.invert(garment).point(lambda level: level > 5).getbbox())
    top = ImageOps.contain(top, (round(_FILL * SIZE[0]), round(_FILL * SIZE[1])), Image.Resampling.LANCZOS)
    frame = Image.new("RGB", SIZE, "white")
    frame.paste(top, ((SIZE[0] - top.width) // 2, (SIZE[1] - top.height) // 2))
    return frame


def draw_parts(figure: int) -> Image.Image:
    """The `Part` at each pixel of that figure in its own top, at a multiple of the drawing's size."""
    greys = {part: (part.value, part.value, part.value) for part in Part}
    top = Top(greys[Part.TOP], greys[Part.TOP], greys[Part.TOP], _top(figure).sleeve, [])
    return _painted(_figure(figure)[0], greys, top).image.getchannel(0)


def _figure(number: int) -> tuple[Pose, dict[Part, Colour]]:
    rng = random.Random(f"figure {number}")
    between = rng.uniform
    pose = Pose(
        (between(43, 53), between(33, 40)),
        between(0.92, 1.08),
        between(-0.06, 0.06),
        (between(0.14, 0.36), between(0.14, 0.36)),
    )
    tone = rng.random()
    skin = (round(250 - 150 * tone), round(215 - 150 * tone), round(185 - 140 * tone))
    return pose, {
        **dict.fromkeys((Part.FACE, Part.SKIN, Part.ARMS, Part.HANDS), skin),
        Part.HAIR: _colour(rng, (0.2, 0.8), (0.1, 0.6)),
        Part.BOTTOM: _colour(rng, (0.1, 0.7), (0.15, 0.7)),
        Part.BACKGROUND: _colour(rng, (0, 0.12), (0.88, 1)),
    }


def _painted(pose: Pose, colours: dict[Part, Colour], top: Top) -> Sketch:
    sketch = Sketch(pose, "RGB", colours[Part.BACKGROUND])
    sketch.polygon([(-20, 58), (20, 58), (22, 110), (3, 110), (0, 80), (-3, 110), (-22, 110)], colours[Part.BOTTOM])
    sketch.polygon([(-5, -9), (5, -9), (9, 6), (-9, 6)], colours[Part.SKIN])
    for shoulder, wrist in pose.along_arms(1):
        sketch.limb(shoulder, wrist, 9, colours[Part.ARMS])
    sketch.wear(top)
    for _, hand in pose.along_arms(1.07):
        sketch.disc(hand, 5, colours[Part.HANDS])
    sketch.disc((0, -20), 12.5, colours[Part.HAIR])
    sketch.disc((0, -16), 10.5, colours[Part.FACE])
    return sketch


def _top(number: int) -> Top:
    rng = random.Random(f"top {number}")
    colour = accent = _colour(rng, (0.25, 0.95), (0.25, 0.95))
    while math.dist(colour, accent) < 130:
        accent = _colour(rng, (0, 0.95), (0.1, 1))
    pattern, width = rng.choice(_PATTERNS), rng.uniform(6.5, 10)
    marks: list[list[Point]] = []
    if pattern == "stripes":
        marks = [_box(-30, (2 * row + 1) * width, 30, (2 * row + 2) * width) for row in range(5)]
    elif pattern == "columns":
        marks = [_box((2 * column - 0.5) * width, -5, (2 * column + 0.5) * width, 70) for column in range(-2, 3)]
    elif pattern == "halves":
        marks = [rng.choice([_box(0, -5, 30, 70), _box(-30, rng.uniform(22, 42), 30, 70)])]
    elif pattern == "band":
        level, slope = rng.uniform(20, 38), rng.choice([-14, 0, 14])
        marks = [
            [
                (-30, level - slope - width),
                (30, level + slope - width),
                (30, level + slope + width),
                (-30, level - slope + width),
            ]
        ]
    elif pattern == "print":
        marks = [_star((0, rng.uniform(25, 35)), rng.uniform(13, 18), *rng.choice(list(_PRINTS.values())))]
    return Top(
        colour,
        accent,
        accent if rng.random() < 0.25 else colour,
        rng.choice([0, 0.35, 0.35, 0.65, 0.97, 0.97]),
        marks,
    )


def _colour(rng: random.Random, saturation: Point, value: Point) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return round(255 * red), round(255 * green), round(255 * blue)


def _box(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _star(centre: Point, radius: float, corners: int, inner: float) -> list[Point]:
    """A regular polygon whose every other corner is pulled in to `inner` of the radius."""
    spokes = [(radius * (inner if index % 2 else 1), 2 * math.pi * index / corners) for index in range(corners)]
    return [(centre[0] + length * math.sin(angle), centre[1] - length * math.cos(angle)) for length, angle in spokes]


def example(seed: int) -> Drawing:
    """A figure and another figure's top, neither of which the demo model has seen."""
    figure = draw(UNSEEN + 2 * seed)
    return figure._replace(garment=draw(UNSEEN + 2 * seed + 1).garment)
