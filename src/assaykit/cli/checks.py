"""`akit checks`."""

import sys

from assaykit.checks.reference import entries, entry
from assaykit.cli.console import stdout_reserved, write_json, write_lines
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.reports.checks import described, overview, reference_page
from assaykit.reports.style import Style


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    if flags.json and flags.markdown:
        raise AssayError("--json and --markdown each print a document; choose one")
    style = Style(sys.stdout)

    with stdout_reserved():  # a plugin may print as it loads
        found = [entry(flags.name)] if flags.name else entries()
    if flags.json:
        write_json({"checks": found})
    elif flags.markdown:
        write_lines(reference_page(found), sys.stdout)
    else:
        write_lines(described(found[0], style) if flags.name else overview(found, style), sys.stdout)
    return 0


def parser() -> Parser:
    parser = Parser("checks [NAME] [options]", "List the checks, or show the fields of one.", "akit checks tool_called")
    parser.add("name", nargs="?", metavar="NAME", help="a check's type or Python name")
    parser.share("--json")
    parser.add("--markdown", action="store_true", help="print the reference page")
    return parser
