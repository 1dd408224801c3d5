"""Two runs or variants, side by side."""

from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import Field

from assaykit.core.comparison import Evidence
from assaykit.core.errors import AssayError
from assaykit.core.json import as_json
from assaykit.sdk.comparisons.costs import Costs
from assaykit.sdk.project import Project
from assaykit.store.browsing import RunFilter
from assaykit.web import readings
from assaykit.web.memo import Job, job
from assaykit.web.names import Reference
from assaykit.web.readings import Compared
from assaykit.web.schemas import answers
from assaykit.web.standing import at_rest
from assaykit.web.visit import Exchange, Input, Visit

pages = APIRouter()
api = APIRouter(tags=["Compare"])
_OFFERED_RUNS = 30


class Sides(Input):
    a: Reference = Field(description="A run, or RUN@VARIANT.")
    b: Reference | None = Field(None, description="Without it: the two variants of `a`, or its baselines and itself.")
    include_edited: bool = Field(False, description="Pair cases by id even if their prompt or checks changed.")


class ComparisonDocument(TypedDict):
    """With the other keys of `akit compare --json`."""

    delta: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    evidence: Evidence
    regression: bool
    worse: list[str]
    better: list[str]
    costs: tuple[Costs | None, Costs | None]


@pages.get("/compare")
def compare_page(visit: Visit) -> Response:
    offered = [run for run in visit.store.find_runs(RunFilter(), _OFFERED_RUNS) if run.progress.status != "running"]
    context: dict[str, Any] = {"offered": offered, "is_asked": False, "found": None}
    try:
        if visit.fields.get("a"):
            work, stamp = _job(visit, visit.read(Sides))
            offered += {run.id: run for run in work.runs if run.id not in {each.id for each in offered}}.values()
            context |= {"is_asked": True, "found": visit.site.memo.peek(visit.store, work, stamp)}
    except AssayError as error:
        return visit.page("compare.html", error, **context)
    return visit.page("compare.html", **context)


@api.get("/compare", **answers(ComparisonDocument))
def compare(visit: Visit, sides: Annotated[Sides, Query()]) -> Response:
    found = visit.site.memo.get(visit.store, *_job(visit, sides))
    return Response(found.document, media_type="application/json")


def _job(visit: Exchange, sides: Sides) -> tuple[Job[Compared], str]:
    named = [reference.partition("@") for reference in (sides.a, sides.b) if reference]
    runs = [at_rest(visit, reference) for reference, _, _ in named]
    references = tuple(f"{run.id}@{variant}" for run, (_, _, variant) in zip(runs, named, strict=True))
    project = Project(visit.site.config)  # as it is now, since its threshold decides the verdict
    stamp: list[object] = [ci := project.config.ci]
    if not sides.b:
        held = [each for each in visit.store.baselines(project.name) if each.suite in runs[0].setup.planned]
        runs += map(visit.store.run, sorted({each.run_id for each in held}))
        file = project.root / ((ci and ci.baseline_file) or "")
        stamp += [held, file.is_file() and file.stat().st_mtime]
    return job(runs, readings.compared, visit.site.config, references, sides.include_edited), as_json(stamp)
