"""`akit scan tabular`."""

import argparse
from pathlib import Path

from assaykit.cli import run, run_flags
from assaykit.cli.console import preparing
from assaykit.cli.flags import SEVERAL, rate
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.measurement import DETECTORS
from assaykit.core.text import counted
from assaykit.reports.report import Report
from assaykit.scan.saving import refuse_to_replace
from assaykit.scan.tabular import require_extra
from assaykit.scan.tabular.brief import Brief
from assaykit.scan.tabular.suites import save_suite, with_suite
from assaykit.sdk.project import Project
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    if flags.model_file is None:
        raise AssayError("name the model with --model-file: a joblib or pickle file, or FILE.py:OBJECT")
    run_flags.refuse_empty(flags, "model_file", "suite", "save_suite")
    suite, saved = (Path(name) if name else None for name in (flags.suite, flags.save_suite))
    project = Project(flags.config)
    brief = with_suite(_brief(flags, project.redacts(options)), suite)
    brief.validate()
    if saved:
        refuse_to_replace(saved)
    folders = [Path.cwd(), project.root]
    require_extra()
    with preparing("loading the model") as steps:
        from assaykit.scan.tabular.predicting import load_model
        from assaykit.scan.tabular.scan import Scan

        scan = Scan(load_model(flags.model_file, folders), flags.data, brief, steps)
        session = Session.start(options, Supplied(generated=scan.generated(flags.model_file)))

    def save(_: Report) -> list[str]:
        if not saved:
            return []
        if count := save_suite(brief, scan.findings, saved):
            return [f"wrote {counted(count, 'test')} to {saved}; give it as --suite with the next model"]
        return [f"nothing was found, so {saved} was not written"]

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
        limits=dict(flags.max_effect),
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


def parser() -> Parser:
    parser = Parser(
        "scan tabular DATA --model-file FILE --target-column COLUMN [options]",
        f"Find the weak spots of a classifier or a regressor. The detectors are:\n  {', '.join(DETECTORS)}\n"
        "Loading a model runs the code in its file, a pickle's too: give only files that you trust.",
        "akit scan tabular test.csv --model-file churn.joblib --target-column churned",
    )
    add, share = parser.add, parser.share
    unless_given = SEVERAL | {"default": None}
    add("data", metavar="DATA", help="rows that it was not trained on: CSV, xlsx, JSON Lines, Parquet")
    share("--config")

    parser.section("the model and its data")
    add("--model-file", metavar="FILE", help="a joblib or pickle file, or FILE.py:OBJECT")
    add("--target-column", metavar="COLUMN", help="the column of true labels or values")
    add("--features", metavar="COLUMN", help="what the model takes (default: as fitted, or all others)", **unless_given)
    add("--text", metavar="COLUMN", help="the columns of free text (default: those that look it)", **unless_given)
    add("--task", choices=("classification", "regression"), metavar="TASK", help="classification or regression")
    add("--classes", metavar="LABEL", help="the order of a function's probabilities (default: sorted)", **unless_given)
    share("--encoding", "--sheet")

    parser.section("what to test")
    add("--only", metavar="DETECTOR", help="run just these", **SEVERAL)
    add("--skip", metavar="DETECTOR", help="run all but these", **SEVERAL)
    add("--max-effect", type=_limit, metavar="DETECTOR=RATE", help="the largest effect that passes", **SEVERAL)
    add("--suite", metavar="FILE", help="run the tests that --save-suite wrote, and search for no others")
    share("--seed", default=0)
    share("--name", help="of the run and its baseline (default: tabular-COLUMN)")

    run_flags.add_result_flags(parser)
    share("--save-suite", "--redact")

    parser.section("against a baseline")
    share("--baseline", "--baseline-file", "--threshold")
    share("--only-regressions", help="excuse the tests that failed in the baseline too, and are no worse")

    of_calls = ("--judge", "--repeat", "--concurrency", "--timeout", "--retries", "--cache", "--cluster", "--dry-run")
    parser.lack(*of_calls, because="a tabular scan calls only your own model, in this process")
    parser.lack("--redact-patterns", because="--redact masks every kind that it knows")
    return parser
