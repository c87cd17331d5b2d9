"""The nodes that build the canvas and take it apart again."""

from typing import Any, NamedTuple

import torch
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.encoding import encode_pairs
from ...recatvton_core.errors import TryOnError, naming_row
from ...recatvton_core.garments.search import find_garment, refuse_if_swapped
from ...recatvton_core.imaging.framing import Framed, frame_person
from ...recatvton_core.imaging.garment import frame_garment
from ...recatvton_core.imaging.pairs import FramedPair
from ...recatvton_core.imaging.paste import change_outside_mask, make_patch
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.imaging.previews import model_view
from ...recatvton_core.method.canvas import split, stack
from ...recatvton_core.method.conditioning import require_finite
from ...recatvton_core.tensor_batches import common_length
from ...recatvton_core.terms import CATEGORIES, FRAMINGS, MAX_SIDE, Size
from ..host.model import CONDITION, require_try_on_model
from ..host.parsers import host_parsers
from ..host.remembering import encoder_for
from ..host.running import running_graph, running_node, source_of
from ..host.tensors import as_colour_image, as_image, image_rows, mask_rows
from .common import MENU, require_canvas, require_painted
from .garment import AUTO, GARMENT_MASK_TIP, garment_photos

_MOST_CHANGE = 20  # levels, outside the mask. An SD 1.5 VAE changes a few
PlacementSocket = io.Custom("RECAT_PLACEMENT")


class Placement(NamedTuple):
    photos: Tensor  # the IMAGE as it came in
    frames: list[Framed]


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
        size = Size.parse((width or card.size.width, height or card.size.height))
        category = None if category == AUTO else category
        card.warn_if_unsuited(size, category)
        person, mask = image_rows(person, "person"), mask_rows(mask, "mask")
        require_painted(mask)
        photos = list(garment_photos(garment, garment_mask))
        count = common_length(person=len(person), mask=len(mask), garment=len(photos))

        frames, people = [], max(len(person), len(mask))
        for row in range(people):
            with naming_row(row, people):
                whole, region = as_colour_image(person[row % len(person)]), as_image(mask[row % len(mask)])
                frames.append(frame_person(whole, region, size, framing))
        garments, parsers = [], host_parsers()
        for row, image in enumerate(photos):
            found = find_garment(image, parsers, category, needs_category=False, cut_out=cut_out and framing == "auto")
            refuse_if_swapped(frames[row % len(frames)].person, found, parsers)
            garments.append(frame_garment(found.shown(image), size, framing))
        rows = ((frames[row % len(frames)], garments[row % len(garments)]) for row in range(count))
        encode, pairs = encoder_for(vae), [FramedPair(frame.person, frame.mask, shown) for frame, shown in rows]
        condition = encode_pairs(encode, pairs)

        # The host adds the latent to the noise even at denoise 1, so what is to be generated must be zeros.
        clean, blank = network.process_latent_out(condition.garment), torch.zeros_like(condition.garment)
        if start_from_person:
            canvas = stack(encode(to_pixels([pair.person for pair in pairs])), clean)
        else:
            canvas = stack(blank, clean if card.switches.inject else blank)
        # The tensor is the keep flag, so the stock ConditioningZeroOut turns the positive into the negative.
        positive, negative = ([[torch.full((1, 1, 1), keep), {CONDITION: condition}]] for keep in (1.0, 0.0))
        preview = to_pixels([model_view(*pair) for pair in pairs])
        return io.NodeOutput(positive, negative, {"samples": canvas}, Placement(person, frames), preview)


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


class ReCatPasteBack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatPasteBack",
            display_name="Paste Back",
            category=MENU,
            description="Blends the new clothes into the original photo. Beyond the mask's edge, no pixel changes.",
            inputs=[
                io.Image.Input("image", tooltip="The decoded person. It may be upscaled first."),
                PlacementSocket.Input("placement", tooltip="From Encode Person and Garment."),
            ],
            outputs=[io.Image.Output(tooltip="The photo at its own size.")],
        )

    @classmethod
    def execute(cls, image: Tensor, placement: Placement) -> io.NodeOutput:
        photos, frames = placement
        image = image_rows(image, "image")
        count = common_length(image=len(image), placement=len(frames))
        require_finite(image)
        results = _opaque(photos).expand(count, -1, -1, 3).clone()
        for row, result in enumerate(results):
            frame, generated = frames[row % len(frames)], as_colour_image(image[row % len(image)]).convert("RGB")
            box, pixels, alpha = make_patch(frame, generated)
            if _decoded_by_another_vae() and change_outside_mask(frame, generated) > _MOST_CHANGE:
                raise TryOnError(
                    "The picture has the wrong colours, and VAE Decode has another VAE than Encode Person and "
                    "Garment. Connect the VAE of Load Try-On Model to both."
                )
            under = result[box.top : box.bottom, box.left : box.right]
            under.lerp_(to_pixels([pixels])[0].to(under), to_pixels([alpha])[0, ..., None].to(under))
        return io.NodeOutput(results)


def _opaque(photos: Tensor) -> Tensor:
    """On white, as the model saw them."""
    if photos.shape[3] < 4:
        return photos
    return torch.ones_like(photos[..., :3]).lerp_(photos[..., :3], photos[..., 3:])


def _decoded_by_another_vae() -> bool:
    graph, here = running_graph(), running_node()
    decoder, seen = source_of(graph, here, "image"), {here}
    while decoder and decoder not in seen and not source_of(graph, decoder, "vae"):  # past any upscalers
        seen.add(decoder)
        decoder = source_of(graph, decoder, "image")
    vaes = {source_of(graph, key, "vae") for key in (decoder, source_of(graph, here, "placement"))}
    return len(vaes - {None}) == 2
