"""Re-CatVTON for ComfyUI."""

from typing import Any

WEB_DIRECTORY = "./web"


async def comfy_entrypoint() -> Any:
    from .nodes.extension import ReCatExtension  # imports ComfyUI, so not before the host asks

    return ReCatExtension()
