"""SD 1.5's inpainting UNet without its cross-attention layers."""

from typing import Any

import torch
from torch import Tensor, nn

from .config import INPUT_CHANNELS, LATENT_CHANNELS, Architecture
from .kernels import PLAIN, Kernels
from .layers import Factory, Level, TimeEmbedding


class UNet(nn.Module):
    """Predicts the noise in a canvas. `operations` supplies the layers' classes, so that a host may give its own."""

    def __init__(
        self,
        architecture: Architecture,
        operations: Any = nn,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        make = Factory(architecture, operations, {"device": device, "dtype": dtype})
        self.architecture = architecture
        layers, widths = architecture.layers, architecture.widths
        levels = list(enumerate(zip(widths, architecture.attention, strict=True)))

        self.time_embedding = TimeEmbedding(make)
        self.conv_in = make.conv(INPUT_CHANNELS, widths[0])
        skips = [widths[0]]
        self.down_blocks = nn.ModuleList()
        for depth, (width, attends) in levels:
            level = Level(make, [skips[-1]] + [width] * (layers - 1), width, layers if attends else 0)
            skips += [width] * layers
            if depth < len(widths) - 1:
                level.downsamplers.append(nn.ModuleDict({"conv": make.conv(width, width, stride=2)}))
                skips.append(width)
            self.down_blocks.append(level)

        below = widths[-1]
        self.mid_block = Level(make, [below, below], below, transformers=1)

        self.up_blocks = nn.ModuleList()
        for depth, (width, attends) in reversed(levels):
            inputs = [channels + skips.pop() for channels in [below] + [width] * layers]
            level = Level(make, inputs, width, layers + 1 if attends else 0)
            if depth > 0:
                level.upsamplers.append(nn.ModuleDict({"conv": make.conv(width, width)}))
            self.up_blocks.append(level)
            below = width
        self.conv_norm_out = make.group_norm(widths[0])
        self.conv_out = make.conv(widths[0], LATENT_CHANNELS)

    @property
    def dtype(self) -> torch.dtype:
        """How the weights are stored. A host may compute in another type."""
        return self.get_parameter("conv_in.weight").dtype

    def forward(self, canvas: Tensor, timestep: Tensor, kernels: Kernels = PLAIN) -> Tensor:
        """The noise [batch, 4, 2h, w] in `canvas` [batch, 9, 2h, w] at `timestep` [batch]."""
        level: Any
        time = self.time_embedding(timestep, canvas.dtype)
        x = kernels.conv(self.conv_in, canvas.contiguous(memory_format=torch.channels_last))
        skips = [x]
        for level in self.down_blocks:
            for index in range(len(level.resnets)):
                x = level(index, x, time, kernels)
                skips.append(x)
            for downsampler in level.downsamplers:
                x = downsampler.conv(x)
                skips.append(x)

        for index in range(2):
            x = self.mid_block(index, x, time, kernels)

        for level in self.up_blocks:
            for index in range(len(level.resnets)):
                x = level(index, torch.cat([x, skips.pop()], dim=1), time, kernels)
            for upsampler in level.upsamplers:
                x = kernels.upsample(upsampler.conv, x, tuple(skips[-1].shape[2:]))
        return kernels.conv(self.conv_out, kernels.group_norm(self.conv_norm_out, x, silu=True))


def parameter_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The name and shape of each parameter of such a UNet."""
    return {name: tuple(value.shape) for name, value in UNet(architecture, device="meta").state_dict().items()}


def unet_from_weights(architecture: Architecture, weights: dict[str, Tensor]) -> UNet:
    """A UNet that owns these very tensors: nothing is initialised or copied."""
    unet = UNet(architecture, device="meta")
    unet.load_state_dict(weights, assign=True)
    return unet.eval()
