"""How long and how to sample."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..errors import TryOnError, require_choice, require_within
from .solvers import SOLVERS, Solver

SAMPLERS = tuple(SOLVERS)
REUSE = ("auto", "on", "off")
MAX_STEPS = 500
MAX_SEED = 2**64 - 1


@dataclass(frozen=True)
class Sampling:
    """Every setting of a run but its seeds. `Card.sampling` resolves one."""

    sampler: str
    steps: int
    guidance: float = 2.5
    eta: float = 1.0  # DDIM's share of fresh noise per step; other samplers ignore it
    guided_share: float = 1.0  # guide only this first part of the steps; the rest cost half
    aligned: bool = False  # space the steps as Align Your Steps does, if the solver lets us

    inject: bool = True  # these two are the checkpoint's `Switches`
    garment_free: bool = True

    reuse: str = "auto"  # whether most steps run the person half alone, beside the garment half of earlier ones
    whole_every: int = 4  # with reuse, at least one step in so many runs the whole canvas

    def __post_init__(self) -> None:
        require_choice("sampler", self.sampler, SAMPLERS)
        require_choice("reuse", self.reuse, REUSE)
        require_within("steps", self.steps, 1, MAX_STEPS)
        require_within("guidance", self.guidance, 0, 30)
        require_within("eta", self.eta, 0, 1)

    def overridden(self, **overrides: Any) -> "Sampling":
        """The same with each override that is not None."""
        return replace(self, **{name: value for name, value in overrides.items() if value is not None})

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.sampler]

    @property
    def fresh_noise(self) -> float:
        """The eta that the solver really runs at."""
        return self.eta if self.solver.eta is None else self.solver.eta

    def guidance_at(self, step: int) -> float:
        """The guidance for a step. At 1.0 the unconditional branch has no effect and is not computed."""
        return self.guidance if step < math.ceil(self.guided_share * self.steps) else 1.0

    @cached_property
    def whole_steps(self) -> list[int]:
        """The steps that run the whole canvas even with reuse.

        They are closer at the start, where there is little to extrapolate from, and at the end, whose errors stay.
        """
        whole, gap = [0], 1
        while (left := self.steps - 1 - whole[-1]) > 0:
            whole.append(whole[-1] + min(gap, self.whole_every, round(left**0.5)))
            gap *= 2
        return whole


PRESETS = {
    "paper": Sampling("ddim", 50),
    "fast": Sampling("dpmpp", 25),
    "turbo": Sampling("dpmpp", 7, aligned=True, reuse="off"),
}
DEFAULT_PRESET = "checkpoint"  # a distilled checkpoint's own sampling, and `paper` for any other
PRESET_CHOICES = (DEFAULT_PRESET, *PRESETS)


def require_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise TryOnError(f"A seed must be between 0 and {MAX_SEED}, not {seed}.")


def require_valid_sampling(preset: str = DEFAULT_PRESET, **overrides: Any) -> None:
    """Refuse settings that no checkpoint could take, so that a mistake need not wait for one to load."""
    require_choice("preset", preset, PRESET_CHOICES)
    PRESETS["paper"].overridden(**overrides)
