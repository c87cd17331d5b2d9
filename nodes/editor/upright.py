"""The route behind `web/upright.js`, which swaps a rotated upload for a copy that the MaskEditor shows rightly."""

import asyncio
from contextlib import suppress

from aiohttp import web
from server import PromptServer

from ...recatvton_core.errors import TryOnError
from ..host.uploads import upright_copy


def register_upright_route() -> None:
    PromptServer.instance.routes.post("/recatvton/upright")(_upright)


async def _upright(request: web.Request) -> web.Response:
    name = request.query.get("image", "")
    with suppress(TryOnError, OSError):  # the node says what is wrong when it runs
        name = await asyncio.to_thread(upright_copy, name, request.query.get("opaque") == "true")
    return web.json_response({"name": name})
