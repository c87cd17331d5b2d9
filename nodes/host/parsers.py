"""The parsers as the host's own models, so that it moves and evicts them like any other."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import comfy.model_management as management
import comfy.model_patcher

from ...recatvton_core.checkpoints.catalogue import OWN_PARSER, PARSERS
from ...recatvton_core.parsing.parsers import Parsers
from . import folders

_PARSING_BYTES = 512 << 20


def host_parsers(choice: str = OWN_PARSER) -> Parsers:
    """The parsers, with `choice` from Try-On Mask's widget."""
    source = folders.parser_folders().get(choice) or folders.resolve(choice, list(PARSERS), ())
    return Parsers(source, folders.store(), management.get_torch_device(), _loaded)


def _loaded(kind: type, *arguments: Any) -> Any:
    patcher = _managed(kind, arguments, tuple(folders.stamp(each) for each in arguments if isinstance(each, Path)))
    management.load_models_gpu([patcher], memory_required=_PARSING_BYTES, force_full_load=True)
    return patcher.model


@lru_cache(maxsize=2)  # ours for garments, and perhaps a SegFormer for people
def _managed(kind: type, arguments: tuple[Any, ...], stamps: tuple[str, ...]) -> Any:
    return comfy.model_patcher.ModelPatcher(
        kind(*arguments), management.get_torch_device(), management.unet_offload_device()
    )
