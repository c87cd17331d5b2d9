"""How well garments are cut out and told apart, and how long finding a person and a garment takes."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage import data
from tqdm.auto import tqdm

from recatvton_core import Finder
from recatvton_core.imaging.files import pictures_in, read_image
from recatvton_core.imaging.regions import border, to_region
from recatvton_core.terms import CATEGORIES
from recatvton_train.parser.home import read_home_photos

from .harness import hardware, report
from .surroundings import median

_GROUNDS = ("near its colour", "grey", "textured")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cloth", type=Path, nargs=2, metavar="DIR", help="product photos, and their outlines")
    parser.add_argument("--home", type=Path, help="the clothing dataset; its held-out senders are used")
    parser.add_argument("--catalogue", nargs=2, action="append", default=[], metavar=("CATEGORY", "DIR"))
    parser.add_argument("--time", type=Path, nargs=2, metavar=("PERSON", "GARMENT"))
    parser.add_argument("--sample", type=int, default=300, help="at most this many of each, chosen by --seed")
    parser.add_argument("--seed", type=int, default=0)
    options, finder = parser.parse_args(), Finder()
    chance = np.random.default_rng(options.seed)

    def sample(items: list) -> list:
        return [items[index] for index in chance.permutation(len(items))[: options.sample]]

    if options.cloth:
        pairs = [pair for pair in sample(list(zip(*map(pictures_in, options.cloth), strict=True))) if is_sound(*pair)]
        report("Cut-outs", list(_cut_outs(finder, pairs, chance)), None)
    sets = {folder: [(path, kind) for path in pictures_in(Path(folder))] for kind, folder in options.catalogue}
    if options.home:
        items = read_home_photos(options.home, Path(), held_out=True)
        sets["home"] = [(item.photo, item.scene) for item in items if item.scene in CATEGORIES]
    if sets:
        report(
            "Categories", [{"photos": name, **_categories(finder, sample(each))} for name, each in sets.items()], None
        )
    if options.time:
        report(hardware(torch.device("cpu")), list(_times(finder, *map(read_image, options.time))), None)


def on_ground(cloth: Image.Image, outline: Image.Image, kind: str, chance: np.random.Generator) -> Image.Image:
    """None of these grounds is made as those in training are."""
    colour = np.median(np.asarray(cloth)[to_region(outline)], axis=0)
    if kind == "near its colour":
        ground = colour + chance.choice([-1, 1]) * chance.uniform(10, 25) * np.ones((1, 1, 3))
        ground = ground if 0 <= ground.min() <= ground.max() <= 255 else 2 * colour - ground
    elif kind == "grey":
        ground = np.full((1, 1, 3), chance.uniform(90, 222))
    else:
        texture = (data.brick, data.grass, data.gravel)[chance.integers(3)]()
        ground = texture[..., None] * chance.uniform(0.6, 1.4, 3)
    picture = Image.fromarray(ground.clip(0, 255).astype(np.uint8)).resize(cloth.size)
    return Image.composite(cloth, picture, outline.filter(ImageFilter.GaussianBlur(0.5)))


def is_sound(cloth: Path, outline: Path) -> bool:
    """Many of VITON's outlines are inverted or eaten away. A sound one is what is not white, and clear of the edges."""
    drawn = to_region(Image.open(outline).convert("L"))
    seen = ndimage.binary_fill_holes(np.asarray(read_image(cloth)).min(axis=2) < 250)
    return (drawn & seen).sum() > 0.9 * (drawn | seen).sum() and border(drawn).mean() < 0.15


def true_outline(path: Path) -> Image.Image:
    """Less its outermost pixel, which is half the old ground."""
    return Image.open(path).convert("L").point([0] * 128 + [255] * 128).filter(ImageFilter.MinFilter(3))


def _cut_outs(finder: Finder, pairs: list[tuple[Path, Path]], chance: np.random.Generator) -> Iterator[dict]:
    for kind in _GROUNDS:
        scores = []
        for cloth, outline in tqdm(pairs, kind):
            truth = true_outline(outline)
            found = finder.garment(on_ground(read_image(cloth), truth, kind, chance))
            ours, theirs = to_region(found.cut_out.getchannel("A")), to_region(truth)
            scores.append(
                (ours[theirs].mean() < 0.97, (ours & theirs).sum() / (ours | theirs).sum() >= 0.93, ours.all())
            )
        lost, close, whole = np.sum(scores, axis=0).tolist()
        yield {"ground": kind, "garments": len(pairs), "lost over 3%": lost, "IoU of 0.93": close, "left whole": whole}


def _categories(finder: Finder, items: list[tuple[Path, str]]) -> dict[str, int]:
    answers = [(finder.garment(path, cut_out=False).category, truth) for path, truth in tqdm(items)]
    right, asked = sum(found == truth for found, truth in answers), sum(found is None for found, _ in answers)
    return {"count": len(items), "right": right, "asked": asked, "wrong": len(items) - right - asked}


def _times(finder: Finder, person: Image.Image, garment: Image.Image) -> Iterator[dict]:
    def anew(work: Callable[[], object]) -> float:
        def unremembered() -> None:
            finder.parsers.own().surveys.clear()
            work()

        return median(unremembered)

    for size in ((384, 512), (768, 1024), (3024, 4032), (6000, 8000)):
        yield {
            "photos": f"{size[0]}x{size[1]}",
            "mask, s": anew(partial(finder.mask, person.resize(size), "upper")),
            "garment, s": anew(partial(lambda photo: finder.garment(photo).shown, garment.resize(size))),
        }


if __name__ == "__main__":
    main()
