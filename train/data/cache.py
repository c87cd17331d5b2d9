"""Latent moments on disk, keyed by the pictures' content.

One SQLite file: rows are whole or absent, so a killed run resumes, and a grown data set encodes only what is new.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recatvton_core.errors import TryOnError
from recatvton_core.method.canvas import VAE_FACTOR
from recatvton_core.stored import StoredFormat
from recatvton_core.terms import Size

CACHE_FILE = "latents.sqlite"
# Version 2 tells who and what each pair shows. Before it, every pair counts as having a garment of its own.
FORMAT: StoredFormat[dict[str, Any]] = StoredFormat((lambda old: old | {"people": [], "garments": old["keys"]},))
PLANES = 25  # mean and log variance (8) of the person, the masked person and the garment, then the mask


@dataclass(frozen=True)
class Contents:
    """What a finished `prepare` chose."""

    size: str
    categories: list[str]  # empty if the data does not say
    keys: list[str]
    people: list[str]  # each pair's `marks`
    garments: list[str]


class Cache:
    """An open cache of latents."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self.connection, self.folder = connection, folder

    @classmethod
    @contextmanager
    def open(cls, folder: Path, create: bool = False) -> Iterator["Cache"]:
        path = folder / CACHE_FILE
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise TryOnError(f"{folder} holds no prepared data. Run `recatvton-train prepare DATA --out {folder}`.")
        try:
            with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
                if create:
                    connection.executescript(
                        "PRAGMA page_size = 16384;"
                        "CREATE TABLE IF NOT EXISTS latents (key TEXT PRIMARY KEY, planes BLOB NOT NULL);"
                        "CREATE TABLE IF NOT EXISTS flags (key TEXT PRIMARY KEY, flags TEXT NOT NULL);"
                        "CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);"
                    )
                yield cls(connection, folder)
        except sqlite3.Error as error:
            raise TryOnError(f"Cannot use {path}: {error}. If it is damaged, delete it and prepare again.") from error

    def begin(self, encoding: dict[str, Any]) -> set[str]:
        """Start a `prepare`, and return the keys that are already here.

        Latents made in another way are never mixed in. From now until `finish`, nothing can start training on the
        cache.
        """
        keys = {key for (key,) in self.connection.execute("SELECT key FROM latents")}
        earlier, contents = self._fact("encoding") or {}, self._stored_contents()
        if keys and (
            changes := [
                f"{name} {earlier.get(name)}, not {now}" for name, now in encoding.items() if earlier.get(name) != now
            ]
        ):
            raise TryOnError(f"{self.folder} was prepared with {' and '.join(changes)}. Choose another folder.")
        self._record(encoding=encoding | {"format_version": FORMAT.version}, contents=contents, unfinished=True)
        return keys

    def add(self, keys: Sequence[str], planes: Tensor, flags: Sequence[list[str]] = ()) -> None:
        """Store each pair's planes, and any flags that its check gave."""
        blobs = (row.tobytes() for row in planes.half().cpu().numpy())
        flagged = [(key, json.dumps(found)) for key, found in zip(keys, flags, strict=False) if found]
        with self.connection:
            self.connection.executemany("INSERT OR REPLACE INTO latents VALUES (?, ?)", zip(keys, blobs, strict=True))
            self.connection.executemany("INSERT OR REPLACE INTO flags VALUES (?, ?)", flagged)

    def flags(self) -> dict[str, list[str]]:
        return {key: json.loads(flags) for key, flags in self.connection.execute("SELECT * FROM flags")}

    def finish(self, contents: Contents) -> int:
        """End a `prepare` with these contents. Returns how many pairs the earlier ones had that these lack."""
        earlier = self._fact("contents") or {"keys": []}
        self._record(contents=asdict(contents), unfinished=False)
        return len(set(earlier["keys"]) - set(contents.keys))

    def contents(self) -> Contents:
        """The pairs to train on. Refuses a cache whose `prepare` did not finish."""
        if (stored := self._stored_contents()) is None or self._fact("unfinished"):
            raise TryOnError(f"Preparing {self.folder} did not finish. Run the same `prepare` again to resume it.")
        return Contents(**stored)

    def read(self, keys: Sequence[str], size: Size) -> Tensor:
        """The planes of these pairs, [len(keys), PLANES, h, w] in fp16."""
        query = f"SELECT key, planes FROM latents WHERE key IN ({','.join('?' * len(keys))})"
        blobs = dict(self.connection.execute(query, keys).fetchall())
        planes = np.frombuffer(bytearray().join(blobs[key] for key in keys), np.float16)
        return torch.from_numpy(planes).view(len(keys), PLANES, size.height // VAE_FACTOR, size.width // VAE_FACTOR)

    def _stored_contents(self) -> dict[str, Any] | None:
        stored, version = self._fact("contents"), (self._fact("encoding") or {}).get("format_version", FORMAT.version)
        upgraded = FORMAT.upgraded(stored or {"keys": []}, version, self.folder)
        return upgraded if stored else None

    def _fact(self, name: str) -> Any:
        row = self.connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def _record(self, **facts: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        with self.connection:
            self.connection.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
