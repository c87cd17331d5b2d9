"""The list of nodes."""

from comfy_api.latest import ComfyExtension, io

from .canvas import GarmentConcatEncode, LatentSplit, ReCatPasteBack
from .demo import ReCatDemoPictures
from .folders import register_folder
from .loader import ReCatLoader
from .sampler import ReCatSampler


class ReCatExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_folder()
        return [ReCatLoader, GarmentConcatEncode, ReCatSampler, LatentSplit, ReCatPasteBack, ReCatDemoPictures]
