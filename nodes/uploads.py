"""ReCatLoadUploads."""

import re
from pathlib import Path

import folder_paths
from comfy_api.latest import io
from PIL import Image

from ..recatvton_core.errors import TryOnError
from ..recatvton_core.method.conditioning import to_pixels
from ..recatvton_core.terms import UPLOAD_FOLDER
from .common import MENU

_UPLOAD = re.compile(rf"{UPLOAD_FOLDER}/[0-9a-f]{{32}}\.png")  # named by content, so the host's cache is never stale


class ReCatLoadUploads(io.ComfyNode):
    """Load Image takes eight times as long per picture, and the GPU waits for it."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatLoadUploads",
            display_name="Load Batch Uploads",
            category=MENU,
            description="Used by `recatvton batch`: loads its uploaded garments as one batch.",
            inputs=[io.String.Input("names", tooltip="The uploads' names, separated by spaces.")],
            outputs=[io.Image.Output(tooltip="The pictures, which have one size.")],
        )

    @classmethod
    def execute(cls, names: str) -> io.NodeOutput:
        if not names.split() or not all(map(_UPLOAD.fullmatch, names.split())):
            raise TryOnError(f"{names[:80]!r} is not a list of uploads from `recatvton batch`. Use Load Image.")
        folder = Path(folder_paths.get_input_directory())
        return io.NodeOutput(
            to_pixels([Image.open(folder / name, formats=["PNG"]).convert("RGB") for name in names.split()])
        )
