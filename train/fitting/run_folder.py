"""What a run keeps on disk. Each file is replaced whole, so a kill in mid-save leaves the last good one."""

import hashlib
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recatvton_core.atomic import write_text
from recatvton_core.checkpoints.card import METADATA_KEY, Card, from_metadata, to_metadata
from recatvton_core.checkpoints.loading import CPU
from recatvton_core.checkpoints.lora import DISTILLED_KEY
from recatvton_core.checkpoints.saving import save_checkpoint
from recatvton_core.checkpoints.tensorfile import TensorFile, write_tensors
from recatvton_core.errors import TryOnError
from recatvton_core.model.config import Architecture
from recatvton_core.stored import StoredFormat

from ..data.cache import Contents
from ..data.provenance import provenance_note
from .learner import Learner
from .network import Weights, lora_weights, plain_weights
from .settings import MAY_CHANGE, Settings, read_settings_file

# Version 2 has a checksum, the teacher's of a distilling run, and pairs that are held out.
FORMAT: StoredFormat[dict[str, Any]] = StoredFormat(
    (lambda old: old | {"checksum": None, "teacher": None, "settings": old["settings"] | {"hold_out": 0}},)
)
BEST, EARLIER = "best.safetensors", "earlier"
STATE, MODEL, LORA, SETTINGS = "state.safetensors", "model.safetensors", "lora.safetensors", "settings.json"


@dataclass(frozen=True)
class Origin:
    """What a run's files say of it, besides its settings."""

    card: Card
    contents: Contents  # of its whole cache
    trained_on: set[str]
    teacher: list[str] | None  # its checksums


@dataclass(frozen=True)
class Saved:
    """A training state. It holds the frozen weights too, so it needs nothing but its data and any teacher."""

    file: TensorFile
    step: int
    settings: Settings
    card: Card
    architecture: Architecture
    pairs: int
    fingerprint: str
    checksum: int | None
    teacher: list[str] | None

    def tensors(self) -> Weights:
        """The state's tensors, once they are known to be undamaged."""
        tensors = self.file.read({name: name for name in self.file.shapes}, None, CPU)
        if not (_checksum(tensors) == self.checksum if self.checksum is not None else _has_no_blanks(tensors)):
            raise TryOnError(
                f"{self.file.path} is damaged. Restore it, or start a run in another folder with --init "
                f"{self.file.path.with_name(MODEL)}."
            )
        return tensors

    def require_same_run(self, settings: Settings, contents: Contents) -> None:
        """Refuse to resume with other data, or with a setting that may not change."""
        faults = [change for name, change in settings.changes(self.settings).items() if name not in MAY_CHANGE]
        if self.fingerprint != fingerprint_of(contents):
            faults.append(f"it trained on {self.pairs} pairs, and the {len(contents.keys)} given now are not the same")
        if faults:
            folder = self.file.path.parent
            raise TryOnError(
                f"Cannot resume {folder} from step {self.step}: {'; '.join(faults)}. "
                f"To build on it, start a run in another folder with --init {folder / MODEL}."
            )


def read_state(folder: Path) -> Saved | None:
    """The state that a folder holds, or None for a new run."""
    if not (folder / STATE).exists():
        if (folder / MODEL).exists():
            raise TryOnError(
                f"{folder / MODEL} has no training state beside it, and would be lost. Choose another folder."
            )
        return None
    file = TensorFile.open(folder / STATE)
    try:
        facts = json.loads(file.metadata["training"])
        facts = FORMAT.upgraded(facts, facts["format_version"], file.path)
        card, architecture = from_metadata(file.metadata[METADATA_KEY])
        settings = Settings.from_values(facts["settings"])
        rest = (facts[name] for name in ("pairs", "fingerprint", "checksum", "teacher"))
        return Saved(file, int(facts["step"]), settings, card, architecture, *rest)
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise TryOnError(f"{file.path} is not a training state ({error!r}). Choose another folder.") from error


def settings_to_resume(folder: Path) -> Settings | None:
    """The settings that a run was last given. They are newer than the state's if it was killed before it saved."""
    if saved := read_state(folder):
        return (
            Settings.from_values(read_settings_file(folder / SETTINGS))
            if (folder / SETTINGS).exists()
            else saved.settings
        )
    return None


def save_settings(folder: Path, settings: Settings) -> None:
    write_text(folder / SETTINGS, settings.to_json())


def save_state(folder: Path, learner: Learner, origin: Origin) -> None:
    tensors = learner.tensors()
    facts = {
        "format_version": FORMAT.version,
        "step": learner.step,
        "settings": json.loads(learner.settings.to_json()),
        "pairs": len(origin.contents.keys),
        "fingerprint": fingerprint_of(origin.contents),
        "checksum": _checksum(tensors),
        "teacher": origin.teacher,
    }
    metadata = to_metadata(origin.card, learner.unet.architecture) | provenance_note(origin.trained_on)
    write_tensors(folder / STATE, tensors, metadata | {"training": json.dumps(facts)})


def save_result(folder: Path, learner: Learner, origin: Origin) -> None:
    """Write the model and any LoRA, and a copy among the earlier ones, of which the oldest then go."""
    card, settings = origin.card, learner.settings
    if adapter := lora_weights(learner.result()):
        notes = {"trained_on": settings.init, "licence": card.licence} | provenance_note(origin.trained_on)
        notes |= {DISTILLED_KEY: json.dumps(card.distilled._asdict())} if card.distilled else {}
        write_tensors(folder / LORA, adapter, notes)
    if settings.keep:
        save_weights(folder / EARLIER / f"step-{learner.step:06}.safetensors", learner, origin)
        for path in sorted((folder / EARLIER).glob("step-??????.safetensors"))[: -settings.keep]:
            path.unlink()
    save_weights(folder / MODEL, learner, origin, half=settings.half_result)


def save_weights(path: Path, learner: Learner, origin: Origin, half: bool = True) -> None:
    plain = plain_weights({name: value.cpu() for name, value in learner.result().items()})
    weights = {name: value.half() for name, value in plain.items()} if half else plain
    save_checkpoint(path, weights, learner.unet.architecture, origin.card, **provenance_note(origin.trained_on))


def _checksum(tensors: Weights) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].detach().cpu().reshape(-1).contiguous().numpy().data, checksum)
    return checksum


def _has_no_blanks(tensors: Weights) -> bool:
    """A check for a state with no checksum: no step count and no norm's weight is ever all zeros."""
    return all(value.any() for name, value in tensors.items() if re.search(r"/step$|norm\d?\.weight$", name))


def fingerprint_of(contents: Contents) -> str:
    """A digest of a cache's pairs and size."""
    return hashlib.sha256("".join([contents.size, *contents.keys]).encode()).hexdigest()
