"""The pictures that the head trains on. The data is full-length street photos and home photos of garments, so the
other photos that users have are made from those: studios, crops, pairs of people and catalogues."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from recatvton_core.demo.drawing import UNSEEN, draw, draw_parts
from recatvton_core.imaging.geometry import extent
from recatvton_core.imaging.regions import Region
from recatvton_core.masking.shapes import hull
from recatvton_core.parsing.parts import CLOTHES, SCENES, Part

from . import changes, grounds
from .grounds import VIEW_SIZE
from .labels import BARE, SOME_CLOTHES, SOME_SKIN, UNKNOWN, Labelled

# The top and bottom of a view, as shares of the person's height, and how often each is taken.
_CROPS = {
    (-0.05, 1.05): 24,  # full length
    (-0.03, 0.62): 36,  # head to thighs
    (0.11, 1.03): 14,  # chin to feet
    (0.1, 0.62): 7,  # chin to thighs
    (-0.03, 0.42): 8,  # head to waist
    (0.35, 1.03): 6,  # waist to feet
    (-0.6, 1.4): 5,  # far off
}


class View(NamedTuple):
    """One training picture, with its labels and what it shows."""

    picture: Image.Image
    labels: Image.Image
    scene: str


class Views:
    """An endless source of random views."""

    def __init__(self, items: Sequence[Labelled], rng: Random) -> None:
        self.rng = rng
        self.items = {scene: [item for item in items if item.scene == scene] for scene in SCENES}
        self.with_grounds = [item for item in items if item.scene != "other"]

    def __next__(self) -> View:
        kinds = {self._people: 50, self._garment: 39, self._taken_off: 5, self._other: 4, self._drawing: 2}
        view = self.rng.choices(list(kinds), list(kinds.values()))[0]()
        return view._replace(picture=changes.rephotographed(self.rng, view.picture))

    def _people(self) -> View:
        rng = self.rng
        crop = rng.choices(list(_CROPS), list(_CROPS.values()))[0]
        together = rng.random() < 0.07
        picture, labels = self._person(crop, 0.2 if together else rng.gauss(0, 0.06))
        if rng.random() < 0.55:
            picture = grounds.placed(rng, picture, np.asarray(labels) != Part.BACKGROUND, self._ground(picture, labels))
        if together:
            other, other_labels = self._person(crop, -0.2)
            front = other_labels.point(lambda label: 0 if label == Part.BACKGROUND else 255)
            picture, labels = Image.composite(other, picture, front), Image.composite(other_labels, labels, front)
        if rng.random() < 0.06:
            changes.with_phone(rng, picture, labels)
        return View(picture, labels, "person")

    def _person(self, crop: tuple[float, float], aside: float) -> tuple[Image.Image, Image.Image]:
        rng = self.rng
        photo, labels = rng.choice(self.items["person"]).read()
        if rng.random() < 0.5:  # most people in the street wear coats, and most in a studio show their arms
            others = [rng.choice(self.items["person"]).read() for _ in range(2)]
            photo, labels = max([(photo, labels), *others], key=lambda pair: _bareness(pair[1]))
        body = extent(np.asarray(labels) != Part.BACKGROUND)
        top, bottom = (body.top + (share + rng.gauss(0, 0.025)) * body.size[1] for share in crop)
        degrees = rng.uniform(-40, 40) if rng.random() < 0.08 else rng.gauss(0, 4)
        centre = ((body.left + body.right) / 2, (top + bottom) / 2)
        picture, labels = changes.reframed(rng, (photo, labels), centre, bottom - top, degrees, rng.uniform(0.9, 1.3))
        shift = (round(aside * VIEW_SIZE[0]), 0)
        picture, labels = picture.rotate(0, translate=shift, fillcolor="grey"), labels.rotate(0, translate=shift)

        if rng.random() < 0.25:
            picture = changes.with_other_skin(rng, picture, np.isin(np.asarray(labels), (*BARE, SOME_SKIN)))
        colour = changes.cloth_colour(rng)  # one for all, so that separates sometimes match
        for part in CLOTHES.values():
            if rng.random() < 0.2:
                picture = changes.dyed(picture, np.asarray(labels) == part, colour, rng.uniform(0.3, 1))
        return picture, labels

    def _garment(self) -> View:
        rng = self.rng
        scene = rng.choices(list(CLOTHES), (55, 27, 18))[0]
        photo, labels = rng.choice(self.items[scene]).read()
        if labels.getpixel((0, 0)) != UNKNOWN and rng.random() < 0.58:
            return self._laid_out(photo, labels, scene)
        return self._as_shot(photo, labels, scene)

    def _as_shot(self, photo: Image.Image, labels: Image.Image, scene: str) -> View:
        rng = self.rng
        degrees = rng.choice([90, 180, 270]) if rng.random() < 0.06 else rng.gauss(0, 5)
        height = max(photo.height, photo.width * VIEW_SIZE[1] / VIEW_SIZE[0]) * rng.uniform(0.88, 1.08)
        return View(
            *changes.reframed(rng, (photo, labels), (photo.width / 2, photo.height / 2), height, degrees), scene
        )

    def _taken_off(self) -> View:
        """A worn piece that little hides, by itself: it has the shape of one on a ghost mannequin."""
        for _ in range(20):
            scene = self.rng.choice(list(CLOTHES))
            photo, labels = self.rng.choice(self.items["person"]).read()
            piece = np.isin(np.asarray(labels), (CLOTHES[scene], SOME_CLOTHES))
            hidden = hull(piece) & ~piece & ~np.isin(np.asarray(labels), (Part.BACKGROUND, Part.SKIN))
            most_top = 0.1 if scene == "dress" else 1  # as a share of the piece. More is a coat over it
            under_coat = (np.asarray(labels) == Part.TOP).sum() > most_top * piece.sum()
            if piece.mean() > 0.03 and hidden.sum() < 0.1 * piece.sum() and not under_coat:
                return self._laid_out(photo, _labelled_as(piece, CLOTHES[scene]), scene)
        return self._garment()

    def _laid_out(self, photo: Image.Image, labels: Image.Image, scene: str) -> View:
        """The garment cut out, and put on another ground at another size."""
        rng = self.rng
        box, widening = extent(np.asarray(labels) > 0), rng.uniform(0.8, 1.12)
        fill = rng.uniform(0.75, 1.01) if rng.random() < 0.75 else rng.uniform(0.35, 0.75)
        height = max(box.size[1], widening * box.size[0] * VIEW_SIZE[1] / VIEW_SIZE[0]) / fill
        slack = 0.2 * height * (1 - fill)
        centre = (
            (box.left + box.right) / 2 + rng.gauss(0, slack),
            (box.top + box.bottom) / 2 + rng.gauss(0, slack),
        )
        picture, labels = changes.reframed(rng, (photo, labels), centre, height, rng.gauss(0, 3), widening)
        cloth = np.asarray(labels) > 0
        if rng.random() < 0.3:
            picture = changes.dyed(picture, cloth, changes.cloth_colour(rng), rng.uniform(0.2, 1))
        if rng.random() < 0.15:  # a panel or sleeves of another colour are cloth too
            rows, columns = np.indices(cloth.shape)
            sleeves = abs(columns - VIEW_SIZE[0] / 2) > rng.uniform(0.2, 0.35) * VIEW_SIZE[0]
            panel = rng.choice([sleeves, rows < rng.uniform(0.2, 0.4) * VIEW_SIZE[1]])
            picture = changes.dyed(picture, cloth & panel, changes.cloth_colour(rng), 0.7)
        if scene == "upper" and rng.random() < 0.12:
            self._print_on(picture, cloth)
        return View(grounds.placed(rng, picture, cloth, self._ground(picture, labels)), labels, scene)

    def _print_on(self, picture: Image.Image, cloth: Region) -> None:
        """Print someone on the cloth, so that the head learns that a photo on a T-shirt is no person."""
        room = ndimage.distance_transform_cdt(cloth)
        row, column = np.unravel_index(room.argmax(), room.shape)
        half = max(1, int(room.max() * self.rng.uniform(0.5, 0.9)))
        portrait, _ = self._person((-0.03, self.rng.uniform(0.25, 0.6)), 0)
        picture.paste(portrait.resize((2 * half, 2 * half)), (int(column) - half, int(row) - half))

    def _other(self) -> View:
        if self.rng.random() < 0.4:
            return self._as_shot(*self.rng.choice(self.items["other"]).read(), "other")
        studio, real = grounds.studio(self.rng), grounds.real(self.rng, self.with_grounds)
        empty = self.rng.choice([studio, real, real])
        if self.rng.random() < 0.3:
            empty = grounds.patterned(self.rng, grounds.any_colour(self.rng))
        return View(empty, Image.new("L", VIEW_SIZE), "other")

    def _drawing(self) -> View:
        number = self.rng.randrange(UNSEEN)
        person, garment, _ = (picture.resize(VIEW_SIZE) for picture in draw(number))
        if self.rng.random() < 0.6:
            return View(person, draw_parts(number).resize(VIEW_SIZE, Image.Resampling.NEAREST), "person")
        cloth = ndimage.binary_fill_holes(np.asarray(garment).min(axis=2) < 240)
        return View(garment, _labelled_as(cloth, Part.TOP), "upper")

    def _ground(self, picture: Image.Image, labels: Image.Image) -> Image.Image:
        """A new ground, often near the cloth's own colour."""
        rng = self.rng
        cloth = np.asarray(picture)[np.isin(np.asarray(labels), tuple(CLOTHES.values()))]
        colour = grounds.any_colour(rng)
        if len(cloth) and rng.random() < 0.55:
            nearness = rng.choice([-1, 1]) * rng.uniform(4, 30)
            colour = (np.median(cloth, axis=0) + nearness + [rng.gauss(0, 3) for _ in range(3)]).astype(np.float32)
        kind = rng.choices(("studio", "plain", "patterned", "real"), (38, 28, 16, 18))[0]
        if kind == "studio":
            return grounds.studio(rng)
        if kind == "real":
            return grounds.real(rng, self.with_grounds)
        return grounds.plain(rng, colour) if kind == "plain" else grounds.patterned(rng, colour)


def _bareness(labels: Image.Image) -> int:
    counts = labels.histogram()
    return counts[Part.ARMS] + 2 * counts[Part.SKIN]


def _labelled_as(region: Region, part: Part) -> Image.Image:
    return Image.fromarray(np.where(region, part, Part.BACKGROUND).astype(np.uint8))
