"""Run the person half of the canvas without the garment half.

The person meets the garment in three places: a convolution reads the garment's first row, a group norm counts its
pixels, and attention looks at its tokens. `Recording` notes those in a whole pass, and `Recalling` puts them back.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..method.canvas import split
from ..method.denoiser import GarmentFeatures
from ..model.config import Architecture
from ..model.kernels import Kernels
from ..model.unet import UNet

# These treat every pixel or token by itself.
_UNCHANGED = ("attention", "linear", "pointwise", "layer_norm", "add_norms", "geglu")


def rows_multiple(architecture: Architecture) -> int:
    """The number that a half's rows must be a multiple of, for the halves to meet between two rows at every level."""
    return 2 ** (len(architecture.widths) - 1)


def recording_pass(unet: UNet, kernels: Kernels, canvas: Tensor, timestep: Tensor) -> tuple[Tensor, ...]:
    """A pass over the whole canvas. Returns the noise, and then the garment half's features."""
    recording = Recording(kernels)
    with kernels.running():
        noise = unet(canvas, timestep, kernels=recording)
    return noise, torch.cat(recording.activations, dim=1), torch.cat(recording.moments, dim=1)


def recalling_pass(unet: UNet, kernels: Kernels, person: Tensor, timestep: Tensor, *garment: Tensor) -> tuple[Tensor]:
    """A pass over the person half, beside a garment half with those features. Returns its noise."""
    with kernels.running():
        return (unet(person, timestep, kernels=Recalling(kernels, garment)),)


class _AroundKernels(Kernels):
    """Kernels that leave the arithmetic to `inner`."""

    def __init__(self, inner: Kernels) -> None:
        self.inner = inner
        for name in _UNCHANGED:
            setattr(self, name, getattr(inner, name))


class Recording(_AroundKernels):
    """Kernels that note what the person half needs of the garment half."""

    def __init__(self, inner: Kernels) -> None:
        super().__init__(inner)
        self.activations: list[Tensor] = []
        self.moments: list[Tensor] = []  # in fp32

    def conv(self, conv: nn.Module, x: Tensor) -> Tensor:
        self._note_first_row(x)
        return self.inner.conv(conv, x)

    def conv_add(self, conv: nn.Module, x: Tensor, residual: Tensor) -> Tensor:
        self._note_first_row(x)
        return self.inner.conv_add(conv, x, residual)

    def upsample(self, conv: nn.Module, x: Tensor, size: tuple[int, ...]) -> Tensor:
        self._note_first_row(x)
        return self.inner.upsample(conv, x, size)

    def group_norm(self, norm: nn.Module, x: Tensor, silu: bool, overwrite: bool = False) -> Tensor:
        person, garment = (self.inner.group_moments(norm, half) for half in split(x))
        self.moments.append(garment.flatten(1))
        return self.inner.group_norm_by(norm, x, _pooled(person, garment), silu)

    def query_key_value(self, layers: tuple[nn.Module, ...], tokens: Tensor) -> tuple[Tensor, ...]:
        self.activations.append(tokens.chunk(2, dim=1)[1].flatten(1).clone())
        return self.inner.query_key_value(layers, tokens)

    def _note_first_row(self, x: Tensor) -> None:
        self.activations.append(split(x)[1][:, :, 0].mT.flatten(1).clone())


class Recalling(_AroundKernels):
    """Kernels that put those features back. The UNet asks for them in the order in which it gave them."""

    def __init__(self, inner: Kernels, garment: GarmentFeatures) -> None:
        super().__init__(inner)
        self.activations, self.moments = map(_Reader, garment)

    def conv(self, conv: nn.Module, x: Tensor) -> Tensor:
        return self.inner.conv(conv, self._with_next_row(x))[:, :, :-1]

    def upsample(self, conv: nn.Module, x: Tensor, size: tuple[int, ...]) -> Tensor:
        return self.inner.upsample(conv, self._with_next_row(x), (size[0] + 2, size[1]))[:, :, :-2]

    def group_norm(self, norm: Any, x: Tensor, silu: bool, overwrite: bool = False) -> Tensor:
        person, garment = self.inner.group_moments(norm, x), self.moments.read(2, norm.num_groups)
        return self.inner.group_norm_by(norm, x, _pooled(person, garment), silu)

    def query_key_value(self, layers: tuple[nn.Module, ...], tokens: Tensor) -> tuple[Tensor, ...]:
        both = torch.cat([tokens, self.activations.read(*tokens.shape[1:])], dim=1)
        query, key, value = layers
        return self.linear(query, tokens), self.linear(key, both), self.linear(value, both)

    def _with_next_row(self, x: Tensor) -> Tensor:
        row = self.activations.read(1, x.shape[3], x.shape[1])
        return torch.cat([x.permute(0, 2, 3, 1), row], dim=1).permute(0, 3, 1, 2)


class _Reader:
    """Takes one tensor after another from the front of a flat one."""

    def __init__(self, values: Tensor) -> None:
        self.unread = values

    def read(self, *shape: int) -> Tensor:
        length = torch.Size(shape).numel()
        part, self.unread = self.unread[:, :length], self.unread[:, length:]
        return part.unflatten(1, shape)


def _pooled(person: Tensor, garment: Tensor) -> Tensor:
    """The mean and variance [batch, 2, groups] of both halves, from those of each."""
    pooled = person.lerp(garment, 0.5)
    apart = person[:, 0] - garment[:, 0]
    pooled[:, 1].addcmul_(apart, apart, value=0.25).clamp_(min=0)
    return pooled
