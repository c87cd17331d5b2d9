"""Run the blocks of diffusers' VAE through the UNet's kernels."""

from typing import Any

import torch
from torch import Tensor, nn

from ..model.kernels import Kernels


def tune_vae(vae: Any, kernels: Kernels) -> None:
    """Swap the blocks in place. The weights must not move afterwards."""
    vae.to(memory_format=torch.channels_last)
    for half in (vae.encoder, vae.decoder):
        for block in (*getattr(half, "down_blocks", ()), half.mid_block, *getattr(half, "up_blocks", ())):
            block.resnets = nn.ModuleList(_Residual(resnet, kernels) for resnet in block.resnets)
            if getattr(block, "upsamplers", None):
                block.upsamplers = nn.ModuleList([_Upsample(block.upsamplers[0].conv, kernels)])
        half.conv_norm_out, half.conv_act = _NormSilu(half.conv_norm_out, kernels), nn.Identity()


class _Wrapper(nn.Module):
    def __init__(self, inner: nn.Module, kernels: Kernels) -> None:
        super().__init__()
        self.inner: Any = inner
        self.kernels = kernels


class _Residual(_Wrapper):
    def forward(self, x: Tensor, temb: None = None) -> Tensor:
        block, kernels = self.inner, self.kernels
        hidden = kernels.group_norm(block.norm1, x, silu=True)
        if block.conv_shortcut is not None:
            x = kernels.pointwise(block.conv_shortcut, x)
        hidden = kernels.conv_shift_norm(block.conv1, hidden, x.new_zeros(x.shape[:2]), block.norm2)
        return kernels.conv_add(block.conv2, hidden, x)


class _Upsample(_Wrapper):
    def forward(self, x: Tensor) -> Tensor:
        return self.kernels.upsample(self.inner, x, (2 * x.shape[2], 2 * x.shape[3]))


class _NormSilu(_Wrapper):
    def forward(self, x: Tensor) -> Tensor:
        return self.kernels.group_norm(self.inner, x, silu=True)
