"""Starting a run of a skill's evals, and listing its runs."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import Field

from assaykit.core.errors import AssayError
from assaykit.core.settings import Options
from assaykit.reports.kinds import skill_wording as wording
from assaykit.skills.running import SkillEval
from assaykit.skills.running.suites import NO_SKILL
from assaykit.targets.providers import split_model
from assaykit.web.areas.providers import providers_of
from assaykit.web.areas.skills import past
from assaykit.web.areas.skills.common import Number, shelf_of
from assaykit.web.areas.starting import QuoteDocument
from assaykit.web.errors import BadFields
from assaykit.web.manager import Quote
from assaykit.web.names import Dollars, ModelName
from assaykit.web.schemas import answers
from assaykit.web.standing import RunDocument, document_of
from assaykit.web.typed import REACHES_OUT
from assaykit.web.visit import Input, Visit, as_response

pages = APIRouter()
api = APIRouter()
Before = Annotated[float | None, Query(allow_inf_nan=False, description="The `started_at` of the last run seen.")]
_ALONE = "alone"


class SkillRunSettings(Input):
    model: ModelName
    version: Number | None = Field(None, description="Default: the current one.")
    judge: ModelName | None = Field(None, description="Default: the config's, or else the model itself.")
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    repeat: Annotated[int, Field(ge=1, le=100)] = 1
    against: Annotated[str, Field(pattern=rf"^({NO_SKILL}|{_ALONE}|v[1-9][0-9]{{0,5}})$")] = NO_SKILL
    budget_usd: Dollars | None = None


@api.post("/skills/{name}/estimate", **answers(QuoteDocument))
def estimate_skill_run(visit: Visit, name: str, given: SkillRunSettings) -> Response:
    """The calls that a run would make, and about what they would cost."""
    return as_response(_quote(visit, name, given)._asdict())


@api.post("/skills/{name}/runs", openapi_extra=REACHES_OUT, **answers(RunDocument, 202))
def start_skill_run(visit: Visit, name: str, given: SkillRunSettings) -> Response:
    return as_response(document_of(visit, visit.store.run(_start(visit, name, given))), 202)


@api.get("/skills/{name}/runs")
def list_skill_runs(visit: Visit, name: str, before: Before = None) -> list[past.SkillRun]:
    """Newest first, 15 at a time."""
    found = past.found_runs(visit, shelf_of(visit).history(name), before)
    return past.listed(visit, found)


@pages.get("/skills/{name}/runs")
def runs_page(visit: Visit, name: str, before: Before = None) -> Response:
    history = shelf_of(visit).history(name)
    found = past.found_runs(visit, history, before)
    runs = past.listed(visit, found)
    return visit.page("skills/runs.html", history=history, runs=runs, has_more=found[len(runs) :], wording=wording)


@pages.get("/skills/{name}/run")
def run_form(visit: Visit, name: str) -> Response:
    return _form(visit, name)


@pages.post("/skills/{name}/run")
def estimate_or_start(visit: Visit, name: str) -> Response:
    try:
        given = visit.read(SkillRunSettings)
        if visit.fields.get("do") == "start":
            return visit.redirect(f"/runs/{_start(visit, name, given)}")
        _refuse_keyless(visit, given)
        return _form(visit, name, quote=_quote(visit, name, given))
    except AssayError as error:
        return _form(visit, name, error)


def _form(visit: Visit, name: str, error: AssayError | None = None, quote: Quote | None = None) -> Response:
    """It offers the models of the last run, since a change of model would spoil a comparison with that."""
    site, history = visit.site, shelf_of(visit).history(name)
    ready = [each for each in providers_of(site).values() if each.is_set_up]
    ready.sort(key=lambda each: not each.saved_at)
    runs = [run.setup.options for run, _ in past.found_runs(visit, history, most=5)]
    used = [model for each in runs for model in (each.model, each.judge) if model and split_model(model)[0]]
    models = list(dict.fromkeys([*used, *(f"{each.name}:{each.model}" for each in ready if each.model)]))
    return visit.page(
        "skills/run.html",
        error,
        history=history,
        quote=quote,
        models=models,
        judge=runs[0].judge if runs and runs[0].judge in models else "",
        usual_judge=site.project.config.judge,
        has_provider=bool(ready),
    )


def _quote(visit: Visit, name: str, given: SkillRunSettings) -> Quote:
    options, evaluation = _prepared(visit, name, given)
    quote = visit.site.runs.estimate(options, evaluation.generated)
    return quote._replace(notices=[*evaluation.generated.notes, *quote.notices])


def _start(visit: Visit, name: str, given: SkillRunSettings) -> str:
    options, evaluation = _prepared(visit, name, given)
    _refuse_keyless(visit, given)
    return visit.site.runs.start(options, evaluation.generated)


def _prepared(visit: Visit, name: str, given: SkillRunSettings) -> tuple[Options, SkillEval]:
    version = shelf_of(visit).history(name).find(given.version)
    if given.against == version.label:
        raise BadFields(against=f"{version.label} is the version under test; choose another")
    evaluation = SkillEval(
        name,
        version=version.label,
        against=() if given.against == _ALONE else given.against,
        temperature=given.temperature,
        config=visit.site.config,
        allow_paths=False,
    )
    return Options(model=given.model, judge=given.judge, repeat=given.repeat, budget_usd=given.budget_usd), evaluation


def _refuse_keyless(visit: Visit, given: SkillRunSettings) -> None:
    providers = providers_of(visit.site)
    for field, model in {"model": given.model, "judge": given.judge}.items():
        if (provider := providers.get(split_model(model or "")[0] or "")) and provider.needs_key > provider.has_key:
            raise BadFields(**{field: f"{provider.title} has no key yet; add one on the Providers page"})
