"""The SQLite file: opening it, migrating it, and saying what went wrong with it."""

import contextlib
import functools
import itertools
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.errors import StoreError, StoreLocked
from assaykit.store.migrations import MIGRATIONS

FILE_NAME = "assaykit.db"
LOCK_PATIENCE_S = 10.0
_BUSY_TIMEOUT_S = 0.3
_ROWS_AT_ONCE = 128


class Database:
    """One connection, for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._identity: os.stat_result | None = None
        with self.explained():
            folder.mkdir(parents=True, exist_ok=True)
            if not (ignore := folder / ".gitignore").exists():
                ignore.write_text(f".gitignore\n{FILE_NAME}*\nunsaved-*\n")
            self._connection = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        try:
            self._migrate()
            self._identity = self.path.stat()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def execute(self, query: str, *values: Any) -> sqlite3.Cursor:
        """Call this inside `explained` or `transaction`."""
        return self._connection.execute(query, values)

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]], on_conflict: str) -> None:
        # Many rows to a statement: each statement gives up the GIL, and must then wait to get it back.
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chunk = rows[start : start + _ROWS_AT_ONCE]
            query = _insert(table, len(chunk[0]), len(chunk), on_conflict)
            self._connection.execute(query, list(itertools.chain.from_iterable(chunk)))

    @contextlib.contextmanager
    def transaction(self, patience_s: float = LOCK_PATIENCE_S) -> Iterator[None]:
        if self._identity:
            self._refuse_if_deleted(self._identity)
        self._patiently("begin immediate", patience_s)
        with self.explained(), self._connection:
            yield

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """Turns failures into a `StoreError` with the cause and the remedy."""
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot use the store {self.folder}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise self._damaged(error) from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise StoreLocked(f"the store {self.path} is locked by another program; close that program") from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise StoreError(
                    f"cannot write {self.path}: the disk is full or failing ({error}); free some space"
                ) from None
            if code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
                raise StoreError(
                    f"cannot write {self.path} ({error}); check its permissions and the free space"
                ) from None
            raise self._damaged(error) from None

    def _refuse_if_deleted(self, identity: os.stat_result) -> None:
        """SQLite would go on writing to a deleted file. It can still read it, though, so a copy is made."""
        with contextlib.suppress(OSError):
            if os.path.samestat(self.path.stat(), identity):
                return
        copy = self.folder / f"{FILE_NAME}.recovered-{os.getpid()}"
        with self.explained():
            if not copy.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                self.execute("vacuum into ?", str(copy))
        raise StoreError(f"the store {self.path} was deleted while in use; rename its copy {copy} to that name")

    def _damaged(self, error: Exception) -> StoreError:
        return StoreError(
            f"the store {self.path} is damaged ({error}) and was left as it is. "
            "Restore a copy, or move it aside to start a new one; sqlite3's `.recover` can salvage its rows"
        )

    def _patiently(self, query: str, patience_s: float = LOCK_PATIENCE_S) -> Any:
        deadline = time.monotonic() + patience_s
        while True:
            try:
                with self.explained():
                    return self.execute(query).fetchone()
            except StoreLocked:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self) -> None:
        version = self._version()
        self._patiently("pragma journal_mode = wal")
        self._patiently("pragma synchronous = normal")
        if version < len(MIGRATIONS):
            with self.transaction():
                # Read again under the lock: another process may have just done this.
                for statement in itertools.chain.from_iterable(MIGRATIONS[self._version() :]):
                    self.execute(statement)
                self.execute(f"pragma user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        version: int = self._patiently("pragma user_version")[0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"the store {self.path} was written by a newer assaykit (format {version}); upgrade to open it"
            )
        return version


@functools.cache
def _insert(table: str, columns: int, rows: int, on_conflict: str) -> str:
    row = f"({','.join('?' * columns)})"
    return f"insert into {table} values {','.join([row] * rows)} on conflict {on_conflict}"
