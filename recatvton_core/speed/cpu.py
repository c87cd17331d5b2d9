"""The fast path on x86 processors: route the work through oneDNN, which PyTorch's defaults often miss."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .direct import DirectKernels

_SCORES = 3 << 20  # attention scores per block: few enough to stay in the cache


def has_fast_bf16() -> bool:
    """Whether the processor multiplies bf16 natively. Elsewhere it is emulated, and slower than fp32."""
    probes = (getattr(torch.cpu, name, None) for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"))
    return any(probe() for probe in probes if probe)


class CpuKernels(DirectKernels):
    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """PyTorch's fused attention gains nothing from bf16 on these processors; plain products do."""
        tokens = query.shape[2]
        if query.dtype != torch.bfloat16 or tokens < 1024:
            return super().attention(query, key, value)
        queries = (query * query.shape[3] ** -0.5).flatten(0, 1).contiguous()
        keys, values = key.flatten(0, 1).contiguous(), value.flatten(0, 1).contiguous()
        attended = torch.empty_like(queries)
        rows = max(64, _SCORES // tokens)
        for head in range(len(queries)):
            for block, out in zip(queries[head].split(rows), attended[head].split(rows), strict=True):
                torch.mm((block @ keys[head].T).softmax(dim=1), values[head], out=out)
        return attended.view(query.shape)

    def linear(self, layer: Any, tokens: Tensor) -> Tensor:
        """As a 1x1 convolution, which goes to oneDNN; a matrix product goes to MKL, slow on AMD."""
        rows = tokens.unsqueeze(1).permute(0, 3, 1, 2)
        return F.conv2d(rows, layer.weight[:, :, None, None], layer.bias).permute(0, 2, 3, 1).squeeze(1)

    def pointwise(self, conv: Any, x: Tensor) -> Tensor:
        return conv(x)
