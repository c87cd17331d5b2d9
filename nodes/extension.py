"""The list of nodes."""

from comfy_api.latest import ComfyExtension, io

from .editor.best import ReCatPickBest
from .editor.canvas import GarmentConcatEncode, LatentSplit
from .editor.demo import ReCatDemoPictures
from .editor.garment import ReCatGarment
from .editor.load_photos import ReCatJoinGarments, ReCatLoadGarments, ReCatLoadPhoto
from .editor.loader import ReCatLoader
from .editor.mask import ReCatMask
from .editor.paste import ReCatPasteBack
from .editor.sampler import ReCatSampler
from .editor.upright import register_upright_route
from .host.folders import register_folder
from .host.messages import register_warnings
from .runner.job_nodes import ReCatFindGarment, ReCatHandOver, ReCatLoadUploads
from .runner.routes import register_runner_routes


class ReCatExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_folder()
        register_runner_routes()
        register_upright_route()
        register_warnings()
        return [
            ReCatLoadPhoto,
            ReCatLoadGarments,
            ReCatJoinGarments,
            ReCatLoader,
            ReCatGarment,
            ReCatMask,
            GarmentConcatEncode,
            ReCatSampler,
            LatentSplit,
            ReCatPasteBack,
            ReCatPickBest,
            ReCatDemoPictures,
            ReCatLoadUploads,
            ReCatFindGarment,
            ReCatHandOver,
        ]
