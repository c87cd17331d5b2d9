"""Open any supported checkpoint: check it from its header, then read it once."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from ..errors import TryOnError
from ..hashing import file_identity, sha256
from ..model.config import Architecture
from ..model.unet import UNet, parameter_shapes, unet_from_weights
from ..wording import first_few
from . import foreign
from .card import METADATA_KEY, Card, from_metadata
from .catalogue import BASE, RELEASES, recognise
from .lora import Lora
from .store import Store
from .tensorfile import Shapes, TensorFile

_BASE_BYTES = 1_719_154_104
_BASE_SHA256 = "24b788b4a777748377cc20364eea4ae113c8c42f4468c16bc8c02fdae5492af9"
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Checkpoint:
    """A model whose every name and shape has been checked, and whose weights are still on disk."""

    layout: str
    architecture: Architecture
    card: Card
    sources: tuple[tuple[TensorFile, dict[str, str]], ...]  # each file, with our name for each tensor taken from it
    loras: tuple[Lora, ...] = ()

    @property
    def path(self) -> Path:
        return self.sources[-1][0].path

    @property
    def parameters(self) -> int:
        return sum(math.prod(file.shapes[theirs]) for file, names in self.sources for theirs in names.values())

    def with_loras(self, choices: Sequence[str | Path]) -> "Checkpoint":
        """The same with these LoRAs, each as FILE or FILE:STRENGTH.

        One that was distilled brings its sampling along.
        """
        loras = tuple(map(Lora.open, choices))
        distilled = next(filter(None, (lora.distilled for lora in loras)), None)
        return replace(
            self, loras=loras, card=replace(self.card, distilled=distilled, inject=True) if distilled else self.card
        )

    def checksums(self) -> list[str]:
        """The SHA-256 of every file that its weights come from."""
        loras = (f"{file_identity(lora.file.path)}:{lora.strength:g}" for lora in self.loras)
        return [*(file_identity(file.path) for file, _ in self.sources), *loras]

    def read(self, dtype: torch.dtype | None = None, device: torch.device = CPU) -> dict[str, Tensor]:
        """The weights by our names, with any LoRAs merged. A `dtype` of None keeps the file's."""
        weights = {
            name: value for file, names in self.sources for name, value in file.read(names, dtype, device).items()
        }
        for lora in self.loras:
            lora.merge_into(weights, self.architecture)
        return weights

    def load(self, dtype: torch.dtype, device: torch.device = CPU) -> UNet:
        return unet_from_weights(self.architecture, self.read(dtype, device))


def open_checkpoint(
    source: str | Path, base: str | Path | None = None, store: Store | None = None, allow_untrained: bool = False
) -> Checkpoint:
    """Find and check a checkpoint, without reading its weights.

    `source` and `base` are names in the catalogue, files or diffusers folders. Only CatVTON's weights need a base.
    """
    store = store or Store()
    if source == BASE and not allow_untrained:
        raise TryOnError(f"{BASE} is the base that try-on models are trained from. It cannot do try-on itself.")
    file = TensorFile.open(store.locate(source))
    if is_attention_only(file):
        if re.search(r"mask[-_ ]?free", "/".join(file.path.parts[-6:]), re.IGNORECASE):
            raise TryOnError(f"{file.path} is CatVTON-MaskFree, which needs another base and input. Use CatVTON's.")
        return _over_base(file, _whole_unet(TensorFile.open(store.locate(base or BASE))))
    checkpoint = _whole_unet(file)
    if source == BASE:
        return replace(checkpoint, card=Card(licence=RELEASES[BASE].licence))
    if not allow_untrained and _is_untrained(file):
        raise TryOnError(
            f"{file.path} is an ordinary inpainting model, not trained for try-on. It can be the base of CatVTON's "
            "weights or of training. If you trained it for try-on, mark it so with `recatvton convert --recipe`."
        )
    return checkpoint


def is_attention_only(file: TensorFile) -> bool:
    """Whether the file holds CatVTON's attention layers, and not a whole UNet."""
    return bool(file.shapes) and all(foreign.CATVTON_KEY.fullmatch(name) for name in file.shapes)


def _whole_unet(file: TensorFile) -> Checkpoint:
    """The checkpoint in a file of any layout that holds a whole UNet."""
    prefix = foreign.LDM_PREFIX if any(name.startswith(foreign.LDM_PREFIX) for name in file.shapes) else ""
    shapes = {name.removeprefix(prefix): shape for name, shape in file.shapes.items() if name.startswith(prefix)}
    with _naming(file):
        foreign.require_try_on_inputs(shapes)
        card = recognise(file.path) or Card()
        if METADATA_KEY in file.metadata:
            layout, (card, architecture) = "recatvton", from_metadata(file.metadata[METADATA_KEY])
        elif "conv_in.weight" in shapes:
            layout, architecture = "diffusers", foreign.diffusers_architecture(shapes, file.config())
        else:
            layout, architecture = "single-file", foreign.ldm_architecture(shapes)
        ours = parameter_shapes(architecture)
        names = {name: foreign.ldm_name(name, architecture) if layout == "single-file" else name for name in ours}
        used = {name: shape for name, shape in shapes.items() if ".attn2." not in name}
        require_shapes(used, {theirs: ours[name] for name, theirs in names.items()})
    return Checkpoint(layout, architecture, card, ((file, {name: prefix + theirs for name, theirs in names.items()}),))


def _over_base(file: TensorFile, base: Checkpoint) -> Checkpoint:
    """CatVTON's attention layers, with every other layer from the base."""
    ours = parameter_shapes(base.architecture)
    names = foreign.catvton_names(ours)
    with _naming(file):
        require_shapes(file.shapes, {theirs: ours[name] for name, theirs in names.items()}, f"the base {base.path}")
    base_file, base_names = base.sources[0]
    rest = {name: theirs for name, theirs in base_names.items() if name not in names}
    card = replace(recognise(file.path) or Card(), recipe="catvton")
    return Checkpoint("CatVTON attention", base.architecture, card, ((base_file, rest), (file, names)))


def require_shapes(found: Shapes, expected: Shapes, what: str = "an SD 1.5 inpainting UNet") -> None:
    """Refuse tensors that are missing, unexpected or of the wrong shape."""
    faults = {
        "missing": [name for name in expected if name not in found],
        "unexpected": [name for name in found if name not in expected],
        "of the wrong shape": [
            f"{name} {list(found[name])} for {list(shape)}"
            for name, shape in expected.items()
            if found.get(name, shape) != shape
        ],
    }
    if listed := [f"{len(names)} {fault} ({first_few(names)})" for fault, names in faults.items() if names]:
        raise TryOnError(f"Its tensors do not fit {what}: {'; '.join(listed)}.")


def _is_untrained(file: TensorFile) -> bool:
    """Whether it is the plain inpainting base.

    That has a try-on model's shapes, so its text encoder or checksum tells.
    """
    if METADATA_KEY in file.metadata:
        return False
    return (
        any(name.startswith("cond_stage_model.") for name in file.shapes)
        or (file.path.parent.name == "unet" and (file.path.parents[1] / "text_encoder").is_dir())
        or any(part in (BASE, "stable-diffusion-inpainting") for part in file.path.parts[-3:-1])
        or (file.path.stat().st_size == _BASE_BYTES and sha256(file.path) == _BASE_SHA256)
    )


@contextmanager
def _naming(file: TensorFile) -> Iterator[None]:
    """Make an error inside the block name the file."""
    try:
        yield
    except TryOnError as error:
        raise TryOnError(f"Cannot use {file.path}. {error}") from error
