"""The UNet's blocks."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import Architecture
from .kernels import Kernels


@dataclass(frozen=True)
class Factory:
    """Makes layers from `operations`: `torch.nn`, or a host's namespace of the same classes."""

    architecture: Architecture
    operations: Any
    placement: dict[str, Any]  # device and dtype

    def linear(self, inputs: int, outputs: int, bias: bool = True) -> nn.Module:
        return self.operations.Linear(inputs, outputs, bias=bias, **self.placement)

    def conv(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        return self.operations.Conv2d(inputs, outputs, size, stride=stride, padding=size // 2, **self.placement)

    def group_norm(self, width: int, eps: float = 1e-5) -> nn.Module:
        return self.operations.GroupNorm(self.architecture.groups, width, eps=eps, **self.placement)

    def layer_norm(self, width: int) -> nn.Module:
        return self.operations.LayerNorm(width, **self.placement)

    @property
    def time_width(self) -> int:
        return 4 * self.architecture.widths[0]


class TimeEmbedding(nn.Module):
    """From timesteps to the vectors that shift each residual block."""

    def __init__(self, make: Factory) -> None:
        super().__init__()
        self.half_width = make.architecture.widths[0] // 2
        self.linear_1 = make.linear(2 * self.half_width, make.time_width)
        self.linear_2 = make.linear(make.time_width, make.time_width)

    def forward(self, timestep: Tensor, dtype: torch.dtype) -> Tensor:
        """The embedding after the SiLU that every residual block would apply to it."""
        steps = torch.arange(self.half_width, dtype=torch.float32, device=timestep.device)
        angles = timestep[:, None].float() * torch.exp(-math.log(10_000) * steps / self.half_width)
        waves = torch.cat([angles.cos(), angles.sin()], dim=1).to(dtype)
        return F.silu(self.linear_2(F.silu(self.linear_1(waves))))


class Residual(nn.Module):
    """Two normalised convolutions, shifted by the timestep, beside a shortcut."""

    def __init__(self, make: Factory, inputs: int, width: int) -> None:
        super().__init__()
        self.norm1 = make.group_norm(inputs)
        self.conv1 = make.conv(inputs, width)
        self.time_emb_proj = make.linear(make.time_width, width)
        self.norm2 = make.group_norm(width)
        self.conv2 = make.conv(width, width)
        self.conv_shortcut = make.conv(inputs, width, size=1) if inputs != width else None

    def forward(self, x: Tensor, time: Tensor, kernels: Kernels) -> Tensor:
        hidden = kernels.group_norm(self.norm1, x, silu=True)
        hidden = kernels.conv_shift_norm(self.conv1, hidden, self.time_emb_proj(time), self.norm2)
        if self.conv_shortcut is not None:
            x = kernels.pointwise(self.conv_shortcut, x)
        return kernels.conv_add(self.conv2, hidden, x)


class SelfAttention(nn.Module):
    """Multi-head attention of the tokens to each other."""

    def __init__(self, make: Factory, width: int) -> None:
        super().__init__()
        self.heads = make.architecture.heads
        self.to_q = make.linear(width, width, bias=False)
        self.to_k = make.linear(width, width, bias=False)
        self.to_v = make.linear(width, width, bias=False)
        self.to_out = nn.ModuleList([make.linear(width, width)])

    def forward(self, tokens: Tensor, kernels: Kernels) -> Tensor:
        projected = kernels.query_key_value((self.to_q, self.to_k, self.to_v), tokens)
        attended = kernels.attention(*(part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in projected))
        return kernels.linear(self.to_out[0], attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """A gated layer on each token. Its odd names are those of diffusers' parameters."""

    def __init__(self, make: Factory, width: int) -> None:
        super().__init__()
        gate = nn.ModuleDict({"proj": make.linear(width, 8 * width)})
        self.net = nn.ModuleDict({"0": gate, "2": make.linear(4 * width, width)})

    def forward(self, tokens: Tensor, kernels: Kernels) -> Tensor:
        return kernels.linear(self.net["2"], kernels.geglu(self.net["0"].get_submodule("proj"), tokens))


class TransformerBlock(nn.Module):
    """Self-attention and the feed-forward layer, with what is left of cross-attention between them."""

    def __init__(self, make: Factory, width: int) -> None:
        super().__init__()
        self.norm1 = make.layer_norm(width)
        self.attn1 = SelfAttention(make, width)
        self.norm2 = make.layer_norm(width)
        self.norm3 = make.layer_norm(width)
        self.ff = FeedForward(make, width)

    def forward(self, tokens: Tensor, kernels: Kernels) -> Tensor:
        attended = self.attn1(kernels.layer_norm(self.norm1, tokens), kernels)
        tokens, normed = kernels.add_norms(tokens, attended, self.norm2, self.norm3)
        return tokens + self.ff(normed, kernels)


class Transformer(nn.Module):
    """Attention over the whole canvas: this is where the person sees the garment."""

    def __init__(self, make: Factory, width: int) -> None:
        super().__init__()
        self.norm = make.group_norm(width, eps=1e-6)
        self.proj_in = make.conv(width, width, size=1)
        self.transformer_blocks = nn.ModuleList([TransformerBlock(make, width)])
        self.proj_out = make.conv(width, width, size=1)

    def forward(self, x: Tensor, kernels: Kernels) -> Tensor:
        hidden = kernels.pointwise(self.proj_in, kernels.group_norm(self.norm, x, silu=False))
        tokens = self.transformer_blocks[0](hidden.permute(0, 2, 3, 1).flatten(1, 2), kernels)
        return x + kernels.pointwise(self.proj_out, tokens.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2))


class Level(nn.Module):
    """The blocks at one resolution: one residual block per entry of `inputs`, and `transformers` between them."""

    def __init__(self, make: Factory, inputs: list[int], width: int, transformers: int) -> None:
        super().__init__()
        self.resnets = nn.ModuleList(Residual(make, channels, width) for channels in inputs)
        self.attentions = nn.ModuleList(Transformer(make, width) for _ in range(transformers))
        self.downsamplers = nn.ModuleList()
        self.upsamplers = nn.ModuleList()

    def forward(self, index: int, x: Tensor, time: Tensor, kernels: Kernels) -> Tensor:
        """One residual block, and its transformer if it has one."""
        x = self.resnets[index](x, time, kernels)
        return self.attentions[index](x, kernels) if index < len(self.attentions) else x
