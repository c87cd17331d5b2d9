"""Walk the layers of SD 1.5's VAE, diffusers' or ComfyUI's, with the UNet's kernels.

Besides being faster, this drops each full-size feature map as soon as it is used. Decoding sets
the peak of GPU memory, and the libraries' nested calls keep every block's input alive.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.kernels import PLAIN, Kernels
from .choice import direct_kernels
from .proof import proven

_PROOF_SIDE = {"cuda": 128}  # pixels: enough there for our own group norm to be used


class Resnet(NamedTuple):
    """The layers of one residual block."""

    norm1: nn.Module
    conv1: nn.Module
    norm2: nn.Module
    conv2: nn.Module
    shortcut: nn.Module | None


class Upsampler(NamedTuple):
    """The convolution that follows a doubling in size."""

    conv: nn.Module


Layer = Resnet | Upsampler | Callable[[Tensor], Tensor]


@dataclass
class Coder:
    """The encoder or the decoder, without its 1x1 convolution on the latent side."""

    conv_in: nn.Conv2d
    layers: Sequence[Layer]
    norm_out: nn.Module
    conv_out: nn.Module
    compile: bool | None = None
    _chosen: dict[torch.device, Callable[[], Kernels]] = field(default_factory=dict)

    def __call__(self, x: Tensor) -> Tensor:
        """Encode or decode. Each call has new kernels, so that what they derive from the weights is not kept."""
        if x.device not in self._chosen:
            self._chosen[x.device] = self._best_proven(x)
        return self._walk(x.contiguous(memory_format=torch.channels_last), self._chosen[x.device]())

    def _best_proven(self, x: Tensor) -> Callable[[], Kernels]:
        """The best kernels that prove right on a small picture.

        At full size the plain path would set the peak of memory.
        """
        side = _PROOF_SIDE.get(x.device.type, 32) // (1 if self.conv_in.in_channels == 3 else 8)
        noise = torch.rand(1, x.shape[1], 4, 4, generator=torch.Generator().manual_seed(0))
        trial = F.interpolate(2 * noise - 1, side, mode="bilinear").to(x)

        def run(make: Callable[[], Kernels]) -> tuple[Tensor]:
            return (self._walk(trial, make()),)

        for make in direct_kernels(x.device, self.compile):
            if proven(partial(run, make), (self._walk(trial, PLAIN),), "One of the VAE's fast paths"):
                return make
        return Kernels

    def _walk(self, x: Tensor, kernels: Kernels) -> Tensor:
        x = self.conv_in(x)
        for layer in self.layers:
            if isinstance(layer, Resnet):
                hidden, x = x, x if layer.shortcut is None else kernels.pointwise(layer.shortcut, x)
                hidden = kernels.group_norm(layer.norm1, hidden, silu=True, overwrite=hidden is not x)
                hidden = layer.conv1(hidden)
                hidden = kernels.group_norm(layer.norm2, hidden, silu=True, overwrite=True)
                x = kernels.conv_add(layer.conv2, hidden, x)
                del hidden
            elif isinstance(layer, Upsampler):
                x = kernels.upsample(layer.conv, x, (2 * x.shape[2], 2 * x.shape[3]))
            else:
                x = layer(x).contiguous(memory_format=torch.channels_last)
        return self.conv_out(kernels.group_norm(self.norm_out, x, silu=True))
