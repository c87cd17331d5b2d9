"""The UNet made ready to learn, and turned back into plain weights."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.model.layers import Residual, Transformer
from recatvton_core.model.unet import UNet
from recatvton_core.speed.choice import is_nvidia, require_compiler

from ..data.provenance import trained_on
from .settings import RANDOM, Settings

Weights = dict[str, Tensor]

_LORA_TARGETS = ["to_q", "to_k", "to_v", "to_out.0", "net.0.proj", "net.2"]
_LEARNING = {"attention": ".attn1.", "lora": ".lora_"}  # part of the names of the weights that learn
_DOWN, _UP, _FROZEN = ".lora_A.default.weight", ".lora_B.default.weight", ".base_layer"


class Start(NamedTuple):
    """The model that a run begins with."""

    unet: UNet
    card: Card
    trained_on: set[str]


def initial_unet(settings: Settings) -> Start:
    """The model that the settings start from, in fp32 whatever the precision of the arithmetic."""
    if settings.init != RANDOM:
        start = open_checkpoint(settings.init, settings.base, allow_untrained=True)
        return Start(start.load(torch.float32), start.card, trained_on(start.sources[-1][0].metadata))
    unet = UNet(settings.architecture)
    for name, parameter in unet.named_parameters():
        if ".conv2." in name or ".proj_out." in name:  # every block starts as the identity
            nn.init.zeros_(parameter)
    return Start(unet, Card(), set())


def make_trainable(unet: UNet, settings: Settings) -> None:
    """Choose which weights learn, and add any LoRA, compiling and checkpointing, in place."""
    if settings.mode == "lora":
        from peft import LoraConfig, inject_adapter_in_model

        rank = settings.lora_rank
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_LORA_TARGETS), unet)
    for name, parameter in unet.named_parameters():
        parameter.requires_grad_(settings.mode == "full" or _LEARNING[settings.mode] in name)
    unet.to(memory_format=torch.channels_last).train()

    if settings.compile and is_nvidia(device := next(unet.parameters()).device):
        require_compiler(device)
    if settings.compile:  # one graph per shape of block, with and without gradients
        torch._dynamo.config.cache_size_limit = 128
    for block in unet.modules():
        if isinstance(block, Residual | Transformer):
            forward = torch.compile(block.forward, dynamic=False) if settings.compile else block.forward
            recomputing = partial(checkpoint, forward, use_reentrant=False, preserve_rng_state=False)
            block.forward = recomputing if settings.gradient_checkpointing else forward  # type: ignore[method-assign]


def plain_weights(weights: Weights) -> Weights:
    """The weights under a checkpoint's names, with any LoRA merged in."""
    plain = {name.replace(_FROZEN, ""): value for name, value in weights.items() if ".lora_" not in name}
    for layer in _adapted(weights):
        plain[f"{layer}.weight"] = torch.addmm(plain[f"{layer}.weight"], weights[layer + _UP], weights[layer + _DOWN])
    return plain


def lora_weights(weights: Weights) -> Weights:
    """The LoRA alone, under kohya's names, which ComfyUI's stock LoRA loader reads. Empty if there is none."""
    named = {}
    for layer in _adapted(weights):
        key, down = "lora_unet_" + layer.replace(".", "_"), weights[layer + _DOWN]
        named[f"{key}.lora_down.weight"], named[f"{key}.lora_up.weight"] = down, weights[layer + _UP]
        named[f"{key}.alpha"] = torch.tensor(float(len(down)))
    return named


def _adapted(weights: Weights) -> list[str]:
    return [name.removesuffix(_DOWN) for name in weights if name.endswith(_DOWN)]
