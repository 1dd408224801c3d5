"""`akit report`."""

from pathlib import Path

from assaykit.cli.parsing import Parser
from assaykit.sdk.exports import FORMATS, export, kinds_in, open_report
from assaykit.sdk.progress import working


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    with working("writing the report"), open_report(flags.run, flags.config) as report:
        files = [export(report, kind, Path(flags.output)) for kind in kinds_in(flags.format or ["html"])]
    for file in files:
        print(f"wrote {file}")
    return 0


def parser() -> Parser:
    parser = Parser("report [RUN] [options]", "Write a stored run's report to a file.", "akit report latest -f csv")
    parser.add_run()
    about = "%(choices)s; `both` is html and json (default: html)"
    parser.add("-f", "--format", action="append", choices=FORMATS, metavar="FORMAT", help=about)
    parser.share("--output", default="artemis-output", help="the folder for it (default: artemis-output)")
    parser.share("--config")
    return parser
