"""The fast path on x86 processors: route the work through oneDNN, which PyTorch's defaults often miss."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .direct import DirectKernels

_SCORES = 3 << 20  # attention scores per block: few enough to stay in the cache


def has_fast_bf16() -> bool:
    """Whether the processor multiplies bf16 natively. Elsewhere it is emulated, and slower than fp32."""
    probes = (getattr(torch.cpu, name, None) for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"))
    return any(probe() for probe in probes if probe)


def has_avx(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def attention_by_products(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention as plain matrix products, in blocks.

    PyTorch's fused kernel gains nothing from bf16 on these processors.
    """
    queries = (query * query.shape[3] ** -0.5).flatten(0, 1).contiguous()
    keys, values = key.flatten(0, 1).contiguous(), value.flatten(0, 1).contiguous()
    attended = torch.empty_like(queries)
    rows = max(64, _SCORES // key.shape[2])
    for head in range(len(queries)):
        for block, out in zip(queries[head].split(rows), attended[head].split(rows), strict=True):
            torch.mm((block @ keys[head].T).softmax(dim=1), values[head], out=out)
    return attended.view(query.shape)


def linear_by_convolution(tokens: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer as a 1x1 convolution, which goes to oneDNN. A matrix product goes to MKL, which is slow on AMD."""
    rows = tokens.unsqueeze(1).permute(0, 3, 1, 2)
    return F.conv2d(rows, weight[:, :, None, None], bias).permute(0, 2, 3, 1).squeeze(1)


class CpuTransformer(TorchFunctionMode):
    """A context in which another library's transformer uses the two functions above. It must mask no attention."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is F.scaled_dot_product_attention and arguments[0].dtype == torch.bfloat16:
            return attention_by_products(*arguments[:3])
        if function is F.linear and arguments[0].dtype == torch.float32:
            return linear_by_convolution(*arguments)
        return function(*arguments, **(options or {}))


class CpuKernels(DirectKernels):
    """The kernels for x86 processors with AVX."""

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if query.dtype != torch.bfloat16 or key.shape[2] < 1024:
            return super().attention(query, key, value)
        return attention_by_products(query, key, value)

    def group_moments(self, norm: Any, x: Tensor) -> Tensor:
        """The moments in fp32, from PyTorch's own group norm. That is several times faster than `var_mean`."""
        x = x.contiguous(memory_format=torch.channels_last)
        (batch, channels, height, width), ones = x.shape, torch.ones(x.shape[1])
        _, mean, reciprocal = torch.native_group_norm(
            x, ones, ones, batch, channels, height * width, norm.num_groups, norm.eps
        )
        return torch.stack([mean, reciprocal**-2 - norm.eps], dim=1)

    def linear(self, layer: Any, tokens: Tensor) -> Tensor:
        return linear_by_convolution(tokens, layer.weight, layer.bias)

    def pointwise(self, conv: Any, x: Tensor) -> Tensor:
        return conv(x)
