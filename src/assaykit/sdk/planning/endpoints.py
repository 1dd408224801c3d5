"""Where a provider is and how to get in, from its settings and the environment."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.settings import ProviderConfig
from assaykit.core.variables import VARIABLE
from assaykit.files.environment import Environment
from assaykit.targets.providers import PLUGGED, PROVIDERS

SAVED = "the Providers page"
_AZURE_API_VERSION = "2024-02-15-preview"


class Found(NamedTuple):
    value: Any
    source: str


class Settings:
    """One provider's settings, strongest first, above the environment if that is given."""

    def __init__(
        self, provider: str, configs: Sequence[tuple[ProviderConfig, str]], environment: Environment | None
    ) -> None:
        self.provider = provider
        self.configs = configs
        self._preset = PROVIDERS[provider]
        self._environment = environment

    def pick(self, field: str, *variables: str, default: Any = None) -> Found:
        given = [Found(getattr(config, field), source) for config, source in self.configs]
        if self._environment:
            given += [Found(os.environ.get(name), self._environment.source(name)) for name in variables]
        if (first := next((each for each in given if each.value), None)) and first.source == SAVED:
            return first  # what a browser sent is plain text, even if it looks like a variable
        absent = (None, "", *(f"${{{name}}}" for name in variables))
        found = next((each for each in given if each.value not in absent), Found(default, "default"))
        refuse_unset(found.value, f"a setting of `{self.provider}`", found.source)
        return found

    def key(self) -> Found:
        key, source = self.pick("api_key", *self._preset.keys, default="")
        return Found(key.strip(), source)

    def base_url(self) -> Found:
        variables = self._preset.url_variables or (f"{self.provider.upper().replace('-', '_')}_BASE_URL",)
        url, source = self.pick("base_url", *variables, default=self._preset.url or "")
        url = url.strip()
        if self._preset.protocol == PLUGGED:  # which may need no address, or one of another kind
            return Found(url, source)
        if self.provider == "azure-openai" and not url:
            resource, source = self.pick("resource_name", "AZURE_OPENAI_RESOURCE", "AZURE_OPENAI_RESOURCE_NAME")
            url = resource and f"https://{_host_label(resource, source)}.openai.azure.com"
        elif self.provider == "bedrock" and not url:
            region, source = self.region()
            url = f"https://bedrock-runtime.{_host_label(region, source)}.amazonaws.com"
        elif self.provider == "ollama":
            # OLLAMA_HOST is often a bare host, and other tools' settings end in the OpenAI-style path.
            url = url if "://" in url else f"http://{url}" + ("" if re.search(r":\d+", url) else ":11434")
            url = re.sub(r"/(v1|api)/?$", "", url)
        if not url:
            other = ", or AZURE_OPENAI_RESOURCE" if self.provider == "azure-openai" else ""
            raise AssayError(
                f"`{self.provider}` needs an address: set {variables[0]}{other}, or `baseUrl` in its settings"
            )
        if not re.match(r"(?i)https?://[^/]", url):
            raise AssayError(f"the base URL from {source} must start with http:// or https://")
        return Found(url, source)

    def region(self) -> Found:
        found = self.pick("region", "AWS_REGION", "AWS_DEFAULT_REGION")
        if not found.value:
            raise AssayError("`bedrock` needs a region: set AWS_REGION, or `region` in its settings")
        return found

    def deployment(self, embeds: bool) -> Found:
        if self.provider != "azure-openai":
            return Found(None, "default")
        if embeds:
            return self.pick("embedding_deployment_name", "AZURE_OPENAI_EMBEDDING_DEPLOYMENT")
        return self.pick("deployment_name", "AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME")

    def particulars(self, url: str) -> dict[str, Any]:
        """The `Model` fields that only some providers have, and the base URL as their protocol wants it."""
        if self.provider == "bedrock":
            return {"base_url": url, "region": self.region().value}
        if self.provider != "azure-openai":
            return {"base_url": url, "api_version": self.pick("api_version").value}
        version = self.pick("api_version", "AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION", default=_AZURE_API_VERSION)
        is_v1 = version.value == "v1" or re.search(r"/openai/v1/?$", url)
        return {"base_url": re.sub(r"/openai(/v1)?/?$", "", url), "api_version": None if is_v1 else version.value}

    def headers(self) -> tuple[tuple[str, str], ...]:
        headers = {name.lower(): value for name, value in self.pick("headers", default={}).value.items()}
        variables = ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID") if self.provider == "openai" else ()
        if organization := self.pick("organization", *variables).value:
            headers["openai-organization"] = organization
        return tuple(headers.items())


def refuse_unset(value: Any, what: str, source: str) -> None:
    if isinstance(value, str) and (unset := VARIABLE.search(value)):
        raise AssayError(
            f"{what} in {source} needs {unset[1]}; set it, or give a default as in ${{{unset[1]}:-default}}"
        )


def _host_label(name: str, source: str) -> str:
    """Anything more could point the URL, and the key, at another host."""
    if not re.fullmatch(r"[A-Za-z0-9-]+", name):
        raise AssayError(f"the name from {source} may hold only letters, digits and hyphens")
    return name
