"""Read a label map that another parser saved, and notice when it is not in the scheme that was named."""

from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from ..errors import TryOnError, require_choice
from ..imaging.resizing import sampled
from .schemes import LABELS, as_parts, parts_of

_NOTICEABLE = 0.005  # of everything that is labelled; a smaller label says nothing about the scheme
_FROM_HEAD_TO_TOE = (
    "hat hair face sunglasses glasses",
    "top upperclothes coat dress scarf torso",
    "pants skirt belt",
    "legs leftleg rightleg socks feet leftshoe rightshoe",
)
_LARGEST_SHARE = {
    **dict.fromkeys(("sunglasses", "glasses", "jewelry"), 0.04),
    **dict.fromkeys(("hat", "glove", "hands", "belt", "socks", "feet", "leftshoe", "rightshoe"), 0.15),
}
_CLEARLY_WORSE = 0.2  # than another scheme, in the share of the person that is out of place


def to_parts(labels: Image.Image, scheme: str, name: str = "The label map") -> Image.Image:
    """A picture of label numbers (grey, or a palette's indices) as a picture of `Part`s. Refuses another scheme's."""
    require_choice("label scheme", scheme, LABELS)
    labels = _numbers(labels, name)
    highest = max(number for number, count in enumerate(labels.histogram()) if count)
    last = len(parts_of(scheme)) - 1
    if highest > last:
        raise TryOnError(f"{name} has the label {highest}, but {scheme} ends at {last}. Is it another scheme?")

    overview = np.asarray(sampled(labels, 256))
    oddity = {each: _oddity(overview, each) for each in LABELS if highest < len(parts_of(each))}
    best = min(oddity, key=oddity.__getitem__)
    if oddity[scheme] > oddity[best] + _CLEARLY_WORSE:
        raise TryOnError(f"{name} makes no body in the scheme {scheme}. Its labels look like {best}: name that one.")
    return as_parts(labels, scheme)


def _numbers(labels: Image.Image, name: str) -> Image.Image:
    if labels.mode == "P":
        return Image.frombytes("L", labels.size, labels.tobytes())
    grey = labels.convert("L")
    if labels.mode in ("RGB", "RGBA") and ImageChops.difference(labels.convert("RGB"), grey.convert("RGB")).getbbox():
        raise TryOnError(f"{name} holds colours, not label numbers. Use the parser's own grey or palette PNG.")
    return grey


def _oddity(labels: NDArray[np.uint8], scheme: str) -> float:
    """The share of a person that is out of place when read in this scheme: shoes over hair, or huge sunglasses."""
    words = LABELS[scheme].split()
    rows, numbers = np.nonzero(labels)[0], labels[labels > 0]
    counts = np.bincount(numbers, minlength=len(words))
    shares, heights = counts / max(len(rows), 1), np.bincount(numbers, rows, len(words)) / np.maximum(counts, 1)
    present = np.flatnonzero(shares >= _NOTICEABLE)

    odd = {number for number in present if shares[number] > _LARGEST_SHARE.get(words[number], 1)}
    level = {
        number: at for number in present for at, names in enumerate(_FROM_HEAD_TO_TOE) if words[number] in names.split()
    }
    for upper, lower in permutations(level, 2):
        if level[upper] < level[lower] and heights[upper] > heights[lower]:
            odd |= {upper, lower}
    return float(sum(shares[number] for number in odd))
