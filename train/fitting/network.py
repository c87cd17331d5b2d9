"""The UNet made ready to learn, and turned back into plain weights."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from recatvton_core.checkpoints.card import Card
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.model.layers import Residual, Transformer
from recatvton_core.model.unet import UNet
from recatvton_core.speed.choice import is_nvidia, require_compiler

from .settings import RANDOM, Settings

Weights = dict[str, Tensor]

_LORA_TARGETS = ["to_q", "to_k", "to_v", "to_out.0", "net.0.proj", "net.2"]
_DOWN, _UP, _FROZEN = ".lora_A.default.weight", ".lora_B.default.weight", ".base_layer"


def initial_unet(settings: Settings) -> tuple[UNet, Card]:
    """In fp32, whatever the precision of the arithmetic."""
    if settings.init != RANDOM:
        start = open_checkpoint(settings.init, settings.base, allow_untrained=True)
        return start.load(torch.float32), start.card
    unet = UNet(settings.architecture)
    for name, parameter in unet.named_parameters():
        if ".conv2." in name or ".proj_out." in name:  # every block starts as the identity
            nn.init.zeros_(parameter)
    return unet, Card()


def make_trainable(unet: UNet, settings: Settings) -> None:
    if settings.mode == "lora":
        from peft import LoraConfig, inject_adapter_in_model

        rank = settings.lora_rank
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_LORA_TARGETS), unet)
    learns = {"full": "", "attention": ".attn1.", "lora": ".lora_"}[settings.mode]
    for name, parameter in unet.named_parameters():
        parameter.requires_grad_(learns in name)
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
    """A checkpoint's names, with any LoRA merged in."""
    plain = {name.replace(_FROZEN, ""): value for name, value in weights.items() if ".lora_" not in name}
    for layer in _adapted(weights):
        plain[f"{layer}.weight"] = torch.addmm(plain[f"{layer}.weight"], weights[layer + _UP], weights[layer + _DOWN])
    return plain


def lora_weights(weights: Weights) -> Weights:
    """Under kohya's names, which ComfyUI's stock LoRA loader reads."""
    named = {}
    for layer in _adapted(weights):
        key, down = "lora_unet_" + layer.replace(".", "_"), weights[layer + _DOWN]
        named[f"{key}.lora_down.weight"], named[f"{key}.lora_up.weight"] = down, weights[layer + _UP]
        named[f"{key}.alpha"] = torch.tensor(float(len(down)))
    return named


def _adapted(weights: Weights) -> list[str]:
    return [name.removesuffix(_DOWN) for name in weights if name.endswith(_DOWN)]
