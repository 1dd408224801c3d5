"""How a run stands, as lists, pages and the API show it."""

from msgspec import Struct

from assaykit.core.results import Status
from assaykit.core.run import Run, RunStatus
from assaykit.stats.summary import Tally
from assaykit.web import readings
from assaykit.web.errors import Conflict
from assaykit.web.memo import Job, job
from assaykit.web.readings import Headline
from assaykit.web.visit import Exchange


class RunDocument(Struct):
    id: str
    name: str
    kind: str
    project: str
    status: RunStatus
    passed: bool | None  # None while it is under way
    objections: list[str]
    stop_reason: str | None
    started_at: float
    duration_s: float
    planned: int
    counts: dict[Status, int]
    own_counts: dict[Status, int]  # without a control's, such as the trials of no skill
    pass_rate: float | None
    cost_usd: float | None
    models: list[str]
    suites: list[str]
    variants: list[str]


def headline_of(visit: Exchange, run: Run) -> Headline | None:
    """None while the run is under way, or a large one is being added up."""
    return None if run.progress.status == "running" else visit.site.memo.peek(visit.store, _headline_job(run))


def document_of(visit: Exchange, run: Run) -> RunDocument:
    progress = run.progress
    headline = None if progress.status == "running" else visit.site.memo.get(visit.store, _headline_job(run))
    return RunDocument(
        id=run.id,
        name=run.name,
        kind=run.kind,
        project=run.project,
        status=progress.status,
        passed=headline.passed if headline else None,
        objections=headline.objections if headline else [],
        stop_reason=progress.stop_reason,
        started_at=run.started_at,
        duration_s=progress.duration_s,
        planned=run.planned,
        counts=progress.counts,
        own_counts=progress.counted,
        pass_rate=Tally(progress.counted).pass_rate,
        cost_usd=progress.spend.cost_usd,
        models=run.models("target"),
        suites=list(run.setup.planned),
        variants=list(run.setup.variants),
    )


def at_rest(visit: Exchange, reference: str) -> Run:
    if (run := visit.store.run(reference)).progress.status == "running":
        raise Conflict(f"run {run.id} is still under way; wait for it to finish")
    return run


def _headline_job(run: Run) -> Job[Headline]:
    return job([run], readings.headline, run.id)
