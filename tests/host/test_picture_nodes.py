import io

import pytest
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

from benchmarks.comfyui import PACK
from recatvton_core.cli.main import main
from support import pictures
from support.figures import save_parser
from support.graphs import latents, try_on, with_pictures
from support.host import HostError, node
from support.models import error, narrow_unet, save_catvton, single_file_weights
from support.pictures import gap

NODES = (
    "ReCatLoader",
    "GarmentConcatEncode",
    "ReCatSampler",
    "LatentSplit",
    "ReCatPasteBack",
    "ReCatMask",
    "ReCatGarment",
    "ReCatFindGarment",
    "ReCatDemoPictures",
    "ReCatLoadUploads",
    "ReCatHandOver",
    "ReCatLoadPhoto",
    "ReCatJoinGarments",
)


@pytest.mark.parametrize("name", NODES)
def test_every_socket_has_a_tooltip_and_every_node_a_help_page(host, name):
    info = host.call(f"/object_info/{name}")[name]
    assert all(
        spec[1]["tooltip"] for group in ("required", "optional") for spec in info["input"].get(group, {}).values()
    )
    assert all(info["output_tooltips"])
    page = host.fetch(f"/extensions/{PACK}/docs/{name}.md").decode()
    assert all(f"`{socket}`" in page for group in ("required", "optional") for socket in info["input"].get(group, {}))


def test_the_picture_is_the_standalone_one(host, small):
    (found,) = host.images(host.run(with_pictures(try_on(steps=3)))["save"])
    paths = [host.folder / "input" / f"{name}.png" for name in ("person", "garment", "mask")]
    assert gap(found, small(*paths, size="48x64", steps=3, seed=7, progress=False)).max() <= 2
    assert gap(found, Image.open(paths[0]))[:30].max() == 0


def test_a_painted_mask_and_a_transparent_garment(host):
    painted = pictures.photo((150, 190))
    painted.putalpha(ImageOps.invert(pictures.mask((150, 190))))
    graph = try_on(steps=2)
    expected = latents(host, graph)
    graph["person"]["inputs"]["image"] = host.put("painted.png", painted)
    graph["garment"]["inputs"]["image"] = host.put("cutout.png", pictures.cutout(hidden=(0, 255, 0)))
    graph["encode"]["inputs"]["mask"] = ["person", 1]
    assert error(latents(host, graph), expected) < 1e-6


def test_batches_pair_up_or_are_refused(host):
    graph = with_pictures(try_on(steps=1))
    for name in ("person", "garment"):
        graph[f"{name}s"] = node("RepeatImageBatch", image=[name, 0], amount=3)
        graph["encode"]["inputs"][name] = [f"{name}s", 0]
    assert [image.size for image in host.images(host.run(graph)["save"])] == [(150, 190)] * 3
    graph["garments"]["inputs"]["amount"] = 5
    with pytest.raises(HostError, match="person: 3, mask: 1, garment: 5"):
        host.run(graph)


@pytest.mark.parametrize(
    ("target", "change", "message"),
    [
        ("encode", {"mask": ["person", 1]}, "MaskEditor"),
        ("encode", {"mask": ["wide", 0]}, "190x150 but the photo is 150x190"),
        ("encode", {"width": 50}, "multiple of 8"),
        ("encode", {"framing": "tight"}, "tight"),
        ("model", {"checkpoint": "../../host.db"}, "host.db"),
        ("sample", {"preset": "best"}, "best"),
        ("sample", {"latent": ["empty", 0]}, "same Encode Person and Garment"),
        ("decode", {"samples": ["sample", 0]}, "Split Canvas"),
    ],
)
def test_mistakes_are_named(host, target, change, message):
    graph = with_pictures(try_on(steps=1))
    graph["wide"] = node("LoadImageMask", image=host.put("wide.png", pictures.mask((190, 150))), channel="red")
    graph["empty"] = node("EmptyLatentImage", width=64, height=64, batch_size=1)
    graph[target]["inputs"] |= change
    with pytest.raises(HostError, match=message):
        host.run(graph)


def test_a_vae_of_another_latent_space_is_refused(host, vae_path):
    weights = load_file(vae_path)
    (host.folder / "models/vae").mkdir(exist_ok=True)
    save_file(
        weights | {"quant_conv.weight": -weights["quant_conv.weight"]}, host.folder / "models/vae/other.safetensors"
    )
    graph = try_on(steps=1)
    graph["load"]["inputs"]["vae"] = "other.safetensors"
    with pytest.raises(HostError, match="not an SD 1.5 VAE"):
        host.run(graph)


