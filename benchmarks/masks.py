"""The mask recipe against VITON-HD's own masks, and its time on a phone photo."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from recatvton_core.masking.recipe import Fit, mask_from_parts
from recatvton_core.masking.schemes import Part, to_parts

from .surroundings import median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, help="a folder with image-parse-v3 and agnostic-mask")
    split, scores = parser.parse_args().split, []
    for path in sorted((split / "image-parse-v3").glob("*.png")):
        labels = Image.open(path)
        parts = to_parts(labels, "lip")
        ours, kinds = np.asarray(mask_from_parts(parts, Fit("upper"))) > 0, np.asarray(parts)
        theirs = np.asarray(Image.open(split / "agnostic-mask" / f"{path.stem}_mask.png").convert("L")) > 127
        garment = np.isin(kinds, (Part.TOP, Part.DRESS))
        scores.append(
            ((ours & theirs).sum() / (ours | theirs).sum(), ours[garment].mean(), ours[kinds == Part.FACE].sum())
        )
    iou, covered, face = np.transpose(scores)
    print(f"{len(scores)} masks. IoU: mean {iou.mean():.3f}, least {iou.min():.3f}.")
    print(
        f"Garment covered: mean {covered.mean():.2%}, least {covered.min():.2%}. Face pixels covered: {face.sum():.0f}."
    )
    for size in (parts.size, (3024, 4032)):
        job = partial(mask_from_parts, parts.resize(size, Image.Resampling.NEAREST), Fit("upper"), (3024, 4032))
        print(f"A 12 MP mask from a {size[0]}x{size[1]} label map: {median(job):.3f} s")


if __name__ == "__main__":
    main()
