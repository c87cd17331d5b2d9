"""ReCatGarment."""

from collections.abc import Iterator

import comfy.model_management as management
from comfy_api.latest import io
from PIL import Image, ImageOps
from torch import Tensor

from ...recatvton_core.errors import naming_row
from ...recatvton_core.garments.search import find_garment
from ...recatvton_core.imaging.colour import flatten
from ...recatvton_core.imaging.garment import frame_garment
from ...recatvton_core.imaging.masks import require_same_aspect
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.regions import border, to_region
from ...recatvton_core.imaging.resizing import shrunk
from ...recatvton_core.tensor_batches import paired_up
from ...recatvton_core.terms import CATEGORIES, Size
from ..host import folders
from ..host.parsers import host_parsers
from ..host.tensors import as_colour_image, as_image, image_rows, mask_rows
from .common import MENU, CategorySocket

AUTO = "auto"
_BATCH_SIZE = Size(768, 1024)  # for the cut-outs of a batch, which must have one size
GARMENT_MASK_TIP = "Load Image's MASK, or a background remover's, either way round. Load Photo needs none."


class ReCatGarment(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatGarment",
            display_name="Try-On Garment",
            category=MENU,
            description="Finds the garment in a photo, be it flat, hung or worn, and tells its category.",
            inputs=[
                io.Image.Input("garment", tooltip="Any photo of it."),
                io.Combo.Input(
                    "category",
                    options=[AUTO, *CATEGORIES],
                    tooltip="auto tells it from the photo. If someone wears it, this says which piece.",
                ),
                io.Boolean.Input("cut_out", default=True, tooltip="Off shows the model the whole photo."),
                io.Mask.Input("garment_mask", optional=True, tooltip=GARMENT_MASK_TIP),
            ],
            outputs=[  # ComfyUI 0.3.64 refuses an output with the id of an input
                io.Image.Output("shown", display_name="garment", tooltip="As a product photo, for the encoder."),
                CategorySocket.Output("found", display_name="category", tooltip="For Try-On Mask and the encoder."),
                io.Mask.Output("outline", display_name="outline", tooltip="White on the garment, at the photo's size."),
            ],
        )

    @classmethod
    def execute(
        cls, garment: Tensor, category: str, cut_out: bool, garment_mask: Tensor | None = None
    ) -> io.NodeOutput:
        shown, categories, outlines = [], set(), []
        for photo in garment_photos(garment, garment_mask):
            with folders.naming_all_missing():
                found = find_garment(
                    photo, host_parsers(), None if category == AUTO else category, needs_outline=True, cut_out=cut_out
                )
            shown.append(found.shown(photo))
            categories.add(found.category)
            outlines.append(found.cut_out(photo).getchannel("A"))
        if len({each.size for each in shown}) > 1:
            shown = [frame_garment(each, _BATCH_SIZE) for each in shown]
        shared_category = categories.pop() if len(categories) == 1 else None
        return io.NodeOutput(to_pixels([flatten(each) for each in shown]), shared_category, to_pixels(outlines))


def garment_photos(garment: Tensor, garment_mask: Tensor | None) -> Iterator[Image.Image]:
    """Each row of the IMAGE, with the transparency that its loader had split off into the MASK."""
    masks = [None] if garment_mask is None else mask_rows(garment_mask, "garment_mask")
    rows = paired_up(garment=image_rows(garment, "garment"), garment_mask=masks)
    for row, (pixels, mask) in enumerate(rows):
        management.throw_exception_if_processing_interrupted()
        photo = as_colour_image(pixels)
        if mask is not None and mask.any():
            with naming_row(row, len(rows)):
                photo.putalpha(_alpha(as_image(mask), photo.size))
        yield photo


def _alpha(mask: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The garment's opacity.

    A loader's MASK is white on the ground and a background remover's is not: the edges tell which.
    """
    require_same_aspect(mask.size, size, "garment_mask")
    white = to_region(shrunk(mask, 256))
    is_white_on_garment = white.all() or border(white).mean() < white.mean()
    return (mask if is_white_on_garment else ImageOps.invert(mask)).resize(size)
