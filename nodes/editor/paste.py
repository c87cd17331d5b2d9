"""ReCatPasteBack."""

from typing import NamedTuple

import torch
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.imaging.framing import FramedPerson
from ...recatvton_core.imaging.paste import change_outside_mask, make_patch
from ...recatvton_core.imaging.pixels import to_pixels
from ...recatvton_core.method.conditioning import require_finite
from ...recatvton_core.tensor_batches import paired_up
from ..host.running import running_graph, running_node, source_of
from ..host.tensors import as_colour_image, image_rows
from .common import MENU

_MOST_CHANGE = 20  # levels, outside the mask. An SD 1.5 VAE changes a few
PlacementSocket = io.Custom("RECAT_PLACEMENT")


class Placement(NamedTuple):
    """What Paste Back needs of the encoder: the photos, and where in each the model looked."""

    photos: Tensor  # the IMAGE as it came in
    frames: list[FramedPerson]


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
        rows = paired_up(image=image, placement=frames)
        require_finite(image)
        results = _opaque(photos).expand(len(rows), -1, -1, 3).clone()
        for result, (decoded, frame) in zip(results, rows, strict=True):
            generated = as_colour_image(decoded).convert("RGB")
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
    """The photos on white, as the model saw them."""
    if photos.shape[3] < 4:
        return photos
    return torch.ones_like(photos[..., :3]).lerp_(photos[..., :3], photos[..., 3:])


def _decoded_by_another_vae() -> bool:
    """Whether the running graph wires different VAEs to the encoder and to this node's decoder."""
    graph, here = running_graph(), running_node()
    decoder, seen = source_of(graph, here, "image"), {here}
    while decoder and decoder not in seen and not source_of(graph, decoder, "vae"):  # past any upscalers
        seen.add(decoder)
        decoder = source_of(graph, decoder, "image")
    vaes = {source_of(graph, key, "vae") for key in (decoder, source_of(graph, here, "placement"))}
    return len(vaes - {None}) == 2
