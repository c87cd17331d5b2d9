"""Check try-on results that are the host's tensors."""

import comfy.model_management as management
from PIL import Image
from torch import Tensor

from ...recatvton_core.imaging.masks import is_same_aspect
from ...recatvton_core.inspecting.inspection import inspect
from ...recatvton_core.inspecting.verdict import Verdict
from ...recatvton_core.tensor_batches import common_length
from .parsers import host_parsers
from .tensors import as_colour_image, as_image, image_rows, mask_rows


def verdicts_on(
    images: Tensor, garment: Tensor, categories: list[str | None], mask: Tensor | None, person: Tensor | None
) -> list[Verdict]:
    """Each of the others holds one item, or one for each image."""
    images, garment = image_rows(images, "images"), image_rows(garment, "garment")
    masks, people = (
        None if mask is None else mask_rows(mask, "mask"),
        None if person is None else image_rows(person, "person"),
    )
    common_length(images=len(images), garment=len(garment))
    verdicts = []
    for row, pixels in enumerate(images):
        management.throw_exception_if_processing_interrupted()
        result, wanted = as_colour_image(pixels), as_colour_image(garment[row % len(garment)])
        region = None if masks is None else _if_same_frame(as_image(masks[row % len(masks)]), result)
        before = None if people is None else _if_same_frame(as_colour_image(people[row % len(people)]), result)
        verdicts.append(
            inspect(host_parsers().own(), result, wanted, categories[row % len(categories)], region, before)
        )
    return verdicts


def _if_same_frame(source: Image.Image, result: Image.Image) -> Image.Image | None:
    """A workflow may have cropped its result."""
    return source if is_same_aspect(source.size, result.size) else None
