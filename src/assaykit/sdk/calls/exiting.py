"""Lets a program end straight after its last call."""

import sys
import threading
import time

_MOST_WAITS = 100


def wait_for_native_threads() -> None:
    """For `atexit`. The HTTP library's thread is still inside Python for a moment after it wakes the event loop,
    and the interpreter aborts if it shuts down meanwhile."""
    for _ in range(_MOST_WAITS):
        time.sleep(0.001)
        if not sys._current_frames().keys() - {thread.ident for thread in threading.enumerate()}:
            return
