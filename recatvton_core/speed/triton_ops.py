"""The Triton programs behind `fused.py`. Tensors are dense with channels last; arithmetic is fp32."""

from typing import TypeAlias

import triton
import triton.language as tl

Pointer: TypeAlias = tl.tensor
Int: TypeAlias = tl.tensor
Float: TypeAlias = tl.tensor


@triton.jit
def channel_sums(
    x: Pointer, sums: Pointer, pixels: Int, span: Int, C: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    """Per channel, the sum and the sum of squares over one span of pixels, taken about the first pixel."""
    part, image = tl.program_id(1), tl.program_id(2).to(tl.int64)
    channel = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    x += image * pixels * C
    pivot = tl.load(x + channel, channel < C).to(tl.float32)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    squares = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, span, ROWS):
        row = part * span + start + tl.arange(0, ROWS)
        inside = (row < pixels)[:, None] & (channel < C)[None, :]
        value = tl.load(x + row[:, None] * C + channel[None, :], inside).to(tl.float32)
        value = tl.where(inside, value - pivot[None, :], 0.0)
        total += value
        squares += value * value
    sums += (image * tl.num_programs(1) + part) * 2 * C + channel
    tl.store(sums, tl.sum(total, 0), channel < C)
    tl.store(sums + C, tl.sum(squares, 0), channel < C)


@triton.jit
def group_affine(
    x: Pointer,
    sums: Pointer,
    shift: Pointer,
    weight: Pointer,
    bias: Pointer,
    affine: Pointer,
    moments: Pointer,
    pixels: Int,
    parts: Int,
    eps: Float,
    C: tl.constexpr,
    GROUP: tl.constexpr,
    PARTS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """From one group's sums to its moments, and the scale and offset per channel that normalise `x + shift`."""
    image = tl.program_id(1).to(tl.int64)
    real = tl.arange(0, COLUMNS) < GROUP
    channel = tl.program_id(0) * GROUP + tl.arange(0, COLUMNS)
    part = tl.arange(0, PARTS)
    inside = (part < parts)[:, None] & real[None, :]
    sums += (image * parts + part[:, None]) * 2 * C + channel[None, :]
    mean = tl.sum(tl.load(sums, inside, 0.0), 0) / pixels
    variance = tl.sum(tl.load(sums + C, inside, 0.0), 0) / pixels - mean * mean
    moved = tl.zeros((COLUMNS,), tl.float32)
    if shift is not None:
        moved = tl.load(shift + image * C + channel, real, 0.0).to(tl.float32)
    mean += moved + tl.load(x + image * pixels * C + channel, real, 0.0).to(tl.float32)
    centre = tl.sum(mean, 0) / GROUP
    spread = tl.sum(tl.where(real, variance + (mean - centre) * (mean - centre), 0.0), 0) / GROUP
    scale = tl.load(weight + channel, real).to(tl.float32) * tl.rsqrt(tl.maximum(spread, 0.0) + eps)
    affine += image * 2 * C + channel
    tl.store(affine, scale, real)
    tl.store(affine + C, tl.load(bias + channel, real).to(tl.float32) + (moved - centre) * scale, real)
    moments += image * 2 * (C // GROUP) + tl.program_id(0)
    tl.store(moments, centre)
    tl.store(moments + C // GROUP, tl.maximum(spread, 0.0))


@triton.jit
def moments_affine(
    moments: Pointer,
    weight: Pointer,
    bias: Pointer,
    affine: Pointer,
    eps: Float,
    C: tl.constexpr,
    GROUP: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """From one group's mean and variance to the scale and offset per channel."""
    image = tl.program_id(1).to(tl.int64)
    real = tl.arange(0, COLUMNS) < GROUP
    channel = tl.program_id(0) * GROUP + tl.arange(0, COLUMNS)
    moments += image * 2 * (C // GROUP) + tl.program_id(0)
    scale = tl.load(weight + channel, real).to(tl.float32) * tl.rsqrt(tl.load(moments + C // GROUP) + eps)
    affine += image * 2 * C + channel
    tl.store(affine, scale, real)
    tl.store(affine + C, tl.load(bias + channel, real).to(tl.float32) - tl.load(moments) * scale, real)


@triton.jit
def apply_affine(
    x: Pointer,
    affine: Pointer,
    out: Pointer,
    pixels: Int,
    C: tl.constexpr,
    SILU: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Scale and offset each channel, and perhaps apply SiLU."""
    blocks: tl.constexpr = (C + COLUMNS - 1) // COLUMNS
    image = tl.program_id(1).to(tl.int64)
    channel = tl.program_id(0) % blocks * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.program_id(0) // blocks * ROWS + tl.arange(0, ROWS)
    inside = (row < pixels)[:, None] & (channel < C)[None, :]
    at = (image * pixels + row[:, None]) * C + channel[None, :]
    affine += image * 2 * C + channel
    value = tl.load(x + at, inside).to(tl.float32) * tl.load(affine, channel < C)[None, :]
    value += tl.load(affine + C, channel < C)[None, :]
    if SILU:
        value *= tl.sigmoid(value)
    tl.store(out + at, value, inside)


@triton.jit
def add_bias_residual(
    x: Pointer, bias: Pointer, residual: Pointer, count: Int, C: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    """Add a convolution's bias and the residual to `x`, in place."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < count).to(tl.float32) + tl.load(residual + at, at < count).to(tl.float32)
    tl.store(x + at, value + tl.load(bias + at % C).to(tl.float32), at < count)


@triton.jit
def _normalised(
    value: tl.tensor, weight: Pointer, bias: Pointer, eps: Float, C: tl.constexpr, COLUMNS: tl.constexpr
) -> tl.tensor:
    channel = tl.arange(0, COLUMNS)[None, :]
    centred = tl.where(channel < C, value - tl.sum(value, 1)[:, None] / C, 0.0)
    unit = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / C + eps)
    return unit * tl.load(weight + channel, channel < C, 0.0) + tl.load(bias + channel, channel < C, 0.0)


@triton.jit
def layer_norms(
    tokens: Pointer,
    attended: Pointer,
    skip_weight: Pointer,
    skip_bias: Pointer,
    weight: Pointer,
    bias: Pointer,
    out: Pointer,
    count: Int,
    eps: Float,
    C: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """A LayerNorm. Given `attended`, first add it and the skip's norm, and leave that stream in `attended`."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channel = tl.arange(0, COLUMNS)[None, :]
    at, inside = row * C + channel, (row < count) & (channel < C)
    value = tl.load(tokens + at, inside, 0.0).to(tl.float32)
    if attended is not None:
        value += tl.load(attended + at, inside, 0.0).to(tl.float32)
        value += _normalised(value, skip_weight, skip_bias, eps, C, COLUMNS)
        tl.store(attended + at, value, inside)
    tl.store(out + at, _normalised(value, weight, bias, eps, C, COLUMNS), inside)


@triton.jit
def geglu(x: Pointer, out: Pointer, count: Int, C: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """The first half of each row, times the GELU of its second half."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x += at // C * 2 * C + at % C
    gate = tl.load(x + C, at < count).to(tl.float32)
    gate *= 0.5 + 0.5 * tl.erf(gate * 0.7071067811865476)
    tl.store(out + at, tl.load(x, at < count).to(tl.float32) * gate, at < count)
