"""ReCatMask."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import comfy.model_management as management
import comfy.model_patcher
from comfy_api.latest import io
from torch import Tensor

from ..recatvton_core.batching import common_length
from ..recatvton_core.checkpoints.catalogue import PARSER_LICENCE, PARSERS
from ..recatvton_core.masking.parser import Parser
from ..recatvton_core.masking.recipe import Fit, mask_from_rough, overlay
from ..recatvton_core.method.conditioning import to_pixels
from ..recatvton_core.terms import CATEGORIES
from . import folders
from .common import CATEGORY_TAG, MENU, mask_rows, photo, picture, require_painted

_PARSING_BYTES = 512 << 20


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
                    tooltip=f"Downloads on first use. Licence: {PARSER_LICENCE}.",
                ),
            ],
            outputs=[
                io.Mask.Output("mask", display_name="mask", tooltip="For GarmentConcatEncode."),
                io.Image.Output("preview", display_name="preview", tooltip="The photo, tinted where it will change."),
            ],
        )

    @classmethod
    def execute(
        cls,
        person: Tensor,
        category: str,
        rough_mask: Tensor | None = None,
        widen: float = 0.0,
        lengthen: float = 0.0,
        who: int = 1,
        parser: str = PARSERS[0],
    ) -> io.NodeOutput:
        fit = Fit(category, widen, lengthen, who)
        if rough_mask is not None:
            require_painted(rough_mask)
        rough = None if rough_mask is None else mask_rows(rough_mask)
        masks, previews = [], []
        for row in range(len(person) if rough is None else common_length(person=len(person), rough_mask=len(rough))):
            management.throw_exception_if_processing_interrupted()
            image = photo(person[row % len(person)])
            if rough is None:
                masks.append(_loaded(parser).mask(image, fit))
            else:
                masks.append(mask_from_rough(picture(rough[row % len(rough)]), image.size, fit))
            previews.append(overlay(image, masks[-1]))
        mask = to_pixels(masks)
        setattr(mask, CATEGORY_TAG, category)
        return io.NodeOutput(mask, to_pixels(previews))


def _loaded(choice: str) -> Parser:
    path = folders.store().locate(folders.parser_folders().get(choice) or folders.resolve(choice, list(PARSERS), ()))
    patcher = _managed(path, path.stat().st_mtime_ns)
    management.load_models_gpu([patcher], memory_required=_PARSING_BYTES, force_full_load=True)
    return patcher.model


@lru_cache(maxsize=1)
def _managed(path: Path, modified: int) -> Any:
    return comfy.model_patcher.ModelPatcher(
        Parser(path), management.get_torch_device(), management.unet_offload_device()
    )
