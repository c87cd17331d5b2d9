"""The labels that the head learns from. Where a pixel's part is uncertain, its label allows several."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from recatvton_core.imaging.colour import as_srgb
from recatvton_core.imaging.files import read_image
from recatvton_core.parsing.parts import CLOTHES, OWN_PARTS, Part

SOME_SKIN, SOME_CLOTHES, FEET_OR_LEGS, UNKNOWN = range(len(OWN_PARTS), len(OWN_PARTS) + 4)
BARE = (Part.FACE, Part.SKIN, Part.ARMS, Part.HANDS, Part.LEGS)

# Each label's parts, in the order of the labels' numbers.
ALLOWED = (
    *((part,) for part in OWN_PARTS),
    (*BARE, Part.FEET),
    tuple(CLOTHES.values()),
    (Part.FEET, Part.LEGS),
    OWN_PARTS,
)


@dataclass(frozen=True)
class Labelled:
    """A photo and its labels, on disk."""

    photo: Path
    labels: Path  # a grey PNG of label numbers, with the photo's aspect
    scene: str  # one of `SCENES`

    def read(self) -> tuple[Image.Image, Image.Image]:
        photo = as_srgb(read_image(self.photo))
        with Image.open(self.labels) as labels:
            return photo, labels.resize(photo.size, Image.Resampling.NEAREST)
