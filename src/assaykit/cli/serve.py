"""`akit serve`."""

import gc
from importlib.util import find_spec

from assaykit.cli.console import Parser, number
from assaykit.core.errors import missing_extra


def main(arguments: list[str]) -> int:
    parser = Parser("serve [options]", "Serve the web app and its API, over this project's store.", "akit serve")
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=number(int, 0), default=8321, metavar="N", help="0 takes any free one (default: 8321)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a name to answer to, beside localhost")
    add("--cors-origin", action="append", default=[], metavar="ORIGIN", help="a site whose pages may call the API")
    parser.add_config()
    flags = parser.parse_args(arguments)
    if not all(map(find_spec, ("fastapi", "uvicorn", "cryptography"))):
        raise missing_extra("the web app", "web")

    from assaykit.web.server import serve

    gc.enable()
    serve(flags.host, flags.port, flags.config, flags.allow_host, flags.cors_origin)
    return 0
