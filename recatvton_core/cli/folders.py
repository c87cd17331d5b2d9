"""Commands that take a file or a whole folder."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from ..errors import TryOnError
from ..wording import counted, first_few
from .options import require_not_input


def pictures_by_stem(source: Path) -> dict[str, Path]:
    """The file, or the folder's pictures, by the stems that will name their outputs."""
    from ..imaging.files import pictures_in

    paths = pictures_in(source) if source.is_dir() else [source]
    uses = Counter(path.stem.casefold() for path in paths)
    if clashing := [path.name for path in paths if uses[path.stem.casefold()] > 1]:
        raise TryOnError(f"{first_few(clashing, 4)} in {source} would be written to the same file. Rename one.")
    return {path.stem: path for path in paths}


def output_path(out: Path, stem: str, from_folder: bool, inputs: Iterable[Path | None], suffix: str = ".png") -> Path:
    """Where one input's output goes: `out` itself for a single file, unless that is a folder or has no extension."""
    from ..imaging.files import SUFFIXES, require_writable

    if from_folder and not out.is_dir() and out.suffix.lower() in SUFFIXES:
        raise TryOnError(f"{out} names one picture, but the input is a folder. Name a folder to write in.")
    path = out / (stem + suffix) if from_folder or out.is_dir() or not out.suffix else out
    require_writable(path)
    require_not_input(path, inputs)
    return path


def for_each(stems: Iterable[str], work: Callable[[str], None]) -> int:
    """Do the work for each stem, and return the exit code. One bad picture does not stop a folder."""
    stems, failed = list(stems), 0
    for stem in stems:
        try:
            work(stem)
        except TryOnError as error:
            if len(stems) == 1:
                raise
            print(f"error: {error}", file=sys.stderr)
            failed += 1
    if failed:
        print(f"{failed} of {counted(len(stems), 'picture')} failed.", file=sys.stderr)
    return 1 if failed else 0
