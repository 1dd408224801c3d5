"""Opens the port, prints the login link, and serves until it is told to stop."""

import contextlib
import ipaddress
import signal
import socket
import sys
from collections.abc import Sequence

import uvicorn

from assaykit.core.errors import AssayError
from assaykit.core.interface import addressing
from assaykit.web.access import Access
from assaykit.web.app import create_app
from assaykit.web.site import Site


def serve(host: str, port: int, config: str | None, hosts: Sequence[str], origins: Sequence[str]) -> None:
    with addressing("web"), Site(config) as site:
        access = Access.from_environment([host, *hosts], origins)
        app = create_app(site, access)
        if trouble := site.vault.trouble():  # runs can still be read, and a lost key's credentials removed
            print(f"error: {trouble}", file=sys.stderr)
        with _listener(host, port) as listener:
            _announce(listener, access)
            settings = uvicorn.Config(
                app, access_log=False, log_level="warning", server_header=False, ws="none", timeout_graceful_shutdown=3
            )
            # uvicorn raises the signal again once it has stopped, and the runs under way have yet to be saved.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with contextlib.suppress(KeyboardInterrupt):
                uvicorn.Server(settings).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise AssayError(f"cannot listen on {host}, port {port}: {cause}; choose another --host or --port") from None


def _announce(listener: socket.socket, access: Access) -> None:
    host, port, *_ = listener.getsockname()
    address = ipaddress.ip_address(host)
    name = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    login = f"http://{name}:{port}/login"
    # Browsers keep what follows `#` to themselves. A token that lasts is kept out of the output, which may be a log.
    way_in = f"{login} with ASSAYKIT_TOKEN" if access.is_fixed else f"{login}#{access.token}"
    print(f"assaykit is serving. Log in at {way_in}", flush=True)
    if not address.is_loopback:
        print("warning: other machines can reach this port over plain HTTP; put HTTPS in front of it", file=sys.stderr)
