"""A real ComfyUI, with nodes for probing it."""

import io
import json
import os
import urllib.parse

import pytest
from PIL import Image

from benchmarks.comfyui import HOW_TO_SUPPLY, ROOT, ComfyUI, HostError, find_comfyui, link
from recatvton_core.checkpoints.store import Store


def link_backbone(folder):
    weights = Store().locate("dinov2-small")
    for file in (weights, weights.with_name("config.json")):
        link(folder / "models/recatvton/dinov2-small" / file.name, file)


class Host(ComfyUI):
    def __init__(self, folder, vae, *flags):
        installation = find_comfyui() or pytest.skip(f"no ComfyUI found: {HOW_TO_SUPPLY}")
        super().__init__(installation, folder, vae, *os.environ.get("COMFYUI_FLAGS", "--cpu").split(), *flags)
        link(folder / "custom_nodes" / "probe_nodes", ROOT / "tests/support/probe_nodes")

    def put(self, name, image):
        image.save(self.folder / "input" / name)
        return name

    def run(self, graph):
        """The outputs by node, or the host's error."""
        entry = self.wait(self.submit(graph))
        for kind, details in entry["status"]["messages"]:
            if kind == "execution_error":
                raise HostError(details["exception_message"] + "".join(details["traceback"][-3:]))
        assert entry["status"]["status_str"] == "success"
        return entry["outputs"]

    def images(self, output):
        return [
            Image.open(io.BytesIO(self.fetch("/view?" + urllib.parse.urlencode(each)))) for each in output["images"]
        ]


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def shipped(name):
    return json.loads((ROOT / "workflows" / "api" / f"{name}.json").read_text(encoding="utf-8"))


def inputs_of(graph, class_type=None, title=None):
    """The inputs of the one node of this type, or with this title."""
    (found,) = (
        each
        for each in graph.values()
        if each["class_type"] == class_type or (title and each.get("_meta", {}).get("title") == title)
    )
    return found["inputs"]
