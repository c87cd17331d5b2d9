"""What `recatvton batch` and the editor ask of a server, beyond ComfyUI's own API."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web
from server import PromptServer

from ...recatvton_core.checkpoints.catalogue import BASE, CHECKPOINTS
from ...recatvton_core.checkpoints.store import Store
from ...recatvton_core.errors import TryOnError
from ...recatvton_core.hashing import file_identity
from ..editor.photos import upright_copy
from ..host.folders import download_folders, listed_file
from ..host.loading import open_choice
from .job_nodes import waiting_results


def register_routes() -> None:
    PromptServer.instance.routes.get("/recatvton/checkpoint")(_checkpoint)
    PromptServer.instance.routes.get("/recatvton/result/{name}")(_result)
    PromptServer.instance.routes.post("/recatvton/upright")(_upright)


async def _upright(request: web.Request) -> web.Response:
    name = request.query.get("image", "")
    with suppress(TryOnError, OSError):  # the node says what is wrong when it runs
        name = await asyncio.to_thread(upright_copy, name, request.query.get("opaque") == "true")
    return web.json_response({"name": name})


async def _result(request: web.Request) -> web.Response:
    if (png := waiting_results.pop(request.match_info["name"], None)) is None:
        raise web.HTTPNotFound
    return web.Response(body=await asyncio.wrap_future(png), content_type="image/png")


async def _checkpoint(request: web.Request) -> web.Response:
    query = request.query
    try:
        facts = await asyncio.to_thread(
            _facts, query.get("name", ""), query.get("base") or BASE, query.getall("lora", [])
        )
    except (TryOnError, OSError) as error:
        facts = {"error": str(error)}
    return web.json_response(facts)


def _facts(name: str, base: str, loras: list[str]) -> dict[str, Any]:
    """The working size, and identities that change when the weights do. A release is not downloaded for this."""
    if name in CHECKPOINTS and (card := CHECKPOINTS[name].card):
        identity = name
    else:
        checkpoint = open_choice(name, base, Store(download_folders()))
        card, identity = checkpoint.card, file_identity(checkpoint.path)
    found = {lora: file_identity(path) for lora in loras if (path := listed_file(lora, ("loras",)))}
    return {"size": str(card.size), "categories": card.categories, "identity": identity, "loras": found}
