import pytest
import torch
from peft import LoraConfig
from peft.utils import get_peft_model_state_dict
from safetensors.torch import save_file

from recatvton_core import TryOnError
from recatvton_core.checkpoints.loading import open_checkpoint
from support.models import SMALL, error, small_oracle


@pytest.fixture(scope="module")
def adapter():
    """peft's tensors, on layers for text too, and the weights that peft merges them into at half strength."""
    torch.manual_seed(0)
    unet = small_oracle()
    unet.add_adapter(
        LoraConfig(r=2, lora_alpha=2, target_modules=["to_q", "proj_in", "conv1"], init_lora_weights=False)
    )
    tensors = {name: value.contiguous() for name, value in get_peft_model_state_dict(unet).items()}
    unet.fuse_lora(lora_scale=0.5)
    unet.unload_lora()
    return tensors, unet.state_dict()


def as_kohya(tensors):
    """With alpha at twice the rank, and a text encoder's layer."""
    named = {"lora_te_text_model_encoder_layers_0_mlp_fc1.alpha": torch.tensor(1.0)}
    for name, value in tensors.items():
        layer, part = name.removesuffix(".weight").rsplit(".", 1)
        key = "lora_unet_" + layer.replace(".", "_")
        named |= {f"{key}.lora_{'down' if part == 'lora_A' else 'up'}.weight": value, f"{key}.alpha": torch.tensor(4.0)}
    return named


@pytest.mark.parametrize("layout", ["kohya", "diffusers"])
def test_it_merges_as_peft_does(adapter, tmp_path, layout):
    tensors, expected = adapter
    named = as_kohya(tensors) if layout == "kohya" else {f"unet.{name}": value for name, value in tensors.items()}
    save_file(named, tmp_path / "a.safetensors")
    plain = open_checkpoint(SMALL)
    merged = plain.with_loras([f"{tmp_path}/a.safetensors:{0.25 if layout == 'kohya' else 0.5}"]).read(torch.float32)
    assert max(error(value, expected[name]) for name, value in merged.items()) < 1e-5
    assert max(error(value, expected[name]) for name, value in plain.read().items()) > 0.05


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"lora_unet_conv_out.hada_w1_a": (2, 2)}, "no plain LoRA"),
        (
            {"lora_unet_conv_out.lora_down.weight": (2, 99, 3, 3), "lora_unet_conv_out.lora_up.weight": (4, 2)},
            "not fit",
        ),
        ({"lora_te_a.lora_down.weight": (2, 2)}, "only layers for text"),
    ],
)
def test_what_cannot_be_applied_is_refused(tmp_path, tensors, message):
    save_file({name: torch.ones(shape) for name, shape in tensors.items()}, tmp_path / "a.safetensors")
    with pytest.raises(TryOnError, match=message):
        open_checkpoint(SMALL).with_loras([tmp_path / "a.safetensors"]).read()
