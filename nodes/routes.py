"""What `recatvton batch` asks a server before it starts."""

import asyncio
from typing import Any

from aiohttp import web
from server import PromptServer

from ..recatvton_core.checkpoints.catalogue import BASE, CHECKPOINTS
from ..recatvton_core.checkpoints.store import Store, file_identity
from ..recatvton_core.errors import TryOnError
from .folders import download_folders
from .loader import open_choice


def register_routes() -> None:
    PromptServer.instance.routes.get("/recatvton/checkpoint")(_checkpoint)


async def _checkpoint(request: web.Request) -> web.Response:
    try:
        facts = await asyncio.to_thread(_facts, request.query.get("name", ""), request.query.get("base") or BASE)
    except (TryOnError, OSError) as error:
        facts = {"error": str(error)}
    return web.json_response(facts)


def _facts(name: str, base: str) -> dict[str, Any]:
    """The working size, and an identity that changes when the weights do. A release is not downloaded for this."""
    if name in CHECKPOINTS and (card := CHECKPOINTS[name].card):
        identity = name
    else:
        checkpoint = open_choice(name, base, Store(download_folders()))
        card, identity = checkpoint.card, file_identity(checkpoint.path)
    return {"size": str(card.size), "categories": card.categories, "identity": identity}
