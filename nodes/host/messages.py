"""Send the core's warnings to the editor, where `web/messages.js` shows them."""

import logging

from server import PromptServer

from ...recatvton_core.errors import log
from .running import running_node


class _ToEditor(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        server = PromptServer.instance
        if (node := running_node()) is not None and server.client_id is not None:
            server.send_sync("recatvton.warning", {"node": node, "text": record.getMessage()}, server.client_id)


def register_warnings() -> None:
    log.addHandler(_ToEditor(logging.WARNING))
