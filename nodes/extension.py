"""The list of nodes."""

from comfy_api.latest import ComfyExtension, io

from .canvas import GarmentConcatEncode, LatentSplit, ReCatPasteBack
from .demo import ReCatDemoPictures
from .folders import register_folder
from .loader import ReCatLoader
from .mask import ReCatMask
from .routes import register_routes
from .sampler import ReCatSampler
from .uploads import ReCatLoadUploads


class ReCatExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_folder()
        register_routes()
        return [
            ReCatLoader,
            ReCatMask,
            GarmentConcatEncode,
            ReCatSampler,
            LatentSplit,
            ReCatPasteBack,
            ReCatDemoPictures,
            ReCatLoadUploads,
        ]
