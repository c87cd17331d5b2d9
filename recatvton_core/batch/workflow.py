"""An API-format workflow, and where a row's pictures and settings go in it."""

import copy
import json
from pathlib import Path
from typing import Any

from ..errors import TryOnError
from .server import Graph

SHIPPED = Path(__file__).with_name("tryon.json")
_LOADERS = ("ReCatLoadPhoto", "LoadImage")


def node(class_type: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}


def is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def loads_picture(node: dict[str, Any]) -> bool:
    return node["class_type"].startswith(_LOADERS)


class Workflow:
    def __init__(self, path: Path = SHIPPED) -> None:
        self.path = path
        try:
            loaded = json.loads(path.read_bytes())
            if "nodes" in loaded and "links" in loaded:
                raise TryOnError("it is in the editor's format")
            self.graph: Graph = {key: node(str(each["class_type"]), **each["inputs"]) for key, each in loaded.items()}
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise TryOnError(
                f"{path} is not an API workflow ({error}). In the editor, use File > Export (API)."
            ) from error
        self.output = self.only("SaveImage")
        self.graph = self.needed_for(self.output)
        self.encoder = self.only("GarmentConcatEncode")
        self.person, self.garment = (self._loader_of(role) for role in ("person", "garment"))
        if self.person == self.garment:
            raise TryOnError(f"{path} takes the person and the garment from the same node.")

    def copy(self) -> "Workflow":
        return copy.deepcopy(self)

    def only(self, class_type: str, what: str = "") -> str:
        found = [key for key, each in self.graph.items() if each["class_type"] == class_type]
        if len(found) != 1:
            raise TryOnError(f"{self.path} must have exactly one {class_type} node{what}, and has {len(found)}.")
        return found[0]

    def inputs(self, key: str) -> dict[str, Any]:
        return self.graph[key]["inputs"]

    def override(self, class_type: str, **values: Any) -> None:
        """Set the values that are not None."""
        if given := {name: value for name, value in values.items() if value is not None}:
            self.inputs(self.only(class_type, what=f" to take {' and '.join(given)}")).update(given)

    def needed_for(self, output: str) -> Graph:
        """That node and all that it depends on."""
        found, waiting = {}, [output]
        while waiting:
            if (key := waiting.pop()) not in found:
                if key not in self.graph:
                    raise TryOnError(f"{self.path} has a link to node {key}, which is not in it.")
                found[key] = self.graph[key]
                waiting += [value[0] for value in self.inputs(key).values() if is_link(value)]
        return found

    def use_mask(self, upload: str) -> None:
        self.graph["batch mask"] = node("LoadImageMask", image=upload, channel="red")
        self.inputs(self.encoder)["mask"] = ["batch mask", 0]

    def use_automatic_mask(self, category: str | None) -> None:
        """The workflow's own way of finding a mask stays. One that was painted or loaded belongs to another photo."""
        inputs = self.inputs(self.encoder)
        source = self.needed_for(inputs["mask"][0]) if is_link(inputs.get("mask")) else {}
        links = [inputs.get("mask"), *(value for each in source.values() for value in each["inputs"].values())]
        loaded = {key for key, each in source.items() if loads_picture(each)}
        if [self.person, 1] in links or loaded - {self.garment} != {self.person}:
            self.graph["batch mask"] = node("ReCatMask", person=inputs["person"], category=category)
            inputs["mask"] = ["batch mask", 0]
            if category is None:
                self.graph["batch garment"] = node(
                    "ReCatGarment", garment=[self.garment, 0], category="auto", cut_out=False
                )
                self.inputs("batch mask")["category"] = ["batch garment", 1]

    def set_category(self, category: str | None) -> None:
        """None leaves the workflow's own."""
        for each in self.graph.values():
            if each["class_type"] in ("ReCatMask", "ReCatGarment") and category:
                each["inputs"]["category"] = category

    def keep_garments_whole(self) -> None:
        for each in self.graph.values():
            if each["class_type"] in ("GarmentConcatEncode", "ReCatGarment"):
                each["inputs"]["cut_out"] = False

    def set_seed(self, seed: int) -> None:
        for each in self.graph.values():
            each["inputs"].update({name: seed for name in ("seed", "noise_seed") if name in each["inputs"]})

    def _loader_of(self, role: str) -> str:
        link = self.inputs(self.encoder).get(role)
        source = self.needed_for(link[0]) if link and is_link(link) else {}
        found = [key for key, each in source.items() if each["class_type"] in _LOADERS]
        if len(found) != 1:
            raise TryOnError(f"{self.path} must load the {role} with one Load Photo or Load Image, not {len(found)}.")
        return found[0]
