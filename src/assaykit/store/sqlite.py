"""The SQLite file: opening it, migrating it, and saying what went wrong with it."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import msgspec

from assaykit.core.errors import StoreError, StoreLocked, remedy_for
from assaykit.core.text import map_text, well_formed
from assaykit.store.database import Database, Row
from assaykit.store.folder import FILE_NAME, make_folder
from assaykit.store.migrations import MIGRATIONS

_BUSY_TIMEOUT_S = 0.3


class Sqlite(Database):
    patience_s = 10.0
    stale_after_s = 2.0
    is_remote = False
    like_in_any_case = "like"

    def __init__(self, folder: Path) -> None:
        self.name = str(folder / FILE_NAME)
        self._folder = folder.absolute()
        self._path = self._folder / FILE_NAME
        self._identity: os.stat_result | None = None
        with self.explained():
            make_folder(folder)
            self._connection = sqlite3.connect(
                self._path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
        self._connection.create_function("clock", 0, time.time)
        try:
            self._migrate()
            self._identity = self._path.stat()
        except StoreError:
            self.close()
            raise

    def another(self) -> Self:
        return type(self)(self._folder)

    def close(self) -> None:
        self._connection.close()

    def execute(self, query: str, *values: Any) -> int:
        return self._cursor(query, values).rowcount

    def fetch(self, query: str, *values: Any) -> list[Row]:
        return self._cursor(query, values).fetchall()

    def reclaim(self) -> None:
        if self.read("pragma auto_vacuum") == [(0,)]:  # a store from before it shrank at each commit
            self.read("pragma auto_vacuum = full")
            self.read("vacuum")
        self.read("pragma wal_checkpoint(truncate)")

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot use the store {self.name}: {error.strerror}; {remedy_for(error)}") from None
        except msgspec.DecodeError as error:
            raise self._damaged(error) from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise StoreLocked(f"the store {self.name} is locked by another program; close that program") from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise StoreError(
                    f"cannot write {self.name}: the disk is full or failing ({error}); free some space"
                ) from None
            if code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
                raise StoreError(
                    f"cannot write {self.name} ({error}); check its permissions and the free space"
                ) from None
            raise self._damaged(error) from None

    @contextlib.contextmanager
    def _transaction(self, writes: bool) -> Iterator[None]:
        if writes:
            if self._identity:
                self._refuse_if_deleted(self._identity)
            self.execute("begin immediate")
        with self._connection:
            yield

    def _cursor(self, query: str, values: Row) -> sqlite3.Cursor:
        try:
            return self._connection.execute(query, values)
        except UnicodeEncodeError:
            return self._connection.execute(query, map_text(values, well_formed))

    def _refuse_if_deleted(self, identity: os.stat_result) -> None:
        """SQLite would go on writing to a deleted file. It can still read it, though, so a copy is made."""
        with contextlib.suppress(OSError):
            if os.path.samestat(self._path.stat(), identity):
                return
        copy = self._folder / f"{FILE_NAME}.recovered-{os.getpid()}"
        if not copy.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            self.execute("vacuum into ?", str(copy))
        raise StoreError(f"the store {self.name} was deleted while in use; rename its copy {copy} to that name")

    def _damaged(self, error: Exception) -> StoreError:
        return StoreError(
            f"the store {self.name} is damaged ({error}) and was left as it is. "
            "Restore a copy, or move it aside to start a new one; sqlite3's `.recover` can salvage its rows"
        )

    def _migrate(self) -> None:
        def upgrade() -> None:
            # Read again under the lock: another process may have just done this.
            if self._is_behind(version := self.fetch("pragma user_version")[0][0]):
                self._upgrade(version)
                self.execute(f"pragma user_version = {len(MIGRATIONS)}")

        is_behind = self._is_behind(version := self.read("pragma user_version")[0][0])
        self.read("pragma synchronous = normal")
        if not version:
            self.read("pragma auto_vacuum = full")
        self.read("pragma journal_mode = wal")
        if is_behind:
            self.transact(upgrade)
