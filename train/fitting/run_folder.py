"""What a run keeps on disk. Each file is replaced whole, so a kill in mid-save leaves the last good one."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from recatvton_core.atomic import write_text
from recatvton_core.checkpoints.card import METADATA_KEY, Card, from_metadata, to_metadata
from recatvton_core.checkpoints.loading import CPU
from recatvton_core.checkpoints.saving import save_checkpoint
from recatvton_core.checkpoints.tensorfile import TensorFile, write_tensors
from recatvton_core.errors import TryOnError
from recatvton_core.model.config import Architecture

from ..data.cache import Contents
from .learner import Learner
from .network import Weights, lora_weights, plain_weights
from .settings import Settings, read_settings_file

FORMAT_VERSION = 1
STATE, MODEL, LORA, SETTINGS = "state.safetensors", "model.safetensors", "lora.safetensors", "settings.json"


@dataclass(frozen=True)
class Saved:
    """A training state. It holds the frozen weights too, so it needs nothing but its data."""

    file: TensorFile
    step: int
    settings: Settings
    card: Card
    architecture: Architecture
    pairs: int
    fingerprint: str

    def tensors(self) -> Weights:
        return self.file.read({name: name for name in self.file.shapes}, None, CPU)

    def require_same_run(self, settings: Settings, contents: Contents) -> None:
        faults = settings.changes(self.settings, free=False)
        if self.fingerprint != fingerprint_of(contents):
            faults.append(f"it trained on {self.pairs} pairs, and the {len(contents.keys)} given now are not the same")
        if faults:
            folder = self.file.path.parent
            raise TryOnError(
                f"Cannot resume {folder} from step {self.step}: {'; '.join(faults)}. "
                f"To build on it, start a run in another folder with --init {folder / MODEL}."
            )


def read_state(folder: Path) -> Saved | None:
    if not (folder / STATE).exists():
        if (folder / MODEL).exists():
            raise TryOnError(
                f"{folder / MODEL} has no training state beside it, and would be lost. Choose another folder."
            )
        return None
    file = TensorFile.open(folder / STATE)
    try:
        facts = json.loads(file.metadata["training"])
        if (version := facts["format_version"]) != FORMAT_VERSION:
            raise TryOnError(f"{file.path} has format version {version}; this release reads {FORMAT_VERSION}. Update.")
        card, architecture = from_metadata(file.metadata[METADATA_KEY])
        settings = Settings.from_values(facts["settings"])
        return Saved(file, int(facts["step"]), settings, card, architecture, facts["pairs"], facts["fingerprint"])
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise TryOnError(f"{file.path} is not a training state ({error!r}). Choose another folder.") from error


def settings_to_resume(folder: Path) -> Settings | None:
    """The last ones asked for, which are newer than the state's if that run was killed before it saved."""
    if saved := read_state(folder):
        return (
            Settings.from_values(read_settings_file(folder / SETTINGS))
            if (folder / SETTINGS).exists()
            else saved.settings
        )
    return None


def save_settings(folder: Path, settings: Settings) -> None:
    write_text(folder / SETTINGS, settings.to_json())


def save_state(folder: Path, learner: Learner, card: Card, contents: Contents) -> None:
    facts = {
        "format_version": FORMAT_VERSION,
        "step": learner.step,
        "settings": json.loads(learner.settings.to_json()),
        "pairs": len(contents.keys),
        "fingerprint": fingerprint_of(contents),
    }
    metadata = to_metadata(card, learner.unet.architecture) | {"training": json.dumps(facts)}
    write_tensors(folder / STATE, learner.tensors(), metadata)


def save_result(folder: Path, learner: Learner, card: Card) -> None:
    weights = {name: value.cpu() for name, value in learner.result().items()}
    if adapter := lora_weights(weights):
        write_tensors(folder / LORA, adapter, {"trained_on": learner.settings.init, "licence": card.licence})
    plain = plain_weights(weights)
    if learner.settings.half_result:
        plain = {name: value.half() for name, value in plain.items()}
    save_checkpoint(folder / MODEL, plain, learner.unet.architecture, card)


def fingerprint_of(contents: Contents) -> str:
    return hashlib.sha256("".join([contents.size, *contents.keys]).encode()).hexdigest()
