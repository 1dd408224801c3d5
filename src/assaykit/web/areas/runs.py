"""One run: its progress or its verdict, and what can be done with it."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response
from pydantic import Field
from starlette.background import BackgroundTask

from assaykit.core.run import Run
from assaykit.sdk.browsing import trials_past
from assaykit.store.browsing import TrialFilter
from assaykit.web import readings
from assaykit.web.errors import Conflict
from assaykit.web.memo import job
from assaykit.web.names import Dollars, Reference
from assaykit.web.schemas import answers
from assaykit.web.standing import RunDocument, at_rest, document_of
from assaykit.web.visit import Exchange, Input, Visit, as_response

pages = APIRouter()
api = APIRouter(tags=["Runs"])
Format = Literal["html", "json", "jsonl", "csv", "markdown", "junit", "sarif"]
_FIRST_TRIALS = 5


class Resumption(Input):
    retry_errors: bool = False
    budget_usd: Dollars | None = Field(default=None, description="For the whole run, in place of the one that it had.")


def run_page(visit: Exchange, template: str, run: Run, **context: Any) -> Response:
    """One of the pages under a run's heading."""
    progress, is_ours = run.progress, visit.site.runs.owns(run.id)
    is_settled = progress.status == "complete" and not is_ours and bool(progress.gate or not run.setup.is_gated)
    return visit.page(
        template,
        run=run,
        can_cancel=is_ours and progress.status == "running",
        refresh_s=None if is_settled else 1 if is_ours or progress.status == "running" else 4,
        baselines=[each for each in visit.store.baselines(visit.site.project.name) if each.run_id == run.id],
        **context,
    )


@pages.get("/runs/{run}")
def overview_page(visit: Visit, run: Reference) -> Response:
    found, parts = visit.store.run(run), None
    if found.progress.status != "running":
        parts = visit.site.memo.peek(visit.store, job([found], readings.overview_parts, found.id))
    first = trials_past(visit.store, found, None, TrialFilter(), None, _FIRST_TRIALS)
    return run_page(visit, "runs/overview.html", found, overview=parts, first=first)


@pages.get("/runs/{run}/configuration")
def configuration_page(visit: Visit, run: Reference) -> Response:
    return run_page(visit, "runs/configuration.html", visit.store.run(run))


@api.get("/runs/{run}", **answers(RunDocument))
def get_run(visit: Visit, run: Reference) -> Response:
    """`run` is an id, its prefix, or `latest`."""
    return as_response(document_of(visit, visit.store.run(run)))


@api.get("/runs/{run}/export", response_class=FileResponse)
def export_run(visit: Visit, run: Reference, format: Format = "json") -> Response:
    """The file that `akit report` writes."""
    found, folder = visit.store.run(run), Path(tempfile.mkdtemp(prefix="assaykit-"))
    try:
        file = visit.site.memo.do(visit.store, job([found], readings.exported, found.id, format, folder))
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(file, filename=file.name, background=BackgroundTask(shutil.rmtree, folder))


@pages.post("/runs/{run}/cancel")
def cancel_form(visit: Visit, run: Reference) -> Response:
    visit.site.runs.cancel(run_id := visit.store.run(run).id)
    return visit.redirect(f"/runs/{run_id}")


@api.post("/runs/{run}/cancel", **answers(RunDocument))
def cancel_run(visit: Visit, run: Reference) -> Response:
    """Of a run that this server started. What has finished is kept, and the rest can be resumed."""
    visit.site.runs.cancel(run_id := visit.store.run(run).id)
    return get_run(visit, run_id)


@pages.post("/runs/{run}/resume")
def resume_form(visit: Visit, run: Reference) -> Response:
    return visit.redirect(f"/runs/{_resume(visit, run, visit.read(Resumption))}")


@api.post("/runs/{run}/resume", **answers(RunDocument, 202))
def resume_run(visit: Visit, run: Reference, how: Resumption | None = None) -> Response:
    return as_response(document_of(visit, visit.store.run(_resume(visit, run, how or Resumption()))), 202)


def _resume(visit: Exchange, reference: str, how: Resumption) -> str:
    run = at_rest(visit, reference)
    progress = run.progress
    is_ungated = run.setup.is_gated and not progress.gate
    if progress.status == "complete" and not (is_ungated or (how.retry_errors and progress.counts["error"])):
        raise Conflict(f"run {run.id} is complete; start a new one")
    return visit.site.runs.resume(run.id, how.retry_errors, how.budget_usd)
