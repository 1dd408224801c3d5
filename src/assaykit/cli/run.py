"""`akit run`."""

import argparse
import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from assaykit.cli import run_flags
from assaykit.cli.console import complain, preparing, stdout_reserved, write_json, write_lines
from assaykit.cli.parsing import Parser
from assaykit.core.conversation import Target
from assaykit.core.errors import AssayError, StoreError
from assaykit.core.run import STRESS
from assaykit.core.settings import Options, cluster_in
from assaykit.engine.process import run_as_main
from assaykit.engine.recorder import Update
from assaykit.reports import terminal
from assaykit.reports.report import Report
from assaykit.reports.style import Style
from assaykit.sdk.progress import loading_models, working
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied

if TYPE_CHECKING:
    from assaykit.reports.estimate import Estimate


def main(arguments: list[str]) -> int:
    flags, options = run_flags.parse(arguments, parser())
    if flags.dry_run:
        return dry_run(flags, options)
    with preparing("reading the cases"):
        if reference := flags.resume or flags.retry_errors:
            session = Session.resume(reference, options, flags.retry_errors is not None, Supplied(guarding=guarding))
        else:
            session = Session.start(options)
    return carry_out(session, flags)


def parser() -> Parser:
    parser = Parser(
        "run [PATH ...] [options]",
        "Run scenario files and store the results.",
        "akit run scenarios/ --repeat 3 --budget 2",
        "akit run --resume latest",
    )
    parser.add("paths", nargs="*", metavar="PATH", help="files, folders or globs (default: scenariosDir)")
    parser.share("--config")
    parser.section("what to run")
    parser.share("--provider", "--model", "--target", "--judge", "--tags", "--repeat")
    parser.share("--interactive", "--dry-run", "--resume", "--retry-errors")
    run_flags.add_call_flags(parser)
    parser.share("--parallel", "--stream")
    run_flags.add_result_flags(parser)
    parser.share("--redact", "--redact-patterns", "--save")
    run_flags.add_baseline_flags(parser)
    return parser


def guarding(policy: str) -> Callable[[Target], Target]:
    """Few runs have a guard, so it is loaded only for those."""
    from assaykit.guard.protecting import guarding

    return guarding(policy)


def carry_out(
    session: Session,
    flags: argparse.Namespace,
    resume: str = "akit run --resume {}",
    write: Callable[[Report], list[str]] = lambda _: [],
) -> int:
    """Execute it, show its results, and return the exit status. `write` writes further files, and says which."""
    with session:
        for notice in session.notices:
            complain(notice, "warning")
        style = Style(sys.stderr)
        write_lines(terminal.heading(session.run, style), sys.stderr)
        if flags.verbose:
            write_lines(terminal.settings(session.run, style), sys.stderr)
        with _connecting(session):
            session.connect()
        resume = resume.format(session.run.id) + (f" --config {flags.config}" if flags.config else "")
        try:
            with stdout_reserved():
                interrupted = _execute(session, flags.verbose)
            with working("adding up the results"):
                report = session.report()
        except StoreError as error:
            step = "store them" if session.run.kind == STRESS else "continue"
            complain(f"{error}.\nOnce that is mended, {step} with: {resume}")
            return 1
        return _finish(session, report, flags, resume, interrupted, write)


def _connecting(session: Session) -> contextlib.AbstractContextManager[object]:
    setup = session.run.setup
    if cluster_in(setup.options.cluster):
        return working("starting workers on the cluster")
    return loading_models(info.model for info in setup.models)


def dry_run(flags: argparse.Namespace, options: Options, supplied: Supplied | None = None) -> int:
    from assaykit.sdk.estimate import estimate

    with preparing("reading the cases"):
        found = estimate(options, supplied)
    return show_estimate(found, flags)


def show_estimate(found: "Estimate", flags: argparse.Namespace) -> int:
    from assaykit.reports import estimate as shown

    for notice in found.notices:
        complain(notice, "warning")
    if flags.json:
        write_json(shown.document(found))
    else:
        write_lines(shown.render(found, Style(sys.stdout), flags.verbose), sys.stdout)
    return 0


def _execute(session: Session, verbose: bool) -> bool:
    """Whether the user interrupted the run."""
    interrupted, show, last_step = False, session.progress(verbose), contextlib.ExitStack()
    setup = session.run.setup

    def tell(update: Update) -> None:
        show(update)
        if setup.is_gated and update.progress.status == "complete":
            last_step.close()
            again = ", and confirming the changes" if setup.options.confirm else ""
            last_step.enter_context(working(f"comparing with the baseline{again}"))

    async def run() -> None:
        loop = asyncio.get_running_loop()

        def interrupt(*_: object) -> None:
            nonlocal interrupted
            interrupted = True
            loop.call_soon_threadsafe(session.interrupt)

        stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        # nohup asks for SIGHUP to be ignored.
        previous = {
            stop: signal.signal(stop, interrupt)
            for stop in stops
            if stop == signal.SIGINT or signal.getsignal(stop) != signal.SIG_IGN
        }
        try:
            await session.execute(tell)
        finally:
            for stop, handler in previous.items():
                signal.signal(stop, handler)

    with last_step:
        run_as_main(run())
    return interrupted


def _has_broken_checks(report: Report) -> bool:
    """The other errors of a rescored run lie in its traces, and would only come again."""
    return any(not trial.error for trial in report.trials(["error"]))


def _finish(
    session: Session,
    report: Report,
    flags: argparse.Namespace,
    resume: str,
    interrupted: bool,
    write: Callable[[Report], list[str]],
) -> int:
    summary, is_rescored = report.summary, report.run.setup.options.rescores
    status = 130 if interrupted and report.run.progress.status != "complete" else 0 if summary.passed else 1
    try:
        with working("writing the reports"):
            hints = [f"wrote {file}" for file in session.exporter.write(report)] + write(report)
    except AssayError as error:
        complain(f"{error}. The run is stored, and `akit show {report.run.id}` can export it")
        hints, status = [], status or 1
    if summary.unfinished and not session.can_be_resumed:
        hints.append("redaction kept its cases out of the store, so it cannot be continued; run the command again")
    elif summary.unfinished:
        budget, spent = report.run.setup.options.budget_usd, report.run.progress.spend.known_usd
        hints.append(f"continue with: {resume}" + (" --budget USD" if budget is not None and spent >= budget else ""))
    elif report.run.kind in (STRESS, "tabular"):  # neither has errors that could be redone
        hints.append(f"see its charts with: akit report {report.run.id}")
    elif summary.counts["error"] and session.can_be_resumed and (not is_rescored or _has_broken_checks(report)):
        hints.append(f"redo the errors with: {resume} --retry-errors")
    else:
        hints.append(f"see every trial with: akit show {report.run.id} --all")

    has_document = flags.json or flags.summary != "text"
    human = sys.stderr if has_document or flags.ci else sys.stdout
    style = Style(human)
    write_lines(terminal.render(report, style, "all" if flags.verbose else "failures"), human)
    write_lines((" " * 8 + hint for hint in hints), human)
    wants_lines = flags.ci or os.environ.get("CI", "").lower() in ("true", "1")
    if wants_lines or has_document:
        from assaykit.reports import ci, document

        if wants_lines:
            write_lines(ci.lines(report), sys.stderr if has_document else sys.stdout)
        if flags.json:
            sys.stdout.writelines(document.render(report))
        elif has_document:
            write_json(ci.summary_document(report) if flags.summary == "json" else ci.security_document(report))
    return status
