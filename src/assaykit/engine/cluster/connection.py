"""This process's one connection to Ray."""

import contextlib
import functools
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from unittest import mock

from assaykit.core.errors import AssayError, missing_extra

_PATIENCE_S = 3
# Ray reads these as it is imported or as it connects.
_SETTINGS = {
    "RAY_gcs_server_port_wait_time_s": "1",  # one try, not twenty
    "RAY_py_gcs_connect_timeout_s": str(_PATIENCE_S),
}
_lock = threading.Lock()
_ours = contextlib.ExitStack()  # ends a connection that we made
_users: list[str] = []  # the address, once for each run that shares a connection of ours


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the caller's own `ray.init` made is used as it is, and left open."""
    with _lock, mock.patch.dict(os.environ, _SETTINGS | dict(os.environ) | {"RAY_USAGE_STATS_ENABLED": "0"}):
        try:
            import ray
        except ImportError:
            raise missing_extra("a cluster", "ray") from None
        if is_ours := bool(_users) or not ray.is_initialized():
            if not _users:
                _connect(address)
            _users.append(_users[0] if _users else address)
        known = (_users[0] if is_ours else None, "auto", ray.get_runtime_context().gcs_address)
    try:
        if address not in known:
            raise AssayError(
                f"this process is connected to the cluster at {known[2]}, so it cannot use {address}; "
                "start another process"
            )
        yield
    finally:
        with _lock:
            if is_ours and _users.pop() and not _users:
                _ours.close()


def _connect(address: str) -> None:
    import ray

    if address != "auto":
        _knock(address)
    if not ray._private.services.find_node_ids():  # Ray would wait a minute for one
        join = f"ray start --address {'HOST:PORT' if address == 'auto' else address} --num-cpus 0"
        raise AssayError(f"this machine is not a node of a Ray cluster; join it with: {join}")
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        # Ray prints what it knows of each worker's death, unmasked, and on standard output.
        _ours.enter_context(mock.patch("ray._private.worker._worker_logs_enabled", False, create=True))
        _ours.callback(ray.shutdown)
        # Ray read these two when it was imported, which the user's own code may have done first.
        constant = functools.partial(mock.patch.object, ray._private.ray_constants, new=False, create=True)
        _ours.enter_context(constant("RAY_ENABLE_UV_RUN_RUNTIME_ENV"))  # or `uv run` uploads the folder, .env and all
        if os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0") == "0":
            _ours.enter_context(constant("ENABLE_RAY_CLUSTER"))  # or 127.0.0.1 becomes the address that routes out
        # Ray would keep the command line, where a secret or a URL's password may be, in the job's record.
        with mock.patch("ray._private.utils.get_entrypoint_name", return_value="assaykit"):
            # What workers print is not masked, so it stays in their own logs.
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:
        _ours.close()
        raise AssayError(f"cannot use the cluster at {address}: {error}; `ray status` shows its state") from None
    finally:
        if on_term is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term)


def _knock(address: str) -> None:
    """Ray itself takes minutes to give up."""
    host, _, port = address.rpartition(":")
    if "/" in host or not (host and port.isdecimal() and int(port) < 2**16):
        raise AssayError("give the cluster as its head's HOST:PORT, such as 10.0.0.5:6379, or as `auto`")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE_S).close()
    except (OSError, UnicodeError) as error:
        raise AssayError(f"cannot reach a cluster at {address}: {getattr(error, 'strerror', None) or error}") from None
