"""Labelling a judge's verdicts, and how the judge fares against the labels."""

import re
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response
from msgspec import Struct
from pydantic import Field

from assaykit.core.run import Run
from assaykit.reports.calibration import Calibration
from assaykit.reports.html.calibration import calibration_section
from assaykit.sdk.browsing import trial_at
from assaykit.sdk.labels.calibration import calibration_of
from assaykit.sdk.labels.labelling import USUAL_SIZE, Answer, Item, items_in, save, with_labels
from assaykit.stats.summary import Tally
from assaykit.store.browsing import RunFilter
from assaykit.store.store import Store
from assaykit.web import readings
from assaykit.web.areas.trials import Seq
from assaykit.web.memo import Job, job
from assaykit.web.names import Reference, Text
from assaykit.web.schemas import answers
from assaykit.web.standing import at_rest
from assaykit.web.visit import Input, Visit, as_response

pages = APIRouter()
api = APIRouter(tags=["Review"])
MOST_DRAWN = 1000
_RECENT_RUNS = 50
Size = Annotated[int, Field(ge=1, le=MOST_DRAWN, description="How many trials to draw.")]


class Place(Input):
    n: Size = USUAL_SIZE
    at: int | None = Field(None, ge=1)  # by default, the first verdict that has no label


class NewLabel(Input):
    key: Text
    passed: bool
    note: str | None = Field(None, max_length=2000)


class Question(Struct):
    """It holds nothing of the judge's verdict."""

    key: str
    title: str
    check: str
    question: str
    criterion: list[tuple[str, str]]
    conversation: list[tuple[str, str]]
    label: bool | None
    note: str | None


@pages.get("/review")
def review_page(visit: Visit) -> Response:
    recent = visit.store.find_runs(RunFilter(), _RECENT_RUNS)
    judged = [run for run in recent if run.models("judge") and run.progress.status != "running"]
    return visit.page("review/runs.html", runs=judged[:25])


@pages.get("/review/{run}")
def queue_page(visit: Visit, run: Reference) -> Response:
    found, place = at_rest(visit, run), visit.read(Place)
    drawn = visit.site.memo.peek(visit.store, _drawing(found, place.n))
    items = with_labels(visit.store, drawn or [])
    at = place.at or next((at for at, item in enumerate(items, 1) if item.label is None), len(items) + 1)
    has_more = place.n < min(Tally(found.progress.counts).graded, MOST_DRAWN)
    more = min(place.n + USUAL_SIZE, MOST_DRAWN) if has_more else None
    return visit.page("review/queue.html", run=found, items=items, at=at, more=more)


@pages.get("/review/{run}/calibration")
def calibration_page(visit: Visit, run: Reference) -> Response:
    found = at_rest(visit, run)
    measured = visit.site.memo.peek(visit.store, job([found], calibration_of, found.id), visit.store.label_stamp())
    section = calibration_section(measured) if measured else None
    return visit.page("review/calibration.html", run=found, found=measured, section=section)


@pages.post("/labels")
def label_form(visit: Visit) -> Response:
    add_label(visit, visit.read(NewLabel))
    then = visit.fields.get("then", "")
    return visit.redirect(then if re.fullmatch(r"/(review|runs)/[!-~]*", then) else "/review")


@api.get("/runs/{run}/queue", **answers(list[Question]))
def draw_verdicts(visit: Visit, run: Reference, n: Annotated[Size, Query()] = USUAL_SIZE) -> Response:
    """The judged verdicts of a random sample of trials. A larger sample holds the smaller."""
    return _questions(visit.store, visit.site.memo.get(visit.store, _drawing(at_rest(visit, run), n)))


@api.get("/runs/{run}/trials/{seq}/questions", **answers(list[Question]))
def pick_verdicts(visit: Visit, run: Reference, seq: Seq) -> Response:
    """One trial's judged verdicts. Their labels show among the disagreements, and are in no figure."""
    found = visit.store.run(run)
    return _questions(visit.store, items_in(found, trial_at(visit.store, found, seq)))


@api.post("/labels", status_code=204)
def add_label(visit: Visit, label: NewLabel) -> None:
    save(visit.store, [Answer(label.key, label.passed, label.note)])


@api.get("/runs/{run}/calibration", **answers(Calibration))
def get_calibration(visit: Visit, run: Reference) -> Response:
    found = at_rest(visit, run)
    return as_response(
        visit.site.memo.get(visit.store, job([found], calibration_of, found.id), visit.store.label_stamp())
    )


def _questions(store: Store, items: list[Item]) -> Response:
    return as_response([Question(*item) for item in with_labels(store, items)])


def _drawing(run: Run, size: int) -> Job[list[Item]]:
    return job([run], readings.drawn, run.id, size)
