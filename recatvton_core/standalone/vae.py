"""SD 1.5's autoencoder, with pixels laid out as ComfyUI's are."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from ..checkpoints.loading import require_shapes
from ..checkpoints.tensorfile import TensorFile
from ..errors import TryOnError
from ..method.canvas import LATENT_SCALE, VAE_FACTOR
from ..method.conditioning import require_sd15_vae
from ..model.attention import attention
from ..speed.vae import Coder, Layer, Resnet, Upsampler
from ..tensor_batches import in_batches

SD15_CONFIG: dict[str, Any] = {
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
}
_OLD_ATTENTION = {".query.": ".to_q.", ".key.": ".to_k.", ".value.": ".to_v.", ".proj_attn.": ".to_out.0."}
_BATCH_PIXELS = {"cuda": 1 << 20}  # a GPU gains from batching small pictures; a CPU only spills its cache


class Vae:
    """diffusers' autoencoder, run on our kernels."""

    def __init__(self, model: Any, compile: bool | None = None) -> None:
        self.model = model.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        self.device, self.dtype = model.device, model.dtype
        down, up = (_layers(blocks) for blocks in (model.encoder.down_blocks, model.decoder.up_blocks))
        self._encoder = _coder(model.encoder, [*down, *_middle(model.encoder)], compile)
        self._decoder = _coder(model.decoder, [*_middle(model.decoder), *up], compile)

    @classmethod
    def load(cls, path: Path, dtype: torch.dtype, device: torch.device, compile: bool | None = None) -> "Vae":
        """Load and check a diffusers folder, or a single file with diffusers' or the original names."""
        file = TensorFile.open(path)
        if "decoder.conv_in.weight" not in file.shapes:
            raise TryOnError(f"{file.path} is not a VAE. Use sd-vae-ft-mse.")
        with torch.device("meta"):
            model = AutoencoderKL.from_config(file.config() or SD15_CONFIG)
        weights = file.read({_current_name(name): name for name in file.shapes}, dtype, device)
        try:
            if "decoder.mid.block_1.conv1.weight" in weights and "quant_conv.weight" in weights:
                from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint

                weights = convert_ldm_vae_checkpoint(weights, model.config)
            found, expected = ({k: tuple(v.shape) for k, v in each.items()} for each in (weights, model.state_dict()))
            require_shapes(found, expected, "SD 1.5's VAE")
        except (TryOnError, KeyError) as error:
            raise TryOnError(f"{file.path} is not an SD 1.5 VAE. Use sd-vae-ft-mse. {error}") from error
        model.load_state_dict(weights, assign=True)
        vae = cls(model, compile)
        require_sd15_vae(vae.encode, str(file.path))
        return vae

    def moments(self, pixels: Tensor) -> Tensor:
        """[batch, height, width, 3] in 0..1, to the posterior's mean and log variance [batch, 8, h, w], unscaled."""

        def encode(part: Tensor) -> Tensor:
            pixels = (2 * part - 1).to(self.dtype).permute(0, 3, 1, 2)
            return self.model.quant_conv(self._encoder(pixels))

        return self._batched(encode, pixels, pixels.shape[1] * pixels.shape[2])

    def encode(self, pixels: Tensor) -> Tensor:
        """Pixels to unscaled latents. They are the posterior's mean and not a sample of it, so that a seed repeats."""
        return self.moments(pixels).chunk(2, dim=1)[0]

    def decode(self, latents: Tensor) -> Tensor:
        """Scaled latents to pixels in 0..1."""

        def decode(part: Tensor) -> Tensor:
            part = (part / LATENT_SCALE).to(self.dtype, memory_format=torch.channels_last)
            return self._decoder(self.model.post_quant_conv(part)).permute(0, 2, 3, 1)

        return self._batched(decode, latents, latents.shape[2] * latents.shape[3] * VAE_FACTOR**2) / 2 + 0.5

    @torch.no_grad()
    def _batched(self, function: Callable[[Tensor], Tensor], inputs: Tensor, pixels: int) -> Tensor:
        size = max(1, _BATCH_PIXELS.get(self.device.type, 1 << 15) // pixels)
        with torch.cuda.device_of(self.model.quant_conv.weight):
            return torch.cat(in_batches(len(inputs), size, lambda rows: function(inputs[rows].to(self.device)).float()))


def _coder(half: Any, layers: list[Layer], compile: bool | None) -> Coder:
    return Coder(half.conv_in, layers, half.conv_norm_out, half.conv_out, compile)


def _layers(blocks: Any) -> list[Layer]:
    layers: list[Layer] = []
    for block in blocks:
        layers += map(_resnet, block.resnets)
        layers += getattr(block, "downsamplers", None) or ()
        layers += (Upsampler(each.conv) for each in getattr(block, "upsamplers", None) or ())
    return layers


def _middle(half: Any) -> list[Layer]:
    first, second = map(_resnet, half.mid_block.resnets)
    return [first, *(partial(_attend, each) for each in half.mid_block.attentions if each), second]


def _resnet(block: Any) -> Resnet:
    return Resnet(block.norm1, block.conv1, block.norm2, block.conv2, block.conv_shortcut)


def _attend(layer: Any, x: Tensor) -> Tensor:
    """The VAE's attention: one head over every pixel."""
    tokens = layer.group_norm(x).flatten(2).transpose(1, 2)[:, None]
    attended = layer.to_out[0](attention(layer.to_q(tokens), layer.to_k(tokens), layer.to_v(tokens)))
    return x + attended[:, 0].transpose(1, 2).unflatten(2, x.shape[2:])


def _current_name(name: str) -> str:
    for old, new in _OLD_ATTENTION.items():
        name = name.replace(old, new)
    return name
