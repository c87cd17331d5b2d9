"""What a checkpoint says about itself, and how that is stored in a safetensors header."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from ..errors import TryOnError, log, require_choice
from ..method.switches import RECIPES, Switches
from ..model.config import Architecture
from ..terms import CATEGORIES, Size

FORMAT_VERSION = 1
METADATA_KEY = "recatvton"


@dataclass(frozen=True)
class Card:
    recipe: str = "recatvton"
    size: Size = Size(384, 512)  # noqa: RUF009 (immutable)
    categories: tuple[str, ...] = CATEGORIES
    licence: str = "not stated"
    # A model trained with a mix of the two recipes (Table 3) names the switches that differ.
    inject: bool | None = None
    garment_free: bool | None = None

    def __post_init__(self) -> None:
        require_choice("recipe", self.recipe, RECIPES)
        for category in self.categories:
            require_choice("category", category, CATEGORIES)

    @property
    def switches(self) -> Switches:
        return RECIPES[self.recipe].switched(self.inject, self.garment_free)

    def warn_if_unsuited(self, size: Size, category: str | None) -> None:
        if category is not None and category not in self.categories:
            log.warning(
                "This checkpoint was trained on %s garments only. For '%s', use a DressCode checkpoint.",
                " and ".join(self.categories),
                category,
            )
        if not 0.5 <= size.area / self.size.area <= 2:
            log.warning("This checkpoint was trained at %s. At %s, expect worse pictures.", self.size, size)


def to_metadata(card: Card, architecture: Architecture) -> dict[str, str]:
    fields = {"format_version": FORMAT_VERSION, "architecture": asdict(architecture), **asdict(card)}
    return {"format": "pt", METADATA_KEY: json.dumps(fields | {"size": str(card.size)})}


def from_metadata(text: str) -> tuple[Card, Architecture]:
    try:
        fields = json.loads(text)
        version = fields.pop("format_version")
        if version != FORMAT_VERSION:
            raise TryOnError(f"Its format version is {version}, and this release reads {FORMAT_VERSION}. Update.")
        architecture = Architecture(**with_tuples(fields.pop("architecture")))
        size = Size.parse(fields.pop("size"))
        return Card(size=size, **with_tuples(fields)), architecture
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise TryOnError(f"Its metadata is damaged ({error!r}). Get a fresh copy.") from error


def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists; frozen settings need tuples."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
