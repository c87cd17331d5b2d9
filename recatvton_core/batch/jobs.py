"""Run part of a workflow on a server."""

from PIL import Image

from .server import JobFailed, Reply, Server
from .workflow import Workflow, node


def run_node(server: Server, job: Workflow, key: str) -> Reply:
    loader = job.only("ReCatLoader")  # ComfyUI drops a model as soon as one job does not mention it
    return server.run(job.needed_for(loader) | job.needed_for(key), key)


def pictures_of(server: Server, job: Workflow, images: list[object], count: int) -> list[Image.Image]:
    """`images` is a link to some node's IMAGE."""
    job.graph["batch result"] = node("ReCatHandOver", images=images)
    pictures = run_node(server, job, "batch result").pictures
    if len(pictures) != count:
        raise JobFailed(f"The workflow gave {len(pictures)} pictures where {count} were expected.")
    return pictures
