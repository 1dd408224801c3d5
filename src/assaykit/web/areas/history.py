"""The list of runs, their trends, and baselines."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response
from msgspec import Struct
from pydantic import Field

from assaykit.core.comparison import Baseline
from assaykit.core.errors import NotFound
from assaykit.core.run import Run, RunEntry
from assaykit.sdk.browsing import words_of
from assaykit.store.browsing import RunFilter, RunState
from assaykit.store.store import Store
from assaykit.web import readings
from assaykit.web.memo import job
from assaykit.web.names import Reference, Text
from assaykit.web.schemas import answers
from assaykit.web.standing import RunDocument, at_rest, document_of, headline_of
from assaykit.web.visit import Exchange, Input, Visit, as_response

pages = APIRouter()
api = APIRouter(tags=["Runs"])
_TREND_RUNS = 30


class RunSearch(Input):
    q: Text = Field("", description="Words of the name, or the start of the id.")
    suite: Text | None = None
    kind: Text | None = None
    state: RunState | None = None
    before: float | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(25, ge=1, le=200)


class RunPage(Struct):
    runs: list[RunDocument]
    next: float | None


class NewBaseline(Input):
    run: Reference = Field(description="A run, or RUN@VARIANT.")
    suite: Text | None = Field(None, description="By default, each of the run's.")
    tag: Text | None = None


@pages.get("/")
def history_page(visit: Visit) -> Response:
    search, store = visit.read(RunSearch), visit.store
    runs, older = _found(visit, search)
    newest = store.runs(store.project, limit=1)
    suites, kinds = visit.site.memo.get(store, job([], _choices), tuple(run.id for run in newest))
    charted = search.suite or next((suite for run in runs for suite in run.setup.planned), None)
    return visit.page(
        "history/list.html",
        search=search,
        rows=[(run, headline_of(visit, run)) for run in runs],
        older=older,
        suites=suites,
        kinds=kinds,
        baselines={baseline.run_id for baseline in store.baselines(store.project)},
        charted=charted,
        trend=_trend(store, charted) if charted and not search.before else [],
    )


@api.get("/runs", **answers(RunPage))
def list_runs(visit: Visit, search: Annotated[RunSearch, Query()]) -> Response:
    """Newest first."""
    runs, older = _found(visit, search)
    return as_response(RunPage([document_of(visit, run) for run in runs], older))


@api.get("/trend", **answers(list[RunEntry]))
def get_trend(visit: Visit, suite: Text) -> Response:
    """A scenario's own figures in its last 30 runs, oldest first."""
    return as_response(_trend(visit.store, suite))


@pages.get("/baselines")
def baselines_page(visit: Visit) -> Response:
    return visit.page("history/baselines.html", baselines=_baselines(visit))


@pages.post("/baselines")
def set_baseline_form(visit: Visit) -> Response:
    made = _set(visit, visit.read(NewBaseline))
    suites = ", ".join(baseline.suite for baseline in made)
    return visit.redirect(f"/runs/{made[0].run_id}", f"This run is now the baseline of {suites}.")


@pages.post("/baselines/remove")
def remove_baseline_form(visit: Visit) -> Response:
    remove_baseline(visit, suite := visit.fields.get("suite", ""))
    return visit.redirect("/baselines", f"{suite} has no baseline now.")


@api.get("/baselines", **answers(list[Baseline]))
def list_baselines(visit: Visit) -> Response:
    return as_response(_baselines(visit))


@api.post("/baselines", **answers(list[Baseline]))
def set_baseline(visit: Visit, wanted: NewBaseline) -> Response:
    return as_response(_set(visit, wanted))


@api.delete("/baselines", status_code=204)
def remove_baseline(visit: Visit, suite: Text) -> None:
    if not visit.store.remove_baseline(visit.site.project.name, suite):
        raise NotFound(f"`{suite}` has no baseline")


def _found(visit: Exchange, search: RunSearch) -> tuple[list[Run], float | None]:
    wanted = RunFilter(words_of(search.q), search.suite, search.kind, search.state)
    runs = visit.store.find_runs(wanted, search.limit + 1, search.before)
    return runs[: search.limit], runs[-2].started_at if len(runs) > search.limit else None


def _choices(store: Store) -> tuple[list[str], list[str]]:
    suites = {suite for project, some in store.suites().items() if store.project in (None, project) for suite in some}
    return sorted(suites), store.kinds()


def _trend(store: Store, suite: str) -> list[RunEntry]:
    runs = store.trend(store.project, suite, _TREND_RUNS, settled=True)
    return [run for run in reversed(runs) if run.kind == runs[0].kind]


def _baselines(visit: Exchange) -> list[Baseline]:
    return visit.store.baselines(visit.site.project.name)


def _set(visit: Exchange, wanted: NewBaseline) -> list[Baseline]:
    run = at_rest(visit, wanted.run.partition("@")[0])
    return visit.site.memo.do(
        visit.store, job([run], readings.set_as_baseline, visit.site.config, wanted.run, wanted.suite, wanted.tag)
    )
