"""Replies that were paid for before there was a run to keep them in."""

import contextlib
import hashlib
import itertools
import sqlite3
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core.conversation import Reply
from assaykit.core.errors import StoreError
from assaykit.core.values import identity
from assaykit.store.folder import make_folder

_TABLE = "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB, texts INTEGER, vectors BLOB)"


class Drafts:
    """One file for each `job`, which is any data that tells one piece of writing from another."""

    def __init__(self, folder: Path, job: Any) -> None:
        self._file = folder / f"unsaved-writing-{_digest(job)[:16]}.db"

    def replies(self) -> list[Reply]:
        """Without their vectors. It makes the file, so a folder that cannot be written fails before any call."""
        with self._database() as database:
            return [msgspec.json.decode(row[0], type=Reply) for row in database.execute("SELECT reply FROM replies")]

    def get(self, call: Any) -> Reply | None:
        with self._database() as database:
            query = "SELECT reply, texts, vectors FROM replies WHERE key = ?"
            if not (row := database.execute(query, [_digest(call)]).fetchone()):
                return None
        numbers = array("f", row[2])
        size = len(numbers) // (row[1] or 1)
        vectors = tuple(tuple(numbers[at * size : (at + 1) * size]) for at in range(row[1]))
        return replace(msgspec.json.decode(row[0], type=Reply), vectors=vectors)

    def put(self, call: Any, reply: Reply) -> None:
        numbers = array("f", itertools.chain.from_iterable(reply.vectors))
        row = _digest(call), msgspec.json.encode(replace(reply, vectors=())), len(reply.vectors), numbers.tobytes()
        with self._database() as database:
            database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", row)

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            make_folder(self._file.parent)
            with contextlib.closing(sqlite3.connect(self._file, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = OFF")  # it has to outlive the process, not the machine
                database.execute(_TABLE)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot keep the model's replies in {self._file}: {error}") from None


def _digest(value: Any) -> str:
    return hashlib.sha256(identity(value)).hexdigest()
