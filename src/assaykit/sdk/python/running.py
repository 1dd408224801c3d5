"""Runs suites for Python callers."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypedDict

from msgspec.structs import replace

from assaykit.checks.combined import leaves
from assaykit.checks.custom import is_users
from assaykit.core.errors import AssayError
from assaykit.core.generated import Generated
from assaykit.core.plan import Plan
from assaykit.core.results import CaseInfo, Trial
from assaykit.core.settings import Options
from assaykit.core.suite import Suite
from assaykit.core.text import did_you_mean
from assaykit.core.trace import Trace
from assaykit.engine.keeping import Keeper
from assaykit.engine.recorder import Update
from assaykit.reports.report import Report
from assaykit.sdk.python import defaults
from assaykit.sdk.python.events import Handlers, Observer
from assaykit.sdk.python.scenario_result import ScenarioResult
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import on_fast_loop
from assaykit.sdk.python.vetting import AssayWarning
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.store.memory import MemoryStore
from assaykit.store.store import Reopened, Store

_RANGES = {
    "max_concurrency": (int, 1, 10_000),
    "repeat": (int, 1, 10**7),
    "retries": (int, 0, 100),
    "timeout_s": (float, 0.001, 86_400),
    "budget_usd": (float, 0, 10**9),
    "min_pass_rate": (float, 0, 1),
    "threshold": (float, 0, 1),
    "confirm": (int, 1, 10**4),
}


class CallSettings(TypedDict, total=False):
    judge: Any  # a model's name or an `agents.Generator`
    timeout_s: float  # for each call to a target, a model or a check
    retries: int
    stream: bool
    config: str


class RunSettings(CallSettings, total=False):
    max_concurrency: int | None
    verbose: bool  # progress on standard error
    save: bool
    tags: Sequence[str]
    repeat: int
    budget_usd: float
    min_pass_rate: float
    cache: bool
    cluster: str  # the address of a Ray cluster, whose workers then make the calls
    redact: bool | Sequence[str]  # on, or these patterns
    resume: str  # a run's id
    retry_errors: bool
    rescore: str  # the id of a run whose traces to grade, in place of calling the target
    baseline: bool | str | os.PathLike[str]  # on, or the file to take it from
    threshold: float
    significant: bool
    only_regressions: bool
    confirm: int


async def run_cases(
    suites: list[Suite] | None,
    settings: RunSettings,
    handlers: Handlers | None = None,
    what: Options | None = None,
    target: Any = None,
    generated: Generated | None = None,
    supplied: Supplied | None = None,
) -> SuiteResult:
    """Run `suites` or `generated`, or else the files and models that `what` names."""
    options = options_of(settings, what or Options())
    supplied = supplied or supplied_for(suites, settings, target)._replace(generated=generated)
    if reference := settings.get("resume"):
        changes = replace(options, paths=(), model=None, models=(), tags=(), repeat=None, stream=False)
        changes = replace(changes, redact=False, redact_patterns=())
        session = Session.resume(reference, changes, settings.get("retry_errors", False), supplied)
    elif settings.get("retry_errors"):
        raise AssayError("`retry_errors` needs `resume`, the id of the run whose errors to redo")
    elif reference := settings.get("rescore"):
        session = Session.rescore(reference, options, supplied, settings.get("save", True))
    else:
        session = Session.start(options, supplied, settings.get("save", True))
    with session:
        for notice in session.notices:
            warnings.warn(notice, AssayWarning, stacklevel=3)
        session.connect()
        keeper = Keeper(session.plan.secrets)
        observer = Observer(session.run, keeper, handlers or [], keeps_results=suites is not None)
        work = _executed(session, observer, settings.get("verbose", True), in_memory=suites is not None)
        report = await (work if handlers or _may_run_callers_code(session.plan) else on_fast_loop(work))
        await observer.settle()
        if isinstance(session.store, Store):
            session.exporter.write(report)
    return SuiteResult(report, lambda: _results(session, report, observer, keeper))


async def report_of(session: Session, verbose: bool) -> Report:
    """Carry out a session whose trials nobody watches."""
    session.connect()
    work = _executed(session, None, verbose, in_memory=False)
    report = await (work if _may_run_callers_code(session.plan) else on_fast_loop(work))
    if isinstance(session.store, Store):
        session.exporter.write(report)
    return report


def options_of(settings: RunSettings, what: Options) -> Options:
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    refuse_unknown(given, RunSettings, "run()")
    for name, value in given.items():
        kind, least, most = _RANGES.get(name, (None, 0, 0))
        if kind and not (type(value) in (int, kind) and least <= value <= most):
            raise ValueError(f"`{name}` must be a {'whole ' * (kind is int)}number from {least:,} to {most:,}")
    redact, tags, baseline = given.get("redact", False), given.get("tags", ()), given.get("baseline", False)
    return replace(
        what,
        config=given.get("config") and str(given["config"]),
        tags=(tags,) if isinstance(tags, str) else tuple(tags),
        concurrency=given.get("max_concurrency"),
        cluster=given.get("cluster"),
        timeout_ms=given.get("timeout_s") and given["timeout_s"] * 1000,
        baseline=baseline is not False,
        baseline_file=None if isinstance(baseline, bool) else os.fspath(baseline),
        redact=bool(redact),
        redact_patterns=() if isinstance(redact, bool) else (redact,) if isinstance(redact, str) else tuple(redact),
        **{
            name: given[name]
            for name in given.keys() & {"repeat", "retries", "budget_usd", "min_pass_rate", "threshold", "confirm"}
        },
        **{name: bool(given[name]) for name in given.keys() & {"cache", "stream", "significant", "only_regressions"}},
    )


def refuse_unknown(settings: Iterable[str], known: type, owner: str) -> None:
    """`known` is the TypedDict of the settings that `owner` takes."""
    for name in settings:
        if name not in known.__annotations__:
            raise TypeError(f"{owner} has no setting `{name}`; {did_you_mean(name, known.__annotations__)}")


def supplied_for(suites: list[Suite] | None, settings: RunSettings, target: Any) -> Supplied:
    calling = sys.modules.get("assaykit.sdk.calling")  # which is loaded if `llm.configure` was called
    return Supplied(
        suites=suites,
        target=target,
        judge=defaults.get_default_judge() if settings.get("judge") is None else settings["judge"],
        simulator=defaults.get_default_generator(),
        embedder=defaults.get_default_embedding_model(),
        directory=calling.shared if calling else None,
    )


def _may_run_callers_code(plan: Plan) -> bool:
    if any(model.app or cast.functions for cast in plan.casts for model in cast.models):
        return True
    return any(case.script or any(map(is_users, leaves(case.checks))) for case in plan.examples())


async def _executed(session: Session, observer: Observer | None, verbose: bool, in_memory: bool) -> Report:
    """The report outlives the session: it reads from memory, or from the store whenever it is asked."""
    store, run_id = session.store, session.run.id
    show = session.progress(verbose=False) if verbose else None
    kept = {trial.seq: trial for trial in store.trials(run_id)} if in_memory else {}

    def tell(update: Update) -> None:
        if in_memory:
            kept.update({trial.seq: trial for trial in update.trials})
        if show:
            show(update)

    await session.execute(tell, observer)
    if isinstance(store, MemoryStore):
        return Report(store, run_id)
    if in_memory:
        return Report(MemoryStore(store.run(run_id), list(kept.values()), store.comparison(run_id)), run_id)
    return Report(Reopened(store), run_id)


def _results(session: Session, report: Report, observer: Observer, keeper: Keeper) -> Iterator[ScenarioResult]:
    """One for each planned trial, so that one which never finished shows as an error."""
    plan, live = session.plan, observer.results
    stored = {trial.seq: trial for trial in report.trials()} if len(live) < plan.size else {}
    why = f"the run stopped before this finished: {report.run.progress.stop_reason}"
    for seq, case, cast, repeat in plan.trials(plan.parts):
        if seq in live:
            yield live[seq]
        elif seq in stored:
            yield ScenarioResult(stored[seq], case)
        else:
            trace = Trace(tuple(observer.open[seq][0].turns) if seq in observer.open else ())
            info = CaseInfo(case.checks, case.name, case.tags, case.metadata, (0,))
            trial = Trial(seq, cast.suite, case.id, cast.variant, repeat, "error", None, None, info, trace, (), why)
            yield ScenarioResult(trial, case, None, (keeper, cast.redaction))
