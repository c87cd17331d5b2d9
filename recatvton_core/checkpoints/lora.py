"""LoRAs in kohya's and diffusers' layouts, merged into a checkpoint's weights."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import TryOnError, log
from ..model.config import LATENT_CHANNELS, Architecture
from ..terms import lora_and_strength
from ..wording import first_few
from .card import Distilled
from .foreign import ldm_name
from .tensorfile import TensorFile

DISTILLED_KEY = "distilled"  # in the metadata of a LoRA that `recatvton-train distill` made
_PARTS = {"lora_down": "down", "lora_A": "down", "lora.down": "down", "lora_up": "up", "lora_B": "up", "lora.up": "up"}
_KEY = re.compile(
    rf"(?:lora_unet_|unet\.|base_model\.model\.)?(.+?)\.(?:({'|'.join(_PARTS)})(?:\.default)?\.weight|alpha)"
)
_FOR_TEXT = re.compile(r"^(lora_te|text_encoder)|[._]attn2[._]")


@dataclass(frozen=True)
class Lora:
    """A LoRA's file, and how strongly to apply it."""

    file: TensorFile
    strength: float

    @classmethod
    def open(cls, choice: str | Path) -> "Lora":
        """Open the LoRA that FILE or FILE:STRENGTH names."""
        name, strength = lora_and_strength(str(choice))
        if not (path := Path(name).expanduser()).is_file():
            raise TryOnError(f"The LoRA {path} does not exist.")
        return cls(TensorFile.open(path), strength)

    @property
    def distilled(self) -> Distilled | None:
        """The sampling that it was distilled for, if it was."""
        stored = self.file.metadata.get(DISTILLED_KEY)
        return Distilled(**json.loads(stored)) if stored and self.strength else None

    def merge_into(self, weights: dict[str, Tensor], architecture: Architecture) -> None:
        """Add the LoRA to `weights`, in place. Its layers for text are left out, since a try-on model has none."""
        names = [name for name in weights if name.endswith(".weight")]
        ours = {_flat(alias): name for name in names for alias in (name, ldm_name(name, architecture))}
        layers, unknown = self._layers()
        if unknown := unknown + [layer for layer in layers if layer not in ours]:
            raise TryOnError(f"{self.file.path} is no plain LoRA for this UNet: it has {first_few(unknown)}.")
        if not layers:
            raise TryOnError(f"{self.file.path} changes only layers for text, which a try-on model does not have.")
        for layer, keys in layers.items():
            weight = weights[ours[layer]]
            change = self._change(layer, self.file.read(keys, torch.float32, weight.device), weight)
            weight.copy_(weight.float().add_(change, alpha=self.strength))
        log.info("Applied %s to %d layers, at strength %g.", self.file.path.name, len(layers), self.strength)

    def _layers(self) -> tuple[dict[str, dict[str, str]], list[str]]:
        """The keys of each layer's parts, and any keys that are no such thing."""
        layers: dict[str, dict[str, str]] = {}
        unknown = []
        for key in (each for each in self.file.shapes if not _FOR_TEXT.search(each)):
            if match := _KEY.fullmatch(key):
                layers.setdefault(_flat(match[1]), {})[_PARTS.get(match[2], "alpha")] = key
            else:
                unknown.append(key)
        return layers, unknown

    def _change(self, layer: str, parts: dict[str, Tensor], weight: Tensor) -> Tensor:
        down, up = parts.get("down"), parts.get("up")
        if down is not None and layer == "conv_in" and down.shape[1] == LATENT_CHANNELS:  # made for text-to-image
            down = F.pad(down, (0, 0, 0, 0, 0, weight.shape[1] - LATENT_CHANNELS))
        fitting = (len(weight), math.prod(weight.shape[1:]))
        if down is None or up is None or (len(up), down[0].numel()) != fitting or up[0].numel() != len(down):
            raise TryOnError(f"{self.file.path} does not fit this UNet at {layer}. Use a LoRA for it, or for SD 1.5.")
        scale = float(parts["alpha"]) / len(down) if "alpha" in parts else 1.0
        return (up.flatten(1) @ down.flatten(1)).view(weight.shape) * scale


def _flat(name: str) -> str:
    return name.removesuffix(".weight").replace(".", "_")
