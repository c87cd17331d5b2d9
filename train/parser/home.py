"""Home photos of single garments: Alexey Grigorev's clothing dataset, which has classes and no outlines."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from recatvton_core.errors import TryOnError
from recatvton_core.imaging.colour import as_srgb
from recatvton_core.imaging.files import read_image, save_image
from recatvton_core.parsing.network import Backbone
from recatvton_core.parsing.parts import CLOTHES, Part

from .labels import UNKNOWN, Labelled
from .outlines import Outliner

_CLASSES = {
    "upper": "T-Shirt Longsleeve Outwear Shirt Blazer Polo Hoodie Undershirt Top Blouse",
    "lower": "Pants Shorts Skirt",
    "dress": "Dress",
    "other": "Shoes Hat",
}
_PROBE_PHOTOS = 200


def read_home_photos(root: Path, labels: Path, held_out: bool = False) -> list[Labelled]:
    """The photos to train on, or those held out. They are divided by sender, whose floor is in all of theirs.

    Senders whose number is divisible by 4 are in neither: they are kept for checks by others.
    """
    if not (root / "images.csv").is_file():
        raise TryOnError(f"{root} is not the clothing dataset: it has no images.csv.")
    scene_of = {name: scene for scene, names in _CLASSES.items() for name in names.split()}
    with (root / "images.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] in scene_of and int(row["sender_id"]) % 4]
    items = (
        Labelled(root / "images" / f"{row['image']}.jpg", labels / f"{row['image']}.png", scene_of[row["label"]])
        for row in rows
        if (int(row["sender_id"]) % 16 in (1, 13, 15)) == held_out
    )
    return [item for item in items if item.photo.is_file()]


def label_home_photos(items: list[Labelled], backbone: Backbone) -> None:
    """Writes the label maps that are not there yet. With no trusted outline, every pixel is `UNKNOWN`."""
    if not (missing := [item for item in items if not item.labels.exists()]):
        return
    garments = [item for item in items if item.scene in CLOTHES]
    outliner = Outliner(backbone, [as_srgb(read_image(item.photo)) for item in garments[:_PROBE_PHOTOS]])
    for item in tqdm(missing, "outlining garments", unit="photo"):
        photo = as_srgb(read_image(item.photo))
        labels = np.full(photo.size[::-1], UNKNOWN, np.uint8)
        if item.scene in CLOTHES and (outline := outliner(photo)) is not None:
            labels[:] = np.where(outline, CLOTHES[item.scene], Part.BACKGROUND)
        save_image(Image.fromarray(labels), item.labels)
