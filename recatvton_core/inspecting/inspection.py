"""Compare what someone wears with the garment that they should wear."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..imaging.colour import as_srgb, lab_of
from ..imaging.regions import Region, to_region
from ..parsing.own import OwnParser
from ..parsing.parts import CLOTHES, Part
from .cloth import Cloth, Values, cloth_in
from .verdict import BLANK, NO_GARMENT, NOISY, NOT_WORN, OTHER_COLOUR, OTHER_PATTERN, UNCHANGED, WORST, Verdict

# Set so that under 5% of true pairs are flagged.
_MOST_COLOUR, _USUAL_PATTERN, _PATTERN_WEIGHT = 35.0, 0.45, 5.5
_PATTERN_SWAY = (0.4, 4.0)  # how far the pattern may excuse a colour, or condemn one
_SHADE = 2.0  # how much darker cloth is when worn, in CIE lightness
_BLANK_SHARE, _NOISY_SHARE = 0.3, 0.1
_SKIN_AND_HAIR = (Part.FACE, Part.HAIR, Part.SKIN, Part.ARMS, Part.HANDS, Part.LEGS)


def check_picture(
    parser: OwnParser,
    picture: Image.Image,
    garment: Image.Image,
    category: str | None = None,
    mask: Image.Image | None = None,
    before: Image.Image | None = None,
) -> Verdict:
    """Whether the person in `picture` wears the garment.

    For a try-on's result, `mask` and `before` are what it was made from.
    """
    wanted = cloth_in(parser, garment, category)
    if category is None and wanted.glance.survey.scene in CLOTHES:
        category = wanted.glance.survey.scene
    return compare_cloth(cloth_in(parser, picture, category, mask), wanted, mask, before)


def compare_cloth(
    worn: Cloth, wanted: Cloth, mask: Image.Image | None = None, before: Image.Image | None = None
) -> Verdict:
    """The verdict on whether the worn cloth is the wanted one."""
    if not wanted.is_found:
        return Verdict([NO_GARMENT], WORST)
    old = lab_of(worn.view_of(as_srgb(before))) if before else None
    changed = to_region(worn.view_of(mask.convert("L"))) if mask else ndimage.binary_fill_holes(worn.region)
    if spoiled := _spoiled(worn, wanted, changed, old):
        return Verdict(spoiled, WORST)
    if not worn.is_found or (mask is None and worn.glance.survey.scene != "person"):
        return Verdict([NOT_WORN], WORST)

    colour = colour_mismatch(worn.colours(), wanted.colours())
    pattern = float(np.clip(pattern_mismatch(worn, wanted), *_PATTERN_SWAY))
    if (mismatch := colour * pattern) < 1:
        return Verdict([], mismatch)
    if old is not None and colour_mismatch(worn.colours(), worn.colours(old)) < min(0.5, colour / 2):
        return Verdict([UNCHANGED], mismatch)
    return Verdict([OTHER_COLOUR if colour >= pattern else OTHER_PATTERN], mismatch)


def colour_mismatch(worn: Values, wanted: Values) -> float:
    """How far apart two sets of colour quantiles are, in lightness and in hue. 1 is the most for one garment."""
    apart = worn - wanted
    chroma = sum(np.hypot(*each[len(each) // 2, 1:]) for each in (worn, wanted))
    lightness = np.abs(apart[:, 0] + _SHADE).mean()
    hue = np.hypot(apart[:, 1], apart[:, 2]).mean() / (1 + chroma / 40)  # as in CIE94, vivid colours may differ more
    return float((3 + lightness) * (0.5 + hue) / _MOST_COLOUR)


def pattern_mismatch(worn: Cloth, wanted: Cloth) -> float:
    """How badly each DINOv2 patch of either cloth finds its like in the other. 1 is usual for one garment."""
    likeness = worn.patches() @ wanted.patches().T
    distance = 1 - float(likeness.amax(dim=0).mean() + likeness.amax(dim=1).mean()) / 2
    return (max(distance, 0) / _USUAL_PATTERN) ** _PATTERN_WEIGHT


def _spoiled(worn: Cloth, wanted: Cloth, changed: Region, old: Values | None) -> list[str]:
    """The flags for noise that the garment lacks, and for a flat patch that is not garment, skin or the old photo."""
    if not changed.any():
        return []
    own_grain = _grain(wanted.lab[..., 1:])[wanted.region]  # in hue alone, in which few real patterns are fine
    noisy = _grain(worn.lab[..., 1:]) > max(6.0, 2 * float(np.quantile(own_grain, 0.95)))
    palette = wanted.lab[wanted.region][:: max(1, len(own_grain) // 32)]
    flat = changed & (_grain(worn.lab) < 0.15)
    if old is not None:
        flat &= np.linalg.norm(worn.lab - old, axis=2) > 6
    bare = Image.fromarray(worn.glance.survey.chance_of(*_SKIN_AND_HAIR)).resize(worn.glance.seen.size)
    colours = worn.lab[flat & (np.asarray(bare) < 0.5)]
    foreign = np.linalg.norm(colours[:, None] - palette, axis=2).min(axis=1) > 12
    # Black and white cloth is often flat too, and is flagged for its colour.
    is_grey = (np.hypot(colours[:, 1], colours[:, 2]) < 5) & (np.abs(colours[:, 0] - 55) < 35)
    found = {
        NOISY: noisy[changed].mean() > _NOISY_SHARE,
        BLANK: (foreign & is_grey).sum() > _BLANK_SHARE * changed.sum(),
    }
    return [flag for flag, holds in found.items() if holds]


def _grain(lab: Values) -> Values:
    """How far pixels lie from their neighbours. An edge is too thin to raise it."""
    detail = np.linalg.norm(lab - ndimage.uniform_filter(lab, (3, 3, 1)), axis=2)
    return ndimage.uniform_filter(ndimage.grey_opening(detail, 2), 7)
