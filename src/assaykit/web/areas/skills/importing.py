"""Bringing skills in from Git. That is done in a worker, since a repository may be large or slow."""

from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import Field

from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.sdk.project import Project
from assaykit.skills.library import Imported, Library
from assaykit.skills.listing import Listing, discover
from assaykit.web.areas.git_tokens import Repository, token_for
from assaykit.web.areas.skills.common import path_of, shelf_of
from assaykit.web.errors import BadFields
from assaykit.web.schemas import answers
from assaykit.web.typed import REACHES_OUT, forget_if_secret
from assaykit.web.visit import Input, Visit, as_response

pages = APIRouter()
api = APIRouter()


class Source(Input):
    url: Repository = Field(description="The token saved for its host is used.")
    ref: Annotated[str, Field(max_length=255)] = Field("", description="A branch, a tag or a commit.")


class Choice(Source):
    skills: list[Annotated[str, Field(max_length=4000)]] = Field([], description="By folder or name. Default: all.")
    name: Annotated[str, Field(max_length=128)] = Field("", description="What to call a single one here.")
    move: bool = Field(False, description="Lets a skill that is already imported come from this new place.")


@api.post("/skills/discover", openapi_extra=REACHES_OUT, **answers(Listing))
def discover_skills(visit: Visit, given: Source) -> Response:
    """The skills in a repository. Nothing is stored."""
    return as_response(_discover(visit, given))


@api.post("/skills", openapi_extra=REACHES_OUT, **answers(list[Imported]))
def import_skills(visit: Visit, given: Choice) -> Response:
    """Each has an `outcome`: new, updated, unchanged, held or failed."""
    return as_response(_import(visit, given))


@api.post("/skills/{name}/sync", openapi_extra=REACHES_OUT, **answers(Imported))
def sync_skill(visit: Visit, name: str) -> Response:
    """Imports it again from where it came. After an edit here, the new version is `held` until it is restored."""
    return as_response(_sync(visit, name))


@pages.get("/import")
def import_page(visit: Visit) -> Response:
    return visit.page("skills/import.html", found=None)


@pages.post("/import")
def find(visit: Visit) -> Response:
    return _choosing(visit)


@pages.post("/import/chosen")
def import_chosen(visit: Visit) -> Response:
    try:
        if not (given := visit.read(Choice)).skills:
            raise AssayError("tick at least one skill")
        results = _import(visit, given)
    except AssayError as error:
        return _choosing(visit, error)
    done = [each for each in results if not each.error]
    if errors := [each.error for each in results if each.error]:
        imported = [f"Imported: {', '.join(each.name for each in done)}."] if done else []
        return _choosing(visit, AssayError("\n".join([*errors, *imported])))
    if len(done) == 1:
        return _after(visit, done[0])
    held = [each.name for each in done if each.outcome == "held"]
    kept = f" Your changes to {', '.join(held)} stay current; see their versions." if held else ""
    return visit.redirect("/skills", f"Imported {counted(len(done), 'skill')}.{kept}")


@pages.post("/skills/{name}/sync")
def sync(visit: Visit, name: str) -> Response:
    try:
        if (result := _sync(visit, name)).error:
            raise AssayError(result.error)
    except AssayError as error:
        return visit.page("skills/versions.html", error, history=shelf_of(visit).history(name))
    return _after(visit, result)


def _choosing(visit: Visit, error: AssayError | None = None) -> Response:
    try:
        if not (found := _discover(visit, visit.read(Source))).skills:
            raise BadFields(url="; ".join(["there is no SKILL.md there", *found.warnings[:3]]))
    except AssayError as unread:
        forget_if_secret(visit, "url")
        return visit.page("skills/import.html", unread, found=None)
    known = {each.name for each in shelf_of(visit).histories()}
    return visit.page("skills/import.html", error, found=found, known=known)


def _after(visit: Visit, result: Imported) -> Response:
    assert result.version
    path, label = path_of(result.name), result.version.label
    if result.outcome == "held":
        return visit.redirect(f"{path}/versions", f"Stored {label} as held, since this skill was changed here.")
    said = {"new": f"Imported {result.name}.", "updated": f"Updated to {label}."}
    return visit.redirect(path, said.get(result.outcome, "Nothing has changed since the last import."))


def _discover(visit: Visit, given: Source) -> Listing:
    token = token_for(visit.site, given.url)
    return visit.site.workers.call(discover, given.url, ref=given.ref.strip() or None, token=token)


def _import(visit: Visit, given: Choice) -> list[Imported]:
    return visit.site.workers.call(_importing, visit.site.config, given, token_for(visit.site, given.url))


def _sync(visit: Visit, name: str) -> Imported:
    token = token_for(visit.site, shelf_of(visit).history(name).origin.location)
    return visit.site.workers.call(_syncing, visit.site.config, name, token)


def _importing(config: str | None, given: Choice, token: str | None) -> list[Imported]:
    ref, name = given.ref.strip() or None, given.name.strip() or None
    library = Library(Project(config))
    return library.import_from(given.url, given.skills, ref=ref, token=token, name=name, move=given.move)


def _syncing(config: str | None, name: str, token: str | None) -> Imported:
    return Library(Project(config)).sync(name, token=token)
