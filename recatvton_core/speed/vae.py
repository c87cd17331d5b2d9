"""Walk the layers of diffusers' `AutoencoderKL` with the UNet's kernels.

Besides being faster, this drops each full-size feature map as soon as it is used. Decoding sets
the peak of GPU memory, and diffusers' nested calls keep every block's input alive.
"""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from ..model.attention import attention
from ..model.kernels import Kernels


def encode(vae: Any, pixels: Tensor, kernels: Kernels) -> Tensor:
    """The posterior's mean and log variance."""
    encoder = vae.encoder
    layers = [layer for block in encoder.down_blocks for layer in (*block.resnets, *(block.downsamplers or ()))]
    return vae.quant_conv(_run(encoder, [*layers, *_middle(encoder)], pixels, kernels))


def decode(vae: Any, latents: Tensor, kernels: Kernels) -> Tensor:
    decoder = vae.decoder
    layers = [layer for block in decoder.up_blocks for layer in (*block.resnets, *(block.upsamplers or ()))]
    return _run(decoder, [*_middle(decoder), *layers], vae.post_quant_conv(latents), kernels)


def _middle(half: Any) -> list[Any]:
    first, second = half.mid_block.resnets
    return [first, *filter(None, half.mid_block.attentions), second]


def _attend(layer: Any, x: Tensor) -> Tensor:
    """One head over every pixel."""
    tokens = layer.group_norm(x).flatten(2).transpose(1, 2)[:, None]
    attended = layer.to_out[0](attention(layer.to_q(tokens), layer.to_k(tokens), layer.to_v(tokens)))
    return x + attended[:, 0].transpose(1, 2).unflatten(2, x.shape[2:])


def _run(half: Any, layers: Iterable[Any], x: Tensor, kernels: Kernels) -> Tensor:
    x = half.conv_in(x)
    for layer in layers:
        kind = type(layer).__name__
        if kind == "ResnetBlock2D":
            hidden, x = x, x if layer.conv_shortcut is None else kernels.pointwise(layer.conv_shortcut, x)
            hidden = kernels.group_norm(layer.norm1, hidden, silu=True, overwrite=hidden is not x)
            hidden = layer.conv1(hidden)
            hidden = kernels.group_norm(layer.norm2, hidden, silu=True, overwrite=True)
            x = kernels.conv_add(layer.conv2, hidden, x)
            del hidden
        elif kind == "Upsample2D":
            x = kernels.upsample(layer.conv, x, (2 * x.shape[2], 2 * x.shape[3]))
        elif kind == "Attention":
            x = _attend(layer, x)
        else:
            x = layer(x)
    return half.conv_out(kernels.group_norm(half.conv_norm_out, x, silu=True))
