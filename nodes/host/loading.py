"""From a checkpoint's name to a MODEL that the host manages."""

from pathlib import Path
from typing import Any

import comfy.model_management as management
import comfy.model_patcher
import torch
from comfy.patcher_extension import CallbacksMP, WrappersMP

from ...recatvton_core.checkpoints import catalogue
from ...recatvton_core.checkpoints.loading import Checkpoint, open_checkpoint
from ...recatvton_core.checkpoints.store import Store
from . import folders
from .around_sampling import around_sampling
from .model import TryOnConfig, TryOnModel
from .precision import prefers_bf16

NAMES = [*catalogue.CHECKPOINTS, catalogue.DEMO]


def open_choice(checkpoint: str, base: str, store: Store) -> Checkpoint:
    """The checkpoint that the loader's widgets name."""
    places = folders.MODEL_FOLDERS
    return open_checkpoint(
        folders.resolve(checkpoint, NAMES, places), folders.resolve(base, [catalogue.BASE], places), store
    )


def files_on_disk(checkpoint: str, base: str, vae: str) -> list[Path | None]:
    """The file that each choice stands for now, if there is one."""

    def file(choice: str, places: tuple[str, ...]) -> Path | None:
        if choice in catalogue.RELEASES:
            return Store(folders.download_folders()).find(catalogue.RELEASES[choice])
        return catalogue.DEMO_FILE if choice == catalogue.DEMO else folders.listed_file(choice, places)

    return [file(checkpoint, folders.MODEL_FOLDERS), file(base, folders.MODEL_FOLDERS), file(vae, ("vae",))]


class _Patcher(comfy.model_patcher.ModelPatcher):
    """The host's patcher, which also frees the engine's graphs when the model is partly offloaded."""

    def partially_unload(self, *arguments: Any, **options: Any) -> Any:
        """Release the engine first. The host has no callback for this moment."""
        self.model.engine.release()
        return super().partially_unload(*arguments, **options)


def load_model(
    checkpoint: Checkpoint, dtype: torch.dtype | None = None, compile: bool | None = None, disable_dynamic: bool = True
) -> Any:
    """A MODEL with these weights.

    It is always under the host's classic patcher: the dynamic one moves weights in mid-run, which no graph can replay.
    The host passes `disable_dynamic` when it loads a model again.
    """
    device, offload = management.get_torch_device(), management.unet_offload_device()
    config = TryOnConfig({"architecture": checkpoint.architecture, "model_channels": checkpoint.architecture.widths[0]})
    supported = config.supported_inference_dtypes
    if prefers_bf16(device, "unet"):
        stored, computed = dtype or torch.bfloat16, torch.bfloat16 if dtype else None
    else:
        stored = dtype or management.unet_dtype(device, checkpoint.parameters, supported)
        computed = management.unet_manual_cast(stored, device, supported)
    config.set_inference_dtype(stored, computed)
    model = TryOnModel(config, checkpoint.card, compile, torch.device("meta"))
    model.diffusion_model.load_state_dict(checkpoint.read(stored, offload), assign=True)
    model.device = offload

    patcher = _Patcher(model, load_device=device, offload_device=offload)
    patcher.add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, "recatvton", around_sampling)
    patcher.add_callback_with_key(CallbacksMP.ON_DETACH, "recatvton", _release)
    patcher.cached_patcher_init = (load_model, (checkpoint, dtype, compile))
    return patcher


def _release(patcher: Any, unpatch_all: bool) -> None:
    if unpatch_all:
        patcher.model.engine.release()
