"""What `recatvton batch` and the editor ask of a server, beyond ComfyUI's own API."""

import asyncio
from contextlib import suppress

from aiohttp import web
from server import PromptServer

from ...recatvton_core.checkpoints.catalogue import BASE, VAE
from ...recatvton_core.errors import TryOnError
from ..host.uploads import upright_copy
from .job_nodes import waiting_results
from .weights import weights_facts


def register_routes() -> None:
    PromptServer.instance.routes.get("/recatvton/weights")(_weights)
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


async def _weights(request: web.Request) -> web.Response:
    query = request.query
    names = query.get("checkpoint", ""), query.get("base") or BASE, query.get("vae") or VAE
    try:
        facts = await asyncio.to_thread(weights_facts, *names, query.getall("lora", []))
    except (TryOnError, OSError) as error:
        facts = {"error": str(error)}
    return web.json_response(facts)
