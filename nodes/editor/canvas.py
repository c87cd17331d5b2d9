"""The nodes that build the canvas and take it apart again."""

from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.imaging.pairs import Framer
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.previews import model_view
from ...recatvton_core.method.canvas import split, stack
from ...recatvton_core.pairing.encoding import encode_pairs
from ...recatvton_core.pairing.preparing import prepare_pairs
from ...recatvton_core.terms import CATEGORIES, FRAMINGS, MAX_SIDE, Size
from ..host.model import CONDITION, require_try_on_model
from ..host.parsers import host_parsers
from ..host.remembering import encoder_for
from ..host.tensors import as_colour_image, as_image, image_rows, mask_rows
from .common import MENU, require_canvas, require_painted
from .garment import AUTO, GARMENT_MASK_TIP, garment_photos
from .paste import Placement, PlacementSocket


class GarmentConcatEncode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        side = {"default": 0, "min": 0, "max": MAX_SIDE, "step": 8, "optional": True}
        return io.Schema(
            node_id="GarmentConcatEncode",
            display_name="Encode Person and Garment",
            category=MENU,
            description="Frames and encodes the person and the garment. Batches pair up, and a single image is shared.",
            inputs=[
                io.Model.Input("model", tooltip="From Load Try-On Model."),
                io.Vae.Input("vae", tooltip="From Load Try-On Model."),
                io.Image.Input("person", tooltip="The photo, at any size."),
                io.Mask.Input("mask", tooltip="White where the clothes change. Cover the old garment generously."),
                io.Image.Input("garment", tooltip="A photo of it: flat, hung or worn."),
                io.Mask.Input("garment_mask", optional=True, tooltip=GARMENT_MASK_TIP),
                io.Int.Input("width", tooltip="The model's working width. 0 is the checkpoint's own.", **side),
                io.Int.Input("height", tooltip="The model's working height. 0 is the checkpoint's own.", **side),
                io.Combo.Input(
                    "framing",
                    options=list(FRAMINGS),
                    optional=True,
                    tooltip="auto frames both at the training scale. whole stretches the pictures.",
                ),
                io.Boolean.Input(
                    "start_from_person",
                    default=False,
                    optional=True,
                    tooltip="Put the photo in the latent, for a stock sampler with denoise below 1.",
                ),
                io.Boolean.Input(
                    "cut_out",
                    default=True,
                    optional=True,
                    tooltip="Cut the garment out of its photo. Not needed after Try-On Garment.",
                ),
                io.Combo.Input(
                    "category",
                    options=[AUTO, *CATEGORIES],
                    optional=True,
                    tooltip="Which piece, if someone wears the garment. You are warned if the checkpoint lacks it.",
                ),
            ],
            outputs=[
                io.Conditioning.Output("positive", display_name="positive", tooltip="With the garment."),
                io.Conditioning.Output("negative", display_name="negative", tooltip="Without the garment."),
                io.Latent.Output("latent", display_name="latent", tooltip="The canvas: person above garment."),
                PlacementSocket.Output("placement", display_name="placement", tooltip="For Paste Back."),
                io.Image.Output("preview", display_name="preview", tooltip="What the model gets."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        vae: Any,
        person: Tensor,
        mask: Tensor,
        garment: Tensor,
        garment_mask: Tensor | None = None,
        width: int = 0,
        height: int = 0,
        framing: str = "auto",
        start_from_person: bool = False,
        cut_out: bool = True,
        category: str | None = AUTO,
    ) -> io.NodeOutput:
        network = require_try_on_model(model)
        card = network.card
        framer = Framer(Size.parse((width or card.size.width, height or card.size.height)), framing, cut_out)
        category = None if category == AUTO else category
        card.warn_if_unsuited(framer.size, category)
        person, mask = image_rows(person, "person"), mask_rows(mask, "mask")
        require_painted(mask)
        people, masks = list(map(as_colour_image, person)), list(map(as_image, mask))
        garments = list(garment_photos(garment, garment_mask))
        prepared = prepare_pairs(people, masks, garments, category, framer, host_parsers())
        encode, pairs = encoder_for(vae), [pair.pictures for pair in prepared]
        condition = encode_pairs(encode, pairs)

        # The host adds the latent to the noise even at denoise 1, so what is to be generated must be zeros.
        clean, blank = network.process_latent_out(condition.garment), torch.zeros_like(condition.garment)
        if start_from_person:
            canvas = stack(encode(to_pixels([pair.person for pair in pairs])), clean)
        else:
            canvas = stack(blank, clean if card.switches.inject else blank)
        # The tensor is the keep flag, so the stock ConditioningZeroOut turns the positive into the negative.
        positive, negative = ([[torch.full((1, 1, 1), keep), {CONDITION: condition}]] for keep in (1.0, 0.0))
        # One person has one frame, which fits any number of results.
        placement = Placement(person, [pair.framed for pair in prepared[: max(len(people), len(masks))]])
        preview = to_pixels([model_view(*pair) for pair in pairs])
        return io.NodeOutput(positive, negative, {"samples": canvas}, placement, preview)


class LatentSplit(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="LatentSplit",
            display_name="Split Canvas",
            category=MENU,
            description="Splits a sampled canvas, so that only the person needs decoding.",
            inputs=[io.Latent.Input("latent", tooltip="The canvas from the sampler.")],
            outputs=[
                io.Latent.Output("person", display_name="person", tooltip="The upper half. Decode this."),
                io.Latent.Output("garment", display_name="garment", tooltip="The lower half."),
            ],
        )

    @classmethod
    def execute(cls, latent: dict[str, Any]) -> io.NodeOutput:
        require_canvas(latent["samples"])
        return io.NodeOutput(*({"samples": half.contiguous()} for half in split(latent["samples"])))
