"""Find the garment in a photo with our parser. It never guesses: when unsure, it names no category and cuts nothing."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ..doubts import doubt
from ..errors import require_choice
from ..imaging.garment import is_cut_out, is_product_photo
from ..imaging.geometry import extent
from ..imaging.regions import Region, border, without_islands_under
from ..masking.people import find_people
from ..parsing.own import Survey
from ..parsing.parsers import Parsers
from ..parsing.parts import CLOTHES, Part
from ..terms import CATEGORIES
from .finding import Finding

Chances = NDArray[np.float32]

_SURE = 0.65  # the chance from which a category is named
_CLOTH = 0.4  # and from which a pixel is cloth: a little ground harms less than a lost sleeve
_DRESS_ODDS = 0.3  # the head was shown dresses about three times as often as its data has them
_DRESS_LENGTH = 1.8  # of a short dress, in its own widths
_MOST_UNSURE = 0.1  # of an outline's area, in pixels that might be either and are not on its edge
_LEAST_BARE = 0.01  # of someone who wears a garment. With less it is on a ghost mannequin
_LEAST_PIECE = 0.12  # of all that someone wears
_BODY_PARTS = (Part.FACE, Part.HAIR, Part.ARMS, Part.HANDS, Part.LEGS, Part.FEET)


def find_garment(
    photo: Image.Image,
    parsers: Parsers,
    category: str | None = None,
    *,
    needs_category: bool = True,
    needs_outline: bool = False,
    cut_out: bool = True,
    name: str = "The garment",
) -> Finding:
    """Find a garment's outline and category, as far as they are needed.

    `category` says which piece, if someone wears it. A product photo causes no download unless its category is needed.
    """
    if category is not None:
        require_choice("category", category, CATEGORIES)
    is_product = is_product_photo(photo)
    must_tell_category = needs_category and category is None
    # What looks like a product photo may show someone who wears it. That is worth a look, but not a download.
    may_cut = cut_out and (not is_product or parsers.own_is_on_disk())
    if not (must_tell_category or may_cut):
        return Finding(name, category)
    asks_only_if_worn = is_product and not (needs_outline or must_tell_category)
    if asks_only_if_worn and parsers.own().glance(photo).survey.scene in CLOTHES:
        return Finding(name, category)

    survey = parsers.own().survey(photo)
    worn = _is_worn(survey)
    category = category or (_only_whole_piece(survey) if worn else _likeliest_category(survey, is_product))
    if not cut_out or (is_cut_out(photo) and not worn):
        return Finding(name, category, worn=worn)

    outline, unsure = None, "could not be told from its surroundings, so the model gets the whole photo."
    if worn and category is None:
        unsure = "shows a person in several pieces. Without a category, the model gets the whole photo."
    elif survey.scene != "other":
        chances = _worn_piece(survey, category) if worn and category else survey.chance_of(*CLOTHES.values(), Part.SKIN)
        outline = _outline(survey, chances)
    needs_cutting = worn or not is_product
    if outline is not None or not needs_cutting:
        return Finding(name, category, outline, needs_cutting, worn)
    doubt(f"{name} {unsure}")
    return Finding(name, category, worn=worn, doubt=unsure)


def _is_worn(survey: Survey) -> bool:
    parts = survey.chances.argmax(axis=0)
    return survey.scene == "person" and int(np.isin(parts, _BODY_PARTS).sum()) > _LEAST_BARE * int(
        np.count_nonzero(parts)
    )


def _likeliest_category(survey: Survey, is_product: bool) -> str | None:
    """The category of a garment by itself, or None if unsure.

    The verdict on the whole photo and its pixels count alike.
    """
    areas = np.array([survey.chance_of(part).sum() for part in CLOTHES.values()])
    chances = np.array([survey.scenes[each] for each in CLOTHES]) + (1 - survey.scenes["other"]) * areas / areas.sum()
    chances[list(CLOTHES).index("dress")] *= _DRESS_ODDS * (_dress_likeness(survey) if is_product else 1)
    sure = chances.max() >= _SURE * (chances.sum() + 2 * survey.scenes["other"])
    return list(CLOTHES)[chances.argmax()] if sure else None


def _dress_likeness(survey: Survey) -> float:
    """How long the garment is, from 0 to 1.

    In a product photo a dress hangs at full length, and a flared top is shorter.
    """
    cloth = without_islands_under(survey.chance_of(*CLOTHES.values()) >= _CLOTH, 1)
    width, height = extent(cloth).size if cloth.any() else (1, 1)
    return min(1, height / width / _DRESS_LENGTH) ** 4


def _only_whole_piece(survey: Survey) -> str | None:
    """The one garment that someone wears, or the one that the photo's edge does not cut."""
    parts = survey.chances.argmax(axis=0)
    pieces = {category: parts == part for category, part in CLOTHES.items()}
    least = _LEAST_PIECE * sum(piece.sum() for piece in pieces.values())
    large = [category for category, piece in pieces.items() if piece.sum() > least]
    whole = [category for category in large if not border(pieces[category]).any()]
    if len(large) == 1:
        return large[0]
    return whole[0] if len(whole) == 1 and "dress" not in large else None


def _worn_piece(survey: Survey, category: str) -> Chances:
    """Each pixel's chance of being that piece, on the largest person.

    What the parser takes for a dress may be any piece.
    """
    chances = survey.chance_of(*CLOTHES.values())
    if category != "dress":
        chances = chances * survey.chance_of(CLOTHES[category]) / (survey.chance_of(Part.TOP, Part.BOTTOM) + 1e-9)
    others = find_people(survey.chances.argmax(axis=0).astype(np.uint8))[1:]
    return np.where(np.any(others, axis=0), 0, chances) if others else chances


def _outline(survey: Survey, chances: Chances) -> Image.Image | None:
    """A smooth outline from each pixel's chance of being cloth, or None if too many are unsure."""
    cloth = without_islands_under(chances >= _CLOTH, 0.04)
    if cloth.mean() < 0.01 or _unsure(chances, cloth).sum() > _MOST_UNSURE * cloth.sum():
        return None
    pinholes = ~cloth & ~without_islands_under(~cloth, 0.004 * cloth.sum() / max((~cloth).sum(), 1))
    chances = np.where(pinholes, 1, np.where(ndimage.binary_dilation(cloth, iterations=2), chances, 0))
    smooth = survey.placed((255 * chances.clip(0, 1)).astype(np.uint8), Image.Resampling.BICUBIC)
    return smooth.point([round(255 * np.clip((level / 255 - _CLOTH) * 8 + 0.5, 0, 1)) for level in range(256)])


def _unsure(chances: Chances, cloth: Region) -> Region:
    edge = ndimage.binary_dilation(cloth) & ~ndimage.binary_erosion(cloth)
    return (chances > 0.1) & (chances < 0.7) & ~edge
