"""Starts a program apart from this one's terminal, and ends it together with all that it started."""

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

APART: dict[str, Any]  # keywords for `Popen`, which keep Ctrl-C from reaching the program
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    APART = {"start_new_session": True}


def end_family(pid: int) -> None:
    """Of a program that was started `APART`."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
