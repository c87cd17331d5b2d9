"""The sizes of a UNet."""

from dataclasses import dataclass

from ..errors import TryOnError

LATENT_CHANNELS = 4
INPUT_CHANNELS = 2 * LATENT_CHANNELS + 1  # noisy latent, mask, clean latent


@dataclass(frozen=True)
class Architecture:
    """A UNet's sizes. The defaults are SD 1.5's."""

    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    attention: tuple[bool, ...] = (True, True, True, False)  # per level; the middle always attends
    layers: int = 2  # residual blocks per level on the way down; one more on the way up
    heads: int = 8
    groups: int = 32

    def __post_init__(self) -> None:
        sizes = (*self.widths, self.layers, self.heads, self.groups)
        if not all(type(size) is int and 0 < size <= 8192 for size in sizes) or self.layers > 16:
            raise TryOnError(f"A UNet's sizes must be modest positive whole numbers: {self}.")
        if not 0 < len(self.widths) == len(self.attention) <= 8:
            raise TryOnError(f"A UNet has 1 to 8 levels, each with a width and an attention flag: {self}.")
        if any(width % self.heads or width % self.groups or width % 2 for width in self.widths):
            raise TryOnError(
                f"Widths {self.widths} do not divide into {self.heads} heads and {self.groups} groups. "
                "If these are diffusers weights, keep their config.json beside them."
            )
