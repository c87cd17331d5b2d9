"""Check try-on results that are the host's tensors."""

import comfy.model_management as management
from PIL import Image
from torch import Tensor

from ...recatvton_core.imaging.resizing import is_same_aspect
from ...recatvton_core.inspecting.inspection import check_picture
from ...recatvton_core.inspecting.verdict import Verdict
from ...recatvton_core.tensor_batches import paired_up
from .parsers import host_parsers
from .tensors import as_colour_image, as_image, image_rows, mask_rows


def verdicts_on(
    images: Tensor, garment: Tensor, categories: list[str | None], mask: Tensor | None, person: Tensor | None
) -> list[Verdict]:
    """The check's verdict on each result in `images`. Every other input holds one item, or one for each result."""
    rows = paired_up(
        images=image_rows(images, "images"),
        garment=image_rows(garment, "garment"),
        categories=categories,
        mask=[None] if mask is None else mask_rows(mask, "mask"),
        person=[None] if person is None else image_rows(person, "person"),
    )
    return [_verdict(*row) for row in rows]


def _verdict(
    pixels: Tensor, garment: Tensor, category: str | None, mask: Tensor | None, person: Tensor | None
) -> Verdict:
    management.throw_exception_if_processing_interrupted()
    result = as_colour_image(pixels)
    region = None if mask is None else _if_same_frame(as_image(mask), result)
    before = None if person is None else _if_same_frame(as_colour_image(person), result)
    return check_picture(host_parsers().own(), result, as_colour_image(garment), category, region, before)


def _if_same_frame(source: Image.Image, result: Image.Image) -> Image.Image | None:
    """The source, unless the workflow has cropped its result to another aspect."""
    return source if is_same_aspect(source.size, result.size) else None
