"""The pictures in the output folder. One makes way only when its successor is ready, and none is ever deleted.

The record is written before each move, and a take counts only while its file is there. So a kill loses nothing.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from PIL import Image

from ..atomic import move, replacing
from ..errors import TryOnError
from ..imaging.files import write_image
from ..wording import first_few
from .file_names import OUTDATED, same_file_key
from .input_files import is_whole_picture
from .record import Record, Take


class Deliverables:
    """Every move of a picture in the output folder, with the record kept in step."""

    def __init__(self, record: Record) -> None:
        self.record, self.folder, self._moving = record, record.folder, threading.Lock()
        self._outdated = defaultdict(list)  # paths, by fingerprint
        for path, take in record.takes.items():
            if path.startswith(f"{OUTDATED}/"):
                self._outdated[take.fingerprint].append(path)

    def require_no_strangers(self, files: Sequence[str]) -> None:
        """Refuse to write over files that no run made. Call this before new names are recorded."""
        present = set(map(same_file_key, os.listdir(self.folder))) if self.folder.is_dir() else set()
        present -= set(map(same_file_key, self.record.takes))
        taken = (file for file in files if same_file_key(file) in present)
        if foreign := [file for file in taken if same_file_key(os.path.splitext(file)[0]) not in self.record.names]:
            raise TryOnError(
                f"{self.folder} already holds {first_few(foreign)}, which no run made. Choose another --out."
            )

    def current(self, file: str, fingerprints: Collection[str]) -> Take | None:
        """The take at `file`, if it is whole and was made as one of these fingerprints says."""
        take = self.record.takes.get(file)
        if not (take and take.fingerprint in fingerprints and (path := self.folder / file).is_file()):
            return None
        if (size := path.stat().st_size) == take.bytes:
            return take
        return replace(take, bytes=size, retouched=take.bytes > 0) if is_whole_picture(path) else None

    def outdated(self, file: str, fingerprints: Collection[str]) -> str | None:
        """The path of such a take that was set aside. Of several rows' equal takes, it prefers this row's own."""
        stem, suffix = os.path.splitext(file)
        paths = [path for each in fingerprints for path in self._outdated.get(each, ()) if path.endswith(suffix)]
        paths.sort(key=lambda path: not path.startswith(f"{OUTDATED}/{stem}"))
        return next((path for path in paths if self.current(path, fingerprints)), None)

    def restore(self, path: str, file: str, take: Take) -> None:
        """Bring the take at `path` in `outdated` back as `file`."""
        self.set_aside(file, OUTDATED)
        self.record.put_takes({file: take})
        move(self.folder / path, self.folder / file)

    def deliver(self, file: str, picture: Image.Image, take: Take) -> Take:
        """Save a new take as `file`, and set aside the one that was there. Returns it with its size."""
        with replacing(self.folder / file) as scratch:
            write_image(picture, scratch, Path(file).suffix)
            take, earlier = replace(take, bytes=scratch.stat().st_size), self.record.takes.get(file)
            # One with the same fingerprint is damaged, or has lost to a retake.
            self.set_aside(file, OUTDATED, for_good=earlier is not None and earlier.fingerprint == take.fingerprint)
            self.record.put_takes({file: take})
        return take

    def set_aside(self, file: str, folder: str, for_good: bool = False) -> bool:
        """Move a file into that subfolder, and return whether there was one.

        It is never deleted, since it may have been edited by hand. With `for_good`, no later run brings it back.
        """
        with self._moving:
            if not (self.folder / file).exists():
                return False
            (self.folder / folder).mkdir(exist_ok=True)
            stem, suffix = os.path.splitext(file)
            paths = (
                f"{folder}/{file}" if number == 1 else f"{folder}/{stem} ({number}){suffix}" for number in count(1)
            )
            path = next(each for each in paths if not (self.folder / each).exists())
            take = self.record.takes.get(file)
            self.record.put_takes({path: take if take and not for_good else Take("")})
            move(self.folder / file, self.folder / path)
            return True
