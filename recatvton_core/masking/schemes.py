"""Three ways of numbering the parts of a person, and the one vocabulary that the recipe speaks."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto

from PIL import Image, ImageChops

from ..errors import TryOnError, require_choice, some


class Part(IntEnum):
    BACKGROUND = 0
    FACE = auto()
    HAIR = auto()
    CARRIED = auto()  # hats, glasses and bags, which always stay
    TOP = auto()
    DRESS = auto()
    BOTTOM = auto()
    SKIN = auto()  # neck and torso
    ARMS = auto()  # without the hands
    LEFT_ARM = auto()  # with its hand
    RIGHT_ARM = auto()
    HANDS = auto()
    LEGS = auto()
    FEET = auto()
    JEWELRY = auto()


_LIMBS = "leftarm rightarm leftleg rightleg leftshoe rightshoe"
LABELS = {
    "lip": f"background hat hair glove sunglasses upperclothes dress coat socks pants neck scarf skirt face {_LIMBS}",
    "atr": "background hat hair sunglasses upperclothes skirt pants dress belt leftshoe rightshoe face "
    "leftleg rightleg leftarm rightarm bag scarf",
    "fashn": "background face hair top dress skirt pants belt bag hat scarf glasses arms hands legs feet torso jewelry",
}
_WORDS = {
    Part.CARRIED: "hat sunglasses glasses bag",
    Part.TOP: "upperclothes coat scarf",
    Part.BOTTOM: "pants skirt belt",
    Part.SKIN: "neck torso",
    Part.HANDS: "glove",
    Part.LEGS: "leftleg rightleg socks",
    Part.FEET: "leftshoe rightshoe",
}
_PART_OF = {part.name.lower().replace("_", ""): part for part in Part} | {
    word: part for part, words in _WORDS.items() for word in words.split()
}


def scheme_of(names: Sequence[str]) -> str:
    """Which scheme a parser's own label names spell."""
    spelled = " ".join(re.sub("[^a-z]", "", name.lower()) for name in names)
    for scheme, labels in LABELS.items():
        if spelled == labels:
            return scheme
    raise TryOnError(f"Its labels ({some(names, 5)}) are none of the known schemes: {', '.join(LABELS)}.")


def to_parts(labels: Image.Image, scheme: str, name: str = "The label map") -> Image.Image:
    """A picture of label numbers (grey, or a palette's indices) as a picture of `Part`s."""
    require_choice("label scheme", scheme, LABELS)
    if labels.mode == "P":
        labels = Image.frombytes("L", labels.size, labels.tobytes())
    elif (
        labels.mode in ("RGB", "RGBA")
        and ImageChops.difference(labels.convert("RGB"), labels.convert("L").convert("RGB")).getbbox()
    ):
        raise TryOnError(f"{name} holds colours, not label numbers. Use the parser's own grey or palette PNG.")
    labels = labels if labels.mode == "L" else labels.convert("L")
    parts = [int(_PART_OF[word]) for word in LABELS[scheme].split()]
    highest = max(number for number, count in enumerate(labels.histogram()) if count)
    if highest >= len(parts):
        raise TryOnError(
            f"{name} has the label {highest}, but {scheme} ends at {len(parts) - 1}. Is it another scheme?"
        )
    return labels.point(parts + [0] * (256 - len(parts)))
