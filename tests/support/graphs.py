"""API-format graphs for the host tests."""

from safetensors.torch import load_file

from .host import node

SAMPLER_INPUTS = {"model": ["model", 0], "positive": ["encode", 0], "negative": ["encode", 1]}


def try_on(**sampler):
    return {
        "load": node("ReCatLoader", checkpoint="small.safetensors"),
        "model": node("ReCatLoader", checkpoint="small.safetensors"),
        "person": node("LoadImage", image="person.png"),
        "garment": node("LoadImage", image="garment.png"),
        "mask": node("LoadImageMask", image="mask.png", channel="red"),
        "encode": node(
            "GarmentConcatEncode",
            model=["load", 0],
            vae=["load", 1],
            person=["person", 0],
            mask=["mask", 0],
            garment=["garment", 0],
            garment_mask=["garment", 1],
        ),
        "sample": node(
            "ReCatSampler",
            **SAMPLER_INPUTS | {"latent": ["encode", 2], "seed": 7, "preset": "paper", "reuse": "off"} | sampler,
        ),
        "split": node("LatentSplit", latent=["sample", 0]),
        "out": node("ProbeLatent", latent=["split", 0]),
    }


def with_pictures(graph):
    return graph | {
        "decode": node("VAEDecode", samples=["split", 0], vae=["load", 1]),
        "paste": node("ReCatPasteBack", image=["decode", 0], placement=["encode", 3]),
        "save": node("SaveImage", images=["paste", 0], filename_prefix="test"),
    }


def with_stock_sampler(graph, **settings):
    defaults = {"seed": 7, "steps": 4, "cfg": 2.5, "sampler_name": "euler", "scheduler": "normal", "denoise": 1.0}
    return graph | {
        "sample": node("KSampler", **SAMPLER_INPUTS | defaults | {"latent_image": ["encode", 2]} | settings)
    }


def with_model(graph, class_type, **inputs):
    return graph | {"model": node(class_type, model=["load", 0], **inputs)}


def latents(host, graph):
    """The person's, scaled as the standalone path's are."""
    return load_file(host.run(graph)["out"]["path"][0])["samples"] * 0.18215
