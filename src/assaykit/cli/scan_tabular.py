"""`akit scan tabular`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assaykit.cli import run, run_flags
from assaykit.cli.console import Parser, number, rate, stdout_reserved
from assaykit.core.errors import AssayError
from assaykit.core.measurement import DETECTORS
from assaykit.core.text import counted
from assaykit.reports.report import Report
from assaykit.scan.saving import refuse_to_replace
from assaykit.scan.tabular import require_extra
from assaykit.scan.tabular.brief import Brief
from assaykit.scan.tabular.suites import save_suite, with_suite
from assaykit.sdk.progress import Steps
from assaykit.sdk.project import Project
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, _parser())
    if flags.target:
        raise AssayError("name the model with --model, and the column of true labels or values with --target-column")
    if not flags.tested:
        raise AssayError("name the model with --model: a joblib or pickle file, or FILE.py:OBJECT")
    project = Project(flags.config)
    brief = with_suite(_brief(flags, project.redacts(options)), flags.suite)
    brief.validate()
    if flags.save_suite:
        refuse_to_replace(flags.save_suite)
    folders = [Path.cwd(), project.root]
    require_extra()
    from assaykit.scan.tabular.predicting import load_model
    from assaykit.scan.tabular.scan import Scan

    with stdout_reserved():
        scan = Scan(load_model(flags.tested, folders), flags.data, brief, Steps())
        session = Session.start(options, Supplied(generated=scan.generated(flags.tested)))

    def save(_: Report) -> list[str]:
        if not flags.save_suite:
            return []
        if count := save_suite(brief, scan.findings, flags.save_suite):
            return [f"wrote {counted(count, 'test')} to {flags.save_suite}; give it as --suite with the next model"]
        return [f"nothing was found, so {flags.save_suite} was not written"]

    return run.carry_out(session, flags, write=save)


def _brief(flags: argparse.Namespace, is_private: bool) -> Brief:
    return Brief(
        target=flags.target_column or "",
        name=flags.name,
        features=flags.features,
        text=flags.text,
        task=flags.task,
        classes=flags.classes,
        only=_detectors(flags.only),
        skip=_detectors(flags.skip),
        limits=dict(flags.limit),
        seed=flags.seed,
        encoding=flags.encoding,
        sheet=flags.sheet,
        is_private=is_private,
    )


def _detectors(given: list[str]) -> list[str]:
    return [name.strip() for each in given for name in each.split(",")]


def _limit(text: str) -> tuple[str, float]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"`{text}` is not like performance=0.1")
    return name, rate(value)


def _parser() -> Parser:
    parser = Parser(
        "scan tabular DATA --model FILE --target-column COLUMN [options]",
        f"Find the weak spots of a classifier or a regressor. The detectors are:\n  {', '.join(DETECTORS)}\n"
        "Loading a model runs the code in its file, a pickle's too: give only files that you trust.",
        "akit scan tabular test.csv --model churn.joblib --target-column churned --save-suite findings.yaml",
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("data", metavar="DATA", help="rows that it was not trained on: CSV, xlsx, JSON Lines, Parquet")
    parser.add_config()

    add: Callable[..., object] = parser.add_argument_group("the model and its data").add_argument
    add("-m", "--model", dest="tested", metavar="FILE", help="a joblib or pickle file, or FILE.py:OBJECT")
    add("--target-column", metavar="COLUMN", help="the column of true labels or values")
    add("--target", help=argparse.SUPPRESS)
    add("--features", metavar="COLUMN", help="what the model takes (default: as fitted, or all others)", **several)
    add("--text", metavar="COLUMN", help="the columns of free text (default: those that look it)", **several)
    add("--task", choices=("classification", "regression"), metavar="TASK", help="classification or regression")
    add("--classes", metavar="LABEL", help="the order of a function's probabilities (default: sorted)", **several)
    add("--encoding", metavar="NAME", help="of a text file (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one with the columns)")

    add = parser.add_argument_group("what to test").add_argument
    add("--only", metavar="DETECTOR", default=[], help="run just these", **several)
    add("--skip", metavar="DETECTOR", default=[], help="run all but these", **several)
    add("--limit", type=_limit, metavar="DETECTOR=RATE", default=[], help="the largest effect that passes", **several)
    add("--suite", type=Path, metavar="FILE", help="run the tests that --save-suite wrote, and search for no others")
    add("--seed", type=number(int, 0), default=0, metavar="N", help="for the halves and the samples (default: 0)")
    add("--name", metavar="NAME", help="of the run and its baseline (default: tabular-COLUMN)")

    add = run_flags.add_result_flags(parser)
    add("--save-suite", type=Path, metavar="FILE", help="write the findings as a file of regression tests")
    add("--redact", action="store_true", help="mask personal data and secrets in what is stored")

    add = parser.add_argument_group("against a baseline").add_argument
    add("--baseline", action="store_true", help="fail if the pass rate drops from the baseline's")
    add("--baseline-file", metavar="FILE", help="take the baseline from this export")
    add("--threshold", type=rate, metavar="RATE", help="the drop that is allowed (default: 0.05)")
    add(
        "--only-regressions",
        action="store_true",
        help="excuse the tests that failed in the baseline too, and are no worse",
    )
    return parser
