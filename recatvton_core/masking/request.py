"""What a user asks of a mask."""

from dataclasses import dataclass

from ..errors import TryOnError, require_choice
from ..terms import CATEGORIES


@dataclass(frozen=True)
class MaskRequest:
    """Which garment a mask makes room for, how much room, and on whom."""

    category: str
    widen: float = 0.0  # extra room on every side
    lengthen: float = 0.0  # extra room below, over the other garment too
    who: int = 1  # 1 is the largest person, 2 the next

    def __post_init__(self) -> None:
        require_choice("category", self.category, CATEGORIES)
        if not (0 <= self.widen <= 2 and 0 <= self.lengthen <= 5 and self.who >= 1):
            raise TryOnError(f"widen goes from 0 to 2, lengthen from 0 to 5, and who from 1. Got {self}.")
