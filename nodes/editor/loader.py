"""ReCatLoader."""

from pathlib import Path
from typing import Any

import comfy.model_management as management
import comfy.model_patcher
import comfy.sd
import torch
from comfy.patcher_extension import CallbacksMP, WrappersMP
from comfy_api.latest import io

from ...recatvton_core.checkpoints import catalogue
from ...recatvton_core.checkpoints.loading import CPU, Checkpoint, open_checkpoint
from ...recatvton_core.checkpoints.store import Store
from ...recatvton_core.checkpoints.tensorfile import TensorFile
from ...recatvton_core.errors import TryOnError, log, require_choice
from ..host import folders
from ..host.around_sampling import around_sampling
from ..host.model import TryOnConfig, TryOnModel
from .common import MENU

_NAMES = [*catalogue.CHECKPOINTS, catalogue.DEMO]
_STORAGE = {"auto": None, "fp8": torch.float8_e4m3fn}


class ReCatLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        files = folders.list_files(folders.MODEL_FOLDERS)
        return io.Schema(
            node_id="ReCatLoader",
            display_name="Load Try-On Model",
            category=MENU,
            description="Loads a Re-CatVTON or CatVTON checkpoint and its VAE. Released ones download on first use.",
            inputs=[
                io.Combo.Input(
                    "checkpoint",
                    options=[*_NAMES, *files],
                    default=catalogue.DEFAULT_CHECKPOINT,
                    tooltip=f"{catalogue.licence_summary()} Your own files go in models/recatvton.",
                ),
                io.Combo.Input(
                    "base",
                    options=[catalogue.BASE, *files],
                    optional=True,
                    tooltip="Only CatVTON's weights use this: the SD 1.5 inpainting model that they are laid over.",
                ),
                io.Combo.Input(
                    "vae",
                    options=[catalogue.VAE, *folders.list_files(("vae",))],
                    optional=True,
                    tooltip="The models were trained with sd-vae-ft-mse (MIT), which downloads on first use.",
                ),
                io.Combo.Input(
                    "weights",
                    options=list(_STORAGE),
                    optional=True,
                    tooltip="auto follows ComfyUI. fp8 halves the weights' memory, and changes the picture slightly.",
                ),
                io.Boolean.Input(
                    "compile",
                    default=False,
                    optional=True,
                    tooltip="Faster on NVIDIA GPUs, after a wait on the first run. Needs Triton.",
                ),
            ],
            outputs=[
                io.Model.Output(tooltip="Works with Try-On Sampler, the stock samplers and LoRA loaders."),
                io.Vae.Output(tooltip="For Encode Person and Garment and VAE Decode."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **choices: Any) -> list[Any]:
        """A file that was replaced under the same name is loaded again."""
        places = {"checkpoint": folders.MODEL_FOLDERS, "base": folders.MODEL_FOLDERS, "vae": ("vae",)}
        return [folders.stamp(folders.listed_file(str(choices.get(name)), where)) for name, where in places.items()]

    @classmethod
    def execute(
        cls,
        checkpoint: str,
        base: str = catalogue.BASE,
        vae: str = catalogue.VAE,
        weights: str = "auto",
        compile: bool = False,
    ) -> io.NodeOutput:
        require_choice("weights", weights, _STORAGE)
        store = folders.store()
        dtype, device = _STORAGE[weights], management.get_torch_device()
        if dtype and not management.supports_cast(device, dtype):
            raise TryOnError(f"This device ({device.type}) cannot use {weights} weights. Set weights to auto.")
        with folders.naming_all_missing():
            opened = open_choice(checkpoint, base, store)
            autoencoder = load_vae(store.locate(folders.resolve(vae, [catalogue.VAE], ("vae",))))
        log.info("Try-on checkpoint %s, licence: %s", checkpoint, opened.card.licence)
        return io.NodeOutput(load_model(opened, dtype, compile), autoencoder)


def open_choice(checkpoint: str, base: str, store: Store) -> Checkpoint:
    places = folders.MODEL_FOLDERS
    return open_checkpoint(
        folders.resolve(checkpoint, _NAMES, places), folders.resolve(base, [catalogue.BASE], places), store
    )


class _Patcher(comfy.model_patcher.ModelPatcher):
    def partially_unload(self, *arguments: Any, **options: Any) -> Any:
        """The host has no callback for this, and a graph would keep its memory."""
        self.model.engine.release()
        return super().partially_unload(*arguments, **options)


def load_model(
    checkpoint: Checkpoint, dtype: torch.dtype | None = None, compile: bool = False, disable_dynamic: bool = True
) -> Any:
    """Always under the host's classic patcher: its dynamic one moves weights in mid-run, which no graph can replay."""
    device, offload = management.get_torch_device(), management.unet_offload_device()
    config = TryOnConfig({"architecture": checkpoint.architecture, "model_channels": checkpoint.architecture.widths[0]})
    supported = config.supported_inference_dtypes
    dtype = dtype or management.unet_dtype(device, checkpoint.parameters, supported)
    config.set_inference_dtype(dtype, management.unet_manual_cast(dtype, device, supported))
    model = TryOnModel(config, checkpoint.card, compile, torch.device("meta"))
    model.diffusion_model.load_state_dict(checkpoint.read(dtype, offload), assign=True)
    model.device = offload

    patcher = _Patcher(model, load_device=device, offload_device=offload)
    patcher.add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, "recatvton", around_sampling)
    patcher.add_callback_with_key(CallbacksMP.ON_DETACH, "recatvton", _release)
    patcher.cached_patcher_init = (load_model, (checkpoint, dtype, compile))
    return patcher


def _release(patcher: Any, unpatch_all: bool) -> None:
    if unpatch_all:
        patcher.model.engine.release()


def load_vae(path: Path) -> Any:
    file = TensorFile.open(path)
    if "decoder.conv_in.weight" not in file.shapes:
        raise TryOnError(f"{path} is not an SD 1.5 VAE. Use sd-vae-ft-mse.")
    return comfy.sd.VAE(sd=file.read({name: name for name in file.shapes}, None, CPU))
