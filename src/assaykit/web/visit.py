"""One request, with what a route needs to answer it. A route takes a parameter `visit: Visit`."""

import functools
import typing
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote, urlencode

import pydantic
from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.datastructures import ImmutableMultiDict

from assaykit.core.errors import AssayError
from assaykit.core.json import as_json
from assaykit.store.store import Store
from assaykit.web.errors import BadFields, status_of
from assaykit.web.rendering import templates
from assaykit.web.site import Site

_FLASH = "assaykit-said"


class Input(pydantic.BaseModel):
    """What a form or an API call sends."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


InputT = TypeVar("InputT", bound=Input)


class Exchange:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.csrf: str = request.state.csrf
        self.fields: ImmutableMultiDict[str, Any] = (
            request.state.form if request.method == "POST" else request.query_params
        )

    @functools.cached_property
    def store(self) -> Store:
        return self.site.borrow_store()

    def read(self, kind: type[InputT]) -> InputT:
        """The posted form, or else the query. An empty field counts as left out. Raises `BadFields`."""
        given = {}
        for name, field in kind.model_fields.items():
            if values := [value for value in self.fields.getlist(name) if value]:
                given[name] = values if typing.get_origin(field.annotation) is list else values[-1]
        try:
            return kind.model_validate(given)
        except pydantic.ValidationError as invalid:
            faults = {
                str((each["loc"] or ["form"])[0]): each["msg"].removeprefix("Value error, ")
                for each in invalid.errors()
            }
            raise BadFields(**faults) from None

    def page(self, template: str, /, error: AssayError | None = None, **context: object) -> Response:
        """An `error` is shown above the page's form, or beside its fields."""
        said = unquote(self.request.cookies.get(_FLASH, ""))
        faults = error.fields if isinstance(error, BadFields) else {}
        html = templates().get_template(template).render(context, visit=self, error=error, faults=faults, said=said)
        response = HTMLResponse(html, status_of(error) if error else 200)
        if said:
            response.delete_cookie(_FLASH)
        return response

    def redirect(self, path: str, said: str = "") -> Response:
        """The next page shows `said`, once."""
        response = RedirectResponse(path, 303)
        if said:
            response.set_cookie(_FLASH, quote(said[:300], errors="replace"), max_age=30, httponly=True)
        return response

    def link(self, path: str = "", /, **changes: object) -> str:
        """This page, or another, with this query. None takes a parameter out."""
        query = {
            name: value for name, value in {**self.request.query_params, **changes}.items() if value not in (None, "")
        }
        return (path or quote(self.request.scope["path"])) + (f"?{urlencode(query, errors='replace')}" if query else "")


def as_response(document: object, status: int = 200) -> Response:
    """For what FastAPI cannot encode, such as msgspec's structs."""
    return Response(as_json(document), status, media_type="application/json")


async def _exchange(request: Request) -> AsyncIterator[Exchange]:
    exchange = Exchange(request)
    try:
        yield exchange
    finally:
        if "store" in vars(exchange):
            exchange.site.return_store(exchange.store)


Visit = Annotated[Exchange, Depends(_exchange)]
