"""A run's trials, and each one's conversation."""

from functools import partial
from typing import Annotated, Any, Literal, TypedDict

from fastapi import APIRouter, Path, Query
from fastapi.responses import Response
from msgspec import Struct
from pydantic import Field

from assaykit.core.results import Status, Trial, Verdict
from assaykit.core.run import Run
from assaykit.reports.document import trial_document
from assaykit.reports.html.packing import pack_one
from assaykit.sdk.browsing import LAST_PLACE, trial_at, trials_past, words_of
from assaykit.sdk.labels.labelling import items_in, with_labels
from assaykit.store.browsing import TrialFilter
from assaykit.store.store import Store
from assaykit.web.areas.runs import run_page
from assaykit.web.names import Reference, Text
from assaykit.web.schemas import answers
from assaykit.web.visit import Input, Visit, as_response

pages = APIRouter()
api = APIRouter(tags=["Trials"])
Seq = Annotated[int, Path(ge=0, le=LAST_PLACE)]
_GLANCE = 2000  # how far a page searches a run before it first answers


class TrialSearch(Input):
    q: Text = Field("", description="Words of the names, the conversation or the reasons.")
    status: Status | None = None
    suite: Text | None = None
    variant: Text | None = None
    tag: Text | None = None
    after: int | None = Field(None, ge=0, le=LAST_PLACE, description="The `next` of the page before.")
    before: int | None = Field(None, ge=0, le=LAST_PLACE, description="The `previous` of the page after.")
    limit: int = Field(25, ge=1, le=200)

    def wanted(self, below: int | None = None) -> TrialFilter:
        return TrialFilter(words_of(self.q), self.suite, self.variant, self.tag, below)

    def past(self, store: Store, run: Run, start: Trial | None, limit: int, backwards: bool = False) -> list[Trial]:
        return trials_past(store, run, self.status, self.wanted(), start, limit, backwards)


class TrialDocument(TypedDict):
    """With the other keys of a trial in the JSON export."""

    seq: int
    suite: str
    case: str
    variant: str
    repeat: int
    status: Status
    score: float | None
    output: str | None
    verdicts: list[Verdict]


class TrialPage(Struct):
    trials: list[TrialDocument]
    previous: int | None
    next: int | None


@pages.get("/runs/{run}/trials")
def trials_page(visit: Visit, run: Reference) -> Response:
    found, search = visit.store.run(run), visit.read(TrialSearch)
    page = partial(run_page, visit, "runs/trials.html", found, search=search)
    is_narrowed = search.q or search.suite or search.variant or search.tag
    if is_narrowed and found.planned > _GLANCE and not set(visit.fields) & {"after", "before", "whole"}:
        near = trials_past(visit.store, found, search.status, search.wanted(_GLANCE), None, search.limit + 1)
        if len(near) <= search.limit:
            return page(trials=near, previous=None, next=None, is_partial=True)
        return page(trials=near[:-1], previous=None, next=near[-2].seq, is_partial=False)
    trials, previous, following = _page(visit.store, found, search)
    return page(trials=trials, previous=previous, next=following, is_partial=False)


@pages.get("/runs/{run}/trials/{seq}")
def trial_page(visit: Visit, run: Reference, seq: Seq) -> Response:
    store, found = visit.store, visit.store.run(run)
    trial = trial_at(store, found, seq)
    items = with_labels(store, items_in(found, trial))
    return visit.page("runs/trial.html", run=found, trial=trial, data=pack_one(trial), items=items)


@pages.get("/runs/{run}/trials/{seq}/{way}")
def step(visit: Visit, run: Reference, seq: Seq, way: Literal["previous", "next"]) -> Response:
    """The neighbour is sought only when it is wanted, since that may take a search of the whole run."""
    store, found = visit.store, visit.store.run(run)
    beside = visit.read(TrialSearch).past(store, found, trial_at(store, found, seq), 1, way == "previous")
    said = "" if beside else f"This is the {'first' if way == 'previous' else 'last'} one."
    return visit.redirect(visit.link(f"/runs/{found.id}/trials/{beside[0].seq if beside else seq}"), said)


@api.get("/runs/{run}/trials", **answers(TrialPage))
def list_trials(visit: Visit, run: Reference, search: Annotated[TrialSearch, Query()]) -> Response:
    """Failures first, then errors, passes and skips."""
    trials, previous, following = _page(visit.store, visit.store.run(run), search)
    return as_response(TrialPage(list(map(_document, trials)), previous, following))


@api.get("/runs/{run}/trials/{seq}", **answers(TrialDocument))
def get_trial(visit: Visit, run: Reference, seq: Seq) -> Response:
    return as_response(_document(trial_at(visit.store, visit.store.run(run), seq)))


def _page(store: Store, run: Run, search: TrialSearch) -> tuple[list[Trial], int | None, int | None]:
    """The trials, and where the pages before and after them begin."""
    backwards = search.before is not None
    edge = search.before if backwards else search.after
    found = search.past(store, run, None if edge is None else trial_at(store, run, edge), search.limit + 1, backwards)
    trials = found[: search.limit]
    behind = trials[0].seq if trials and edge is not None else None
    ahead = trials[-1].seq if len(found) > search.limit else None
    return (trials[::-1], ahead, behind) if backwards else (trials, behind, ahead)


def _document(trial: Trial) -> Any:
    return {"seq": trial.seq} | trial_document(trial)
