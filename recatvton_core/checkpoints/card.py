"""What a checkpoint says about itself, and how that is stored in a safetensors header."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from ..doubts import doubt
from ..errors import TryOnError, require_choice
from ..method.presets import DEFAULT_PRESET, PRESET_CHOICES, PRESETS, Sampling
from ..method.switches import RECIPES, Switches
from ..model.config import Architecture
from ..stored import StoredFormat
from ..terms import CATEGORIES, Size

# Version 2 adds `distilled`. A card without it is written as version 1, so that earlier releases open the file.
FORMAT: StoredFormat[dict[str, Any]] = StoredFormat((lambda facts: facts | {"distilled": None},))
METADATA_KEY = "recatvton"


class Distilled(NamedTuple):
    """The only sampling that a distilled model has learned. It needs no guidance."""

    sampler: str
    steps: int

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.sampler, self.steps, guidance=1.0, reuse="off")


@dataclass(frozen=True)
class Card:
    """What a checkpoint was trained for, and under which licence."""

    recipe: str = "recatvton"
    size: Size = Size(384, 512)  # noqa: RUF009 (immutable)
    categories: tuple[str, ...] = CATEGORIES
    licence: str = "not stated"
    # A model trained with a mix of the two recipes (Table 3) names the switches that differ.
    inject: bool | None = None
    garment_free: bool | None = None
    distilled: Distilled | None = None

    def __post_init__(self) -> None:
        require_choice("recipe", self.recipe, RECIPES)
        for category in self.categories:
            require_choice("category", category, CATEGORIES)

    @property
    def switches(self) -> Switches:
        """The recipe's switches, with any that this checkpoint sets otherwise."""
        return RECIPES[self.recipe].switched(self.inject, self.garment_free)

    def sampling(self, preset: str = DEFAULT_PRESET, **overrides: Any) -> Sampling:
        """A run's settings: the checkpoint's own, under the preset's, under each override that is not None."""
        require_choice("preset", preset, PRESET_CHOICES)
        own = self.distilled.sampling if self.distilled else PRESETS["paper"]
        chosen = PRESETS.get(preset, own).overridden(**asdict(self.switches)).overridden(**overrides)
        if self.distilled and (chosen.sampler, chosen.steps, chosen.guidance) != (own.sampler, own.steps, 1):
            doubt(
                f"This checkpoint was distilled for {own.steps} steps with no guidance, and other settings spoil its "
                f"pictures. Use the preset '{DEFAULT_PRESET}', and override nothing."
            )
        return chosen

    def misfits(self, size: Size, category: str | None) -> list[str]:
        """How this job lies outside what the checkpoint was trained on."""
        found = []
        if category is not None and category not in self.categories:
            found.append(
                f"This checkpoint was trained on {' and '.join(self.categories)} garments only. "
                f"For '{category}', use a DressCode checkpoint."
            )
        if not 0.5 <= size.area / self.size.area <= 2:
            found.append(f"This checkpoint was trained at {self.size}. At {size}, expect worse pictures.")
        return found

    def warn_if_unsuited(self, size: Size, category: str | None) -> None:
        for misfit in self.misfits(size, category):
            doubt(misfit)


def to_metadata(card: Card, architecture: Architecture) -> dict[str, str]:
    """The safetensors metadata that stores a card and an architecture."""
    facts = {"format_version": 1, "architecture": asdict(architecture), **asdict(card), "size": str(card.size)}
    if distilled := facts.pop("distilled"):
        facts |= {"format_version": 2, "distilled": distilled._asdict()}
    return {"format": "pt", METADATA_KEY: json.dumps(facts)}


def from_metadata(text: str) -> tuple[Card, Architecture]:
    """The card and the architecture in stored metadata.

    Fields that we do not know are passed over, so one that changes the picture must come with a new version.
    """
    try:
        stored = json.loads(text)
        facts = FORMAT.upgraded(stored, stored["format_version"], "It")
        distilled = facts["distilled"] and Distilled(facts["distilled"]["sampler"], facts["distilled"]["steps"])
        card = Card(**_known(Card, facts | {"size": Size.parse(facts["size"]), "distilled": distilled}))
        return card, Architecture(**_known(Architecture, facts["architecture"]))
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise TryOnError(f"Its metadata is damaged ({error!r}). Get a fresh copy.") from error


def _known(kind: type, facts: dict[str, Any]) -> dict[str, Any]:
    """Those facts that are fields of the dataclass `kind`, with JSON's lists as tuples."""
    known = {each.name: facts[each.name] for each in fields(kind) if each.name in facts}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in known.items()}
