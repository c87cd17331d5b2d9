"""Safetensors files: their headers, their tensors, and what to say when a file is something else."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..atomic import replacing
from ..errors import TryOnError

Shapes = dict[str, tuple[int, ...]]

_MAPPED_BYTES = 128 << 20
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the weights. Download the file itself, or run `git lfs pull`",
    b"<": "a web page, not the weights. Download it again from the direct link",
    b"PK\x03\x04": "a pickle or zip archive, and pickles can run code. Use the .safetensors version",
    b"\x80": "a pickle, and pickles can run code. Use the .safetensors version",
    b"GGUF": "a GGUF file. Use the .safetensors version",
}


@dataclass(frozen=True)
class TensorFile:
    """A safetensors file whose header has been read."""

    path: Path
    shapes: Shapes
    metadata: dict[str, str]

    @classmethod
    def open(cls, path: Path) -> "TensorFile":
        """Read the header alone. A folder stands for the weights in it."""
        if path.is_dir():
            path = _weights_in(path)
        try:
            with safe_open(path, "pt") as file:
                shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
                return cls(path, shapes, file.metadata() or {})
        except SafetensorError as error:
            raise TryOnError(f"{path} is {_what_else(path)}.") from error

    def config(self) -> dict[str, Any]:
        """The config.json of a diffusers folder, or nothing for a file that stands alone."""
        path = self.path.with_name("config.json")
        if not (self.path.name.startswith("diffusion_pytorch_model") and path.is_file()):
            return {}
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise TryOnError(f"{path} is not a JSON object ({error}). Download it again.") from error

    def read(self, names: Mapping[str, str], dtype: torch.dtype | None, device: torch.device) -> dict[str, Tensor]:
        """Read each `names[ours]` once, straight into its working type, device and memory layout."""
        tensors, pending = {}, list(names.items())[::-1]
        while pending:
            # Mapped pages count as memory until the file is closed, so it is reopened as we go.
            with safe_open(self.path, "pt") as file:
                mapped = 0
                while pending and mapped < _MAPPED_BYTES:
                    ours, theirs = pending.pop()
                    stored = file.get_tensor(theirs)
                    layout = torch.channels_last if stored.ndim == 4 else torch.contiguous_format
                    tensors[ours] = stored.to(device, dtype or stored.dtype, copy=True, memory_format=layout)
                    mapped += stored.nbytes
        return tensors


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    with replacing(path) as scratch:
        try:
            save_file({name: value.detach().contiguous() for name, value in tensors.items()}, scratch, metadata)
        except SafetensorError as error:
            raise TryOnError(f"Could not write {path}: {error}. Is the disk full?") from error


def _weights_in(folder: Path) -> Path:
    for pattern in ("diffusion_pytorch_model.*", "unet/diffusion_pytorch_model.*", "attention/model.*", "model.*"):
        # Of several, safetensors before pickles and full precision before a variant.
        if found := sorted(folder.glob(pattern), key=lambda path: (path.suffix != ".safetensors", len(path.name))):
            return found[0]
    raise TryOnError(f"{folder} holds no diffusion_pytorch_model.safetensors. Name the weights file itself.")


def _what_else(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if start[8:9] == b"{" or not start:
        return f"cut off or damaged ({path.stat().st_size:,} bytes). Download it again"
    return next(
        (what for magic, what in _IMPOSTORS.items() if start.lstrip().startswith(magic)), "not a safetensors file"
    )
