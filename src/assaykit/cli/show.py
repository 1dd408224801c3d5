"""`akit show`."""

import sys
from contextlib import ExitStack
from pathlib import Path

from assaykit.cli.console import write_lines
from assaykit.cli.parsing import Parser
from assaykit.reports import document, terminal
from assaykit.reports.style import Style
from assaykit.sdk.exports import EXPORT_FOLDER, FORMATS, export, kinds_in, open_report
from assaykit.sdk.progress import working


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    folder = Path(flags.export_output or EXPORT_FOLDER)
    with ExitStack() as opened:
        with working("writing the report" if flags.export else "reading the run"):
            report = opened.enter_context(open_report(flags.run, flags.config))
            files = [export(report, kind, folder) for kind in kinds_in(flags.export)]
        write_lines((f"wrote {file}" for file in files), sys.stderr)
        if flags.json:
            sys.stdout.writelines(document.render(report))
            return 0
        style = Style(sys.stdout)
        write_lines(terminal.heading(report.run, style), sys.stdout)
        if flags.verbose:
            write_lines(terminal.settings(report.run, style), sys.stdout)
        write_lines(
            terminal.render(report, style, "full" if flags.verbose else "all" if flags.all else "failures"), sys.stdout
        )
        if report.summary.unfinished and report.run.progress.status != "running":
            print(" " * 8 + f"continue with: akit run --resume {report.run.id}")
    return 0


def parser() -> Parser:
    parser = Parser("show [RUN] [options]", "Show a stored run.", "akit show latest --all")
    parser.add_run()
    parser.share("--all")
    parser.share("--verbose", help="show the settings, and every trial in full")
    parser.share("--export", choices=FORMATS)
    parser.share("--export-output", "--json", "--config")
    return parser
