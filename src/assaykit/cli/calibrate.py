"""`akit calibrate`."""

import sys

from assaykit.cli.console import write_json, write_lines
from assaykit.cli.parsing import Parser
from assaykit.reports import calibration
from assaykit.reports.style import Style
from assaykit.sdk.labels.calibration import calibration_of, lineage
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project


def main(arguments: list[str]) -> int:
    flags = parser().parse(arguments)
    with working("reading the verdicts"), Project(flags.config).existing_store() as store:
        found = [calibration_of(store, reference) for reference in flags.runs or lineage(store, "latest")]
    if flags.json:
        write_json(calibration.document(found))
    else:
        write_lines(calibration.render(found, Style(sys.stdout), flags.all), sys.stdout)
    return 0


def parser() -> Parser:
    parser = Parser(
        "calibrate [RUN ...] [options]",
        "Measure a run's judges against the labels from `akit label`, and correct its pass rate for their errors.",
        "akit calibrate latest",
    )
    parser.add(
        "runs", nargs="*", metavar="RUN", help="runs to set side by side (default: the latest, and those it rescores)"
    )
    parser.share("--all", help="show every disagreement in full")
    parser.share("--json", "--config")
    return parser
