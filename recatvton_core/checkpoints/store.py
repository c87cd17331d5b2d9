"""Where released weights are kept, and how they get there."""

import difflib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..atomic import replacing
from ..errors import MissingWeights, log
from .catalogue import BACKBONE, CHECKPOINTS, DEMO, DEMO_FILE, RELEASES, SEGFORMERS, Release
from .download import POLL_SECONDS, DownloadFailed, Progress, download, is_offered, is_real

_LARGEST_IMPOSTOR = 1 << 20  # bytes of a web page or a Git LFS pointer
_WITHOUT = {  # how to do without each
    **dict.fromkeys(CHECKPOINTS, f" Or choose a checkpoint of your own. `{DEMO}` is built in, for drawings only."),
    **dict.fromkeys(SEGFORMERS, " The default parser is another, and a mask of your own needs none."),
    BACKBONE: " It is not needed for a mask of your own, with a product photo or the cut-out switched off.",
}


def default_folder() -> Path:
    return Path(os.environ.get("RECATVTON_MODELS") or Path.home() / ".cache" / "recatvton")


def require_known(name_or_path: str | Path) -> None:
    """Refuse what is neither a name in the catalogue nor a path that exists."""
    names = [*RELEASES, DEMO]
    if name_or_path not in names and not Path(name_or_path).expanduser().exists():
        near = difflib.get_close_matches(str(name_or_path), names, n=2, cutoff=0.5)
        advice = f"Did you mean {' or '.join(near)}?" if near else "`recatvton download --list` shows the names."
        raise MissingWeights(f"{name_or_path} is not a file, a folder or the name of released weights. {advice}")


def _unwatched(done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Store:
    """The weights on disk.

    It looks in `folders`, the default folder and Hugging Face's cache, and downloads into the first.
    """

    folders: Sequence[Path] = ()
    progress: Progress = _unwatched

    def locate(self, name_or_path: str | Path) -> Path:
        """The file for a name in the catalogue, downloaded if need be, or a path that exists."""
        if name_or_path == DEMO:
            return DEMO_FILE
        if isinstance(name_or_path, str) and name_or_path in RELEASES:
            return self.find(RELEASES[name_or_path]) or self.fetch(RELEASES[name_or_path])
        require_known(name_or_path)
        return Path(name_or_path).expanduser()

    def find(self, release: Release) -> Path | None:
        """The release's weights if they are on disk, in our layout or the hub's. Makes no request."""
        from huggingface_hub import try_to_load_from_cache

        in_repository = PurePosixPath(release.files[0])
        layouts = (f"{release.name}/{in_repository.name}", in_repository, release.name / in_repository)
        places = [folder / layout for folder in (*self.folders, default_folder()) for layout in layouts]
        cached = [try_to_load_from_cache(release.repo, file) for file in release.files]
        if all(isinstance(path, str) for path in cached):
            places.append(Path(str(cached[0])))
        return next((weights for weights in places if _is_usable(weights, release)), None)

    def fetch(self, release: Release) -> Path:
        """Put a release in our first folder, by a copy from elsewhere on disk or a download. Returns its weights."""
        from huggingface_hub import hf_hub_url

        folder, elsewhere = self._folder_for(release), self.find(release)
        folder.mkdir(parents=True, exist_ok=True)
        with self._alone_in(folder):
            for file in reversed(release.files):  # the weights last: they mark the release as whole
                target = folder / PurePosixPath(file).name
                if target.exists() and is_real(target, target.suffix):
                    continue
                if elsewhere and (copy := elsewhere.with_name(target.name)).exists() and is_real(copy, copy.suffix):
                    with replacing(target) as scratch:
                        shutil.copyfile(copy, scratch)
                    continue
                log.info("Downloading %s of %s (licence: %s) to %s", target.name, release.name, release.licence, folder)
                try:
                    download(hf_hub_url(release.repo, file), target, self.progress)
                except DownloadFailed as error:
                    problem = f"Could not download {release.name} ({error}). Run again to resume, or"
                    raise MissingWeights(f"{problem} {self._by_hand(release)}", release.name) from error
            for leftover in folder.glob(".*.download"):
                leftover.unlink()
        return target

    @contextmanager
    def naming_all_missing(self, needed: Iterable[object]) -> Iterator[None]:
        """If a download fails, its message also tells of the other releases among `needed` that would fail too."""
        try:
            yield
        except MissingWeights as error:
            others = [each for name, each in RELEASES.items() if name in set(needed) - set(error.releases)]
            if not error.releases or not (missing := [each for each in others if self._is_out_of_reach(each)]):
                raise
            lines = [str(error), *(f"{each.name} is missing too: {self._by_hand(each)}" for each in missing)]
            raise MissingWeights("\n".join(lines), *error.releases, *(each.name for each in missing)) from error

    def _is_out_of_reach(self, release: Release) -> bool:
        from huggingface_hub import hf_hub_url

        return not (self.find(release) or is_offered(hf_hub_url(release.repo, release.files[0])))

    def _folder_for(self, release: Release) -> Path:
        return (*self.folders, default_folder())[0] / release.name

    def _by_hand(self, release: Release) -> str:
        from huggingface_hub import hf_hub_url

        urls = " and ".join(hf_hub_url(release.repo, name) for name in release.files)
        return f"save {urls} in {self._folder_for(release)} yourself.{_WITHOUT.get(release.name, '')}"

    @contextmanager
    def _alone_in(self, folder: Path) -> Iterator[None]:
        """Hold the folder's lock. The wait for another process's download can be cancelled."""
        from filelock import FileLock, Timeout

        lock = FileLock(folder / ".lock")
        while not lock.is_locked:
            self.progress(0, 1)
            with suppress(Timeout):
                lock.acquire(timeout=POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()


def _is_usable(weights: Path, release: Release) -> bool:
    """Whether a release's files are there. A web page in the place of one counts as nothing, and so is replaced."""
    files = [weights.with_name(PurePosixPath(file).name) for file in release.files]
    small = [path for path in files if path.is_file() and path.stat().st_size < _LARGEST_IMPOSTOR]
    return weights.is_file() and all(is_real(path, path.suffix) for path in small)
