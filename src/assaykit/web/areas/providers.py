"""Providers: saving, testing and removing their keys."""

import asyncio
import re
import time
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import AfterValidator, Field

from assaykit.core.errors import AssayError, NotFound
from assaykit.core.settings import ProviderConfig
from assaykit.reports.report import clipped
from assaykit.sdk.providers import listings, probe
from assaykit.targets.providers import PROVIDERS
from assaykit.web.errors import BadFields
from assaykit.web.site import Site
from assaykit.web.typed import REACHES_OUT, Secret, forget_if_secret
from assaykit.web.vault import Credential
from assaykit.web.visit import Input, Visit

pages = APIRouter()
api = APIRouter(tags=["Providers"])

# Bedrock would sign calls to a typed URL with the server's own AWS credentials, and `local` has nothing to save.
SAVABLE = {name: each for name, each in PROVIDERS.items() if each.protocol not in ("bedrock", "local", "plugin")}
TITLES = {
    "openai": "OpenAI",
    "anthropic": "Anthropic",
    "gemini": "Gemini",
    "mistral": "Mistral",
    "azure-openai": "Azure OpenAI",
    "ollama": "Ollama",
}


def _base_url(url: str) -> str:
    if (url := url.strip().rstrip("/")) and not re.fullmatch(r"(?ia)https?://[\w.:\[\]-]+(/[!-~]*)?", url):
        raise ValueError("write it as https://HOST/PATH, with no user name or password")
    if re.search(r"[?#]", url):
        raise ValueError("leave out the ? or # and what follows; a key goes in its own field")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ValueError("its host or port is not a valid one") from None
    return url


def _model(name: str) -> str:
    if not re.fullmatch(r"(?a)(\w[\w.:/@+-]*)?", name := name.strip()) or ".." in name:
        raise ValueError("a model's name is made of letters, digits and . : / @ + - _")
    return name


OwnModel = Annotated[str, Field(max_length=150), AfterValidator(_model)]


class ProviderSettings(Input):
    key: Secret = Field("", description="Left out, the saved one is kept, provided that the URL is the same.")
    url: Annotated[str, Field(max_length=500), AfterValidator(_base_url)] = Field("", description="Default: its own.")
    model: OwnModel = Field("", description="To test with, and to offer in forms.")
    api_version: Annotated[str, Field(pattern=r"^[A-Za-z0-9.-]{0,40}$")] = ""


class Trying(Input):
    model: OwnModel = ""


@dataclass
class Provider:
    name: str
    url: str | None  # as saved, or else the provider's usual one
    model: str | None
    api_version: str | None
    needs_key: bool
    has_key: bool
    saved_at: float | None
    server_key: str | None  # where the server has a key of its own, which is used while nothing is saved

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.name)

    @property
    def is_set_up(self) -> bool:
        return bool(self.saved_at or self.server_key)


@dataclass
class Tried:
    ok: bool
    model: str
    endpoint: str
    said: str  # the reply, or what went wrong
    latency_ms: float | None


def providers_of(site: Site) -> dict[str, Provider]:
    saved, found = site.vault.credentials("provider"), {}
    for each in listings(site.config):
        if preset := SAVABLE.get(each.name):
            own = saved.get(each.name)
            found[each.name] = Provider(
                name=each.name,
                url=own.url if own else preset.url,
                model=(own and own.model) or preset.chat_model,
                api_version=(own and own.api_version) or None,
                needs_key=preset.needs_key,
                has_key=own.has_secret if own else bool(each.credentials),
                saved_at=own.saved_at if own else None,
                server_key=each.credentials,
            )
    return found


@api.get("/providers")
def list_providers(visit: Visit) -> list[Provider]:
    """All that can be saved. No key is ever sent back."""
    return list(providers_of(visit.site).values())


@api.get("/providers/{name}")
def get_provider(visit: Visit, name: str) -> Provider:
    if name not in SAVABLE:
        raise NotFound(f"there is no provider `{name}` to save here")
    return providers_of(visit.site)[name]


@api.put("/providers/{name}", openapi_extra=REACHES_OUT)
def save_provider(visit: Visit, name: str, given: ProviderSettings) -> Provider:
    now = get_provider(visit, name)
    if not (url := given.url or SAVABLE[name].url):
        raise BadFields(url=f"{now.title} has no usual address, so give yours")
    keeps_key = bool(not given.key and now.saved_at and now.has_key)
    if keeps_key and url != now.url:
        raise BadFields(key="enter the key again, since it would go to another URL")
    if now.needs_key and not (given.key or keeps_key):
        raise BadFields(key=f"{now.title} needs a key")
    model = given.model.removeprefix(f"{name}:")
    credential = Credential("provider", name, time.time(), url, model=model, api_version=given.api_version)
    visit.site.vault.save(credential, None if keeps_key else given.key)
    return get_provider(visit, name)


@api.post("/providers/{name}/test", openapi_extra=REACHES_OUT)
def check_provider(visit: Visit, name: str, given: Trying = Trying()) -> Tried:  # noqa: B008
    """Makes one small call, the way that a run would."""
    site, provider = visit.site, get_provider(visit, name)
    if not (model := given.model.removeprefix(f"{name}:") or provider.model):
        raise BadFields(model="name a model to test with")
    return site.workers.call(_try, f"{name}:{model}", site.config, site.vault.providers())


@api.delete("/providers/{name}", status_code=204)
def remove_provider(visit: Visit, name: str) -> None:
    visit.site.vault.remove("provider", name)


@pages.get("/providers")
def providers_page(visit: Visit) -> Response:
    vault, found = visit.site.vault, providers_of(visit.site)
    return visit.page(
        "providers/list.html",
        ready=[each for each in found.values() if each.is_set_up],
        main=[found[name] for name in TITLES if not found[name].is_set_up],
        others=[found[name] for name in sorted(found) if name not in TITLES and not found[name].is_set_up],
        tokens=vault.credentials("git").values(),
        trouble=vault.trouble(),
    )


@pages.get("/providers/{name}")
def provider_page(visit: Visit, name: str) -> Response:
    return _page(visit, name)


@pages.post("/providers/{name}")
def save(visit: Visit, name: str) -> Response:
    try:
        save_provider(visit, name, visit.read(ProviderSettings))
    except AssayError as error:
        forget_if_secret(visit, "url")
        return _page(visit, name, error)
    return visit.redirect(f"/providers/{name}", "Saved. Test it, to be sure that it answers.")


@pages.post("/providers/{name}/test")
def try_out(visit: Visit, name: str) -> Response:
    try:
        return _page(visit, name, tried=check_provider(visit, name, visit.read(Trying)))
    except AssayError as error:
        return _page(visit, name, error)


@pages.post("/providers/{name}/remove")
def remove(visit: Visit, name: str) -> Response:
    remove_provider(visit, name)
    return visit.redirect("/providers", f"Removed {TITLES.get(name, name)}.")


def _page(visit: Visit, name: str, error: AssayError | None = None, tried: Tried | None = None) -> Response:
    provider = get_provider(visit, name)
    return visit.page("providers/one.html", error, provider=provider, usual_url=SAVABLE[name].url, tried=tried)


def _try(model: str, config: str | None, saved: dict[str, ProviderConfig]) -> Tried:
    found = asyncio.run(probe(model, config, saved))
    said = found.failure or clipped((found.reply and found.reply.text) or "", 200)
    return Tried(not found.failure, found.model, found.endpoint, said, found.reply.latency_ms if found.reply else None)
