"""Checkpoints as other projects write them."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from benchmarks.baseline import random_unet, skip_cross_attention

ROOT = Path(__file__).parents[2]
SMALL = ROOT / "tests/data/conformance/unet"
TRACES = ROOT / "tests/data/conformance/traces.safetensors"
RUNS = {
    "ddim_50_eta1": {"preset": "paper"},
    "ddim_50_eta0": {"preset": "paper", "eta": 0.0},
    "ddim_30_eta0": {"preset": "paper", "steps": 30, "eta": 0.0},
    "ddim_20_eta0_unguided": {"preset": "paper", "steps": 20, "eta": 0.0, "guidance": 1.0},
    "dpmpp_25": {"preset": "fast"},
    "unipc_30": {"preset": "fast", "sampler": "unipc", "steps": 30},
}


def traces():
    return load_file(TRACES)


def error(found, expected):
    return float((found.double() - expected.double()).norm() / expected.double().norm())


def small_oracle():
    from diffusers import UNet2DConditionModel

    return skip_cross_attention(UNet2DConditionModel.from_pretrained(SMALL))


def narrow_unet(seed=0, **config):
    """SD 1.5's layout, heads and groups at the smallest widths that they allow."""
    return random_unet(seed, **{"block_out_channels": (32, 32, 64, 64), "cross_attention_dim": 8} | config)


def save_catvton(unet, folder):
    """As CatVTON does: accelerate saves a list of the self-attention layers and everything inside them."""
    from accelerate import Accelerator

    for layer in (module for name, module in list(unet.named_modules()) if name.endswith("attn1")):
        layer.set_processor(torch.nn.Identity())  # CatVTON's processors are modules, and so take a number each
    layers = torch.nn.ModuleList(module for name, module in unet.named_modules() if "attn1" in name)
    Accelerator(cpu=True).save_model(layers, folder / "attention")
    return folder / "attention" / "model.safetensors"


def single_file_weights(unet):
    """The LDM layout. Its names are written out here, and diffusers' own converter must map them back."""
    from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint

    from recatvton_core.checkpoints.foreign import ldm_name
    from recatvton_core.model.config import Architecture

    weights = unet.state_dict()
    renamed = {"model.diffusion_model." + ldm_name(name, Architecture()): value for name, value in weights.items()}
    back = convert_ldm_unet_checkpoint(dict(renamed), unet.config)
    assert back.keys() == weights.keys()
    assert all(back[name] is value for name, value in weights.items())
    return renamed | {"cond_stage_model.transformer.text_model.final_layer_norm.bias": torch.zeros(8)}
