"""What has been made, and from what. It survives a kill at any moment."""

import json
import os
import sqlite3
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..atomic import sole_user
from ..errors import TryOnError
from ..hashing import sha256
from ..stored import StoredFormat
from .file_names import same_file_key
from .lasting_names import Name

RECORD_FILE = "record.sqlite"

# A new record starts as an empty one of version 1. Release 0.1.0's lacked the last two tables.
_VERSION_1 = """
CREATE TABLE IF NOT EXISTS results (file TEXT PRIMARY KEY, recipe TEXT, status TEXT, error TEXT, bytes INTEGER);
CREATE TABLE IF NOT EXISTS inputs (path BLOB PRIMARY KEY, bytes INTEGER, modified INTEGER, sha256 TEXT);
CREATE TABLE IF NOT EXISTS run (client TEXT);
CREATE TABLE IF NOT EXISTS loras (name TEXT PRIMARY KEY, first_sha256 TEXT);
CREATE TABLE IF NOT EXISTS reports (sha256 TEXT PRIMARY KEY);
"""
_TO_VERSION_2 = """
CREATE TABLE takes (path TEXT PRIMARY KEY, facts TEXT);
CREATE TABLE names (key TEXT PRIMARY KEY, stem TEXT, identity TEXT, pair TEXT, rejections INTEGER);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
INSERT INTO takes SELECT file, '{"fingerprint": "' || recipe || '", "bytes": ' || bytes || '}' FROM results;
DROP TABLE results;
"""
FORMAT: StoredFormat[str] = StoredFormat((lambda script: script + _VERSION_1 + _TO_VERSION_2,))


@dataclass(frozen=True)
class Take:
    """One picture that was made."""

    fingerprint: str  # of all that decided its pixels, but for retakes. Empty if it must never come back
    bytes: int = 0
    seed: int | None = None
    category: str | None = None
    doubts: list[str] = field(default_factory=list)  # raised on the way
    failings: list[str] = field(default_factory=list)  # found by the check
    mismatch: float | None = None  # None if it was not checked
    retakes: int = 0  # how many other seeds have been tried
    retouched: bool = False


class Record:
    """The database in an output folder. It is safe to use from several threads."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection, self._lock, self.folder = connection, threading.Lock(), folder
        if not self._query("SELECT client FROM run"):
            self._write("INSERT INTO run VALUES (?)", [(f"recatvton-{uuid.uuid4()}",)])
        # Marks this folder's jobs on a server, across restarts. A copy of the folder is another run.
        self.client = str(
            uuid.uuid5(uuid.NAMESPACE_URL, ascii((self._query("SELECT client FROM run"), folder.resolve())))
        )
        self.takes = {path: Take(**json.loads(facts)) for path, facts in self._query("SELECT * FROM takes")}
        self.names = {key: Name(*rest) for key, *rest in self._query("SELECT * FROM names")}
        self.first_loras = dict(self._query("SELECT * FROM loras"))  # as version 1 knew them

    @classmethod
    @contextmanager
    def open(cls, folder: Path, as_copy: bool = False) -> Iterator["Record"]:
        """Open a folder's record, upgrading it.

        With `as_copy`, changes stay in memory, and the folder need not exist.
        """
        path = folder / RECORD_FILE
        try:
            with ExitStack() as stack:
                if not as_copy:
                    stack.enter_context(sole_user(folder))
                connection = sqlite3.connect(":memory:" if as_copy else path, check_same_thread=False)
                stack.enter_context(closing(connection))
                if as_copy and path.exists():
                    with closing(sqlite3.connect(path)) as stored:
                        stored.backup(connection)
                if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if script := FORMAT.upgraded("", version or 1, path):
                    connection.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT.version}; COMMIT;")
                yield cls(connection, folder)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise TryOnError(f"Cannot use the run's record {path}: {error}. Finished pictures are safe.") from error

    def content_hashes(self, paths: set[Path]) -> dict[Path, str]:
        """Each file's SHA-256. A file is read again only if its size or time has changed."""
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

    def put_takes(self, takes: dict[str, Take]) -> None:
        """Record takes, by each one's path in the folder."""
        rows = [(path, json.dumps(asdict(take))) for path, take in takes.items()]
        self._write("INSERT OR REPLACE INTO takes VALUES (?, ?)", rows)
        self.takes.update(takes)

    def put_names(self, names: Iterable[Name]) -> None:
        changed = {key: name for name in names if self.names.get(key := same_file_key(name.stem)) != name}
        rows = [(key, *name) for key, name in changed.items()]
        self._write("INSERT OR REPLACE INTO names VALUES (?, ?, ?, ?, ?)", rows)
        self.names.update(changed)

    def note(self, name: str) -> Any:
        """What `put_note` stored under that name, or None."""
        rows = self._query("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def put_note(self, name: str, value: Any) -> None:
        self._write("INSERT OR REPLACE INTO notes VALUES (?, ?)", [(name, json.dumps(value))])

    def wrote(self, report: Path) -> bool:
        """Whether a report is just as some run left it, with no one's notes added."""
        return bool(self._query("SELECT * FROM reports WHERE sha256 = ?", sha256(report)))

    def put_report(self, report: Path) -> None:
        self._write("INSERT OR IGNORE INTO reports VALUES (?)", [(sha256(report),)])

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def _write(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        with self._lock, self._connection:
            self._connection.executemany(statement, rows)
