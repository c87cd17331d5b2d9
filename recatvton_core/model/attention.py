"""Attention whose memory grows with the tokens, and not with their square, on every device."""

import torch
import torch.nn.functional as F
from torch import Tensor

_MOST_SCORES = 1 << 27  # in one call that is not fused: 0.5 GB in fp32


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention, in blocks where it is not fused.

    All three are [batch, heads, tokens, head size].
    """
    rows = max(1, _MOST_SCORES // (query.shape[0] * query.shape[1] * key.shape[2]))
    if rows >= query.shape[2] or is_fused(query, key, value):
        return F.scaled_dot_product_attention(query, key, value)
    return torch.cat([F.scaled_dot_product_attention(block, key, value) for block in query.split(rows, dim=2)], dim=2)


def is_fused(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """Whether PyTorch has a kernel that never holds all the scores. Apple's GPUs have none for our head sizes."""
    if not query.is_cuda:
        return query.device.type == "cpu"
    cuda = torch.backends.cuda
    call = cuda.SDPAParams(query, key, value, None, 0.0, False, False)
    return cuda.can_use_flash_attention(call) or cuda.can_use_efficient_attention(call)
