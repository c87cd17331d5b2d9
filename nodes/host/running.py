"""The graph that the host is running, for messages that must know more than a node's own inputs."""

from typing import Any

from comfy_execution.utils import get_executing_context
from server import PromptServer

from ...recatvton_core.graph import Graph, is_link


def running_graph() -> Graph:
    """The graph in API format. It is empty outside a run."""
    running, _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
    return running[0][2] if running else {}


def running_node() -> str | None:
    context = get_executing_context()
    return context.node_id if context else None


def source_of(graph: Graph, key: str | None, socket: str) -> str | None:
    """The node that is wired to that input."""
    link: Any = graph.get(str(key), {}).get("inputs", {}).get(socket)
    return link[0] if is_link(link) else None
