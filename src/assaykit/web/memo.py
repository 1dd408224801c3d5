"""Whatever takes reading all of a run's trials is worked out once, and for a large run in a worker."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

from assaykit.core.json import as_json
from assaykit.core.run import Run
from assaykit.sdk.project import Project
from assaykit.store.store import Store
from assaykit.web.workers import Workers

T = TypeVar("T")
P = ParamSpec("P")
MOST_TRIALS_IN_PLACE = 1000
_MOST_KEPT = 300
_AT_ONCE = 2


class Job(NamedTuple, Generic[T]):
    runs: Sequence[Run]  # that it reads
    function: Callable[..., T]
    arguments: tuple[Hashable, ...]

    @property
    def is_large(self) -> bool:
        return sum(sum(run.progress.counts.values()) for run in self.runs) > MOST_TRIALS_IN_PLACE


def job(runs: Sequence[Run], function: Callable[Concatenate[Store, P], T], *arguments: P.args, **_: P.kwargs) -> Job[T]:
    return Job(runs, function, arguments)


class Memo:
    """A result is kept until one of its runs goes on, or `stamp` changes."""

    def __init__(self, workers: Workers, config: str | None) -> None:
        self._workers = workers
        self._config = config
        self._kept: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._queue = ThreadPoolExecutor(_AT_ONCE)

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)

    def do(self, store: Store, job: Job[T]) -> T:
        """Without keeping the result."""
        return self._apart(job) if job.is_large else job.function(store, *job.arguments)

    def get(self, store: Store, job: Job[T], stamp: Hashable = None) -> T:
        found = self.peek(store, job, stamp, patience_s=None)
        assert found is not None
        return found

    def peek(self, store: Store, job: Job[T], stamp: Hashable = None, patience_s: float | None = 0) -> T | None:
        """None while a worker is still at it."""
        key = job.function, job.arguments, stamp, *((run.id, as_json(run.progress)) for run in job.runs)
        with self._lock:
            if future := self._kept.get(key):
                self._kept.move_to_end(key)
            elif job.is_large:
                future = self._keep(key, self._queue.submit(self._apart, job))
        if not future:
            future = Future[T]()
            future.set_result(self.do(store, job))
            with self._lock:
                self._keep(key, future)
        if not wait([future], patience_s).done:
            return None
        if future.exception():  # which may pass
            with self._lock:
                self._kept.pop(key, None)
        result: T = future.result()
        return result

    def _keep(self, key: Hashable, future: Future[T]) -> Future[T]:
        self._kept[key] = future
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return future

    def _apart(self, job: Job[T]) -> T:
        return self._workers.call(_with_store, self._config, job.function, job.arguments)


def _with_store(config: str | None, function: Callable[..., T], arguments: tuple[Hashable, ...]) -> T:
    with Project(config).existing_store() as store:
        return function(store, *arguments)
