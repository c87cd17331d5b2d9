"""ReCatMask."""

import comfy.model_management as management
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.checkpoints.catalogue import OWN_PARSER, PARSER_LICENCES, PARSERS
from ...recatvton_core.errors import TryOnError, naming_row
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.previews import overlay
from ...recatvton_core.masking.fit import Fit
from ...recatvton_core.masking.making import mask_from_rough
from ...recatvton_core.masking.photos import mask_from_photo
from ...recatvton_core.tensor_batches import common_length
from ...recatvton_core.terms import CATEGORIES
from ..host import folders
from ..host.parsers import host_parsers
from ..host.tensors import as_colour_image, as_image, image_rows, mask_rows
from .common import MENU, require_painted


class ReCatMask(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        room = {"default": 0.0, "min": 0.0, "step": 0.1, "optional": True}
        return io.Schema(
            node_id="ReCatMask",
            display_name="Try-On Mask",
            category=MENU,
            description="Finds the clothes and makes the loose mask that the model expects. Face, hands and feet stay.",
            inputs=[
                io.Image.Input("person", tooltip="The photo."),
                io.Combo.Input("category", options=list(CATEGORIES), tooltip="The kind of garment to make room for."),
                io.Mask.Input("rough_mask", optional=True, tooltip="The worn garment, roughly. Replaces the parser."),
                io.Float.Input("widen", max=2.0, tooltip="More room all round. 1 is half the body's width.", **room),
                io.Float.Input("lengthen", max=5.0, tooltip="More room below, over the other garment too.", **room),
                io.Int.Input(
                    "who", default=1, min=1, max=16, optional=True, tooltip="1 is the largest person, 2 the next."
                ),
                io.Combo.Input(
                    "parser",
                    options=[*PARSERS, *folders.parser_folders()],
                    optional=True,
                    tooltip=f"Downloads on first use. Licences: {PARSER_LICENCES}",
                ),
            ],
            outputs=[
                io.Mask.Output("mask", display_name="mask", tooltip="For Encode Person and Garment."),
                io.Image.Output("preview", display_name="preview", tooltip="The photo, tinted where it will change."),
            ],
        )

    @classmethod
    def execute(
        cls,
        person: Tensor,
        category: str | None,
        rough_mask: Tensor | None = None,
        widen: float = 0.0,
        lengthen: float = 0.0,
        who: int = 1,
        parser: str = OWN_PARSER,
    ) -> io.NodeOutput:
        person = image_rows(person, "person")
        if category is None:  # from a ReCatGarment that was unsure
            host_parsers().own().parts(
                as_colour_image(person[0]), "The person"
            )  # a swapped pair is the likelier mistake
            raise TryOnError(
                "The garment's category could not be told for sure, or differs within the batch. "
                "Choose it in 'Try-On Garment'."
            )
        fit = Fit(category, widen, lengthen, who)
        rough = None if rough_mask is None else mask_rows(rough_mask, "rough_mask")
        if rough is not None:
            require_painted(rough)
        masks, previews = [], []
        count = len(person) if rough is None else common_length(person=len(person), rough_mask=len(rough))
        for row in range(count):
            management.throw_exception_if_processing_interrupted()
            image = as_colour_image(person[row % len(person)])
            with naming_row(row, count), folders.naming_all_missing():
                if rough is None:
                    masks.append(mask_from_photo(image, fit, host_parsers(parser)))
                else:
                    masks.append(mask_from_rough(as_image(rough[row % len(rough)]), image.size, fit))
            previews.append(overlay(image, masks[-1]))
        return io.NodeOutput(to_pixels(masks), to_pixels(previews))
