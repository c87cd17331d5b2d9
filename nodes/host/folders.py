"""The host's model folders, as a place to find and download weights."""

from contextlib import AbstractContextManager
from pathlib import Path

import comfy.model_management
import comfy.utils
import folder_paths

from ...recatvton_core.checkpoints.catalogue import RELEASES, VAE, releases_for
from ...recatvton_core.checkpoints.store import Store
from ...recatvton_core.errors import TryOnError
from .running import running_graph

OURS = "recatvton"
MODEL_FOLDERS = (OURS, "diffusion_models", "checkpoints")


def register_folder() -> None:
    """Tell the host of models/recatvton."""
    folder_paths.add_model_folder_path(OURS, str(Path(folder_paths.models_dir) / OURS))
    paths, _ = folder_paths.folder_names_and_paths[OURS]
    folder_paths.folder_names_and_paths[OURS] = (paths, {".safetensors"})


def list_files(folders: tuple[str, ...]) -> list[str]:
    """The user's own safetensors files in those model folders."""
    names = (name for folder in folders for name in folder_paths.get_filename_list(folder))
    offered_otherwise = {*RELEASES, *parser_folders()}
    own = (name for name in names if name.endswith((".safetensors", ".sft")))
    return list(dict.fromkeys(name for name in own if str(Path(name).parent) not in offered_otherwise))


def parser_folders() -> dict[str, Path]:
    """The user's own SegFormers in models/recatvton."""
    configs = (
        path for root in folder_paths.get_folder_paths(OURS) for path in sorted(Path(root).glob("*/config.json"))
    )
    return {
        path.parent.name: path.parent
        for path in configs
        if path.parent.name not in RELEASES and b"segformer" in path.read_bytes()
    }


def listed_file(name: str, folders: tuple[str, ...]) -> Path | None:
    """The path of a name that the host lists in one of those folders."""
    paths = (folder_paths.get_full_path(each, name) for each in folders if name in folder_paths.get_filename_list(each))
    return next(map(Path, filter(None, paths)), None)


def resolve(choice: str, names: list[str], folders: tuple[str, ...]) -> str | Path:
    """A name in the catalogue as it is, or a listed file's path. Older hosts pass on any text unchecked."""
    if choice in names:
        return choice
    if path := listed_file(choice, folders):
        return path
    places = ", ".join(f"models/{folder}" for folder in folders or (OURS,))
    raise TryOnError(f"{choice!r} is neither a file in {places} nor one of: {', '.join(names)}.")


def stamp(path: Path | None) -> str:
    """A text that changes when the file does."""
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path else ""


def download_folders() -> list[Path]:
    return [Path(folder) for folder in folder_paths.get_folder_paths(OURS)]


def naming_all_missing() -> AbstractContextManager[None]:
    """A context in which one failed download tells of all that the running graph will need."""
    loaders = [each["inputs"] for each in running_graph().values() if each["class_type"] == "ReCatLoader"]
    choices = ((each.get("checkpoint"), each.get("base"), each.get("vae", VAE)) for each in loaders)
    return Store(download_folders()).naming_all_missing([name for each in choices for name in releases_for(*each)])


def store() -> Store:
    """A store that downloads to models/recatvton, with the node's progress bar and the host's cancel."""
    bar = comfy.utils.ProgressBar(1)

    def progress(done: int, total: int) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(done, total)

    return Store(download_folders(), progress)
