"""`akit import`."""

import shlex
import sys
from pathlib import Path

from assaykit.cli.console import Parser, write_lines
from assaykit.core.text import counted
from assaykit.promptfoo.importing import import_config
from assaykit.reports.style import one_line


def main(arguments: list[str]) -> int:
    parser = Parser(
        "import promptfoo [CONFIG] [options]",
        "Convert a promptfoo config into a scenario file. Nothing in it is run or fetched. What cannot be\n"
        "translated is listed and becomes a `todo` check, and the exit status is then 1.",
        "akit import promptfoo promptfooconfig.yaml --name support",
    )
    add = parser.add_argument
    add("tool", choices=("promptfoo",), help="the tool that the config is for")
    add(
        "source",
        nargs="?",
        default=".",
        metavar="CONFIG",
        help="a YAML or JSON file, or its folder (default: this one)",
    )
    add("--name", metavar="NAME", help="of the scenario and its file (default: the config's, or its folder's)")
    add("-o", "--output", type=Path, metavar="DIR", help="the folder to write it to (default: scenariosDir)")
    add("-f", "--force", action="store_true", help="replace a file of that name")
    flags = parser.parse_intermixed_args(arguments)
    if flags.output and flags.output.suffix in (".yaml", ".yml"):
        parser.error("--output is a folder; name the file with --name")

    file, (data, losses, notes) = import_config(Path(flags.source), flags.output, flags.name, flags.force)
    lines = [f"wrote {file}, with {counted(len(data['cases']), 'case')}"]
    for title, found in (("Changed:", notes), ("Not translated:", losses)):
        lines += ["", title, *(f"  {one_line(each)}" for each in found)] if found else []
    first = "Replace each `todo` check, which is an error until you do. Then" if losses else "Next"
    write_lines([*lines, "", f"{first}:", f"  akit run {shlex.quote(file.as_posix())}"], sys.stdout)
    return 1 if losses else 0
