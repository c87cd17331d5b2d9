"""Make sure that every server can do the job, and would do it with the same weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from ..checkpoints.card import Card
from ..errors import TryOnError, some
from ..terms import Size
from .makers import RUNNER_NODES
from .server import Server
from .workflow import Workflow, is_link, loads_picture

_GIB = 1 << 30


class Weights(NamedTuple):
    identity: str
    loras: dict[str, str]  # each one's name and identity
    card: Card


def check_servers(servers: Sequence[Server], workflow: Workflow) -> Weights:
    found = {server.name: _check(server, workflow) for server in servers}
    if any(weights != found[servers[0].name] for weights in found.values()):
        raise TryOnError(f"The servers ({', '.join(found)}) have different weights under the same name.")
    return found[servers[0].name]


def batch_size(server: Server, size: Size) -> int:
    """A CPU gains little from a batch. A card gets what it has room for, in jobs short enough to share the queue."""
    device = server.get("/system_stats")["devices"][0]
    if device["type"] != "cuda":
        return 1
    relative = size.area / (384 * 512)
    return max(1, min(8, int(8 / relative), int((device["vram_total"] / _GIB - 4) / relative)))


def _check(server: Server, workflow: Workflow) -> Weights:
    for kind in dict.fromkeys([*(each["class_type"] for each in workflow.graph.values()), *RUNNER_NODES]):
        info = (server.get(f"/object_info/{quote(kind, safe='')}") or {}).get(kind)
        if info is None:
            raise TryOnError(f"{server.name} has no node {kind}. Install or update its extension there, and restart.")
        specs = info["input"].get("required", {}) | info["input"].get("optional", {})
        for each in workflow.graph.values():
            if each["class_type"] == kind and not loads_picture(each):
                _check_choices(server, each["inputs"], specs)
    loader = workflow.inputs(workflow.only("ReCatLoader"))
    loras = [value for each in workflow.graph.values() for name, value in each["inputs"].items() if "lora" in name]
    facts = server.get(
        "/recatvton/checkpoint",
        name=str(loader.get("checkpoint")),
        base=str(loader.get("base", "")),
        lora=[value for value in loras if isinstance(value, str)],
    )
    if facts is None or "error" in facts:
        raise TryOnError(f"{server.name}: {facts['error'] if facts else 'update the Re-CatVTON extension there.'}")
    card = Card(size=Size.parse(facts["size"]), categories=tuple(facts["categories"]))
    return Weights(facts["identity"], facts["loras"], card)


def _check_choices(server: Server, inputs: dict[str, Any], specs: dict[str, Any]) -> None:
    for name, value in inputs.items():
        kind, *details = specs.get(name, [None])
        choices = kind if isinstance(kind, list) else details[0].get("options") if kind == "COMBO" else None
        if choices is not None and not is_link(value) and value not in choices:
            advice = " Copy your own into its models/recatvton, and give the file's name." * (name == "checkpoint")
            raise TryOnError(
                f"{server.name} has no {name} {value!r}. It has: {some(list(map(str, choices)), 20)}.{advice}"
            )
