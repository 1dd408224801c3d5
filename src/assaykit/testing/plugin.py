"""The hooks that run scenario files. They are registered only where that was asked for."""

import functools
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

from assaykit.core.errors import AssayError
from assaykit.core.interface import addressing
from assaykit.core.settings import Options
from assaykit.core.text import counted
from assaykit.files.target import names_a_file
from assaykit.reports import terminal
from assaykit.reports.style import one_line, printable
from assaykit.sdk.project import Project
from assaykit.sdk.python.running import RunSettings, options_of
from assaykit.testing.background import BackgroundRun, CaseOutcome, Wanted
from assaykit.testing.collection import MARK, CaseItem, Library, ScenarioFile
from assaykit.testing.explaining import PLAIN
from assaykit.testing.relay import RemoteRun, serve

_CHANNEL = "assaykit_channel"


def register(config: pytest.Config) -> None:
    try:
        options = _options(config)
        project = Project(options.config)
        library = Library(config, project, options)
    except (AssayError, ValueError) as error:
        raise pytest.UsageError(f"assaykit: {printable(str(error))}") from None
    config.addinivalue_line("markers", f"{MARK}: a case from a scenario file")
    run: BackgroundRun | RemoteRun
    if channel := getattr(config, "workerinput", {}).get(_CHANNEL):
        run = RemoteRun(channel)
    else:
        run = BackgroundRun(project, options, config.getoption("maxfail"))
        config.pluginmanager.register(Owner(run), "assaykit-owner")
    config.pluginmanager.register(Cases(library, run), "assaykit-cases")


class Cases:
    """In each process that runs tests: collects the cases, and gives each its outcome."""

    def __init__(self, library: Library, run: BackgroundRun | RemoteRun) -> None:
        self._library = library
        self._run = run
        self._wanted: dict[CaseItem, Wanted] | None = None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ScenarioFile | None:
        if not self._library.holds(file_path):
            return None
        return ScenarioFile.from_parent(parent, path=file_path, library=self._library)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Puts the cases together: a test that ran beside them could patch what they are testing."""
        cases = [item for item in session.items if isinstance(item, CaseItem)]
        for case in cases:
            case.shed_tags()
        if cases:
            first = session.items.index(cases[0])
            session.items[first:] = [*cases, *(each for each in session.items[first:] if type(each) is not CaseItem)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not isinstance(item, CaseItem) or item.config.getoption("setuponly"):
            return None
        if self._wanted is None:
            self._wanted = _wanted(item.session)
            self._run.start(list(self._wanted.values()))
        if item in self._wanted:
            try:
                item.outcome = self._run.wait_for(item.key)
            except pytest.fail.Exception as error:  # from pytest-timeout
                item.outcome = CaseOutcome("error", f"did not finish: {error}")
        if item.outcome.status != "cancelled":
            return None
        # Like any test that -x does not reach, it gets no report, so --lf still knows whether it last failed.
        item.session._setupstate.teardown_exact(nextitem)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call":
            report.duration = item.outcome.seconds
        return report


class Owner:
    """In the one process that owns the run, which with xdist is the controller."""

    def __init__(self, run: BackgroundRun) -> None:
        self._run = run

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_CHANNEL] = channel = node.gateway.newchannel()
        serve(channel, self._run)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._run.note_failure(report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        run = self._run
        run.close()
        # Failures are for pytest to count, since a test may be expected to fail. Nothing else is excused.
        summary = run.report.summary if run.report else None
        objections = summary and set(summary.objections) - {f"{counted(summary.counts['fail'], 'trial')} failed"}
        if session.exitstatus == 0 and (run.fault or objections):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @addressing("pytest")
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        session, report, fault = self._run.session, self._run.report, self._run.fault
        if session or fault:
            terminalreporter.section("assaykit")
        write = terminalreporter.write_line
        if session:
            for line in terminal.heading(session.run, PLAIN):
                write(line)
            for notice in session.notices:
                write(f"warning: {one_line(notice)}", yellow=True)
        if report:
            for line in terminal.totals(report, PLAIN):
                write(line)
            write(f"        see every trial with: akit show {report.run.id} --all")
            if report.summary.unfinished:
                write(f"        continue with: akit run --resume {report.run.id}")
        if fault:
            write(f"error: {fault}", red=True)


def _wanted(session: pytest.Session) -> dict[CaseItem, Wanted]:
    """The cases that pytest will run: selected, and not marked to be skipped."""
    found = {}
    for item in session.items:
        if isinstance(item, CaseItem) and not evaluate_skip_marks(item):
            xfail = None if item.config.getoption("runxfail") else evaluate_xfail_marks(item)
            if not xfail or xfail.run:
                found[item] = Wanted(item.key, str(item.path), item.nodeid, xfail is not None)
    return found


def _options(config: pytest.Config) -> Options:
    def flag(name: str) -> Any:
        value = config.getoption(f"assaykit_{name}")
        if value == "" or (isinstance(value, list) and "" in value):  # as from an unset shell variable
            raise AssayError(f"--assaykit-{name} is empty; give it a value, or leave it out")
        return value

    from_here = functools.partial(Path, config.invocation_params.dir)  # a test may change the folder
    models, target = tuple(dict.fromkeys(flag("model") or ())), flag("target")
    what = Options(
        model=models[0] if len(models) == 1 else None,
        models=models if len(models) > 1 else (),
        target=str(from_here(target)) if target and names_a_file(target) else target,
        judge=flag("judge"),
    )
    settings = RunSettings(
        repeat=flag("repeat"),
        budget_usd=flag("budget"),
        max_concurrency=flag("concurrency"),
        config=flag("config") and str(from_here(flag("config"))),
    )
    return options_of(settings, what)
