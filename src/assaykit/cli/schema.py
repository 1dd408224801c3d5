"""`akit schema`."""

from assaykit.cli.console import Parser, write_json
from assaykit.sdk.scaffold import json_schema


def main(arguments: list[str]) -> int:
    purpose = "Print the JSON Schema of scenario or config files, for editors."
    parser = Parser("schema [scenario|config]", purpose, "akit schema > scenario.schema.json")
    parser.add_argument("kind", nargs="?", choices=("scenario", "config"), default="scenario", help="default: scenario")
    write_json(json_schema(parser.parse_args(arguments).kind))
    return 0
