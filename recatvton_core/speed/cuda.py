"""The fast path on NVIDIA cards that needs no compiler."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..model.layers import SelfAttention
from .direct import DirectKernels

_CUDNN_FIRST = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class CudaKernels(DirectKernels):
    def adopt(self, model: nn.Module) -> None:
        """Also lay each query, key and value weight end to end. They stay three parameters, so LoRAs still apply."""
        super().adopt(model)
        for module in model.modules():
            if isinstance(module, SelfAttention):
                layers: Any = (module.to_q, module.to_k, module.to_v)
                if not _end_to_end([layer.weight for layer in layers]):
                    for layer, part in zip(layers, torch.cat([layer.weight for layer in layers]).chunk(3), strict=True):
                        layer.weight = nn.Parameter(part, requires_grad=False)

    def query_key_value(self, layers: Any, tokens: Tensor) -> tuple[Tensor, ...]:
        first = layers[0].weight
        joined = first.as_strided((3 * len(first), first.shape[1]), first.stride())
        return F.linear(tokens, joined).chunk(3, dim=-1)

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if torch.cuda.get_device_capability(query.device)[0] != 9:  # measured on Hopper; elsewhere PyTorch chooses
            return super().attention(query, key, value)
        with sdpa_kernel(_CUDNN_FIRST, set_priority=True):
            return super().attention(query, key, value)

    def group_norm(self, norm: Any, x: Tensor, silu: bool) -> Tensor:
        return self.shifted_norm(norm, x, None, silu)

    def conv_shift_norm(self, conv: Any, x: Tensor, shift: Tensor, norm: nn.Module) -> Tensor:
        """The bias and the shift are constant per channel, so they only move the statistics: no pass adds them."""
        return self.shifted_norm(norm, unbiased(conv, x), shift + conv.bias, silu=True)

    def shifted_norm(self, norm: Any, x: Tensor, shift: Tensor | None, silu: bool) -> Tensor:
        """PyTorch's GroupNorm transposes channels-last input there and back. This one does not."""
        batch, groups = len(x), norm.num_groups
        variance, mean = torch.var_mean(x, dim=(2, 3), correction=0)
        mean = mean.float() if shift is None else mean.float() + shift
        between, centre = torch.var_mean(mean.view(batch, groups, -1), dim=2, correction=0, keepdim=True)
        within = variance.view(batch, groups, -1).mean(dim=2, keepdim=True, dtype=torch.float32)
        scale = (between + within + norm.eps).rsqrt() * norm.weight.view(groups, -1)
        moved = -centre if shift is None else shift.view(-1, *scale.shape[1:]) - centre
        offset = torch.addcmul(norm.bias.view(groups, -1), moved, scale)
        out = torch.addcmul(offset.view(batch, -1, 1, 1).to(x.dtype), x, scale.view(batch, -1, 1, 1).to(x.dtype))
        return F.silu(out, inplace=True) if silu else out


def unbiased(conv: Any, x: Tensor) -> Tensor:
    return F.conv2d(x, conv.weight, None, conv.stride, conv.padding)


def _end_to_end(weights: list[Tensor]) -> bool:
    first = weights[0]
    return all(
        weight.is_contiguous()
        and weight.untyped_storage().data_ptr() == first.untyped_storage().data_ptr()
        and weight.storage_offset() == first.storage_offset() + index * first.numel()
        for index, weight in enumerate(weights)
    )
