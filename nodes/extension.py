"""The list of nodes."""

from comfy_api.latest import ComfyExtension, io

from .batch import ReCatFindGarment, ReCatHandOver, ReCatLoadUploads
from .canvas import GarmentConcatEncode, LatentSplit, ReCatPasteBack
from .demo import ReCatDemoPictures
from .folders import register_folder
from .garment import ReCatGarment
from .loader import ReCatLoader
from .mask import ReCatMask
from .messages import register_warnings
from .photos import ReCatJoinGarments, ReCatLoadPhoto
from .routes import register_routes
from .sampler import ReCatSampler


class ReCatExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_folder()
        register_routes()
        register_warnings()
        return [
            ReCatLoadPhoto,
            ReCatJoinGarments,
            ReCatLoader,
            ReCatGarment,
            ReCatMask,
            GarmentConcatEncode,
            ReCatSampler,
            LatentSplit,
            ReCatPasteBack,
            ReCatDemoPictures,
            ReCatLoadUploads,
            ReCatFindGarment,
            ReCatHandOver,
        ]
