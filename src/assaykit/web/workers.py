"""Child processes, for runs and other long work.

So the server stays quick, users' code can neither block nor crash it, and that code is loaded afresh for each run.
"""

import contextlib
import functools
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from assaykit.core.errors import AssayError
from assaykit.core.processes import APART
from assaykit.web.child import PATIENCE_S
from assaykit.web.errors import Busy

T = TypeVar("T")
P = ParamSpec("P")
MOST_WORKERS = 16
_OWN_SECRETS = ("ASSAYKIT_TOKEN", "ASSAYKIT_MASTER_KEY", "ASSAYKIT_NEW_MASTER_KEY", "ARCTIQ_MASTER_KEY")


class Worker(Generic[T]):
    """Calls one function; see `child.py`. It stops when its standard input closes, as it does if the server dies."""

    def __init__(self, job: Callable[[], T], environment: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "assaykit.web.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            **APART,  # Ctrl-C is the server's to pass on
        )
        assert self.process.stdin
        assert self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        with contextlib.suppress(OSError):  # a broken pipe, which `result` reports
            self._input.write(pickle.dumps(job))
            self._input.flush()

    def result(self) -> T:
        try:
            with self._output:
                found: T | AssayError = pickle.load(self._output)
        except (EOFError, pickle.UnpicklingError):
            raise AssayError("the process that was doing this ended early; the server's output may say why") from None
        if isinstance(found, AssayError):
            raise found
        return found

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()


class Workers:
    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment | dict.fromkeys(_OWN_SECRETS, "withheld")  # unset, .env would fill them in
        self._room = threading.Semaphore(MOST_WORKERS)
        self._busy: set[Worker[Any]] = set()

    def start(self, function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> Worker[T]:
        """The function, its arguments and its result are pickled."""
        if not self._room.acquire(blocking=False):
            raise Busy(f"{MOST_WORKERS} runs and reports are under way; try again when one has finished")
        try:
            worker = Worker(functools.partial(function, *arguments, **named), self._environment)
        except BaseException:
            self._room.release()
            raise
        self._busy.add(worker)
        threading.Thread(target=self._reap, args=(worker,), daemon=True).start()
        return worker

    def call(self, function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        return self.start(function, *arguments, **named).result()

    def close(self) -> None:
        """Runs are interrupted, and given time to save what they have."""
        workers = list(self._busy)
        for worker in workers:
            worker.stop()
        for worker in workers:
            try:
                worker.process.wait(PATIENCE_S + 1)
            except subprocess.TimeoutExpired:
                worker.process.kill()

    def _reap(self, worker: Worker[Any]) -> None:
        worker.process.wait()
        worker.stop()
        self._busy.discard(worker)
        self._room.release()
