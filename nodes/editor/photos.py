"""The nodes that bring pictures in."""

import os
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io
from PIL import Image, ImageOps
from torch import Tensor

from ...recatvton_core.errors import TryOnError
from ...recatvton_core.hashing import sha256
from ...recatvton_core.imaging.colour import flatten, profile_of, to_srgb
from ...recatvton_core.imaging.files import SUFFIXES, open_image, read_image, save_image, turn_of
from ...recatvton_core.imaging.masks import is_ground, shrunk, to_region
from ...recatvton_core.imaging.pixels import to_pixels
from ..host.folders import stamp
from .common import MENU, PLACEHOLDER

_MISSING = "There is no picture {!r}. Upload one."


class ReCatLoadPhoto(io.ComfyNode):
    """Load Image dulls Display P3, gets mirrored selfies wrong, and takes one tile of an iPhone's HEIC for all."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        names = sorted(
            name for name in os.listdir(folder_paths.get_input_directory()) if name.lower().endswith(SUFFIXES)
        )
        return io.Schema(
            node_id="ReCatLoadPhoto",
            display_name="Load Photo",
            category=MENU,
            description="Load Image for photos as phones and cameras save them: upright, and in their true colours.",
            inputs=[io.Combo.Input("image", options=names, upload=io.UploadType.image, tooltip="Up to 150 MP.")],
            outputs=[
                io.Image.Output(tooltip="The photo in sRGB."),
                io.Mask.Output(tooltip="White where it is transparent, or painted in the MaskEditor."),
            ],
        )

    @classmethod
    def validate_inputs(cls, image: str) -> bool | str:
        """In place of the check against the list, which lacks subfolders such as the MaskEditor's."""
        return _uploaded(image) is not None or _MISSING.format(image)

    @classmethod
    def fingerprint_inputs(cls, image: str) -> str:
        return stamp(_uploaded(image))

    @classmethod
    def execute(cls, image: str) -> io.NodeOutput:
        if (path := _uploaded(image)) is None:
            raise TryOnError(_MISSING.format(image))
        photo, mask = read_image(path), torch.zeros(1, *PLACEHOLDER)
        if photo.mode == "RGBA":
            clear = ImageOps.invert(photo.getchannel("A"))
            if _is_cut_out(photo):  # the colours under a ground are junk. Those under paint are the photo's
                clear, photo = clear.point([0] * 255 + [255]), flatten(photo)
            mask, photo = to_pixels([clear]), photo.convert("RGB")
        return io.NodeOutput(to_pixels([to_srgb(photo, profile_of(photo))]), mask)


def _is_cut_out(photo: Image.Image) -> bool:
    return photo.mode == "RGBA" and is_ground(~to_region(shrunk(photo.getchannel("A"), 256)))


def upright_copy(name: str, opaque: bool) -> str:
    """The name of a picture with the same look and no EXIF rotation: this one, or a copy in the input folder.

    With `opaque`, it has no transparent ground either.
    """
    if (path := _uploaded(name)) is None:
        return name
    with open_image(path) as image:
        opaque = opaque and image.has_transparency_data and _is_cut_out(read_image(path))
        if turn_of(image) is None and not opaque:
            return name
    kind = "opaque" if opaque else "upright"
    copy = Path(folder_paths.get_input_directory(), f"{path.stem[:60]}-{kind}-{sha256(path)[:8]}.png")
    if not copy.exists():
        save_image(flatten(read_image(path)) if opaque else read_image(path), copy)
    return copy.name


def _uploaded(name: str | None) -> Path | None:
    """A file in the host's input folder, or in the one that a suffix such as ' [temp]' names."""
    name, folder = folder_paths.annotated_filepath(name or "")
    root = os.path.abspath(folder or folder_paths.get_input_directory())
    path = Path(os.path.abspath(os.path.join(root, name)))
    return path if path.is_relative_to(root) and os.path.isfile(path) else None


class ReCatJoinGarments(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatJoinGarments",
            display_name="Join Garments",
            category=MENU,
            description="Lists garments of any sizes, to be tried on one after the other. Chain it for more.",
            is_input_list=True,
            inputs=[
                io.Image.Input("first", tooltip="A garment, or another Join Garments' garment."),
                io.Image.Input("second", tooltip="The next garment."),
                io.Mask.Input("first_mask", optional=True, tooltip="The MASK that goes with first."),
                io.Mask.Input("second_mask", optional=True, tooltip="The MASK that goes with second."),
            ],
            outputs=[
                io.Image.Output("garment", display_name="garment", is_output_list=True, tooltip="For the encoder."),
                io.Mask.Output(
                    "garment_mask", display_name="garment_mask", is_output_list=True, tooltip="For the encoder."
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        first: list[Tensor],
        second: list[Tensor],
        first_mask: list[Tensor] | None = None,
        second_mask: list[Tensor] | None = None,
    ) -> io.NodeOutput:
        masks = []
        for name, garments, given in (("first", first, first_mask), ("second", second, second_mask)):
            if given and len(given) != len(garments):
                raise TryOnError(f"{name} has {len(garments)} pictures and {name}_mask {len(given)}. They must match.")
            masks += given or [torch.zeros(1, *PLACEHOLDER)] * len(garments)
        return io.NodeOutput(first + second, masks)
