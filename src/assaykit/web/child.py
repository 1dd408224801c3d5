"""A worker's own side: it reads a job from standard input, and writes one answer to standard output."""

import contextlib
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable

from assaykit.core.errors import AssayError, NotFound
from assaykit.core.interface import addressing

PATIENCE_S = 10


class Line:
    """To the server. Users' code gets other streams, so that it can neither write here nor wait for input."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        # An exception, so that a job ends the programs that it started.
        self.on_stop: Callable[[], object] = _interrupt
        self._stops = queue.SimpleQueue[None]()
        # Started now, since Python 3.12 starts no thread once the main one has ended.
        threading.Thread(target=self._keep_deadline, daemon=True).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: self.stop())  # a service manager sends it to every process

    def job(self) -> Callable[[], object]:
        with os.fdopen(self._input, "rb", closefd=False) as stream:
            job: Callable[[], object] = pickle.load(stream)
        threading.Thread(target=self._await_stop, daemon=True).start()
        return job

    def answer(self, result: object) -> None:
        """Only the first counts, so a job may answer early and go on."""
        if not self._output.closed:
            with contextlib.suppress(OSError), self._output:
                pickle.dump(result, self._output)
        elif isinstance(result, AssayError):
            print(f"error: {result}", file=sys.stderr)

    def stop(self) -> None:
        """Users' code may never return, and the server may be gone, so the worker sets its own deadline."""
        self._stops.put(None)
        on_stop, self.on_stop = self.on_stop, lambda: None
        on_stop()

    def _keep_deadline(self) -> None:
        self._stops.get()
        time.sleep(PATIENCE_S)
        os._exit(1)

    def _await_stop(self) -> None:
        os.read(self._input, 1)
        self.stop()


def _interrupt() -> None:
    if sys.platform == "win32":  # where `kill` ends a process outright
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


line: Line


def main() -> None:
    global line
    line = Line()
    gc.set_threshold(50_000)  # a job mostly allocates what it keeps
    if hasattr(os, "nice"):
        os.nice(5)  # pages come first
    try:
        with addressing("web"):
            line.answer(line.job()())
    except AssayError as error:  # of a class that can be unpickled
        line.answer((NotFound if isinstance(error, NotFound) else AssayError)(str(error)))
    except KeyboardInterrupt:
        pass
    finally:
        line.on_stop = lambda: None
        line.stop()  # a thread that users' code left running would keep it alive


if __name__ == "__main__":
    from assaykit.web import child  # jobs find `line` under this name

    child.main()
