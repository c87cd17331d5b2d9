"""The nodes of `recatvton batch` jobs. ComfyUI runs nodes in turn, so the GPU waits for whatever they do."""

import json
import re
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io
from PIL import Image
from server import PromptServer
from torch import Tensor

from ...recatvton_core.errors import MissingWeights, TryOnError
from ...recatvton_core.garments.search import find_garment
from ...recatvton_core.imaging.files import png_bytes
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.method.conditioning import require_finite
from ...recatvton_core.terms import CATEGORIES, UPLOAD_FOLDER
from ..editor.common import MENU
from ..editor.garment import AUTO
from ..host.checking import verdicts_on
from ..host.messages import doubts_of_running_job
from ..host.parsers import host_parsers
from ..host.tensors import as_colour_image

_UPLOAD = re.compile(rf"{UPLOAD_FOLDER}/[0-9a-f]{{32}}\.png")  # named by content, so the host's cache is never stale
_KEPT_SECONDS = 600  # for a runner that was killed before it fetched its pictures

waiting_results: dict[str, Future[bytes]] = {}
_compressor = ThreadPoolExecutor(1, "recatvton")


class ReCatLoadUploads(io.ComfyNode):
    """A loader for the runner's own PNGs. Load Image takes eight times as long for each."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatLoadUploads",
            display_name="Load Batch Uploads",
            category=f"{MENU}/batch runner",
            description="Used by `recatvton batch`: loads its uploads as one batch.",
            inputs=[io.String.Input("names", tooltip="The uploads' names, separated by spaces.")],
            outputs=[io.Image.Output(tooltip="The pictures, which have one size.")],
        )

    @classmethod
    def execute(cls, names: str) -> io.NodeOutput:
        return io.NodeOutput(to_pixels([_upload(name).convert("RGB") for name in names.split() or [""]]))


def _upload(name: str) -> Image.Image:
    if not _UPLOAD.fullmatch(name):
        raise TryOnError(f"{name[:80]!r} is not a list of uploads from `recatvton batch`. Use Load Photo.")
    return Image.open(Path(folder_paths.get_input_directory(), name), formats=["PNG"])


def _hold(png: Callable[[], bytes]) -> str:
    """Compress a picture in the background, and keep it. Returns the name under which the runner can fetch it."""
    name, loop = uuid.uuid4().hex, PromptServer.instance.loop
    waiting_results[name] = _compressor.submit(png)
    loop.call_soon_threadsafe(loop.call_later, _KEPT_SECONDS, waiting_results.pop, name, None)
    return name


class ReCatFindGarment(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatFindGarment",
            display_name="Find Batch Garment",
            category=f"{MENU}/batch runner",
            description="Used by `recatvton batch`: reports an uploaded garment's outline and category.",
            inputs=[
                io.String.Input("name", tooltip="The upload's name."),
                io.Combo.Input("category", options=[AUTO, *CATEGORIES], tooltip="The row's, if it has one."),
                io.Boolean.Input("needs_category", tooltip="Off for a row that has its own mask."),
                io.Boolean.Input("cut_out", tooltip="Off looks for the category alone."),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: Any) -> str:
        """Never from the cache: an outline can be fetched only once."""
        return uuid.uuid4().hex

    @classmethod
    def execute(cls, name: str, category: str, needs_category: bool, cut_out: bool) -> io.NodeOutput:
        given = None if category == AUTO else category
        found = find_garment(_upload(name), host_parsers(), given, needs_category=needs_category, cut_out=cut_out)
        outlines = [_hold(partial(png_bytes, found.outline))] if found.outline and found.needs_cutting else []
        facts = {"category": found.category, "worn": found.worn, "doubt": found.doubt}
        return io.NodeOutput(ui={"results": outlines, "facts": [facts]})


class ReCatHandOver(io.ComfyNode):
    """The end of a job. It compresses while the next one runs, and keeps a catalogue off the server's disk."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatHandOver",
            display_name="Hand Over Batch Results",
            category=f"{MENU}/batch runner",
            description="Used by `recatvton batch`: checks pictures, and holds them in memory until it fetches them.",
            inputs=[
                io.Image.Input("images", tooltip="The job's results."),
                io.String.Input("categories", optional=True, tooltip="A JSON list of each result's, to check them."),
                io.Image.Input("garment", optional=True, tooltip="What each is checked against."),
                io.Mask.Input("mask", optional=True, tooltip="Where each was to change."),
                io.Image.Input("person", optional=True, tooltip="Each before the change."),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: Any) -> str:
        """Never from the cache: a picture can be fetched only once."""
        return uuid.uuid4().hex

    @classmethod
    def execute(
        cls,
        images: Tensor,
        categories: str = "[]",
        garment: Tensor | None = None,
        mask: Tensor | None = None,
        person: Tensor | None = None,
    ) -> io.NodeOutput:
        require_finite(images)
        facts: dict[str, Any] = {"doubts": doubts_of_running_job(), "verdicts": [], "unchecked": ""}
        try:
            if garment is not None:
                facts["verdicts"] = verdicts_on(images, garment, json.loads(categories) or [None], mask, person)
        except MissingWeights as error:  # a server that is offline still makes pictures
            facts["unchecked"] = str(error)
        names = [_hold(partial(lambda row: png_bytes(as_colour_image(row)), pixels)) for pixels in images]
        return io.NodeOutput(ui={"results": names, "facts": [facts]})
