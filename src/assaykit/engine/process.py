"""Sets up a process that exists for one run. The SDK never does this to its host."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import Coroutine
from typing import Any


def run_as_main(work: Coroutine[Any, Any, None]) -> None:
    # The plan lives as long as the run and trials hold no cycles, so collection can be rare and small.
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(work)


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import resource

    import uvloop

    # Each call in flight holds a socket, and macOS allows 256 by default.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240 if hard < 0 else min(hard, 10_240)), hard))
    return uvloop.new_event_loop()
