"""Other projects' names for the UNet's parameters, and what their files say of its sizes."""

import math
import re
from typing import Any

from ..errors import TryOnError
from ..model.config import INPUT_CHANNELS, Architecture
from .tensorfile import Shapes

LDM_PREFIX = "model.diffusion_model."
CATVTON_KEY = re.compile(r"\d+\.to_(q|k|v|out\.0)\.(weight|bias)")
TEXT_WIDTH = 768

# diffusers options that change the computation and leave the parameters' shapes alone.
_ASSUMED = {
    "act_fn": "silu",
    "center_input_sample": False,
    "downsample_padding": 1,
    "flip_sin_to_cos": True,
    "freq_shift": 0,
    "mid_block_scale_factor": 1,
    "norm_eps": 1e-5,
    "resnet_out_scale_factor": 1.0,
}
_LDM_RESIDUAL = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "time_emb_proj": "emb_layers.1",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "conv_shortcut": "skip_connection",
}


def require_try_on_inputs(shapes: Shapes) -> None:
    """Refuse a network that cannot take the try-on canvas, and say what it is instead."""
    if any(name.startswith(("add_embedding.", "label_emb.")) for name in shapes):
        raise TryOnError("It is an SDXL model. Try-on needs SD 1.5 inpainting weights trained for it.")
    if any("lora" in name for name in shapes):
        raise TryOnError("It is a LoRA. Apply it to a try-on checkpoint with --lora, or a LoRA loader.")
    if any(name.startswith("decoder.") for name in shapes):
        raise TryOnError("It is a VAE, not a UNet.")
    first = shapes.get("conv_in.weight") or shapes.get("input_blocks.0.0.weight")
    if first is None or len(first) != 4:
        raise TryOnError("It is not a Stable Diffusion UNet, nor CatVTON's attention weights.")
    if first[1] != INPUT_CHANNELS:
        kind = {4: "a text-to-image model", 8: "an image-editing model, such as CatVTON-MaskFree's base"}
        raise TryOnError(
            f"It takes {first[1]} input channels, so it is {kind.get(first[1], 'another kind of model')}. "
            f"Try-on needs SD 1.5 inpainting weights, which take {INPUT_CHANNELS}."
        )


def diffusers_architecture(shapes: Shapes, config: dict[str, Any]) -> Architecture:
    """The sizes of a diffusers UNet.

    Heads and groups leave no trace in its shapes: they are the config's, or SD 1.5's.
    """
    for option, assumed in _ASSUMED.items():
        if config.get(option, assumed) != assumed:
            raise TryOnError(f"Its config sets {option} to {config[option]!r}; only SD 1.5's {assumed!r} works.")
    levels = range(_count(shapes, "down_blocks.{}.resnets.0.conv1.bias"))
    return Architecture(
        widths=tuple(math.prod(shapes[f"down_blocks.{level}.resnets.0.conv1.bias"]) for level in levels),
        attention=tuple(f"down_blocks.{level}.attentions.0.norm.bias" in shapes for level in levels),
        layers=_count(shapes, "down_blocks.0.resnets.{}.conv1.bias"),
        heads=config.get("attention_head_dim", Architecture.heads),  # diffusers' misnomer for the number of heads
        groups=config.get("norm_num_groups", Architecture.groups),
    )


def diffusers_config(architecture: Architecture) -> dict[str, Any]:
    """The arguments of the `UNet2DConditionModel` that has this architecture."""
    kinds = ["CrossAttn" if attends else "" for attends in architecture.attention]
    return {
        "_class_name": "UNet2DConditionModel",
        "in_channels": INPUT_CHANNELS,
        "block_out_channels": list(architecture.widths),
        "down_block_types": [f"{kind}DownBlock2D" for kind in kinds],
        "up_block_types": [f"{kind}UpBlock2D" for kind in reversed(kinds)],
        "layers_per_block": architecture.layers,
        "attention_head_dim": architecture.heads,
        "norm_num_groups": architecture.groups,
        "cross_attention_dim": TEXT_WIDTH,
    }


def ldm_architecture(shapes: Shapes) -> Architecture:
    """The sizes of a single-file UNet. It has no config, so it must have SD 1.5's layout, at whatever widths."""
    firsts = [shapes.get(f"input_blocks.{block}.0.in_layers.2.bias") for block in (1, 4, 7, 10)]
    if not all(firsts):
        raise TryOnError("It is a single-file model without SD 1.5's four levels.")
    return Architecture(widths=tuple(shape[0] for shape in firsts if shape))


def ldm_name(name: str, architecture: Architecture) -> str:
    """One of our parameters' names in the single-file layout."""
    match name.split("."):
        case ["time_embedding", layer, kind]:
            return f"time_embed.{0 if layer == 'linear_1' else 2}.{kind}"
        case [layer, kind]:
            return {"conv_in": "input_blocks.0.0", "conv_norm_out": "out.0", "conv_out": "out.2"}[layer] + f".{kind}"
        case ["mid_block", part, index, *rest]:
            block = f"middle_block.{2 * int(index) if part == 'resnets' else 1}"
        case [side, level, part, index, *rest]:
            first = int(level) * (architecture.layers + 1)
            if part == "downsamplers":
                return f"input_blocks.{first + architecture.layers + 1}.0.op.{rest[-1]}"
            place = 1 if part == "attentions" else 0  # within its numbered block
            if part == "upsamplers":
                place = 2 if architecture.attention[-1 - int(level)] else 1
                block = f"output_blocks.{first + architecture.layers}.{place}"
            elif side == "down_blocks":
                block = f"input_blocks.{first + int(index) + 1}.{place}"
            else:
                block = f"output_blocks.{first + int(index)}.{place}"
    if part == "resnets":
        rest[0] = _LDM_RESIDUAL[rest[0]]
    return ".".join([block, *rest])


def catvton_names(ours: Shapes) -> dict[str, str]:
    """CatVTON's name for each of our self-attention parameters.

    It numbers the layers in eights: down, up, then the middle.
    """
    layers = [name.removesuffix("to_q.weight") for name in ours if name.endswith("attn1.to_q.weight")]
    layers.sort(key=lambda layer: layer.startswith("mid_block"))
    return {
        name: f"{8 * number}.{name.removeprefix(layer)}"
        for number, layer in enumerate(layers)
        for name in ours
        if name.startswith(layer)
    }


def _count(shapes: Shapes, pattern: str) -> int:
    count = 0
    while pattern.format(count) in shapes:
        count += 1
    return count
