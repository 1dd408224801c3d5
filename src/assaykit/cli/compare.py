"""`akit compare`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from assaykit.cli.console import write_lines
from assaykit.cli.parsing import A_RUN, Parser
from assaykit.core.comparison import Comparison
from assaykit.core.errors import AssayError
from assaykit.reports import changes
from assaykit.reports.comparison import document
from assaykit.reports.style import Style
from assaykit.sdk.comparisons.sides import comparison_of
from assaykit.sdk.exports import write_file
from assaykit.sdk.progress import working

_STDOUT = "-"


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    if len(flags.runs) > 2:
        raise AssayError("name two runs, or one; see `akit compare --help`")
    outputs = {kind: path for kind in ("json", "markdown", "html") if (path := getattr(flags, kind)) is not None}
    for kind, path in outputs.items():
        if path != _STDOUT and len(flags.runs) == 1 and not (Path(path).suffix or os.path.dirname(path)):  # noqa: PTH120
            raise AssayError(f"--{kind} took `{path}` for its file; put the runs first, or give the file an extension")
    if list(outputs.values()).count(_STDOUT) > 1:
        raise AssayError("only one document can be printed; give the other a PATH")

    with working("comparing"):
        comparison = comparison_of(flags.runs, flags.threshold, flags.significant, flags.include_edited, flags.config)
    human = sys.stderr if _STDOUT in outputs.values() else sys.stdout
    style = Style(human)
    write_lines(changes.in_full(comparison, style, flags.verbose), human)
    for kind, path in outputs.items():
        if path == _STDOUT:
            sys.stdout.writelines(_rendered(comparison, kind))
        else:
            with working(f"writing {path}"):
                file = write_file(Path(path), _rendered(comparison, kind))
            write_lines([f"        wrote {file}"], human)
    return 0 if comparison.passed else 1


def parser() -> Parser:
    parser = Parser(
        "compare [A] B [options]",
        "Compare two runs case by case. Each is a run, RUN@VARIANT or a baseline file.\n"
        "With one run, its two variants are compared, or else the run with its baselines.",
        "akit compare 1a2b3c latest --significant --html comparison.html",
    )
    add = parser.add
    add("runs", nargs="+", metavar="RUN", help=A_RUN)
    parser.share("--threshold", "--significant")
    add("--include-edited", action="store_true", help="pair cases by id even if their prompt or checks changed")
    parser.share("--verbose", help="list every changed case")
    add("--json", nargs="?", const=_STDOUT, metavar="PATH", help="print one JSON document, or write it to PATH")
    add("--markdown", nargs="?", const=_STDOUT, metavar="PATH", help="likewise, as a pull-request comment")
    add("--html", metavar="PATH", help="write a report to PATH")
    parser.share("--config")
    return parser


def _rendered(comparison: Comparison, kind: str) -> Iterable[str]:
    if kind == "json":
        return [msgspec.json.format(msgspec.json.encode(document(comparison))).decode(), "\n"]
    if kind == "markdown":
        from assaykit.reports import markdown

        return markdown.render_comparison(comparison)
    from assaykit.reports import html

    return html.render_comparison(comparison)
