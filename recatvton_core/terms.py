"""The small vocabulary that every part shares. Imports nothing heavy."""

import re
from typing import NamedTuple

from .errors import TryOnError

CATEGORIES = ("upper", "lower", "dress")
SCHEMES = ("lip", "atr", "fashn")
FRAMINGS = ("auto", "whole")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")
UPLOAD_FOLDER = "recatvton"  # in a ComfyUI server's input folder
MAX_SIDE = 2048


class Size(NamedTuple):
    """The size at which the model works, in pixels."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def area(self) -> int:
        return self.width * self.height

    @classmethod
    def parse(cls, value: str | tuple[int, int]) -> "Size":
        """A checked size, from WIDTHxHEIGHT or two numbers."""
        text = value if isinstance(value, str) else "x".join(map(str, value))
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX]\s*([0-9]{1,9})\s*", text)
        if not match:
            raise TryOnError(f"The size {text!r} is not WIDTHxHEIGHT, such as 384x512.")
        size = cls(int(match[1]), int(match[2]))
        if any(side % 8 or not 8 <= side <= MAX_SIDE for side in size):
            raise TryOnError(f"The size {size} will not do: each side must be a multiple of 8, up to {MAX_SIDE}.")
        return size


def lora_and_strength(choice: str) -> tuple[str, float]:
    """A LoRA's name and strength, from NAME or NAME:STRENGTH."""
    match = re.fullmatch(r"(.+):(-?[0-9]*\.?[0-9]+)", choice)
    return (match[1], float(match[2])) if match else (choice, 1.0)
