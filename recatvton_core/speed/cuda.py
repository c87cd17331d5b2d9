"""The fast path on NVIDIA cards that needs no compiler."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..model.attention import attention
from ..model.kernels import Kernels, affine_of
from ..model.layers import SelfAttention
from .direct import DirectKernels

_WIDEST_FOLD = 640  # folding the wider upsamplers too would cost 100 MB for under 1% of a step


def attention_order(capability: int) -> list[SDPBackend]:
    """The attention kernels to try.

    PyTorch tries cuDNN last. It is the fastest on Hopper, and the second where there is no flash, as on Windows.
    """
    fastest = [SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    return [*(fastest[::-1] if capability == 9 else fastest), SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def nvidia_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    with sdpa_kernel(attention_order(torch.cuda.get_device_capability(query.device)[0]), set_priority=True):
        return attention(query, key, value)


class CastingCudaKernels(Kernels):
    """The kernels for layers that must be called, because the host casts, patches or offloads their weights."""

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return nvidia_attention(query, key, value)


class CudaKernels(DirectKernels):
    """The kernels for weights that sit on an NVIDIA card in their working type."""

    smallest_own_norm = 1_500_000  # elements; below this, our many small launches cost more than they save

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
        return nvidia_attention(query, key, value)

    def geglu(self, projection: Any, tokens: Tensor) -> Tensor:
        """GEGLU as two products, so that the halves are dense and the steps after them are vectorised."""
        weights, biases = projection.weight.chunk(2), projection.bias.chunk(2)
        return F.gelu(F.linear(tokens, weights[1], biases[1])).mul_(F.linear(tokens, weights[0], biases[0]))

    def upsample(self, conv: Any, x: Tensor, size: tuple[int, ...]) -> Tensor:
        if conv.in_channels > _WIDEST_FOLD:
            return Kernels.upsample(self, conv, x, size)
        return super().upsample(conv, x, size)

    def group_norm(self, norm: Any, x: Tensor, silu: bool, overwrite: bool = False) -> Tensor:
        """Group norm in channels-last.

        PyTorch's own transposes there and back, and gives each group one thread block.
        """
        if x.numel() < self.smallest_own_norm:
            return super().group_norm(norm, x, silu)
        scale, offset = affine_of(norm, self.group_moments(norm, x))[..., None, None].to(x.dtype)
        out = torch.addcmul(offset, x, scale, out=x if overwrite else None)
        return F.silu(out, inplace=True) if silu else out

    def group_moments(self, norm: Any, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        if x.numel() < self.smallest_own_norm:
            return super().group_moments(norm, x)
        by_group = (batch, height, norm.num_groups, -1)
        count = height * width * channels // norm.num_groups
        rows = x.permute(0, 2, 3, 1)  # summing row by row first keeps the whole GPU busy
        mean = rows.sum(2, dtype=torch.float32).reshape(by_group).sum((1, 3)) / count
        length = vector_norm(vector_norm(rows, dim=2, dtype=torch.float32).reshape(by_group), dim=(1, 3))
        variance = torch.addcmul(-mean * mean, length, length, value=1 / count).clamp_(min=0)
        return torch.stack([mean, variance], dim=1)

    def conv_shift_norm(self, conv: Any, x: Tensor, shift: Tensor, norm: nn.Module) -> Tensor:
        return self.group_norm(norm, unbiased(conv, x).add_((shift + conv.bias)[:, :, None, None]), silu=True)


def unbiased(conv: Any, x: Tensor) -> Tensor:
    """A convolution without its bias. cuDNN adds that in a pass of its own, which the caller can merge with another."""
    return F.conv2d(x, conv.weight, None, conv.stride, conv.padding)


def _end_to_end(weights: list[Tensor]) -> bool:
    """Whether the weights follow each other in one block of memory."""
    first = weights[0]
    return all(
        weight.is_contiguous()
        and weight.untyped_storage().data_ptr() == first.untyped_storage().data_ptr()
        and weight.storage_offset() == first.storage_offset() + index * first.numel()
        for index, weight in enumerate(weights)
    )
