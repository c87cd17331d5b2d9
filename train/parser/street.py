"""Street photos of people: the Clothing Co-Parsing set (Yang, Luo and Lin, CVPR 2014), relabelled in our parts."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.io import loadmat
from tqdm.auto import tqdm

from recatvton_core.errors import TryOnError
from recatvton_core.imaging.files import read_image, save_image
from recatvton_core.parsing.parts import Part

from .labels import FEET_OR_LEGS, SOME_CLOTHES, SOME_SKIN, UNKNOWN, Labelled
from .skin import SkeletonFinder

_NAMES = {
    Part.BACKGROUND: "null",
    Part.FACE: "glasses sunglasses",
    Part.HAIR: "hair",
    Part.HANDS: "gloves",
    Part.LEGS: "stockings tights",
    Part.FEET: "boots clogs flats heels loafers pumps sandals shoes sneakers wedges",
    Part.TOP: "blazer blouse bodysuit bra cape cardigan coat hoodie jacket jumper scarf shirt sweater sweatshirt "
    "t-shirt tie top vest",
    Part.BOTTOM: "jeans leggings panties pants shorts skirt",
    Part.DRESS: "dress romper",
    Part.CARRIED: "bag hat purse wallet",
    SOME_SKIN: "skin",
    SOME_CLOTHES: "belt intimate suit swimwear",
    FEET_OR_LEGS: "socks",
    UNKNOWN: "accessories",
}
_TRINKETS = ("bracelet", "earrings", "necklace", "ring", "watch")  # each takes the label of what it lies on


def is_held_out(photo: Path) -> bool:
    """Every twentieth photo is never trained on."""
    return int(photo.stem) % 20 == 0


def label_street_photos(root: Path, out: Path) -> list[Labelled]:
    """Writes to `out` the label maps that it does not hold yet."""
    annotations = sorted(root.glob("annotations/pixel-level/*.mat"))
    if not annotations:
        raise TryOnError(f"{root} is not the Clothing Co-Parsing set: it has no annotations/pixel-level/*.mat.")
    items = {
        path: Labelled(root / "photos" / f"{path.stem}.jpg", out / f"{path.stem}.png", "person") for path in annotations
    }
    if missing := [path for path, item in items.items() if not item.labels.exists()]:
        names = [str(name[0]) for name in loadmat(root / "label_list.mat")["label_list"][0]]
        find_skeleton = SkeletonFinder()
        for path in tqdm(missing, "labelling people", unit="photo"):
            save_image(_relabelled(items[path].photo, path, names, find_skeleton), items[path].labels)
    return [item for item in items.values() if _shows_someone(item)]


def _shows_someone(item: Labelled) -> bool:
    """Whether anything is labelled. The set has annotations that are blank."""
    with Image.open(item.labels) as labels:
        return labels.getbbox() is not None


def _relabelled(photo: Path, annotation: Path, names: list[str], find_skeleton: SkeletonFinder) -> Image.Image:
    """One photo's annotation in our labels, with its skin divided into parts."""
    theirs = loadmat(annotation)["groundtruth"]
    trinkets = np.isin(theirs, [names.index(name) for name in _TRINKETS])
    theirs = theirs[tuple(ndimage.distance_transform_edt(trinkets, return_distances=False, return_indices=True))]
    label_of = {name: label for label, words in _NAMES.items() for name in words.split()}
    labels = np.array([label_of.get(name, UNKNOWN) for name in names], np.uint8)[theirs]

    # With everything else greyed out, the pose model cannot settle on a passer-by.
    near = ndimage.maximum_filter(labels != Part.BACKGROUND, 31)
    alone = np.where(near[..., None], np.asarray(read_image(photo)), np.uint8(128))
    if skeleton := find_skeleton(Image.fromarray(alone)):
        skin = labels == SOME_SKIN
        labels[skin] = skeleton.divide(skin)
        suit, rows = theirs == names.index("suit"), np.arange(len(labels))[:, None]
        labels[suit & (rows < skeleton.hips[1] - 0.2 * skeleton.torso)] = Part.TOP
        labels[suit & (rows > skeleton.hips[1] + 0.35 * skeleton.torso)] = Part.BOTTOM
    return Image.fromarray(labels)
