"""`akit schema`."""

from assaykit.cli.console import write_json
from assaykit.cli.parsing import Parser
from assaykit.sdk.scaffold import json_schema


def main(arguments: list[str]) -> int:
    write_json(json_schema(parser().parse(arguments).kind))
    return 0


def parser() -> Parser:
    purpose = "Print the JSON Schema of scenario or config files, for editors."
    parser = Parser("schema [scenario|config]", purpose, "akit schema > scenario.schema.json")
    parser.add("kind", nargs="?", choices=("scenario", "config"), default="scenario", help="default: scenario")
    return parser
