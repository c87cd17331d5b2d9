"""Everything that defines a run. Each field is also a flag, and a key in a settings file."""

import json
import math
import sys
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from pydantic.dataclasses import dataclass

from recatvton_core.checkpoints.catalogue import BASE
from recatvton_core.errors import TryOnError, require_choice
from recatvton_core.model.config import Architecture

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

RANDOM = "random"
Share = Annotated[float, Field(ge=0, le=1)]

# A run that resumes may change these, and no others.
MAY_CHANGE = frozenset(
    {"steps", "epochs", "learning_rate", "micro_batch", "precision", "gradient_checkpointing", "compile"}
    | {"save_every", "validate_every", "keep", "half_result", "licence"}
)


@dataclass(frozen=True, kw_only=True, config=ConfigDict(strict=True, use_attribute_docstrings=True))
class Settings:
    """A run's settings. The defaults are Table 4 of the paper, and the text under each is its flag's help."""

    init: str = BASE
    """a checkpoint's name or path to start from, or 'random'"""
    base: str | None = None
    """the base, if init is CatVTON's attention weights"""
    size: str | None = None
    """refuse data that was prepared at another WIDTHxHEIGHT"""
    mode: Literal["full", "attention", "lora"] = "full"
    """which weights learn"""
    lora_rank: PositiveInt = 32
    """the LoRA's rank"""

    steps: PositiveInt = 16_000
    """optimiser steps"""
    epochs: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """passes over the data, in place of steps"""
    batch: Annotated[int, Field(ge=1, le=8192)] = 128
    """samples per step, over all devices"""
    micro_batch: PositiveInt = 32
    """most samples on one device at a time; the rest accumulate"""
    learning_rate: NonNegativeFloat = 1e-5
    """AdamW's learning rate"""
    warmup: NonNegativeInt = 0
    """steps over which the learning rate rises"""
    decay: Literal["constant", "cosine"] = "constant"
    """the learning rate's schedule"""
    weight_decay: Share = 1e-2
    """AdamW's weight decay"""
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.999
    """AdamW's second beta"""
    clip: PositiveFloat = 1.0
    """the largest gradient norm"""
    ema: Share = 0.0
    """decay of an average of the weights, which is then the result; 0 is off"""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """decides the order of the data and all noise"""
    hold_out: NonNegativeInt | None = None
    """pairs to validate on, kept from training by garment; default: a tenth, up to 64"""

    dropout: Share = 0.1
    """share of samples that lose their garment"""
    dream: NonNegativeFloat = 10.0
    """DREAM's lambda (Eq. 8); 0 is off"""
    outfit_only: bool | None = None
    """no loss on the garment half (Eq. 10); default: as inject"""
    garment_free: bool | None = None
    """drop as in Eq. 4, not Eq. 3; default: init's recipe"""
    inject: bool | None = None
    """the result samples with ground-truth injection; default: init's recipe"""
    high_noise: Annotated[float, Field(ge=1)] = 1.0
    """weight the loss by 1 / alpha_bar, up to this; 1 is the paper's"""

    student_steps: Annotated[int, Field(ge=1, le=16)] | None = None
    """distil init into a student that takes so many steps"""
    teacher_steps: Annotated[int, Field(ge=2, le=100)] = 12
    """for distilling: the teacher's steps of DPM++"""
    teacher_guidance: Annotated[float, Field(ge=0, le=30)] = 2.5
    """for distilling: the guidance that the student learns"""

    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """auto: bf16 on a GPU that has it, else fp16 if it is sound there, else fp32"""
    gradient_checkpointing: bool = False
    """recompute activations: less memory, a slower step"""
    compile: bool = False
    """compile the blocks: a wait, then faster steps"""
    save_every: PositiveInt | None = None
    """steps between saves; default: a fifth of the run, up to 1000"""
    validate_every: NonNegativeInt | None = None
    """steps between validations, or 0 for none; default: as for saves"""
    keep: NonNegativeInt = 3
    """how many of the last saves' weights to keep, beside the best"""
    half_result: bool = False
    """write model.safetensors in fp16"""
    licence: str | None = None
    """recorded in the result; default: init's"""

    widths: Annotated[tuple[int, ...], Field(strict=False)] = Architecture.widths  # a file gives a list
    """for a random init: channels per level"""
    attention_levels: NonNegativeInt = 3
    """for a random init: how many of the first levels attend"""
    layers: int = Architecture.layers
    """for a random init: blocks per level"""
    heads: int = Architecture.heads
    """for a random init: attention heads"""
    groups: int = Architecture.groups
    """for a random init: GroupNorm groups"""

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "Settings":
        """Settings from a preset, a file or flags. An error names each value that is wrong."""
        for name in values:
            require_choice("setting", name, [setting.name for setting in fields(cls)])
        try:
            settings = cls(**values)
        except ValidationError as error:
            faults = (f"{each['loc'][0]} is {each['input']!r}. {each['msg']}." for each in error.errors())
            raise TryOnError(" ".join(faults)) from error
        if settings.init == RANDOM and settings.mode != "full":
            raise TryOnError(f"Mode {settings.mode} would leave most of a {RANDOM} network untrained. Give an init.")
        if settings.init == RANDOM and settings.student_steps:
            raise TryOnError("Distilling needs a trained teacher.")
        return settings

    def is_due(self, every: int | None, step: int) -> bool:
        """Whether `save_every` or `validate_every` falls on this step. The last always does, unless that is 0."""
        every = min(1000, math.ceil(self.steps / 5)) if every is None else every
        return every > 0 and (step % every == 0 or step == self.steps)

    @property
    def architecture(self) -> Architecture:
        """The sizes of a random init."""
        attention = tuple(level < self.attention_levels for level in range(len(self.widths)))
        return Architecture(self.widths, attention, self.layers, self.heads, self.groups)

    def learning_rate_at(self, step: int) -> float:
        rising = min(1.0, (step + 1) / (self.warmup + 1))
        falling = (1 + math.cos(math.pi * step / self.steps)) / 2 if self.decay == "cosine" else 1.0
        return self.learning_rate * rising * falling

    def changes(self, earlier: "Settings") -> dict[str, str]:
        """A phrase for each setting that differs, by its name."""
        old = asdict(earlier)
        return {
            name: f"{name} was {old[name]!r} and is now {new!r}"
            for name, new in asdict(self).items()
            if new != old[name]
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)


def read_settings_file(path: Path) -> dict[str, Any]:
    """The values in a TOML file, or in the JSON that a run saves."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return dict(json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text))
    except (ValueError, TypeError) as error:
        raise TryOnError(f"{path} is not a TOML or JSON table of settings: {error}") from error
