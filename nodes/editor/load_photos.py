"""The nodes that bring pictures in."""

import os
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.batch.file_names import safe_stem
from ...recatvton_core.errors import TryOnError
from ...recatvton_core.imaging.files import SUFFIXES, pictures_in
from ..host.folders import stamp
from ..host.uploads import MISSING, PLACEHOLDER, in_uploads, loaded, uploaded
from .common import MENU

_MOST_GARMENTS, _GARMENT_SIDE = 64, 2048  # the host holds them all at once, in fp32


class ReCatLoadPhoto(io.ComfyNode):
    """Our own Load Image. The stock one dulls Display P3, gets mirrored selfies wrong, and reads one tile of a HEIC."""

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
        """Accept any upload.

        The host's own check is against the list, which lacks subfolders such as the MaskEditor's.
        """
        return uploaded(image) is not None or MISSING.format(image)

    @classmethod
    def fingerprint_inputs(cls, image: str) -> str:
        return stamp(uploaded(image))

    @classmethod
    def execute(cls, image: str) -> io.NodeOutput:
        return io.NodeOutput(*loaded(image))


class ReCatLoadGarments(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatLoadGarments",
            display_name="Load Garments",
            category=MENU,
            description="Loads many garments of any sizes, to be tried on one after the other.",
            inputs=[
                io.String.Input("names", multiline=True, tooltip="An upload, or a folder of uploads, on each line.")
            ],
            outputs=[
                io.Image.Output(is_output_list=True, tooltip="Each as Load Photo gives it."),
                io.String.Output(
                    "prefix",
                    display_name="filename_prefix",
                    is_output_list=True,
                    tooltip="For Save Image, to name each result after its garment.",
                ),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, names: str = "") -> list[str]:
        return [name + stamp(uploaded(name)) for name in _listed(names or "")]

    @classmethod
    def execute(cls, names: str) -> io.NodeOutput:
        if not 0 < len(listed := _listed(names)) <= _MOST_GARMENTS:
            raise TryOnError(
                f"Choose 1 to {_MOST_GARMENTS} garments, not {len(listed)}. For more, use `recatvton batch`."
            )
        prefixes = [f"tryon-{safe_stem(Path(name).stem)}" for name in listed]
        return io.NodeOutput([loaded(name, _GARMENT_SIDE)[0] for name in listed], prefixes)


def _listed(names: str) -> list[str]:
    """The uploads that the text names. A folder stands for its pictures."""
    listed = []
    for name in filter(None, map(str.strip, names.splitlines())):
        folder = in_uploads(name)
        listed += [f"{name}/{path.name}" for path in pictures_in(folder)] if folder and folder.is_dir() else [name]
    return listed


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
