"""Where released weights are kept, and how they get there."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from ..atomic import move
from ..errors import MissingWeights, log
from .catalogue import BACKBONE, DEMO, DEMO_FILE, RELEASES, SEGFORMERS, Release

Progress = Callable[[int, int], None]  # done, total

_WITHOUT = dict.fromkeys(SEGFORMERS, " The default parser is another, and a mask of your own needs none.") | {
    BACKBONE: " It is not needed for a mask of your own, with a product photo or the cut-out switched off."
}


def default_folder() -> Path:
    return Path(os.environ.get("RECATVTON_MODELS") or Path.home() / ".cache" / "recatvton")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def file_identity(path: Path) -> str:
    """Its SHA-256, read again only when the file changes."""
    return _identity(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=16)
def _identity(path: Path, modified: int, size: int) -> str:
    return sha256(path)


@dataclass(frozen=True)
class Store:
    """Looks in `folders`, the default folder and Hugging Face's cache. Downloads into the first of them."""

    folders: Sequence[Path] = ()
    progress: Progress | None = None

    def locate(self, name_or_path: str | Path) -> Path:
        """The weights of a name in the catalogue, or a path that exists."""
        if name_or_path == DEMO:
            return DEMO_FILE
        if isinstance(name_or_path, str) and name_or_path in RELEASES:
            return self.fetch(RELEASES[name_or_path])
        path = Path(name_or_path).expanduser()
        if not path.exists():
            raise MissingWeights(
                f"{path} is not a file, a folder or one of these names: {', '.join([*RELEASES, DEMO])}."
            )
        return path

    def find(self, release: Release) -> Path | None:
        """The release's weights if they are on disk. Makes no request."""
        from huggingface_hub import try_to_load_from_cache

        for folder in (*self.folders, default_folder()):
            weights = folder / release.name / PurePosixPath(release.files[0]).name
            if weights.is_file():
                return weights
        cached = [try_to_load_from_cache(release.repo, file) for file in release.files]
        return Path(str(cached[0])) if all(isinstance(path, str) for path in cached) else None

    def fetch(self, release: Release) -> Path:
        from filelock import FileLock

        if found := self.find(release):
            return found
        folder = (*self.folders, default_folder())[0] / release.name
        folder.mkdir(parents=True, exist_ok=True)
        log.info("Downloading %s (licence: %s) to %s", release.name, release.licence, folder)
        with FileLock(folder / ".lock"):
            for file in reversed(release.files):  # the weights last: they mark the release as whole
                target = folder / PurePosixPath(file).name
                if not target.exists():
                    self._download(release, file, target)
        return target

    def _download(self, release: Release, file: str, target: Path) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.file_download import http_get
        from huggingface_hub.utils import build_hf_headers

        url = hf_hub_url(release.repo, file)
        try:
            remote = get_hf_file_metadata(url)
            # hf_hub_download discards a partial file, so we keep one, named by the content it is part of.
            partial = target.with_name(f".{hashlib.sha256(str(remote.etag).encode()).hexdigest()[:16]}.download")
            with partial.open("ab") as sink:
                if remote.size and sink.tell() > remote.size:  # older hubs append a whole file if a proxy sends one
                    sink.seek(sink.truncate(0))
                if sink.tell() != remote.size:
                    counted: Any = _Counted(sink, remote.size or 0, self.progress)
                    http_get(
                        url, counted, resume_size=sink.tell(), headers=build_hf_headers(), expected_size=remote.size
                    )
        except Exception as error:  # the hub's HTTP library, and so its errors, differ between its versions
            if isinstance(error, _Stopped):
                raise error.args[0] from None
            raise MissingWeights(_failure(release, target.parent, error)) from error
        # The hub's ETag of a large file is its SHA-256.
        if remote.etag and len(remote.etag) == 64 and sha256(partial) != remote.etag:
            partial.unlink()
            raise MissingWeights(
                f"The download of {url} does not match the hub's checksum and was discarded. Run again."
            )
        move(partial, target)


def _failure(release: Release, folder: Path, error: Exception) -> str:
    from huggingface_hub import hf_hub_url

    reason, remedy = (str(error).strip() or type(error).__name__).splitlines()[0], "Run again to resume"
    if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403, 404):
        reason, remedy = f"the hub answered {status}", "If it needs a login, set HF_TOKEN"
    urls = " and ".join(hf_hub_url(release.repo, name) for name in release.files)
    otherwise = _WITHOUT.get(release.name, "")
    return f"Could not download {release.name} ({reason}). {remedy}, or save {urls} in {folder} yourself.{otherwise}"


class _Stopped(Exception):
    """Carries what the progress callback raised, such as a host's cancel, past the download's own errors."""


class _Counted:
    """A file that reports how much of it is written."""

    def __init__(self, file: Any, total: int, progress: Progress | None) -> None:
        self.file, self.total, self.progress = file, total, progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def write(self, data: bytes) -> None:
        self.file.write(data)
        try:
            if self.progress:
                self.progress(self.file.tell(), self.total)
        except Exception as error:
            raise _Stopped(error) from error
