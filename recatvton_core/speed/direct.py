"""What every fast path shares. These kernels read weights, so the weights must be in place and unwrapped."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model.kernels import Kernels


class DirectKernels(Kernels):
    """Kernels that read the layers' weights, and keep what they derive from them."""

    def __init__(self) -> None:
        self._folded: dict[nn.Module, Tensor] = {}

    def adopt(self, model: nn.Module) -> None:
        """Bring whatever is derived from the weights up to date. A captured graph keeps its addresses."""
        for conv, folded in self._folded.items():
            folded.copy_(_fold(conv))

    def pointwise(self, conv: Any, x: Tensor) -> Tensor:
        """A 1x1 convolution as a matrix product, which takes the bias in the same pass."""
        return F.linear(x.permute(0, 2, 3, 1), conv.weight.flatten(1), conv.bias).permute(0, 3, 1, 2)

    def upsample(self, conv: Any, x: Tensor, size: tuple[int, ...]) -> Tensor:
        if size != (2 * x.shape[2], 2 * x.shape[3]):
            return super().upsample(conv, x, size)
        if conv not in self._folded:
            self._folded[conv] = _fold(conv)
        return F.conv_transpose2d(x, self._folded[conv], conv.bias, stride=2, padding=1)


def _fold(conv: Any) -> Tensor:
    """The weights of the transposed 4x4 convolution that equals doubling and then `conv`, with 4/9 of the work."""
    padded = F.pad(conv.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
    rows = padded[:, :, 1:] + padded[:, :, :-1]
    return (rows[..., 1:] + rows[..., :-1]).contiguous(memory_format=torch.channels_last)
