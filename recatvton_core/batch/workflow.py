"""An API-format workflow, and where a row's pictures and settings go in it."""

import copy
import json
from pathlib import Path
from typing import Any

from ..checkpoints.card import Card
from ..errors import TryOnError
from ..graph import Graph, is_link, node
from ..terms import Size

SHIPPED = Path(__file__).with_name("tryon.json")
_LOADERS = ("ReCatLoadPhoto", "LoadImage")


def loads_picture(graph_node: dict[str, Any]) -> bool:
    return graph_node["class_type"].startswith(_LOADERS)


class Workflow:
    """A graph, with the keys of its output, its encoder, and the loaders of the person and the garment."""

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
        """The encoder's width and height, or else the checkpoint's."""
        sides = (self.inputs(self.encoder).get(name) for name in ("width", "height"))
        return Size(
            *(side if side and isinstance(side, int) else own for side, own in zip(sides, card.size, strict=True))
        )

    def copy(self) -> "Workflow":
        return copy.deepcopy(self)

    def only(self, class_type: str, what: str = "") -> str:
        """The key of the one node of that type. `what` goes into the message if there are more or none."""
        found = [key for key, each in self.graph.items() if each["class_type"] == class_type]
        if len(found) != 1:
            raise TryOnError(f"{self.path} must have exactly one {class_type} node{what}, and has {len(found)}.")
        return found[0]

    def inputs(self, key: str) -> dict[str, Any]:
        return self.graph[key]["inputs"]

    def override(self, class_type: str, **values: Any) -> None:
        """Set those inputs of the one node of that type whose values are not None."""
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

    def set_category(self, category: str | None) -> None:
        """Give every node that takes a category this one. None leaves the workflow's own."""
        for each in self.graph.values():
            if each["class_type"] in ("ReCatMask", "ReCatGarment", "GarmentConcatEncode") and category:
                each["inputs"]["category"] = category

    def add_lora(self, name: str, strength: float) -> None:
        """Add a LoRA straight after the loader, for every node that takes its model."""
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
