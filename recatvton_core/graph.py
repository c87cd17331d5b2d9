"""ComfyUI's API format, which the batch runner writes and the nodes read."""

from typing import Any

Graph = dict[str, dict[str, Any]]  # each node's `class_type` and `inputs`, by its key


def node(class_type: str, **inputs: Any) -> dict[str, Any]:
    """One node of a graph."""
    return {"class_type": class_type, "inputs": inputs}


def is_link(value: Any) -> bool:
    """Whether an input's value is a wire, which is another node's key and the number of its output."""
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)
