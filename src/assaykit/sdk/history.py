"""The list of stored runs."""

from typing import NamedTuple

from assaykit.core.errors import AssayError, NoStore
from assaykit.core.run import STRESS, RunEntry
from assaykit.core.text import did_you_mean
from assaykit.reports.report import Report
from assaykit.sdk.project import Project
from assaykit.store.store import Store

MOST_TRIALS_READ = 10_000


class Listing(NamedTuple):
    runs: list[RunEntry]
    baselines: dict[str, list[str]]  # for a run's id, the suites that are held to it
    passed: dict[str, bool]  # for a run's id, where that is known
    has_more: bool = False
    why_empty: str | None = None


def history(project: Project, name: str | None, suite: str | None, limit: int) -> Listing:
    """The newest runs of the project called `name`, or of all. With `suite`, the figures are of that suite alone."""
    try:
        store = project.existing_store()
    except NoStore as error:
        return Listing([], {}, {}, why_empty="\n".join([str(error), *project.store_notices]))
    with store:
        runs = store.runs(name, limit=limit + 1) if suite is None else store.trend(name, suite, limit + 1)
        if not runs:
            return Listing([], {}, {}, why_empty=_why_empty(store, name, suite))
        held = baselines_by_run(project, store, runs, suite)
        passed = {run.id: found for run in runs[:limit] if (found := _has_passed(store, run, suite)) is not None}
        return Listing(runs[:limit], held, passed, len(runs) > limit)


def _has_passed(store: Store, entry: RunEntry, suite: str | None) -> bool | None:
    """As `akit show` would say. That takes reading its trials, so it is left unknown for a huge run."""
    if entry.kind != STRESS and sum(entry.counts.values()) > MOST_TRIALS_READ:
        return None
    try:
        run = store.run(entry.id)
        # A verdict is of a whole run, and would mislead beside the figures of one of its suites.
        if run.progress.status == "running" or (suite is not None and len(run.setup.planned) > 1):
            return None
        return Report(store, run.id).summary.passed
    except AssayError:  # one run that cannot be read must not take the list with it
        return None


def baselines_by_run(
    project: Project, store: Store, runs: list[RunEntry], suite: str | None = None
) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for baseline in store.baselines(None):
        if suite in (None, baseline.suite):
            found.setdefault(baseline.run_id, []).append(baseline.suite)
    if pinned := project.config.ci and project.config.ci.baseline_run_id:
        found |= {run.id: found.get(run.id, [run.name]) for run in runs if run.id.startswith(pinned)}
    return found


def _why_empty(store: Store, name: str | None, suite: str | None) -> str:
    if not (known := store.suites()):
        return str(NoStore(store.name))
    if name is not None and name not in known:
        return f"there are no runs of the project `{name}`; {did_you_mean(name, known)}"
    suites = sorted({each for owner, some in known.items() if name in (None, owner) for each in some})
    return f"there are no runs of the scenario `{suite}`; {did_you_mean(suite or '', suites)}"
