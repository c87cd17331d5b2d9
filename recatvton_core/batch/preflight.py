"""Make sure that every server can do the job, and would do it with the same weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from ..checkpoints.card import METADATA_KEY, Card, from_metadata, to_metadata
from ..errors import TryOnError
from ..graph import is_link, node
from ..model.config import Architecture
from ..terms import Size
from ..wording import first_few
from .jobs import RUNNER_NODES
from .server import Server
from .workflow import Workflow, loads_picture

_GIB = 1 << 30


class ServerWeights(NamedTuple):
    """What a server would make pictures with. Files are told by their SHA-256."""

    checksums: list[str]  # of any base, and of the checkpoint
    vae: str
    loras: dict[str, str]  # by name
    release: str | None  # its name, if it is a released one
    stored_card: str

    @classmethod
    def unknown(cls) -> "ServerWeights":
        """A stand-in, which is enough to plan for a folder that holds nothing yet."""
        return cls([""], "", {}, None, to_metadata(Card(), Architecture())[METADATA_KEY])

    @property
    def card(self) -> Card:
        return from_metadata(self.stored_card)[0]


class WeightsChanged(TryOnError):
    """A server's files were replaced in the middle of a run."""


def check_servers(servers: Sequence[Server], workflow: Workflow) -> ServerWeights:
    """Refuse servers that lack a node or a file, or whose weights differ. Returns the weights."""
    found = {}
    for server in servers:
        _check_nodes(server, workflow)
        if (weights := weights_on(server, workflow)) is None:  # loading them downloads them
            loader = workflow.only("ReCatLoader")
            server.run(
                workflow.needed_for(loader) | {"batch load": node("PreviewAny", source=[loader, 0])}, "batch load"
            )
        found[server.name] = weights or weights_on(server, workflow)
    if (first := found[servers[0].name]) is None or any(weights != first for weights in found.values()):
        raise TryOnError(f"The servers ({', '.join(found)}) have different weights under the same name.")
    return first


def weights_question(workflow: Workflow) -> dict[str, Any]:
    """The names of the workflow's model files."""
    loader = workflow.inputs(workflow.only("ReCatLoader"))
    loras = [value for each in workflow.graph.values() for name, value in each["inputs"].items() if "lora" in name]
    names = {name: str(loader.get(name, "")) for name in ("checkpoint", "base", "vae")}
    return names | {"lora": [value for value in loras if isinstance(value, str)]}


def weights_on(server: Server, workflow: Workflow) -> ServerWeights | None:
    """The weights that a server has for this workflow. None if some are still to be downloaded."""
    facts = server.get("/recatvton/weights", **weights_question(workflow))
    if facts is None or "error" in facts:
        raise TryOnError(f"{server.name}: {facts['error'] if facts else 'update the Re-CatVTON extension there.'}")
    return None if facts.get("missing") else ServerWeights(**facts)


def require_same_weights(server: Server, workflow: Workflow, weights: ServerWeights) -> None:
    if weights_on(server, workflow) != weights:
        raise WeightsChanged(
            f"The weights on {server.name} were replaced during the run, so it has stopped. Put them back and run "
            "again to resume, or run again as it is to make every picture with the new ones."
        )


def batch_size(server: Server, size: Size) -> int:
    """Rows per job.

    A CPU gains little from more than one. A card gets what fits, in jobs short enough to share its queue.
    """
    device = server.get("/system_stats")["devices"][0]
    if device["type"] != "cuda":
        return 1
    relative = size.area / (384 * 512)
    return max(1, min(8, int(8 / relative), int((device["vram_total"] / _GIB - 4) / relative)))


def _check_nodes(server: Server, workflow: Workflow) -> None:
    for kind in dict.fromkeys([*(each["class_type"] for each in workflow.graph.values()), *RUNNER_NODES]):
        info = (server.get(f"/object_info/{quote(kind, safe='')}") or {}).get(kind)
        if info is None:
            raise TryOnError(f"{server.name} has no node {kind}. Install or update its extension there, and restart.")
        specs = info["input"].get("required", {}) | info["input"].get("optional", {})
        for each in workflow.graph.values():
            if each["class_type"] == kind and not loads_picture(each):
                _check_choices(server, each["inputs"], specs)


def _check_choices(server: Server, inputs: dict[str, Any], specs: dict[str, Any]) -> None:
    for name, value in inputs.items():
        choices = _choices(*specs.get(name, [None]))
        if choices is not None and not is_link(value) and value not in choices:
            advice = " Copy your own into its models/recatvton, and give its name." if name == "checkpoint" else ""
            raise TryOnError(
                f"{server.name} has no {name} {value!r}. It has: {first_few(list(map(str, choices)), 20)}.{advice}"
            )


def _choices(kind: Any, details: Any = None, *rest: Any) -> list[Any] | None:
    """The options of an input that has a list of them, in either of the forms that ComfyUI describes one in."""
    if isinstance(kind, list):
        return kind
    return details.get("options") if kind == "COMBO" else None
