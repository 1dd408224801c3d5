"""A PostgreSQL database. No state outlasts a transaction, so a transaction pooler may stand in between."""

import contextlib
import functools
import itertools
import re
import time
from collections.abc import Iterator
from typing import Any, Self

import msgspec
import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict, timeout_from_conninfo

from assaykit.core.errors import NoStore, StoreError, StoreLocked
from assaykit.core.text import well_formed
from assaykit.store.database import Database, Row
from assaykit.store.migrations import MIGRATIONS

SCHEMA = "assaykit_store"  # not `public`, which holds users' tables and which Supabase serves to anyone
_SETTINGS = (
    f"set local search_path = {SCHEMA}; set local lock_timeout = '5s'; "
    "set local idle_in_transaction_session_timeout = '30s'; "  # frees the locks of a client that has vanished
    "set local extra_float_digits = 3; "  # a server may be set to round them
    "set local enable_bitmapscan = off; "  # a run that is too new for the statistics would be sorted for each page
    "set local enable_seqscan = off; "  # among many small runs, a large one's first trials seem too common to look up
    "set local jit = off; "  # which the cost of a scan that cannot be avoided would now set off
)
_FOUNDATION = (
    "create table format as select 0 as version",
    "create function clock() returns double precision language sql as 'select extract(epoch from clock_timestamp())'",
)
_MIGRATION_LOCK = int.from_bytes(b"assaykit")
# SQLSTATEs that may pass: a lost connection, a deadlock, no free connection, a lock, a shutdown.
_PASSING = ("08", "25P03", "40", "53300", "55P03", "57P")
_SILENT_TIMEOUTS = 3  # how many times `connect_timeout` a server may take over a statement


class _Connection(psycopg.Connection[Row]):
    most_silence_s: float

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[RV]) -> PQGen[RV]:
        """TCP cannot tell that a frozen server, or one behind a pooler, will never answer."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while time.monotonic() - heard_at < self.most_silence_s:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        raise psycopg.OperationalError(f"no answer in {self.most_silence_s:g} s")


class Postgres(Database):
    """Connects when it is first used, and again after any failure."""

    patience_s = 120.0
    stale_after_s = 10.0
    is_remote = True
    like_in_any_case = "ilike"

    def __init__(self, url: str) -> None:
        self._url = url
        self._details: dict[str, Any] = {"connect_timeout": 10, "application_name": "assaykit"} | _parsed(url)
        host, port, database = (self._details.get(key) or "" for key in ("host", "port", "dbname"))
        self.name = f"postgres://{host}{port and f':{port}'}/{database}"
        self._connection: _Connection | None = None
        self._writing = False

    @classmethod
    def open(cls, url: str, create: bool) -> Self:
        """A server that cannot be reached now is more likely misnamed than restarting, so this does not wait."""
        database = cls(url)
        try:
            version = database.transact(database._version, patience_s=0, writes=False)
            if not (version or create):
                raise NoStore(database.name)
            if database._is_behind(version):
                database.transact(database._migrate)
        except BaseException:
            database.close()
            raise
        return database

    def another(self) -> Self:
        return type(self)(self._url)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def execute(self, query: str, *values: Any) -> int:
        return self._cursor(query, values).rowcount

    def fetch(self, query: str, *values: Any) -> list[Row]:
        return list(map(_unescaped, self._cursor(query, values).fetchall()))

    def reclaim(self) -> None:
        """The server's autovacuum does this."""

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except msgspec.DecodeError as error:
            raise StoreError(f"the store {self.name} holds a damaged row ({error})") from None
        except psycopg.Error as error:
            cause = error.diag.message_primary or " ".join(str(error).partition("\n")[0].split())
            state = error.sqlstate
            if state.startswith(_PASSING) if state else isinstance(error, psycopg.OperationalError):
                remedy = "check its URL and that the server is up"
                raise StoreLocked(f"cannot reach the store {self.name} ({cause}); {remedy}") from None
            remedy = f"; its role must own the schema {SCHEMA}, or be granted its tables" if state == "42501" else ""
            raise StoreError(f"cannot use the store {self.name} ({cause}){remedy}") from None

    @contextlib.contextmanager
    def _transaction(self, writes: bool) -> Iterator[None]:
        self._writing = writes
        try:
            if writes:
                self._connected().execute(f"begin isolation level read committed; {_SETTINGS}")
            yield
            if writes:
                self._connected().execute("commit")
        except BaseException:
            self.close()  # which rolls back, whatever state the connection is in
            raise

    def _connected(self) -> _Connection:
        if not self._connection:
            details: dict[str, Any] = self._details | {"client_encoding": "utf8"}
            self._connection = _Connection.connect(autocommit=True, prepare_threshold=None, **details)
            self._connection.most_silence_s = _SILENT_TIMEOUTS * timeout_from_conninfo(details)
        return self._connection

    def _cursor(self, query: str, values: Row) -> psycopg.Cursor[Row]:
        given = [_escaped(value) if isinstance(value, str) else value for value in values]
        if self._writing:
            return psycopg.RawCursor(self._connected()).execute(_numbered(query), given)
        # With its values bound here, a read and its settings are one message: one transaction and one round trip.
        cursor = psycopg.ClientCursor(self._connected()).execute(_SETTINGS + query.replace("?", "%s"), given)
        while cursor.nextset():
            pass
        return cursor

    def _version(self) -> int:
        if not self.fetch("select 1 from pg_tables where schemaname = ? and tablename = 'format'", SCHEMA):
            return 0
        return int(self.fetch(f"select version from {SCHEMA}.format")[0][0])

    def _migrate(self) -> None:
        self.execute("select pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
        # Read again under the lock: another process may have just done this.
        if not self._is_behind(version := self._version()):
            return
        # `if not exists` would demand the right to create a schema even where an administrator has made it.
        if not self.fetch("select 1 from pg_namespace where nspname = ?", SCHEMA):
            self.execute(f"create schema {SCHEMA}")
        for statement in () if version else _FOUNDATION:
            self.execute(statement)
        self._upgrade(version)
        self.execute("update format set version = ?", len(MIGRATIONS))


def _parsed(url: str) -> dict[str, Any]:
    """No message quotes the URL: in a misread one, any part may be the password."""
    fault = "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with @ / % in the password as %40 %2F %25"
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
        try:
            details = conninfo_to_dict(url)
            timeout_from_conninfo(details)
            if re.fullmatch(r"[\d,]*", str(details.get("port", ""))):
                return details
        except (psycopg.Error, UnicodeError) as error:
            if unknown := re.match(r'invalid URI query parameter: "(\w+)"', str(error)):
                fault = f"take out `{unknown[1]}`, which PostgreSQL does not know"
    raise StoreError(f"the database URL cannot be read; {fault}")


@functools.lru_cache(maxsize=512)
def _numbered(query: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", query)


def _escaped(text: str) -> str:
    """PostgreSQL's text cannot hold NUL. JSON has neither that nor the escape, so it stays as it is."""
    return well_formed(text).replace("\1", "\1" + "1").replace("\0", "\1" + "0")


def _unescaped(row: Row) -> Row:
    for value in row:
        if type(value) is str and "\1" in value:
            return tuple(
                each.replace("\1" + "0", "\0").replace("\1" + "1", "\1") if type(each) is str else each for each in row
            )
    return row
