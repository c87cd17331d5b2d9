"""Three ways of numbering the parts of a person, and what each number is in our own vocabulary."""

import re
from collections.abc import Sequence

from PIL import Image

from ..errors import TryOnError
from ..wording import first_few
from .parts import Part

_LIMBS = "leftarm rightarm leftleg rightleg leftshoe rightshoe"
LABELS = {
    "lip": "background hat hair glove sunglasses upperclothes dress coat socks pants jumpsuits scarf skirt face "
    + _LIMBS,
    "atr": "background hat hair sunglasses upperclothes skirt pants dress belt leftshoe rightshoe face "
    "leftleg rightleg leftarm rightarm bag scarf",
    "fashn": "background face hair top dress skirt pants belt bag hat scarf glasses arms hands legs feet torso jewelry",
}
_WORDS = {
    Part.BACKGROUND: "background",
    Part.FACE: "face sunglasses glasses",
    Part.HAIR: "hair",
    Part.SKIN: "torso",
    Part.ARMS: "arms",
    Part.HANDS: "hands glove",
    Part.LEGS: "legs socks",
    Part.FEET: "feet leftshoe rightshoe",
    Part.TOP: "top upperclothes coat scarf",
    Part.BOTTOM: "pants skirt belt",
    Part.DRESS: "dress",
    Part.CARRIED: "hat bag",
    Part.LEFT_ARM_AND_HAND: "leftarm",
    Part.RIGHT_ARM_AND_HAND: "rightarm",
    Part.LEGS_AND_FEET: "leftleg rightleg",
    Part.SKIN_OR_JUMPSUIT: "jumpsuits",  # VITON-HD gives this number to the neck
    Part.JEWELRY: "jewelry",
}
_PART_OF = {word: part for part, words in _WORDS.items() for word in words.split()}


def parts_of(scheme: str) -> list[Part]:
    """Each label's part, in the order of the labels' numbers."""
    parts = [_PART_OF[word] for word in LABELS[scheme].split()]
    if scheme == "atr":
        return [Part.FACE_AND_NECK if part == Part.FACE else part for part in parts]
    return parts


def scheme_of(names: Sequence[str]) -> str:
    """Which scheme a parser's own label names spell."""
    spelled = " ".join(re.sub("[^a-z]", "", name.lower()) for name in names)
    for scheme, labels in LABELS.items():
        if spelled.replace(" neck ", " jumpsuits ") == labels:
            return scheme
    raise TryOnError(f"Its labels ({first_few(names, 5)}) are none of the known schemes: {', '.join(LABELS)}.")


def as_parts(labels: Image.Image, scheme: str) -> Image.Image:
    """A grey picture of the scheme's label numbers as a picture of `Part`s."""
    parts = [int(part) for part in parts_of(scheme)]
    return labels.point(parts + [0] * (256 - len(parts)))
