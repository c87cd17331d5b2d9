"""What has been made, and from what. It survives a kill at any moment."""

import os
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ..atomic import move, sole_user
from ..errors import TryOnError, counted, log, some
from ..hashing import sha256
from .checks import is_whole_picture
from .names import same_file_key

FILE = "record.sqlite"
FORMAT_VERSION = 1
DONE, FAILED, PENDING = "done", "failed", "pending"
_OUTDATED = "outdated"
_BEING_SAVED = -1  # in place of a size

_TABLES = f"""
CREATE TABLE IF NOT EXISTS results (file TEXT PRIMARY KEY, recipe TEXT, status TEXT, error TEXT, bytes INTEGER);
CREATE TABLE IF NOT EXISTS inputs (path BLOB PRIMARY KEY, bytes INTEGER, modified INTEGER, sha256 TEXT);
CREATE TABLE IF NOT EXISTS run (client TEXT);
CREATE TABLE IF NOT EXISTS loras (name TEXT PRIMARY KEY, first_sha256 TEXT);
CREATE TABLE IF NOT EXISTS categories (file TEXT PRIMARY KEY, category TEXT);
CREATE TABLE IF NOT EXISTS reports (sha256 TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Outcome(NamedTuple):
    status: str
    error: str
    category: str | None  # that the picture was made for


class Record:
    """Safe to use from several threads."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self._lock, self.folder = connection, threading.Lock(), folder
        if not self._query("SELECT client FROM run"):
            self._write("INSERT INTO run VALUES (?)", [(f"recatvton-{uuid.uuid4()}",)])
        # Marks this folder's jobs on a server, across restarts. A copy of the folder is another run.
        self.client = str(
            uuid.uuid5(uuid.NAMESPACE_URL, ascii((self._query("SELECT client FROM run"), folder.resolve())))
        )

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator["Record"]:
        try:
            with sole_user(folder), closing(sqlite3.connect(folder / FILE, check_same_thread=False)) as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise TryOnError(
                        f"{folder / FILE} has format version {version}; this release reads {FORMAT_VERSION}."
                    )
                if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
                connection.executescript(_TABLES)
                yield cls(connection, folder)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise TryOnError(
                f"Cannot use the run's record {folder / FILE}: {error}. Finished pictures are safe."
            ) from error

    def content_hashes(self, paths: set[Path]) -> dict[Path, str]:
        """A file is read again only if its size or time has changed."""
        known = {path: rest for path, *rest in self._query("SELECT * FROM inputs")}
        hashes, fresh = {}, []
        for path in paths:
            stat, key = path.stat(), os.fsencode(path)
            *stamp, hashes[path] = known.get(key, [None, None, ""])
            if stamp != [stat.st_size, stat.st_mtime_ns]:
                hashes[path] = sha256(path)
                fresh.append((key, stat.st_size, stat.st_mtime_ns, hashes[path]))
        self._write("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?, ?)", fresh)
        return hashes

    def replaced(self, loras: Mapping[str, str]) -> list[str]:
        """The checksums of those LoRAs that are no longer the files that this folder first knew by their names."""
        self._write("INSERT OR IGNORE INTO loras VALUES (?, ?)", list(loras.items()))
        first = dict(self._query("SELECT * FROM loras"))
        return [checksum for name, checksum in sorted(loras.items()) if checksum != first[name]]

    def claim(self, recipes: Mapping[str, str]) -> set[str]:
        """Of these files, each with a digest of all that decides its pixels, the ones that must be made."""
        ours = {file: rest for file, *rest in self._query("SELECT file, recipe, status, bytes FROM results")}
        present = set(map(same_file_key, os.listdir(self.folder)))
        foreign = present - set(map(same_file_key, ours))
        if taken := [file for file in recipes if same_file_key(file) in foreign]:
            raise TryOnError(f"{self.folder} already holds {some(taken)}, which no run made. Choose another --out.")
        # Asked for by our own spelling, which Windows and macOS may list in another case or Unicode form.
        paths = {file: self.folder / file for file in recipes if same_file_key(file) in present}
        sizes = {file: path.stat().st_size for file, path in paths.items() if path.exists()}
        missing = {file for file, recipe in recipes.items() if ours.get(file) != [recipe, DONE, sizes.get(file)]}
        outdated = 0
        for file in missing & sizes.keys():
            recipe, status, size = ours.get(file, [None] * 3)
            if (recipe, status) == (recipes[file], DONE) and is_whole_picture(paths[file]):  # retouched
                self.done(file)
                missing.remove(file)
            elif size == _BEING_SAVED:  # ours, written just before a kill
                paths[file].unlink()
            else:
                _set_aside(paths[file])
                outdated += 1
        if outdated:
            log.info("Moved %s to %s.", counted(outdated, "earlier picture"), self.folder / _OUTDATED)
        self._write(
            "INSERT OR REPLACE INTO results VALUES (?, ?, ?, '', 0)",
            [(file, recipes[file], PENDING) for file in missing],
        )
        return missing

    @contextmanager
    def rewriting(self, report: Path) -> Iterator[None]:
        """A report that someone has added their notes to is set aside first."""
        if report.exists() and (sha256(report),) not in self._query("SELECT * FROM reports"):
            _set_aside(report)
            log.info("Moved the earlier %s to %s.", report.name, self.folder / _OUTDATED)
        yield
        self._write("INSERT OR IGNORE INTO reports VALUES (?)", [(sha256(report),)])

    def saving(self, file: str, category: str | None) -> None:
        self._write("INSERT OR REPLACE INTO categories VALUES (?, ?)", [(file, category)])
        self._write("UPDATE results SET bytes = ? WHERE file = ?", [(_BEING_SAVED, file)])

    def done(self, file: str) -> None:
        size = (self.folder / file).stat().st_size
        self._write("UPDATE results SET status = ?, bytes = ? WHERE file = ?", [(DONE, size, file)])

    def failed(self, files: Sequence[str], error: str) -> None:
        text = error.encode(errors="replace").decode()
        self._write("UPDATE results SET status = ?, error = ? WHERE file = ?", [(FAILED, text, file) for file in files])

    def outcomes(self) -> dict[str, Outcome]:
        rows = self._query("SELECT file, status, error, category FROM results LEFT JOIN categories USING (file)")
        return {file: Outcome(*rest) for file, *rest in rows}

    def _query(self, statement: str) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement).fetchall()

    def _write(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        with self._lock, self._connection:
            self._connection.executemany(statement, rows)


def _set_aside(path: Path) -> None:
    """It may have been edited by hand, and be the only copy."""
    folder = path.with_name(_OUTDATED)
    folder.mkdir(exist_ok=True)
    names = (path.name if number == 1 else f"{path.stem} ({number}){path.suffix}" for number in count(1))
    move(path, next(folder / name for name in names if not (folder / name).exists()))
