"""`akit serve`."""

import gc
from importlib.util import find_spec

from assaykit.cli.flags import REPEATED, whole
from assaykit.cli.parsing import Parser
from assaykit.core.errors import missing_extra


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    if not all(map(find_spec, ("fastapi", "uvicorn", "cryptography"))):
        raise missing_extra("the web app", "web")

    from assaykit.web.server import serve

    gc.enable()
    serve(flags.host, flags.port, flags.config, flags.allow_host, flags.cors_origin)
    return 0


def parser() -> Parser:
    parser = Parser("serve [options]", "Serve the web app and its API, over this project's store.", "akit serve")
    add = parser.add
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=whole, default=8321, metavar="N", help="0 takes any free one (default: 8321)")
    add("--allow-host", metavar="NAME", help="a name to answer to, beside localhost", **REPEATED)
    add("--cors-origin", metavar="ORIGIN", help="a site whose pages may call the API", **REPEATED)
    parser.share("--config")
    return parser
