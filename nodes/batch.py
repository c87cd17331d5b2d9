"""The two ends of a `recatvton batch` job. ComfyUI runs nodes in turn, so the GPU waits for whatever they do."""

import re
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import folder_paths
from comfy_api.latest import io
from PIL import Image
from server import PromptServer
from torch import Tensor

from ..recatvton_core.errors import TryOnError
from ..recatvton_core.imaging.files import png_bytes
from ..recatvton_core.method.conditioning import require_finite, to_pixels
from ..recatvton_core.terms import UPLOAD_FOLDER
from .common import MENU, photo

_UPLOAD = re.compile(rf"{UPLOAD_FOLDER}/[0-9a-f]{{32}}\.png")  # named by content, so the host's cache is never stale
_KEPT_SECONDS = 600  # for a runner that was killed before it fetched its pictures

waiting_results: dict[str, Future[bytes]] = {}
_compressor = ThreadPoolExecutor(1, "recatvton")


class ReCatLoadUploads(io.ComfyNode):
    """Load Image takes eight times as long per picture."""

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
        if not names.split() or not all(map(_UPLOAD.fullmatch, names.split())):
            raise TryOnError(f"{names[:80]!r} is not a list of uploads from `recatvton batch`. Use Load Photo.")
        folder = Path(folder_paths.get_input_directory())
        return io.NodeOutput(
            to_pixels([Image.open(folder / name, formats=["PNG"]).convert("RGB") for name in names.split()])
        )


class ReCatHandOver(io.ComfyNode):
    """Compresses while the next job runs, and keeps a catalogue off the server's disk."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatHandOver",
            display_name="Hand Over Batch Results",
            category=f"{MENU}/batch runner",
            description="Used by `recatvton batch`: holds pictures in memory until it fetches them.",
            inputs=[io.Image.Input("images", tooltip="The job's results.")],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, images: Tensor | None = None) -> str:
        """Never from the cache: a picture can be fetched only once."""
        return uuid.uuid4().hex

    @classmethod
    def execute(cls, images: Tensor) -> io.NodeOutput:
        require_finite(images)
        names, loop = [uuid.uuid4().hex for _ in images], PromptServer.instance.loop
        for name, pixels in zip(names, images, strict=True):
            waiting_results[name] = _compressor.submit(lambda row: png_bytes(photo(row)), pixels)
            loop.call_soon_threadsafe(loop.call_later, _KEPT_SECONDS, waiting_results.pop, name, None)
        return io.NodeOutput(ui={"results": names})
