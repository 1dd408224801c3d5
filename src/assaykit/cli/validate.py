"""`akit validate`."""

import sys
import time
from pathlib import Path

from assaykit.cli.console import write_json, write_lines
from assaykit.cli.parsing import Parser
from assaykit.reports import validation
from assaykit.reports.style import Style
from assaykit.sdk.exports import EXPORT_FOLDER, write_file
from assaykit.sdk.progress import working
from assaykit.sdk.validation import validate


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    with working("reading the files"):
        results = validate(flags.paths, flags.strict)
    if flags.json:
        write_json(validation.document(results))
    else:
        write_lines(validation.text(results, Style(sys.stdout), flags.quiet), sys.stdout)
    if flags.export:
        file = Path(flags.export_output or EXPORT_FOLDER, f"validation-{time.time_ns() // 10**6}.xml")
        print(f"wrote {write_file(file, validation.junit(results))}", file=sys.stderr)
    return 0 if all(result.valid for result in results) else 1


def parser() -> Parser:
    purpose = "Check scenario and config files without calling a model."
    parser = Parser("validate [PATH ...] [options]", purpose, "akit validate scenarios/ --strict")
    parser.add("paths", nargs="*", metavar="PATH", help="files, folders or globs (default: scenariosDir)")
    parser.add("-q", "--quiet", action="store_true", help="print only what makes a file invalid")
    parser.share("--strict", "--json")
    parser.share("--export", choices=("junit",))
    parser.share("--export-output")
    return parser
