"""What the templates need in order to run with small weights, as a user would supply it."""

import time

import torch
from PIL import ImageOps
from safetensors.torch import load_file, save_file

from recatvton_core.checkpoints.catalogue import DEMO_FILE
from recatvton_core.checkpoints.foreign import catvton_names
from recatvton_core.checkpoints.loading import open_checkpoint
from recatvton_core.demo.drawing import example
from recatvton_core.model.unet import parameter_shapes

from .host import ROOT, link, link_backbone

TEMPLATES = {
    "tryon": "Try-on",
    "painted_mask": "Try-on with a painted mask",
    "outfit": "Try-on, whole outfit",
    "many_garments": "Try-on, many garments",
    "ksampler_lora": "Try-on with KSampler and a LoRA",
    "catvton": "Try-on with CatVTON weights",
    "demo": "Try-on demo",
}


def furnish(host):
    """Small models stand where the released ones would be downloaded."""
    person, garment, mask = example(1)
    person.putalpha(ImageOps.invert(mask))
    host.put("person.png", person)
    host.put("garment.png", garment)
    host.put("garment2.png", example(5).garment)
    host.put("trousers.png", example(2).garment)
    models = host.folder / "models/recatvton"
    for name in ("DressCode-1024", "DressCode-512"):
        link(models / name / "diffusion_pytorch_model.safetensors", DEMO_FILE)
    link(models / "sd15-inpainting/diffusion_pytorch_model.fp16.safetensors", DEMO_FILE)
    link_backbone(host.folder)

    weights = load_file(DEMO_FILE)
    names = catvton_names(parameter_shapes(open_checkpoint("demo").architecture))
    (models / "CatVTON-mix-1024").mkdir()
    attention = {theirs: weights[ours] for ours, theirs in names.items()}
    save_file(attention, models / "CatVTON-mix-1024/model.safetensors")
    key = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn1_to_v"
    lora = {f"{key}.lora_down.weight": torch.full((1, 128), 0.01), f"{key}.lora_up.weight": torch.full((128, 1), 0.01)}
    save_file(lora, host.folder / "models/loras/lora.safetensors")


def path_of(name):
    return ROOT / "workflows" / f"{TEMPLATES[name]}.json"


def run_in_editor(host, page, name):
    known = set(host.call("/history"))
    page.evaluate(  # few steps, and for CatVTON's name not 768x1024, which would take a CPU minutes
        """quick => { for (const widget of app.graph._nodes.flatMap(node => node.widgets ?? []))
            widget.value = quick[widget.name] ?? widget.value }""",
        {"steps": 2} | ({"width": 96, "height": 128} if name == "catvton" else {}),
    )
    page.evaluate("async () => { await app.queuePrompt(0) }")
    deadline = time.monotonic() + 120
    while not (new := set(host.call("/history")) - known):
        assert time.monotonic() < deadline, f"{name} did not run: {host.log()[-2000:]}"
        page.wait_for_timeout(100)
    entry = host.wait(new.pop())
    assert entry["status"]["status_str"] == "success", entry["status"]["messages"][-1]
    return entry["outputs"]


def saved_output(outputs):
    """That of Save Image, among the previews'."""
    (saved,) = (output for output in outputs.values() if output["images"][0]["type"] == "output")
    return saved
