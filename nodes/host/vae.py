"""The host's own VAE, whose encoder and decoder run on our kernels whenever its weights allow."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import comfy.model_management as management
import comfy.model_patcher
import comfy.sd
import torch
from torch import Tensor

from ...recatvton_core.checkpoints.loading import CPU
from ...recatvton_core.checkpoints.tensorfile import TensorFile
from ...recatvton_core.errors import TryOnError
from ...recatvton_core.speed.vae import Coder, Layer, Resnet, Upsampler
from .around_sampling import is_resident, layers_of
from .precision import prefers_bf16


def load_vae(path: Path, compile: bool | None) -> Any:
    """The host's VAE object for that file."""
    file = TensorFile.open(path)
    if "decoder.conv_in.weight" not in file.shapes:
        raise TryOnError(f"{path} is not an SD 1.5 VAE. Use sd-vae-ft-mse.")
    dtype = torch.bfloat16 if prefers_bf16(management.vae_device(), "vae") else None
    vae = comfy.sd.VAE(sd=file.read({name: name for name in file.shapes}, None, CPU), dtype=dtype)
    model = vae.first_stage_model
    if type(model).__name__ == "AutoencoderKL":  # any other is refused by the node that encodes
        # The classic patcher keeps the weights where our kernels can read them.
        model.to(vae.vae_dtype, memory_format=torch.channels_last)
        vae.patcher = comfy.model_patcher.ModelPatcher(model, vae.device, management.vae_offload_device())
        encoder, decoder = model.encoder, model.decoder
        encoder.forward = _tuned(encoder, [*_levels(encoder.down), *_middle(encoder)], compile)
        decoder.forward = _tuned(decoder, [*_middle(decoder), *_levels(decoder.up[::-1])], compile)
    return vae


def _tuned(half: Any, layers: list[Layer], compile: bool | None) -> Callable[..., Tensor]:
    """A `forward` for the encoder or the decoder, which uses our kernels when it can and else the stock one."""
    coder, stock = Coder(half.conv_in, layers, half.norm_out, half.conv_out, compile), half.forward

    def forward(x: Tensor, **options: Any) -> Tensor:
        readable = all(is_resident(layer, x.device) and layer.weight.dtype == x.dtype for layer in layers_of(half))
        return coder(x) if readable and not options else stock(x, **options)

    return forward


def _levels(levels: Any) -> list[Layer]:
    layers: list[Layer] = []
    for level in levels:
        layers += map(_resnet, level.block)
        if hasattr(level, "downsample"):
            layers.append(level.downsample)
        if hasattr(level, "upsample"):
            layers.append(Upsampler(level.upsample.conv))
    return layers


def _middle(half: Any) -> list[Layer]:
    return [_resnet(half.mid.block_1), lambda x: half.mid.attn_1(x.contiguous()), _resnet(half.mid.block_2)]


def _resnet(block: Any) -> Resnet:
    return Resnet(block.norm1, block.conv1, block.norm2, block.conv2, getattr(block, "nin_shortcut", None))