def test_a_missing_release_is_named_with_its_url_and_folder(host):
    with pytest.raises(HostError, match=r"levinna/DeCo-VTON/resolve/main/VITON-HD-512.*models.recatvton.VITON-HD-512"):
        host.run(try_on() | {"model": node("ReCatLoader", checkpoint="VITON-HD-512")})
    with pytest.raises(HostError, match=r"(?s)CatVTON-mix-1024.*sd15-inpainting is missing too"):
        host.run(try_on() | {"model": node("ReCatLoader", checkpoint="CatVTON-mix-1024")})


def test_catvton_over_a_single_file_base(host):
    save_file(single_file_weights(narrow_unet(0)), host.folder / "models/checkpoints/inpaint.safetensors")
    save_catvton(narrow_unet(1), host.folder / "models/recatvton/cat")
    (name,) = (name for name in host.call("/models/recatvton") if name.startswith("cat"))
    graph = try_on(steps=2) | {"model": node("ReCatLoader", checkpoint=name, base="inpaint.safetensors")}
    by_default = latents(host, graph)
    graph["sample"]["inputs"] |= {"gt_injection": "off", "garment_free_cfg": "off"}
    assert torch.equal(latents(host, graph), by_default)
    with pytest.raises(HostError, match="not trained for try-on"):
        host.run(try_on() | {"model": node("ReCatLoader", checkpoint="inpaint.safetensors")})


def test_the_mask_node_gives_the_commands_mask(host, tmp_path):
    save_parser(host.folder / "models/recatvton/my-parser", "atr")
    person, rough = (host.folder / "input" / name for name in ("person.png", "mask.png"))
    graph = try_on() | {
        "image": node("MaskToImage", mask=["auto", 0]),
        "out": node("PreviewImage", images=["image", 0]),
    }
    for inputs, flag in (
        ({"parser": "my-parser"}, f"--parser={host.folder}/models/recatvton/my-parser"),
        ({"rough_mask": ["mask", 0]}, f"--rough={rough}"),
    ):
        graph["auto"] = node("ReCatMask", person=["person", 0], category="dress", widen=0.2, **inputs)
        assert (
            main(["mask", f"--person={person}", flag, "--category=dress", "--widen=0.2", f"--out={tmp_path}/m.png"])
            == 0
        )
        assert gap(host.images(host.run(graph)["out"])[0].convert("L"), Image.open(tmp_path / "m.png")).mean() < 0.5


def test_trousers_on_weights_for_tops_warn(host):
    graph = try_on(steps=1) | {
        "auto": node("ReCatMask", person=["person", 0], category="lower", rough_mask=["mask", 0])
    }
    graph["load"]["inputs"]["checkpoint"] = "demo"
    graph["encode"]["inputs"] |= {"mask": ["auto", 0], "category": "lower"}
    host.run(graph)
    assert "trained on upper garments only" in host.log()


def test_the_runners_loader_reads_only_its_uploads(host):
    graph = {
        "load": node("ReCatLoadUploads", names="recatvton/../person.png"),
        "out": node("PreviewImage", images=["load", 0]),
    }
    with pytest.raises(HostError, match="not a list of uploads"):
        host.run(graph)


def test_a_batch_result_is_handed_over_once_and_never_black(host, vae_path):
    graph = with_pictures(try_on(steps=1)) | {"hand": node("ReCatHandOver", images=["paste", 0])}
    for _ in range(2):  # the second time, everything before it is cached
        outputs = host.run(graph)
        address = f"/recatvton/result/{outputs['hand']['results'][0]}"
        assert Image.open(io.BytesIO(host.fetch(address))).size == (150, 190)
        with pytest.raises(HostError, match="404"):
            host.fetch(address)
    (host.folder / "models/vae").mkdir(exist_ok=True)
    broken = load_file(vae_path) | {"decoder.conv_out.bias": torch.full((3,), torch.nan)}
    save_file(broken, host.folder / "models/vae/broken.safetensors")
    graph["load"]["inputs"]["vae"], graph["hand"]["inputs"]["images"] = "broken.safetensors", ["decode", 0]
    del graph["save"]
    with pytest.raises(HostError, match="NaN"):
        host.run(graph)
