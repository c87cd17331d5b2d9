"""Automatic masks against a data set's own label maps and masks, by skin tone.

Files belong together if their names agree up to the first underscore.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2lab
from tqdm.auto import tqdm

from recatvton_core import Finder, TryOnError
from recatvton_core.imaging.files import pictures_in, read_image
from recatvton_core.imaging.regions import Region, to_region
from recatvton_core.masking.making import mask_from_parts
from recatvton_core.masking.request import MaskRequest
from recatvton_core.parsing.parts import CLOTHES, Part
from recatvton_core.parsing.schemes import as_parts
from recatvton_core.terms import CATEGORIES, SCHEMES

from .harness import report

_TONES = {"dark": (0, 45), "medium": (45, 62), "light": (62, 100), "all": (-1, 100)}  # the face's CIE lightness


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--scheme", choices=SCHEMES, default="lip")
    parser.add_argument("--category", choices=CATEGORIES, default="upper")
    parser.add_argument("--masks", type=Path, help="the masks to compare with")
    parser.add_argument("--from-labels", action="store_true", help="make the masks from the labels, not the photos")
    parser.add_argument("--sample", type=int, default=1000, help="at most this many photos, chosen by --seed")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    photos, labels = _by_number(options.photos), _by_number(options.labels)
    masks = _by_number(options.masks) if options.masks else {}
    numbers = np.random.default_rng(options.seed).permutation(sorted(photos.keys() & (masks or labels).keys()))

    finder, people = Finder(), []
    for number in tqdm(numbers[: options.sample]):
        photo = read_image(photos[number])
        parts = as_parts(Image.fromarray(np.asarray(Image.open(labels[number]))), options.scheme)
        try:
            made = mask_from_parts(parts, MaskRequest(options.category)) if options.from_labels else None
            ours = to_region(made or finder.mask(photo, options.category))
        except TryOnError:
            ours = np.zeros(photo.size[::-1], bool)
        theirs = to_region(Image.open(masks[number]).convert("L")) if masks else None
        people.append(_scores(photo, parts, options.category, ours, theirs))
    rows = [
        {"skin": tone, **_summary(group)}
        for tone, (darkest, lightest) in _TONES.items()
        if (group := [each for each in people if darkest < each["lightness"] <= lightest])
    ]
    report(f"'{options.category}' masks from {'label maps' if options.from_labels else 'photos'}", rows, None)


def _by_number(folder: Path) -> dict[str, Path]:
    """Of several, the first by name: DressCode's person comes before the garment."""
    return {path.stem.split("_")[0]: path for path in reversed(pictures_in(folder))}


def _scores(photo: Image.Image, parts: Image.Image, category: str, ours: Region, theirs: Region | None) -> dict:
    def masked(*kinds: Part) -> float:
        region = np.isin(np.asarray(parts), kinds)
        return ours[region].mean() if region.any() else np.nan

    face = np.isin(np.asarray(parts), (Part.FACE, Part.FACE_AND_NECK))
    return {
        "lightness": np.median(rgb2lab(np.asarray(photo)[face])[:, 0]) if face.any() else 0,
        "iou": np.nan if theirs is None else (ours & theirs).sum() / (ours | theirs).sum(),
        "garment": masked(CLOTHES[category]),
        "face": masked(Part.FACE),
        "hair": masked(Part.HAIR),
        "refused": not ours.any(),
    }


def _summary(people: list[dict]) -> dict[str, object]:
    def known(name: str) -> np.ndarray:
        values = np.array([each[name] for each in people], float)
        return values[~np.isnan(values)]

    def mean(values: np.ndarray) -> float | None:
        return float(values.mean()) if len(values) else None

    return {
        "people": len(people),
        "refused": int(known("refused").sum()),
        "IoU": mean(known("iou")),
        "with 98% of the garment covered": mean(known("garment") >= 0.98),
        "face masked": mean(known("face")),
        "hair masked": mean(known("hair")),
    }


if __name__ == "__main__":
    main()
