"""Our parser's network: frozen DINOv2-small, and the small head that we train on it."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ..errors import TryOnError
from ..speed.cpu import CpuTransformer, has_avx
from .parts import OWN_PARTS, SCENES

PATCH = 14  # pixels on each side of a backbone token
_LAYERS, _TOKEN_WIDTH = (3, 8, 12), 384
_COARSE, _FINE, _UPSCALE = 160, 32, 4  # channels at the tokens' resolution, and at `_UPSCALE` times that
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class BackboneFeatures(NamedTuple):
    """What the backbone gives the head."""

    tokens: Tensor  # [batch, channels, rows, columns]
    summary: Tensor  # [batch, channels]: the class tokens
    pixels: Tensor  # [batch, 3, 8 * rows, 8 * columns], for the edges that tokens are too coarse to place


def normalised(pictures: Sequence[Image.Image]) -> Tensor:
    """sRGB pictures of one size as [batch, 3, height, width], on the scale that ImageNet models expect."""
    levels = torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures]))
    return ((levels / 255 - torch.tensor(_MEAN)) / torch.tensor(_STD)).permute(0, 3, 1, 2)


class Backbone(nn.Module):
    """DINOv2-small, frozen."""

    def __init__(self, weights: Path) -> None:
        from transformers import Dinov2Model

        super().__init__()
        try:
            model, report = Dinov2Model.from_pretrained(weights.parent, use_safetensors=True, output_loading_info=True)
            if report["missing_keys"] or model.config.hidden_size != _TOKEN_WIDTH:
                raise TryOnError("It holds other weights.")
        except Exception as error:  # transformers passes on the errors of several libraries
            raise TryOnError(
                f"Cannot use {weights.parent} as DINOv2-small. Delete it and run again. {error}"
            ) from error
        self.model = model.eval().requires_grad_(False)

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> BackboneFeatures:
        """The features of normalised pictures, both of whose sides are multiples of `PATCH`."""
        rows, columns = (side // PATCH for side in pixels.shape[2:])
        with CpuTransformer() if has_avx(pixels.device) else nullcontext():
            states = self.model(pixels.to(self.model.dtype), output_hidden_states=True).hidden_states
        tokens = torch.cat([F.layer_norm(states[layer], (_TOKEN_WIDTH,)) for layer in _LAYERS], dim=2)
        small = F.interpolate(pixels, (2 * _UPSCALE * rows, 2 * _UPSCALE * columns), mode="bilinear", antialias=True)
        grid = tokens[:, 1:].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
        return BackboneFeatures(grid, tokens[:, 0], small.to(tokens.dtype))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size - stride) // 2
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Head(nn.Module):
    """Scores each pixel for `OWN_PARTS`, and the whole photo for `SCENES`."""

    def __init__(self) -> None:
        super().__init__()
        width = len(_LAYERS) * _TOKEN_WIDTH
        self.project = _convolution(width, _COARSE, size=1)
        self.context = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, _COARSE))
        self.mix = nn.ModuleList(_convolution(_COARSE, _COARSE, dilation=reach) for reach in (1, 2, 4, 1))
        self.coarse_parts = nn.Conv2d(_COARSE, len(OWN_PARTS), 1)
        self.unfold = nn.Sequential(nn.Conv2d(_COARSE, 8 * _UPSCALE**2, 1), nn.PixelShuffle(_UPSCALE))
        self.spread = nn.Conv2d(_COARSE, 24, 1)
        self.edges = _convolution(3, 16, size=4, stride=2)
        self.refine = nn.Sequential(
            _convolution(8 + 24 + 16, _FINE), _convolution(_FINE, _FINE), nn.Conv2d(_FINE, len(OWN_PARTS), 1)
        )
        self.scene = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(width + 2 * _COARSE, 128), nn.GELU(), nn.Linear(128, len(SCENES))
        )

    def forward(self, features: BackboneFeatures) -> tuple[Tensor, Tensor]:
        """Logits [batch, parts, 4 * rows, 4 * columns] and [batch, scenes]."""
        x = self.project(features.tokens) + self.context(features.summary)[..., None, None]
        for block in self.mix:
            x = x + block(x)
        coarse = self.coarse_parts(x)
        detail = torch.cat([self.unfold(x), _enlarged(self.spread(x)), self.edges(features.pixels)], dim=1)
        parts = _enlarged(coarse) + self.refine(detail)

        subject = 1 - coarse.detach().softmax(dim=1)[:, :1]  # everything but the background
        pooled = (x * subject).sum(dim=(2, 3)) / (subject.sum(dim=(2, 3)) + 1)
        return parts, self.scene(torch.cat([features.summary, pooled, x.mean(dim=(2, 3))], dim=1))


def _enlarged(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=_UPSCALE, mode="bilinear")
