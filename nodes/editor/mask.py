"""ReCatMask."""

import comfy.model_management as management
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.checkpoints.catalogue import OWN_PARSER, PARSER_LICENCES, PARSERS
from ...recatvton_core.errors import TryOnError, naming_row
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.previews import overlay
from ...recatvton_core.masking.automatic import mask_from_photo
from ...recatvton_core.masking.making import mask_from_rough
from ...recatvton_core.masking.request import MaskRequest
from ...recatvton_core.tensor_batches import paired_up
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
            # A swapped pair is the likelier mistake.
            host_parsers().own().require_no_lone_garment(as_colour_image(person[0]), "The person")
            raise TryOnError(
                "The garment's category could not be told for sure, or differs within the batch. "
                "Choose it in 'Try-On Garment'."
            )
        request = MaskRequest(category, widen, lengthen, who)
        if rough_mask is not None:
            rough_mask = mask_rows(rough_mask, "rough_mask")
            require_painted(rough_mask)
        rows = paired_up(person=person, rough_mask=[None] if rough_mask is None else rough_mask)
        masks, previews = [], []
        for row, (pixels, rough) in enumerate(rows):
            management.throw_exception_if_processing_interrupted()
            photo = as_colour_image(pixels)
            with naming_row(row, len(rows)), folders.naming_all_missing():
                if rough is None:
                    masks.append(mask_from_photo(photo, request, host_parsers(parser)))
                else:
                    masks.append(mask_from_rough(as_image(rough), photo.size, request))
            previews.append(overlay(photo, masks[-1]))
        return io.NodeOutput(to_pixels(masks), to_pixels(previews))
