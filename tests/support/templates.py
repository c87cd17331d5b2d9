"""What the templates need in order to run with small weights, as a user would supply it."""

import time

from PIL import ImageOps

from recatvton_core.checkpoints.catalogue import DEMO_FILE
from recatvton_core.demo.drawing import example

from .host import ROOT, link

TEMPLATES = {"painted_mask": "Try-on with a painted mask", "demo": "Try-on demo"}


def furnish(host):
    """The demo model stands where the released ones would be downloaded."""
    person, garment, mask = example(1)
    person.putalpha(ImageOps.invert(mask))
    host.put("person.png", person)
    host.put("garment.png", garment)
    for name in ("DressCode-1024", "DressCode-512"):
        link(host.folder / "models/recatvton" / name / "diffusion_pytorch_model.safetensors", DEMO_FILE)


def path_of(name):
    return ROOT / "workflows" / f"{TEMPLATES[name]}.json"


def run_in_editor(host, page, name):
    known = set(host.call("/history"))
    page.evaluate("async () => { await app.queuePrompt(0) }")
    deadline = time.monotonic() + 120
    while not (new := set(host.call("/history")) - known):
        assert time.monotonic() < deadline, f"{name} did not run: {host.log()[-2000:]}"
        page.wait_for_timeout(100)
    entry = host.wait(new.pop())
    assert entry["status"]["status_str"] == "success", entry["status"]["messages"][-1]
    return entry["outputs"]
