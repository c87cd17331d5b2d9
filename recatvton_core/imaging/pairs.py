"""A person and a garment as the model gets them. Every interface, and the trainer, frames through `Framer`."""

from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from ..errors import require_choice
from ..terms import FRAMINGS, Size
from .framing import FramedPerson, frame_person
from .garment import frame_garment


class FramedPair(NamedTuple):
    """The three pictures that the model gets, all at its size."""

    person: Image.Image
    mask: Image.Image
    garment: Image.Image

    @classmethod
    def of(cls, framed: FramedPerson, garment: Image.Image) -> "FramedPair":
        return cls(framed.person, framed.mask, garment)


@dataclass(frozen=True)
class Framer:
    """A user's choices of how photos become the model's pictures."""

    size: Size
    framing: str = "auto"  # `auto` shows both at the training scale, and `whole` stretches them
    cut_out: bool = True

    def __post_init__(self) -> None:
        require_choice("framing", self.framing, FRAMINGS)

    @property
    def cuts_out(self) -> bool:
        """Whether a garment is cut out of its photo before it is framed."""
        return cuts_out(self.framing, self.cut_out)

    def person(self, photo: Image.Image, mask: Image.Image, mask_name: str = "The mask") -> FramedPerson:
        return frame_person(photo, mask, self.size, self.framing, mask_name)

    def garment(self, photo: Image.Image) -> Image.Image:
        return frame_garment(photo, self.size, self.framing)


def cuts_out(framing: str, wanted: bool) -> bool:
    """Whether to cut garments out. The framing `whole` takes every photo as it is."""
    return wanted and framing == "auto"
