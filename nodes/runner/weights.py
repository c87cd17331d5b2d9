"""Which weights this server has under some names. Nothing is loaded or downloaded to tell."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from ...recatvton_core.checkpoints.card import METADATA_KEY, to_metadata
from ...recatvton_core.checkpoints.catalogue import CHECKPOINTS, releases_for
from ...recatvton_core.checkpoints.store import Store
from ...recatvton_core.hashing import file_identity
from ..host import folders
from ..host.loading import files_on_disk, open_choice


def weights_facts(checkpoint: str, base: str, vae: str, loras: list[str]) -> dict[str, Any]:
    """The fields of the runner's `ServerWeights`. It asks after every job, so files are read only when they change."""
    files = files_on_disk(checkpoint, base, vae)
    choices = zip((checkpoint, base, vae), files, strict=True)
    if any(path is None and name in releases_for(checkpoint, base, vae) for name, path in choices):
        return {"missing": True}
    paths, card = _opened(checkpoint, base, tuple(map(folders.stamp, files)))
    return {
        "checksums": list(map(file_identity, paths)),
        "vae": files[2] and file_identity(files[2]),
        "loras": {lora: file_identity(path) for lora in loras if (path := folders.listed_file(lora, ("loras",)))},
        "release": checkpoint if checkpoint in CHECKPOINTS else None,
        "stored_card": card,
    }


@lru_cache(maxsize=4)
def _opened(checkpoint: str, base: str, stamps: tuple[str, ...]) -> tuple[list[Path], str]:
    opened = open_choice(checkpoint, base, Store(folders.download_folders()))
    return [file.path for file, _ in opened.sources], to_metadata(opened.card, opened.architecture)[METADATA_KEY]
