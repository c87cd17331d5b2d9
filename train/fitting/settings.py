"""Everything that defines a run. Each field is also a flag, and a key in a settings file."""

import json
import math
import sys
from dataclasses import Field, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from recatvton_core.checkpoints.card import with_tuples
from recatvton_core.checkpoints.catalogue import BASE
from recatvton_core.errors import TryOnError, require_choice, require_within
from recatvton_core.model.config import Architecture
from recatvton_core.terms import PRECISIONS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

RANDOM = "random"


def _setting(default: Any, help: str, kind: type | None = None, **rules: Any) -> Any:
    """Rules: `choices`; `within` (low, high); `many` for a list; `free` if it may change when a run resumes."""
    return field(default=default, metadata={"help": help, "kind": kind or type(default), **rules})


_COUNT, _SHARE, _AMOUNT = (1, math.inf), (0, 1), (0, math.inf)
_BY_LENGTH = "default: a fifth of the run, up to 1000"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are Table 4 of the paper."""

    init: str = _setting(BASE, f"a checkpoint's name or path to start from, or '{RANDOM}'")
    base: str | None = _setting(None, "the base, if init is CatVTON's attention weights", str)
    size: str | None = _setting(None, "refuse data that was prepared at another WIDTHxHEIGHT", str)
    mode: str = _setting("full", "which weights learn", choices=("full", "attention", "lora"))
    lora_rank: int = _setting(32, "the LoRA's rank", within=_COUNT)

    steps: int = _setting(16_000, "optimiser steps", within=_COUNT, free=True)
    epochs: float | None = _setting(
        None, "passes over the data, in place of steps", float, within=(1e-6, 1e9), free=True
    )
    batch: int = _setting(128, "samples per step, over all devices", within=(1, 8192))
    micro_batch: int = _setting(
        32, "most samples on one device at a time; the rest accumulate", within=_COUNT, free=True
    )
    learning_rate: float = _setting(1e-5, "AdamW's learning rate", within=_AMOUNT, free=True)
    warmup: int = _setting(0, "steps over which the learning rate rises", within=_AMOUNT)
    decay: str = _setting("constant", "the learning rate's schedule", choices=("constant", "cosine"))
    weight_decay: float = _setting(1e-2, "AdamW's weight decay", within=_SHARE)
    beta2: float = _setting(0.999, "AdamW's second beta", within=(0, 0.999999))
    clip: float = _setting(1.0, "the largest gradient norm", within=(1e-9, math.inf))
    ema: float = _setting(0.0, "decay of an average of the weights, which is then the result; 0 is off", within=_SHARE)
    seed: int = _setting(0, "decides the order of the data and all noise", within=(0, 2**32 - 1))

    hold_out: int | None = _setting(
        None, "pairs to validate on, kept from training by garment; default: a tenth, up to 64", int, within=_AMOUNT
    )

    dropout: float = _setting(0.1, "share of samples that lose their garment", within=_SHARE)
    dream: float = _setting(10.0, "DREAM's lambda (Eq. 8); 0 is off", within=_AMOUNT)
    outfit_only: bool | None = _setting(None, "no loss on the garment half (Eq. 10); default: as inject", bool)
    garment_free: bool | None = _setting(None, "drop as in Eq. 4, not Eq. 3; default: init's recipe", bool)
    inject: bool | None = _setting(None, "the result samples with ground-truth injection; default: init's recipe", bool)
    high_noise: float = _setting(1.0, "weight the loss by 1 / alpha_bar, up to this; 1 is the paper's", within=_COUNT)

    student_steps: int | None = _setting(
        None, "distil init into a student that takes so many steps", int, within=(1, 16)
    )
    teacher_steps: int = _setting(12, "for distilling: the teacher's steps of DPM++", within=(2, 100))
    teacher_guidance: float = _setting(2.5, "for distilling: the guidance that the student learns", within=(0, 30))

    precision: str = _setting(
        "auto",
        "auto: bf16 on a GPU that has it, else fp16 if it is sound there, else fp32",
        choices=PRECISIONS,
        free=True,
    )
    gradient_checkpointing: bool = _setting(False, "recompute activations: less memory, a slower step", free=True)
    compile: bool = _setting(False, "compile the blocks: a wait, then faster steps", free=True)
    save_every: int | None = _setting(None, f"steps between saves; {_BY_LENGTH}", int, within=_COUNT, free=True)
    validate_every: int | None = _setting(
        None, f"steps between validations, or 0 for none; {_BY_LENGTH}", int, within=_AMOUNT, free=True
    )
    keep: int = _setting(3, "how many of the last saves' weights to keep, beside the best", within=_AMOUNT, free=True)
    half_result: bool = _setting(False, "write model.safetensors in fp16", free=True)
    licence: str | None = _setting(None, "recorded in the result; default: init's", str, free=True)

    widths: tuple[int, ...] = _setting(Architecture.widths, f"for a {RANDOM} init: channels per level", int, many=True)
    attention_levels: int = _setting(3, f"for a {RANDOM} init: how many of the first levels attend", within=_AMOUNT)
    layers: int = _setting(Architecture.layers, f"for a {RANDOM} init: blocks per level")
    heads: int = _setting(Architecture.heads, f"for a {RANDOM} init: attention heads")
    groups: int = _setting(Architecture.groups, f"for a {RANDOM} init: GroupNorm groups")

    def __post_init__(self) -> None:
        for setting in fields(self):
            _check(setting, getattr(self, setting.name))
        if self.init == RANDOM and self.mode != "full":
            raise TryOnError(f"Mode {self.mode} would leave most of a {RANDOM} network untrained. Give an init.")
        if self.init == RANDOM and self.student_steps:
            raise TryOnError("Distilling needs a trained teacher.")

    def is_due(self, every: int | None, step: int) -> bool:
        """For `save_every` or `validate_every`. The last step always is, unless that is 0."""
        every = min(1000, math.ceil(self.steps / 5)) if every is None else every
        return every > 0 and (step % every == 0 or step == self.steps)

    @property
    def architecture(self) -> Architecture:
        attention = tuple(level < self.attention_levels for level in range(len(self.widths)))
        return Architecture(self.widths, attention, self.layers, self.heads, self.groups)

    def learning_rate_at(self, step: int) -> float:
        rising = min(1.0, (step + 1) / (self.warmup + 1))
        falling = (1 + math.cos(math.pi * step / self.steps)) / 2 if self.decay == "cosine" else 1.0
        return self.learning_rate * rising * falling

    def changes(self, earlier: "Settings", free: bool = True) -> list[str]:
        """What differs, among the settings that may change in the middle of a run, or among those that may not."""
        changed = (each.name for each in fields(self) if each.metadata.get("free", False) == free)
        pairs = ((name, getattr(earlier, name), getattr(self, name)) for name in changed)
        return [
            f"{name} was {old!r} and is now {new!r}"
            for name, old, new in pairs
            if old != new and (name, new) != ("hold_out", None)
        ]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "Settings":
        for name in values:
            require_choice("setting", name, [setting.name for setting in fields(cls)])
        return cls(**with_tuples(values))


def read_settings_file(path: Path) -> dict[str, Any]:
    """TOML, or the JSON that a run saves."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return dict(json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text))
    except (ValueError, TypeError) as error:
        raise TryOnError(f"{path} is not a TOML or JSON table of settings: {error}") from error


def _check(setting: Field[Any], value: Any) -> None:
    rules = setting.metadata
    if value is None and setting.default is None:
        return
    kinds = (int, float) if rules["kind"] is float else (rules["kind"],)
    items = value if rules.get("many") and isinstance(value, tuple) else (value,)
    if any(type(item) not in kinds for item in items) or bool(rules.get("many")) != isinstance(value, tuple):
        kind = f"a list of {rules['kind'].__name__}" if rules.get("many") else rules["kind"].__name__
        raise TryOnError(f"{setting.name} must be {kind}, not {value!r}.")
    if "choices" in rules:
        require_choice(setting.name, value, rules["choices"])
    if "within" in rules:
        require_within(setting.name, value, *rules["within"])
