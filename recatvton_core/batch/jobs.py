"""Run part of a workflow on a server."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from ..graph import node
from ..inspecting.verdict import Verdict
from .connection import JobFailed
from .server import Reply, Server
from .workflow import Workflow

RUNNER_NODES = ("ReCatLoadUploads", "ReCatFindGarment", "ReCatHandOver")


class HandedOver(NamedTuple):
    """What one job gave back."""

    pictures: list[Image.Image]
    doubts: list[str]  # that the job's nodes raised
    verdicts: list[Verdict]  # one for each picture, or none


def run_node(server: Server, job: Workflow, key: str) -> Reply:
    """Run the node `key`, and whatever it needs."""
    loader = job.only("ReCatLoader")  # ComfyUI drops a model as soon as one job does not mention it
    return server.run(job.needed_for(loader) | job.needed_for(key), key)


def pictures_of(
    server: Server, job: Workflow, images: list[object], count: int, checked_as: Sequence[str | None] = ()
) -> HandedOver:
    """Run a job up to `images`, a link to some node's IMAGE.

    With `checked_as`, each one's category, they are checked too.
    """
    encoder = job.inputs(job.encoder)
    sources: dict[str, Any] = {name: encoder[name] for name in ("person", "mask", "garment") if checked_as}
    job.graph["batch result"] = node("ReCatHandOver", images=images, categories=json.dumps(checked_as), **sources)
    pictures, (facts,) = run_node(server, job, "batch result")
    if len(pictures) != count:
        raise JobFailed(f"The workflow gave {len(pictures)} pictures where {count} were expected.")
    if facts["unchecked"]:
        server.stop_checking(facts["unchecked"])
    return HandedOver(pictures, facts["doubts"], [Verdict(*each) for each in facts["verdicts"]])
