"""The UNet's inner operations in their plain form. `speed/` overrides them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .attention import attention


class Kernels:
    """The operations that the UNet's blocks are made of.

    Here every layer is called and no weight is read, so a host may cast, patch or offload inside the call. Feature maps
    are [batch, channels, height, width], and tokens are [batch, tokens, channels].
    """

    def running(self) -> AbstractContextManager[None]:
        """A context that is entered around each pass through the UNet."""
        return nullcontext()

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention. All three are [batch, heads, tokens, head size]."""
        return attention(query, key, value)

    def linear(self, layer: nn.Module, tokens: Tensor) -> Tensor:
        return layer(tokens)

    def conv(self, conv: nn.Module, x: Tensor) -> Tensor:
        """A 3x3 convolution that keeps the size."""
        return conv(x)

    def pointwise(self, conv: nn.Module, x: Tensor) -> Tensor:
        """A 1x1 convolution."""
        return conv(x)

    def query_key_value(self, layers: tuple[nn.Module, ...], tokens: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.linear(layer, tokens) for layer in layers)

    def group_norm(self, norm: nn.Module, x: Tensor, silu: bool, overwrite: bool = False) -> Tensor:
        """Normalise, and perhaps activate. With `overwrite`, the caller is done with `x`, whose memory may be used."""
        return F.silu(norm(x)) if silu else norm(x)

    def group_moments(self, norm: Any, x: Tensor) -> Tensor:
        """Each group's mean and variance, [batch, 2, groups] in fp32."""
        variance, mean = torch.var_mean(x.float().unflatten(1, (norm.num_groups, -1)), dim=(2, 3, 4), correction=0)
        return torch.stack([mean, variance], dim=1)

    def group_norm_by(self, norm: Any, x: Tensor, moments: Tensor, silu: bool) -> Tensor:
        """As `group_norm`, with given moments. No layer can do that, so this one does read the weights."""
        scale, offset = affine_of(norm, moments)[..., None, None].to(x.dtype)
        out = torch.addcmul(offset, x, scale)
        return F.silu(out, inplace=True) if silu else out

    def conv_shift_norm(self, conv: nn.Module, x: Tensor, shift: Tensor, norm: nn.Module) -> Tensor:
        """Convolve, add `shift` [batch, channels], normalise, activate."""
        return self.group_norm(norm, self.conv(conv, x) + shift[:, :, None, None], silu=True)

    def conv_add(self, conv: nn.Module, x: Tensor, residual: Tensor) -> Tensor:
        """Convolve, and add the residual."""
        return residual + self.conv(conv, x)

    def layer_norm(self, norm: nn.Module, tokens: Tensor) -> Tensor:
        return norm(tokens)

    def add_norms(self, tokens: Tensor, attended: Tensor, norm2: nn.Module, norm3: nn.Module) -> tuple[Tensor, Tensor]:
        """From self-attention's output to the residual stream and the feed-forward's input.

        The weights were trained with cross-attention skipped rather than removed. The skip returns
        its input, so `norm2` still adds to the stream.
        """
        tokens = tokens + attended
        tokens = tokens + norm2(tokens)
        return tokens, norm3(tokens)

    def geglu(self, projection: nn.Module, tokens: Tensor) -> Tensor:
        """Project to twice the width, and gate one half by the other's GELU."""
        value, gate = self.linear(projection, tokens).chunk(2, dim=-1)
        return value * F.gelu(gate)

    def upsample(self, conv: nn.Module, x: Tensor, size: tuple[int, ...]) -> Tensor:
        """Enlarge to `size` by nearest neighbour, and convolve."""
        return conv(F.interpolate(x, size=size, mode="nearest"))


def affine_of(norm: Any, moments: Tensor) -> Tensor:
    """The scale and the offset, [2, batch, channels] in fp32, that normalise a feature map with these moments."""
    weight, bias = (part.to(moments).view(norm.num_groups, -1) for part in (norm.weight, norm.bias))
    scale = (moments[:, 1, :, None] + norm.eps).rsqrt_() * weight
    return torch.stack([scale, torch.addcmul(bias, moments[:, 0, :, None], scale, value=-1)]).flatten(2)


PLAIN = Kernels()
