"""`akit history`."""

import sys

from assaykit.cli.console import write_json, write_lines
from assaykit.cli.flags import count
from assaykit.cli.parsing import Parser
from assaykit.reports.history import documents, table
from assaykit.reports.style import Style, printable
from assaykit.sdk.history import history
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    with working("reading the runs"):
        listing = history(Project(flags.config), flags.project, flags.scenario, flags.limit)
    style = Style(sys.stdout)
    if flags.json:
        write_json(documents(listing.runs, listing.baselines, listing.passed))
    elif listing.runs:
        write_lines(table(listing.runs, listing.baselines, style, flags.show_cost, listing.passed), sys.stdout)
        if listing.has_more:
            print(style(f"There are older runs: --limit {flags.limit * 5} lists more.", "dim"))
    if listing.why_empty:
        print(printable(listing.why_empty), file=sys.stderr if flags.json else sys.stdout)
    return 0


def parser() -> Parser:
    parser = Parser("history [options]", "List stored runs, newest first.", "akit history -s checkout --show-cost")
    parser.add("-p", "--project", metavar="NAME", help="only this project's runs")
    parser.share("--scenario", help="only runs of this scenario, with its own figures")
    parser.add("-l", "--limit", type=count, default=20, metavar="N", help="how many to list (default: 20)")
    parser.add("--show-cost", action="store_true", help="show what each cost, and the total")
    parser.share("--json", "--config")
    return parser
