"""The one vocabulary in which every source says what a pixel shows."""

from enum import IntEnum, auto


class Part(IntEnum):
    """What one pixel shows."""

    BACKGROUND = 0
    FACE = auto()
    HAIR = auto()
    SKIN = auto()  # the neck, chest and midriff
    ARMS = auto()
    HANDS = auto()
    LEGS = auto()
    FEET = auto()  # bare, or in shoes
    TOP = auto()
    BOTTOM = auto()
    DRESS = auto()
    CARRIED = auto()  # hats, bags and phones
    # Other schemes lump some of those together. `masking.lumps` divides them again.
    FACE_AND_NECK = auto()
    LEFT_ARM_AND_HAND = auto()
    RIGHT_ARM_AND_HAND = auto()
    LEGS_AND_FEET = auto()
    SKIN_OR_JUMPSUIT = auto()
    JEWELRY = auto()


OWN_PARTS = tuple(part for part in Part if part <= Part.CARRIED)  # those that our parser tells apart
CLOTHES = {"upper": Part.TOP, "lower": Part.BOTTOM, "dress": Part.DRESS}
SCENES = ("person", *CLOTHES, "other")  # what a whole photo shows: someone, a garment by itself, or neither
