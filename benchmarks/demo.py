"""How well the demo model dresses figures that it has never seen, with each preset."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from recatvton_core import TryOn, save_image
from recatvton_core.demo.drawing import UNSEEN, draw
from recatvton_core.imaging.contact import contact_sheet
from recatvton_core.method.presets import DEFAULT_PRESET, PRESETS


def masked_error(result: Image.Image, truth: Image.Image, mask: Image.Image) -> float:
    """Mean absolute difference inside the mask, in levels of 255."""
    return float(np.abs(np.asarray(result, np.int16) - np.asarray(truth))[np.asarray(mask) > 0].mean())


def measure(tryon: TryOn, count: int, preset: str, wrong: bool = False) -> tuple[float, list[list[Image.Image]]]:
    """Each figure, wearing its own top, is given another. The truth is that figure drawn in that other top."""
    numbers = range(UNSEEN, UNSEEN + count)
    people, truths = [draw(number) for number in numbers], [draw(number, number + count) for number in numbers]
    garments = [draw(number + 2 * count).garment for number in numbers] if wrong else [each.garment for each in truths]
    results = tryon([each.person for each in people], garments, [each.mask for each in people], preset=preset)
    errors = [masked_error(result, truth.person, truth.mask) for result, truth in zip(results, truths, strict=True)]
    return float(np.mean(errors)), [
        [each.person for each in people],
        garments,
        results,
        [each.person for each in truths],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--sheet", type=Path, help="save the first 12: person, garment, result, truth")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=list(PRESETS))
    options = parser.parse_args()
    tryon = TryOn(options.checkpoint)
    for preset in [DEFAULT_PRESET] if tryon.checkpoint.card.distilled else options.presets:
        error, rows = measure(tryon, options.count, preset)
        print(f"{preset}: {error:.2f} levels")
        if options.sheet and preset == "paper":
            save_image(contact_sheet([row[:12] for row in rows], height=128), options.sheet)
    print(f"{preset}, given the wrong garment: {measure(tryon, options.count, preset, wrong=True)[0]:.2f} levels")


if __name__ == "__main__":
    main()
