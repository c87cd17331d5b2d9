"""Send warnings and waits to the editor, where `web/messages.js` shows them, and keep its doubts for the runner."""

import logging
from functools import cache

from server import PromptServer

from ...recatvton_core.errors import log
from ...recatvton_core.graph import Graph
from ...recatvton_core.hashing import digest
from ...recatvton_core.recent import Recent
from .running import running_graph, running_node, source_of

_REMEMBERED = 1000
# By all that a node was given, because a node whose result the host has cached does not raise its doubts again.
_doubts = Recent[list[str]](_REMEMBERED)


class _Listener(logging.Handler):
    """Takes our log's records while a node runs."""

    def emit(self, record: logging.LogRecord) -> None:
        server = PromptServer.instance
        if (node := running_node()) is None:
            return
        is_wait = getattr(record, "is_wait", False)
        if server.client_id is not None and (is_wait or record.levelno >= logging.WARNING):
            message = {"node": node, "text": record.getMessage(), "severity": "info" if is_wait else "warn"}
            server.send_sync("recatvton.message", message, server.client_id)
        if getattr(record, "is_doubt", False) and (key := _identities(running_graph()).get(node)):
            noted = _doubts.get_or_make(key, list)
            if record.getMessage() not in noted:
                noted.append(record.getMessage())


def register_warnings() -> None:
    log.addHandler(_Listener())


def doubts_of_running_job() -> list[str]:
    """The doubts that the running graph's nodes have raised, now or when the host cached their results."""
    noted = (_doubts.get(key) or [] for key in _identities(running_graph()).values())
    return list(dict.fromkeys(doubt for doubts in noted for doubt in doubts))


def _identities(graph: Graph) -> dict[str, str]:
    """For each node, a digest of all that it was given."""

    @cache
    def of(key: str) -> str:
        sources = {name: source_of(graph, key, name) for name in graph[key]["inputs"]}
        return digest(
            graph[key]["class_type"], graph[key]["inputs"], [of(each) for each in sources.values() if each in graph]
        )

    return {key: of(key) for key in graph}
