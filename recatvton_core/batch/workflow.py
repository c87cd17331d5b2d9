"""An API-format workflow, and where a row's pictures and settings go in it."""

import copy
import json
from pathlib import Path
from typing import Any

from ..checkpoints.card import Card
from ..errors import TryOnError
from ..terms import Size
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
        self.added_loras: list[tuple[str, float]] = []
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

    @property
    def is_shipped(self) -> bool:
        return self.path == SHIPPED

    def working_size(self, card: Card) -> Size:
        sides = (self.inputs(self.encoder).get(name) for name in ("width", "height"))
        return Size(
            *(side if side and isinstance(side, int) else own for side, own in zip(sides, card.size, strict=True))
        )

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
        """A row's own mask stands in for the workflow's, and so goes through whatever nodes that one did."""
        sources = self._loaded_masks() or [[key, 0] for key in self._before_mask("ReCatMask")]
        self._stand_in(sources, node("LoadImageMask", image=upload, channel="red"))

    def use_automatic_mask(self, category: str | None) -> None:
        """The workflow's own way of finding a mask stays. One that was painted or loaded belongs to another photo."""
        for inputs in map(self.inputs, self._before_mask("ReCatMask")):
            if inputs.get("rough_mask") in self._loaded_masks():
                del inputs["rough_mask"]
        if not (loaded := self._loaded_masks()) and self.person in self._before_mask():
            return
        self._stand_in(loaded, node("ReCatMask", person=[self.person, 0], category=category))
        if category is None:
            self.graph["batch garment"] = node(
                "ReCatGarment", garment=[self.garment, 0], category="auto", cut_out=False
            )
            self.inputs("batch mask")["category"] = ["batch garment", 1]

    def _before_mask(self, class_type: str | None = None) -> list[str]:
        """The nodes, or those of one type, that the encoder's mask comes from."""
        link: Any = self.inputs(self.encoder).get("mask")
        source = self.needed_for(link[0]) if is_link(link) else {}
        return [key for key, each in source.items() if class_type in (None, each["class_type"])]

    def _loaded_masks(self) -> list[list[Any]]:
        """The outputs through which a painted mask or a mask's file reaches the encoder."""
        before = self._before_mask()
        links = [self.inputs(self.encoder).get("mask"), *(each for key in before for each in self.inputs(key).values())]
        files = {key for key in before if loads_picture(self.graph[key])} - {self.person, self.garment}
        from_files = [[key, 0] for key in self._before_mask("ImageToMask") if self.inputs(key)["image"][0] in files]
        from_files += [[key, 0 if self.graph[key]["class_type"] == "LoadImageMask" else 1] for key in files]
        return [output for output in ([self.person, 1], *from_files) if output in links]

    def _stand_in(self, outputs: list[list[Any]], mask: dict[str, Any]) -> None:
        """`mask` takes their place everywhere, and that of the person's own MASK. With none, it feeds the encoder."""
        for each in self.graph.values():
            replaced = [name for name, value in each["inputs"].items() if value in ([self.person, 1], *outputs)]
            each["inputs"].update({name: ["batch mask", 0] for name in replaced})
        self.graph["batch mask"] = mask
        if not outputs:
            self.inputs(self.encoder)["mask"] = ["batch mask", 0]

    def set_category(self, category: str | None) -> None:
        """None leaves the workflow's own."""
        for each in self.graph.values():
            if each["class_type"] in ("ReCatMask", "ReCatGarment", "GarmentConcatEncode") and category:
                each["inputs"]["category"] = category

    def add_lora(self, name: str, strength: float) -> None:
        """Straight after the loader, for every node that takes its model."""
        model, key = [self.only("ReCatLoader"), 0], f"batch lora {len(self.added_loras)}"
        for each in self.graph.values():
            each["inputs"].update({socket: [key, 0] for socket, value in each["inputs"].items() if value == model})
        self.graph[key] = node("LoraLoaderModelOnly", model=model, lora_name=name, strength_model=strength)
        self.added_loras.append((name, strength))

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
