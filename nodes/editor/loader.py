"""ReCatLoader."""

from typing import Any

import comfy.model_management as management
import torch
from comfy_api.latest import io

from ...recatvton_core.checkpoints import catalogue
from ...recatvton_core.errors import TryOnError, log, require_choice
from ..host import folders
from ..host.loading import NAMES, files_on_disk, load_model, open_choice
from ..host.vae import load_vae
from .common import MENU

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
                    options=[*NAMES, *files],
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
                    default=True,
                    optional=True,
                    tooltip="Use Triton where an NVIDIA GPU has it: faster, after a wait on the first run.",
                ),
            ],
            outputs=[
                io.Model.Output(tooltip="Works with Try-On Sampler, the stock samplers and LoRA loaders."),
                io.Vae.Output(tooltip="For Encode Person and Garment and VAE Decode."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, **choices: Any) -> list[Any]:
        """The files' sizes and times, so that one that was replaced under the same name is loaded again."""
        defaults = {"checkpoint": "", "base": catalogue.BASE, "vae": catalogue.VAE}
        files = files_on_disk(*(str(choices.get(name, default)) for name, default in defaults.items()))
        return list(map(folders.stamp, files))

    @classmethod
    def execute(
        cls,
        checkpoint: str,
        base: str = catalogue.BASE,
        vae: str = catalogue.VAE,
        weights: str = "auto",
        compile: bool = True,
    ) -> io.NodeOutput:
        require_choice("weights", weights, _STORAGE)
        store, use_triton = folders.store(), None if compile else False  # None: wherever it is there
        dtype, device = _STORAGE[weights], management.get_torch_device()
        if dtype and not management.supports_cast(device, dtype):
            raise TryOnError(f"This device ({device.type}) cannot use {weights} weights. Set weights to auto.")
        with folders.naming_all_missing():
            opened = open_choice(checkpoint, base, store)
            autoencoder = load_vae(store.locate(folders.resolve(vae, [catalogue.VAE], ("vae",))), use_triton)
        log.info("Try-on checkpoint %s, licence: %s", checkpoint, opened.card.licence)
        return io.NodeOutput(load_model(opened, dtype, use_triton), autoencoder)
