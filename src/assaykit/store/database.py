"""What the store needs of a database. Queries are written once, with `?` for a value and `clock()` for its time."""

import contextlib
import functools
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

from assaykit.core.errors import StoreError, StoreLocked
from assaykit.store.migrations import MIGRATIONS

T = TypeVar("T")
Row = tuple[Any, ...]
TRIALS_AT_ONCE = 256
_ROWS_AT_ONCE = 128


class Database(ABC):
    """One connection, for one thread at a time."""

    name: str  # for messages, so it holds no password
    patience_s: float  # how long to wait when it is locked or away
    stale_after_s: float  # a live writer beats several times within this
    is_remote: bool
    like_in_any_case: str  # the operator, which need fold only ASCII

    @abstractmethod
    def another(self) -> Self:
        """A second connection to the same store."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def execute(self, query: str, *values: Any) -> int:
        """Returns how many rows changed. Call this, `fetch` and `insert` inside `transact`."""

    @abstractmethod
    def fetch(self, query: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Turns failures into a `StoreError` with the cause and the remedy."""

    @abstractmethod
    def reclaim(self) -> None:
        """Give back the space of deleted rows."""

    @abstractmethod
    def _transaction(self, writes: bool) -> contextlib.AbstractContextManager[None]: ...

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "do nothing") -> int:
        changed = 0
        # Many rows to a statement: each statement gives up the GIL, and must then wait to get it back.
        for chunk in chunks(rows):
            query = _insert(table, len(chunk[0]), len(chunk), on_conflict)
            changed += self.execute(query, *itertools.chain.from_iterable(chunk))
        return changed

    def transact(self, work: Callable[[], T], patience_s: float | None = None, writes: bool = True) -> T:
        """Do all of `work` or none. Doing it twice must be harmless: the reply to a commit can be lost."""
        deadline = None
        while True:
            try:
                with self.explained(), self._transaction(writes):
                    return work()
            except StoreLocked:
                deadline = deadline or time.monotonic() + (self.patience_s if patience_s is None else patience_s)
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.2 if self.is_remote else 0.01)

    def read(self, query: str, *values: Any, patience_s: float | None = None) -> list[Row]:
        return self.transact(lambda: self.fetch(query, *values), patience_s, writes=False)

    def pages(self, query: str, values: Sequence[Any], size: int, seq_at: int = 0) -> Iterator[list[Row]]:
        """A run's trials in order. Each page is a query of its own, so no cursor has to outlive a connection."""
        last = -1
        while rows := self.read(f"{query} and seq > ? order by seq limit {size}", *values, last):
            yield rows
            if len(rows) < size:
                return
            last = rows[-1][seq_at]

    def _upgrade(self, version: int) -> None:
        for statement in itertools.chain.from_iterable(MIGRATIONS[version:]):
            self.execute(statement)

    def _is_behind(self, version: int) -> bool:
        if version > len(MIGRATIONS):
            raise StoreError(
                f"the store {self.name} was written by a newer assaykit (format {version}); upgrade to open it"
            )
        return version < len(MIGRATIONS)


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Few enough at a time to be the values of one statement."""
    return (items[start : start + _ROWS_AT_ONCE] for start in range(0, len(items), _ROWS_AT_ONCE))


def slots(values: Sequence[Any]) -> str:
    return f"({','.join('?' * len(values))})"


@functools.cache
def _insert(table: str, columns: int, rows: int, on_conflict: str) -> str:
    return f"insert into {table} values {','.join([slots(range(columns))] * rows)} on conflict {on_conflict}"
