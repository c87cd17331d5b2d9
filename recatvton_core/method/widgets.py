"""What Try-On Sampler's widgets mean, for the node and for the batch runner, which has no ComfyUI."""

from typing import Any, Protocol

from ..errors import TryOnError, require_choice
from .presets import DEFAULT_PRESET, Sampling

PRESETS_OWN = "preset"
SWITCH = {"checkpoint": None, "on": True, "off": False}


class Resolver(Protocol):
    """A checkpoint's card."""

    def sampling(self, preset: str, **overrides: Any) -> Sampling: ...


def sampling_from_widgets(
    card: Resolver,
    preset: str = DEFAULT_PRESET,
    steps: int = 0,
    guidance: float | str = PRESETS_OWN,
    sampler: str = PRESETS_OWN,
    eta: float | str = PRESETS_OWN,
    gt_injection: str = "checkpoint",
    garment_free_cfg: str = "checkpoint",
    reuse: str = "auto",
    **other_inputs: object,
) -> Sampling:
    """The settings that the node's widgets stand for, with this checkpoint."""
    require_choice("gt_injection", gt_injection, SWITCH)
    require_choice("garment_free_cfg", garment_free_cfg, SWITCH)
    return card.sampling(
        preset,
        sampler=None if sampler == PRESETS_OWN else sampler,
        steps=steps or None,
        guidance=_number("guidance", guidance),
        eta=_number("eta", eta),
        inject=SWITCH[gt_injection],
        garment_free=SWITCH[garment_free_cfg],
        reuse=None if reuse == "auto" else reuse,
    )


def _number(name: str, value: float | str) -> float | None:
    if str(value).strip() in (PRESETS_OWN, ""):
        return None
    try:
        return float(value)
    except ValueError as error:
        raise TryOnError(f"{name} must be a number, such as 0.5, or '{PRESETS_OWN}', not {value!r}.") from error
