"""How long and how to sample."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ..errors import TryOnError, require_choice

SAMPLERS = ("ddim", "ddpm", "dpmpp", "unipc")
MAX_STEPS = 500
MAX_SEED = 2**64 - 1


@dataclass(frozen=True)
class Sampling:
    sampler: str
    steps: int
    guidance: float = 2.5
    eta: float = 1.0  # DDIM's share of fresh noise per step; other samplers ignore it
    guided_share: float = 1.0  # guide only this first part of the steps; the rest cost half
    aligned: bool = False  # space DPM++'s steps as Align Your Steps does

    def __post_init__(self) -> None:
        require_choice("sampler", self.sampler, SAMPLERS)
        for name, low, high in (("steps", 1, MAX_STEPS), ("guidance", 0, 30), ("eta", 0, 1)):
            if not low <= getattr(self, name) <= high:
                raise TryOnError(f"{name} must be between {low} and {high}, not {getattr(self, name)}.")

    def guidance_at(self, step: int) -> float:
        """At 1.0 the unconditional branch has no effect and is not computed."""
        return self.guidance if step < math.ceil(self.guided_share * self.steps) else 1.0


PRESETS = {
    "paper": Sampling("ddim", 50),
    "fast": Sampling("dpmpp", 25),
    "turbo": Sampling("dpmpp", 10, guided_share=0.6, aligned=True),
}
DEFAULT_PRESET = "paper"


def resolve_sampling(preset: str = DEFAULT_PRESET, **overrides: Any) -> Sampling:
    """A preset, with each override that is not None."""
    require_choice("preset", preset, PRESETS)
    return replace(PRESETS[preset], **{name: value for name, value in overrides.items() if value is not None})


def require_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise TryOnError(f"A seed must be between 0 and {MAX_SEED}, not {seed}.")
