import json
import shutil

import pytest
import torch
from diffusers import UNet2DConditionModel
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from benchmarks.baseline import skip_cross_attention
from recatvton_core import TryOnError
from recatvton_core.checkpoints.catalogue import DIFFUSERS_WEIGHTS
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.cli.main import main
from recatvton_core.standalone.vae import Vae
from support.models import SMALL, error, narrow_unet, save_catvton, single_file_weights, small_oracle

CPU = torch.device("cpu")


def assert_same_weights(checkpoint, unet):
    expected = {name: value for name, value in unet.state_dict().items() if ".attn2." not in name}
    found = checkpoint.read()
    assert found.keys() == expected.keys()
    assert all(torch.equal(found[name], expected[name]) for name in expected)


@pytest.mark.parametrize("layout", ["diffusers", "single-file"])
def test_catvton_over_a_base(tmp_path, layout):
    base, tuned = narrow_unet(0), narrow_unet(1)
    if layout == "diffusers":
        base.save_pretrained(path := tmp_path / "base")
    else:
        save_file(single_file_weights(base), path := tmp_path / "base.safetensors")
    attention = save_catvton(tuned, tmp_path / "vitonhd-16k-512")
    assert len(load_file(attention)) == 80
    base.load_state_dict({name: value for name, value in tuned.state_dict().items() if "attn1" in name}, strict=False)
    checkpoint = open_checkpoint(attention, path)
    assert_same_weights(checkpoint, base)
    assert (checkpoint.card.recipe, checkpoint.card.licence) == ("catvton", "CC BY-NC-SA 4.0")


def test_convert_and_inspect(tmp_path, capsys):
    out = tmp_path / "mine.safetensors"
    command = ["convert", str(SMALL), "--out", str(out), "--size", "96x128", "--categories", "dress", "--licence", "X"]
    assert main(command) == 0
    assert_same_weights(open_checkpoint(out), small_oracle())
    capsys.readouterr()
    assert main(["inspect", str(out), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts[key] for key in ("size", "categories", "licence", "heads")] == ["96x128", ["dress"], "X", 2]
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


@torch.no_grad()
def test_diffusers_loads_our_export(tmp_path):
    assert main(["convert", str(SMALL), "--out", str(tmp_path / "unet"), "--layout", "diffusers"]) == 0
    exported, report = UNet2DConditionModel.from_pretrained(tmp_path / "unet", output_loading_info=True)
    assert not any(report.values())
    canvas = torch.randn(1, 9, 16, 8)
    assert error(skip_cross_attention(exported)(canvas, 5, None).sample, small_oracle()(canvas, 5, None).sample) < 1e-6


def test_weights_arrive_at_the_working_precision():
    assert {value.dtype for value in open_checkpoint(SMALL).read(torch.bfloat16).values()} == {torch.bfloat16}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "LFS pointer"),
        (b"\n<!DOCTYPE html><html>Access denied</html>", "web page"),
        ((SMALL / DIFFUSERS_WEIGHTS).read_bytes()[:-100], "cut off"),
        (b"", "cut off"),
        (b"hello, world, hello", "not a safetensors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_a_file_is(tmp_path, content, message):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(TryOnError, match=f"model.safetensors.*{message}"):
        open_checkpoint(tmp_path / "model.safetensors")


def test_pickles_are_not_read(tmp_path):
    torch.save({"a": torch.zeros(1)}, tmp_path / "model.ckpt")
    with pytest.raises(TryOnError, match="pickle"):
        open_checkpoint(tmp_path / "model.ckpt")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"in_channels": 4}, "4 input channels.*text-to-image"),
        ({"in_channels": 8}, "MaskFree"),
        (
            {
                "addition_embed_type": "text_time",
                "addition_time_embed_dim": 8,
                "projection_class_embeddings_input_dim": 8,
            },
            "SDXL",
        ),
        ({"use_linear_projection": True}, "wrong shape.*proj_in"),
        ({"flip_sin_to_cos": False}, "flip_sin_to_cos"),
    ],
)
def test_says_what_another_model_is(tmp_path, config, message):
    narrow_unet(**config).save_pretrained(tmp_path)
    with pytest.raises(TryOnError, match=message):
        open_checkpoint(tmp_path)


def test_the_untrained_base_is_refused(tmp_path):
    save_file(single_file_weights(narrow_unet()), tmp_path / "inpaint.safetensors")
    shutil.copytree(SMALL, tmp_path / "pipeline" / "unet")
    (tmp_path / "pipeline" / "text_encoder").mkdir()
    for source in (tmp_path / "inpaint.safetensors", tmp_path / "pipeline"):
        with pytest.raises(TryOnError, match="not trained for try-on"):
            open_checkpoint(source)
    with pytest.raises(TryOnError, match="cannot do try-on"):
        open_checkpoint("sd15-inpainting")


def test_mask_free_weights_are_refused(tmp_path):
    with pytest.raises(TryOnError, match="MaskFree"):
        open_checkpoint(save_catvton(narrow_unet(), tmp_path / "CatVTON-MaskFree" / "mix-48k-1024"), SMALL)


def test_a_newer_format_is_refused(tmp_path):
    save_file(
        load_file(SMALL / DIFFUSERS_WEIGHTS), tmp_path / "new.safetensors", {"recatvton": '{"format_version": 9}'}
    )
    with pytest.raises(TryOnError, match="format version 9"):
        open_checkpoint(tmp_path / "new.safetensors")


@given(st.data())
def test_any_damage_to_the_tensors_is_refused(tmp_path_factory, data):
    weights = load_file(SMALL / DIFFUSERS_WEIGHTS)
    name = data.draw(st.sampled_from([name for name in weights if ".attn2." not in name]))
    damage = data.draw(st.sampled_from(["drop", "rename", "cut", "scalar"]))
    value = weights.pop(name)
    weights |= {"drop": {}, "rename": {name + "x": value}, "cut": {name: value[1:]}, "scalar": {name: value.sum()}}[
        damage
    ]
    folder = tmp_path_factory.getbasetemp() / "damaged"
    shutil.copytree(SMALL, folder, dirs_exist_ok=True)
    save_file(weights, folder / DIFFUSERS_WEIGHTS)
    with pytest.raises(TryOnError, match="Cannot use"):
        open_checkpoint(folder)


def test_wrong_vaes_are_refused(tmp_path, vae_path):
    weights = load_file(vae_path)
    other_space = weights | {"quant_conv.weight": -weights["quant_conv.weight"]}
    sixteen = weights | {"decoder.conv_in.weight": torch.zeros(512, 16, 3, 3)}
    for tensors, message in ((other_space, "as SDXL's do"), (sixteen, "not an SD 1.5 VAE")):
        save_file(tensors, tmp_path / "vae.safetensors")
        with pytest.raises(TryOnError, match=message):
            Vae.load(tmp_path / "vae.safetensors", torch.float32, CPU)
    with pytest.raises(TryOnError, match="not a VAE"):
        Vae.load(SMALL, torch.float32, CPU)
    with pytest.raises(TryOnError, match="It is a VAE"):
        open_checkpoint(vae_path)
