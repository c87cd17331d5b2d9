"""Tensors, masks and wiring as other nodes and hurried users give them."""

import pytest
from PIL import ImageOps
from safetensors.torch import load_file, save_file

from support import pictures
from support.graphs import latents, try_on, with_model, with_pictures, with_stock_sampler
from support.host import HostError, inputs_of, node, shipped
from support.models import error
from support.pictures import gap


@pytest.mark.parametrize(
    ("socket", "form"),
    [
        *((socket, form) for socket in ("person", "garment") for form in ("unbatched", "uint8", "channels first")),
        *(("mask", form) for form in ("unbatched", "uint8", "bool", "trailing channel", "leading channel")),
    ],
)
def test_other_shapes_and_types_give_the_same_picture(host, socket, form):
    graph = with_pictures(try_on(steps=1))
    (expected,) = host.images(host.run(graph)["save"])
    graph["odd"] = node("ProbeReshapeMask" if socket == "mask" else "ProbeReshapeImage", given=[socket, 0], form=form)
    graph["encode"]["inputs"][socket] = ["odd", 0]
    assert gap(host.images(host.run(graph)["save"])[0], expected).max() <= 1


def test_a_grey_image_is_taken_and_one_of_255_is_refused(host):
    graph = with_pictures(try_on(steps=1)) | {"odd": node("ProbeReshapeImage", given=["person", 0], form="grey")}
    graph["encode"]["inputs"]["person"] = ["odd", 0]
    assert host.images(host.run(graph)["save"])[0].size == (150, 190)
    graph["odd"]["inputs"]["form"] = "to 255"
    with pytest.raises(HostError, match="person has values up to"):
        host.run(graph)


def test_a_background_removers_mask_keeps_the_garment(host):
    graph = try_on(steps=1)
    graph["garment"]["inputs"]["image"] = host.put("cutout.png", pictures.cutout(hidden=(0, 255, 0)))
    expected = latents(host, graph)
    graph["remover"] = node("InvertMask", mask=["garment", 1])
    graph["encode"]["inputs"]["garment_mask"] = ["remover", 0]
    assert error(latents(host, graph), expected) < 1e-6


def test_an_error_in_a_batch_names_its_row(host):
    graph = try_on(steps=1) | {
        "good": node("LoadImage", image="mask.png"),
        "bad": node("LoadImage", image=host.put("inverted.png", ImageOps.invert(pictures.mask((150, 190))))),
        "both": node("ImageBatch", image1=["good", 0], image2=["bad", 0]),
        "mask": node("ImageToMask", image=["both", 0], channel="red"),
    }
    with pytest.raises(HostError, match="Image 2 of 2: The mask covers the background"):
        host.run(graph)


@pytest.mark.parametrize("sampler", [lambda graph: graph, with_stock_sampler], ids=["ours", "stock"])
def test_swapped_signs_are_refused(host, sampler):
    graph = sampler(try_on(steps=1))
    graph["sample"]["inputs"] |= {"positive": ["encode", 1], "negative": ["encode", 0]}
    with pytest.raises(HostError, match="positive and negative are swapped"):
        host.run(graph)


def test_an_attention_that_a_node_chose_is_used(host):
    graph = try_on(steps=1)
    assert error(latents(host, with_model(graph, "ProbeSilentAttention")), latents(host, graph)) > 1e-3


def test_a_partial_eviction_frees_the_fast_paths_memory(host):
    graph = try_on(steps=1) | {"evict": node("ProbeEvictPartly", model=["model", 0], after=["sample", 0])}
    graph["state"] = node("ProbeState", model=["model", 0], after=["evict", 0])
    assert host.run(graph)["state"]["state"][0]["kernels"] == "Kernels"


def test_a_cut_out_person_is_on_white_and_its_ground_is_no_paint(host):
    cut_out, graph = pictures.cutout((150, 190), hidden=(255, 0, 255)), with_pictures(try_on(steps=1))
    graph["person"] = node("LoadImage", image=host.put("on-white.png", pictures.garment((150, 190))))
    (expected,) = host.images(host.run(graph)["save"])
    graph["person"] = node("ReCatLoadPhoto", image=host.put("cut-out.png", cut_out))
    graph["stock"] = node("LoadImage", image="cut-out.png")
    graph["rgba"] = node("JoinImageWithAlpha", image=["stock", 0], alpha=["stock", 1])
    for source in ("person", "rgba"):
        graph["encode"]["inputs"]["person"] = [source, 0]
        assert gap(host.images(host.run(graph)["save"])[0], expected).max() <= 1
    graph["encode"]["inputs"]["mask"] = ["person", 1]
    with pytest.raises(HostError, match="transparent ground"):
        host.run(graph)


def test_a_vae_of_another_kind_on_the_decoder_alone_is_refused(server, vae_path):
    weights, folder = load_file(vae_path), server.folder / "models/vae"
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "same.safetensors")
    save_file(
        weights | {"post_quant_conv.weight": weights["post_quant_conv.weight"].flip(0)}, folder / "xl.safetensors"
    )
    graph = shipped("demo") | {"vae": node("VAELoader", vae_name="same.safetensors")}
    inputs_of(graph, "VAEDecode")["vae"], inputs_of(graph, "ReCatSampler")["steps"] = ["vae", 0], 2
    server.run(graph)
    graph["vae"]["inputs"]["vae_name"] = "xl.safetensors"
    with pytest.raises(HostError, match="VAE Decode has another VAE"):
        server.run(graph)
