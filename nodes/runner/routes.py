"""What `recatvton batch` asks of a server, beyond ComfyUI's own API."""

import asyncio

from aiohttp import web
from server import PromptServer

from ...recatvton_core.checkpoints.catalogue import BASE, VAE
from ...recatvton_core.errors import TryOnError
from .job_nodes import waiting_results
from .weights import weights_facts


def register_runner_routes() -> None:
    PromptServer.instance.routes.get("/recatvton/weights")(_weights)
    PromptServer.instance.routes.get("/recatvton/result/{name}")(_result)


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
