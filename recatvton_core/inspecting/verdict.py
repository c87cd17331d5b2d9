"""What a check found. The batch runner gets it from a server, and does without torch."""

from typing import NamedTuple

OTHER_COLOUR = "The garment has another colour."
OTHER_PATTERN = "The garment has another pattern or cut."
UNCHANGED = "The old garment is still there."
BLANK, NOISY = "A region is blank.", "A region is noise."
NOT_WORN = "No one is seen to wear such a garment."
NO_GARMENT = "No garment was found to compare with."
WORST = 1000.0


class Verdict(NamedTuple):
    """The outcome of checking one picture against its garment."""

    flags: list[str]  # none for a picture that passes
    mismatch: float  # ranks the takes of one garment. From 1 up it is flagged
