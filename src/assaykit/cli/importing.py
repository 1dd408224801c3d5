"""`akit import`."""

import shlex
import sys
from pathlib import Path

from assaykit.cli.console import write_lines
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.promptfoo.importing import import_config
from assaykit.reports.style import one_line
from assaykit.sdk.progress import working


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    folder = None if flags.output is None else Path(flags.output)
    if folder and folder.suffix in (".yaml", ".yml"):
        raise AssayError("--output is a folder; name the file with --name")

    with working("converting"):
        file, (data, losses, notes) = import_config(Path(flags.source), folder, flags.name, flags.force)
    lines = [f"wrote {file}, with {counted(len(data['cases']), 'case')}"]
    for title, found in (("Changed:", notes), ("Not translated:", losses)):
        lines += ["", title, *(f"  {one_line(each)}" for each in found)] if found else []
    first = "Settle each `todo` in it, which is an error until you do. Then" if losses else "Next"
    write_lines([*lines, "", f"{first}:", f"  akit run {shlex.quote(file.as_posix())}"], sys.stdout)
    return 1 if losses else 0


def parser() -> Parser:
    parser = Parser(
        "import promptfoo [CONFIG] [options]",
        "Convert a promptfoo config into a scenario file. Nothing in it is run or fetched. What cannot be\n"
        "translated is listed and becomes a `todo`, and the exit status is then 1.",
        "akit import promptfoo promptfooconfig.yaml --name support",
    )
    parser.add("tool", choices=("promptfoo",), metavar="TOOL", help="the one that the config is for: promptfoo")
    about = "a YAML or JSON file, or its folder (default: this one)"
    parser.add("source", nargs="?", default=".", metavar="CONFIG", help=about)
    parser.share("--name", help="of the scenario and its file (default: the config's, or its folder's)")
    parser.share("--output", help="the folder to write it to (default: scenariosDir)")
    parser.share("--force")
    return parser
