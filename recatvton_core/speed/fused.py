"""The compiled path: each normalisation and its neighbours in one pass over memory. Triton caches it on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from ..errors import announce_wait
from . import triton_ops as ops
from .cuda import CudaKernels, unbiased

_ROWS, _COLUMNS, _BLOCK = 32, 64, 2048


@cache
def _announce() -> None:
    announce_wait("The first picture at each size waits while Triton's kernels compile. They are kept on disk.")


class FusedKernels(CudaKernels):
    """The NVIDIA kernels, with Triton's programs for the steps between the matrix products."""

    def __init__(self) -> None:
        super().__init__()
        _announce()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Let cuDNN time its algorithms when it first meets a shape. The flag is back as it was after each step."""
        before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = before

    def conv_shift_norm(self, conv: Any, x: Tensor, shift: Tensor, norm: Any) -> Tensor:
        """As the plain one. The bias and the shift are constant per channel, so they only move the statistics."""
        return self.group_norm(norm, unbiased(conv, x), silu=True, overwrite=True, shift=shift + conv.bias)

    def group_norm(
        self, norm: Any, x: Tensor, silu: bool, overwrite: bool = False, shift: Tensor | None = None
    ) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        affine, _ = _statistics(norm, x, shift)
        return _transformed(x, affine, silu, x if overwrite else torch.empty_like(x))

    def group_moments(self, norm: Any, x: Tensor) -> Tensor:
        return _statistics(norm, x.contiguous(memory_format=torch.channels_last), None)[1]

    def group_norm_by(self, norm: Any, x: Tensor, moments: Tensor, silu: bool) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        batch, channels = x.shape[:2]
        affine, group = x.new_empty((batch, 2, channels), dtype=torch.float32), channels // norm.num_groups
        tensors = (moments.contiguous(), norm.weight, norm.bias, affine)
        _launch(
            ops.moments_affine, (norm.num_groups, batch), *tensors, norm.eps, channels, group, next_power_of_2(group)
        )
        return _transformed(x, affine, silu, torch.empty_like(x))

    def conv_add(self, conv: Any, x: Tensor, residual: Tensor) -> Tensor:
        out, residual = (part.contiguous(memory_format=torch.channels_last) for part in (unbiased(conv, x), residual))
        _launch(
            ops.add_bias_residual,
            (cdiv(out.numel(), _BLOCK),),
            out,
            conv.bias,
            residual,
            out.numel(),
            out.shape[1],
            _BLOCK,
        )
        return out

    def layer_norm(self, norm: Any, tokens: Tensor) -> Tensor:
        return _layer_norms(tokens, (None, None, None), norm)

    def add_norms(self, tokens: Tensor, attended: Tensor, norm2: Any, norm3: Any) -> tuple[Tensor, Tensor]:
        attended = attended.contiguous()
        return attended, _layer_norms(tokens, (attended, norm2.weight, norm2.bias), norm3)

    def geglu(self, projection: Any, tokens: Tensor) -> Tensor:
        both = self.linear(projection, tokens)
        out = both.new_empty((*both.shape[:-1], both.shape[-1] // 2))
        _launch(ops.geglu, (cdiv(out.numel(), _BLOCK),), both, out, out.numel(), out.shape[-1], _BLOCK)
        return out


def _statistics(norm: Any, x: Tensor, shift: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each channel's scale and offset, and each group's mean and variance."""
    batch, channels, height, width = x.shape
    pixels, group = height * width, channels // norm.num_groups
    columns = next_power_of_2(group)
    most_parts = min(256, max(1, 4096 // columns))
    span = _ROWS * cdiv(pixels, _ROWS * most_parts)
    parts, blocks = cdiv(pixels, span), cdiv(channels, _COLUMNS)
    sums = x.new_empty((batch, parts, 2, channels), dtype=torch.float32)
    affine = x.new_empty((batch, 2, channels), dtype=torch.float32)
    moments = x.new_empty((batch, 2, norm.num_groups), dtype=torch.float32)
    shift = None if shift is None else shift.expand(batch, channels).contiguous()
    _launch(ops.channel_sums, (blocks, parts, batch), x, sums, pixels, span, channels, _ROWS, _COLUMNS)
    tensors = (x, sums, shift, norm.weight, norm.bias, affine, moments)
    sizes = (channels, group, most_parts, columns)
    _launch(ops.group_affine, (norm.num_groups, batch), *tensors, pixels, parts, norm.eps, *sizes)
    return affine, moments


def _transformed(x: Tensor, affine: Tensor, silu: bool, out: Tensor) -> Tensor:
    batch, channels, height, width = x.shape
    grid = (cdiv(channels, _COLUMNS) * cdiv(height * width, _ROWS), batch)
    _launch(ops.apply_affine, grid, x, affine, out, height * width, channels, silu, _ROWS, _COLUMNS)
    return out


def _layer_norms(tokens: Tensor, skip: tuple[Tensor | None, ...], norm: Any) -> Tensor:
    """Launch `layer_norms`. `skip` is attention's output and the skip's norm, or three Nones."""
    tokens = tokens.contiguous()
    out = torch.empty_like(tokens)
    channels = tokens.shape[-1]
    count, columns = tokens.numel() // channels, next_power_of_2(channels)
    rows = max(1, _BLOCK // columns)
    _launch(
        ops.layer_norms,
        (cdiv(count, rows),),
        tokens,
        *skip,
        norm.weight,
        norm.bias,
        out,
        count,
        norm.eps,
        channels,
        rows,
        columns,
    )
    return out


def _launch(program: Any, grid: tuple[int, ...], *arguments: Any) -> None:
    if not (arguments[0].is_cuda and torch.cuda.is_current_stream_capturing()):
        program[grid](*arguments)
        return
    # Under ComfyUI's allocator, memory in a graph is not mapped until replay, and Triton refuses such tensors.
    addresses = (each.data_ptr() if isinstance(each, Tensor) else each for each in arguments)
    program.warmup(*arguments, grid=grid)[(*grid, 1, 1)[:3]](*addresses)
