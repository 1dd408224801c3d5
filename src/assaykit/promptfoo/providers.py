"""A config's `providers`, as models and HTTP targets. A credential becomes a reference to a variable."""

import re
from typing import Any, NamedTuple

from assaykit.core.variables import VARIABLE
from assaykit.detect.masking import names_a_secret
from assaykit.promptfoo.source import Lost, Node, is_code
from assaykit.targets.providers import PROVIDERS

_VENDORS = {"azure": "azure-openai", "azureopenai": "azure-openai", "google": "gemini", "togetherai": "together"}
_CHAT = ("chat", "messages", "responses", "converse")
_OTHER_APIS = re.compile(
    r"(completion|embeddings?|image|video|audio|speech|assistant|agents?|realtime|moderation|transcription|live|kb"
    r"|codex[\w-]*|claude-[\w-]*(sdk|code)|chatkit|foundry-agent|(text|token)-\w+|feature-extraction|sentence-\w+)(:|$)"
)
_PARAMETERS = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"), "maxTokens"),
    "num_predict": "maxTokens",
    "temperature": "temperature",
    "seed": "seed",
    "reasoning_effort": "reasoningEffort",
}
_CONNECTION = {
    "apiBaseUrl": "baseUrl",
    "organization": "organization",
    "apiVersion": "apiVersion",
    "region": "region",
    "maxRetries": "maxRetries",
}
_IDLE = ("omitDefaults", "isReasoningModel", "cache_control", "showThinking", "apiKeyRequired")
_PUBLIC_HEADERS = re.compile(r"(?i)content-type|accept.*|user-agent|.*version|.*-beta")
_ENV = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_PATH = re.compile(r"json\.([\w$]+(?:\.[\w$]+|\[\d+\])*)")


class Provider(NamedTuple):
    node: Node
    entry: dict[str, Any]  # as a variant has it; empty for `echo`
    connection: dict[str, Any]

    @property
    def vendor(self) -> str:
        return str(self.entry.get("model", "")).partition(":")[0]


class Providers:
    def __init__(self, config: Node) -> None:
        self._config = config
        self.losses: list[Lost] = []
        self.notes: list[Lost] = []
        self._secrets: dict[str, list[str]] = {}
        self._found: list[Provider] = []
        for entry in (config["providers"] or config["targets"]).items():
            try:
                for each in entry.loaded().items() if not is_code(str(entry.value)) else [entry]:
                    self._found.append(self._provider(each))
            except Lost as lost:
                self.losses.append(lost)
        self.echoes = bool(self._found) and not any(each.entry for each in self._found)

    def settings(self) -> dict[str, Any]:
        """The keys of a scenario file that say what is tested."""
        if self.echoes:
            return {}
        models = [each for each in self._found if each.vendor]
        alike = all((each.vendor, each.connection) == (models[0].vendor, models[0].connection) for each in models)
        shared = {"provider": models[0].vendor, "providerConfig": models[0].connection} if models and alike else {}
        shared = shared if shared.get("providerConfig") else {}
        entries = []
        for each in self._found:
            if not each.entry:
                self.losses.append(Lost(each.node, "`echo` cannot stand beside other providers; import it alone"))
            elif each.connection and not shared:
                why = "this provider has connection settings of its own; put them under `providers` in assaykit.yaml"
                self.losses.append(Lost(each.node, f"{why}, and add `model: {each.entry['model']}` as a variant"))
            else:
                model = {"model": each.entry["model"].partition(":")[2]} if shared and each.vendor else {}
                entries.append(each.entry | model)
        if not entries:  # so that no default model is tested in its place
            return {"target": "TODO:name_your_function"} if self.losses else {}
        if len(entries) == 1:
            return shared | {key: value for key, value in entries[0].items() if key != "name"}
        names = [entry.get("name") or entry.get("model") or "endpoint" for entry in entries]
        for at, (name, entry) in enumerate(zip(names, entries, strict=True)):
            if names.count(name) > 1 or ("target" in entry and "name" not in entry):
                entries[at] = {"name": ""} | entry | {"name": f"{name} {at + 1}"}
        return shared | {"variants": entries}

    def grader(self, node: Node, kind: str) -> str | None:
        """The name of a judge, or with the `kind` "embedding" of an embedding model."""
        if isinstance(node.value, dict) and node.value.keys() & {"text", "embedding"}:
            node = node[kind]
        if not node:
            return None
        name, fields = _named(node.loaded())
        if extra := fields["config"].fields().keys() - _PARAMETERS.keys() - {"apiKey", *_IDLE}:
            raise Lost(node, f"its grader's `{min(extra)}` is not applied; set that up in assaykit.yaml")
        return _model(node, re.sub(":embeddings?:", ":", name)) if ("embed" in name) == (kind == "embedding") else None

    def usual_embedder(self, node: Node) -> str:
        """promptfoo's depends on which keys are set, and is known only where OpenAI's must be."""
        if not any(each.vendor == "openai" and not each.connection for each in self._found):
            raise Lost(node, "its threshold holds for one embedding model; name that as its `provider`")
        return "openai:text-embedding-3-large"

    def _provider(self, node: Node) -> Provider:
        name, fields = _named(node)
        config = {key: value for key, value in fields["config"].loaded().fields().items() if key not in _IDLE}
        entry: dict[str, Any] = {"name": str(fields["label"].value)} if fields["label"] else {}
        connection: dict[str, Any] = {}
        if re.match(r"https?(://|$)", name):
            entry["target"] = self._endpoint(node, name, config)
        elif name == "echo":
            entry = {}
        else:
            entry["model"] = _model(node, name)
            entry |= {_PARAMETERS[key]: config.pop(key).value for key in list(config) if key in _PARAMETERS}
            connection = self._connection(entry["model"].partition(":")[0], config)
            connection |= {"protocol": "responses"} if name.startswith("openai:responses:") else {}
        self.losses += [
            Lost(value, f"the setting `{key}` of {_shown(name)} is not sent") for key, value in config.items()
        ]
        for key, value in fields.fields().items():
            if key == "transform":
                self.losses.append(Lost(value, "the provider's `transform` is code, so checks see the plain reply"))
            elif key not in ("id", "label", "config", "delay"):
                self.losses.append(Lost(value, f"`{key}` of {_shown(name)} is not applied"))
        return Provider(node, entry, connection)

    def _connection(self, vendor: str, config: dict[str, Node]) -> dict[str, Any]:
        found = {_CONNECTION[key]: self._setting(config.pop(key), key) for key in list(config) if key in _CONNECTION}
        if host := config.pop("apiHost", None):
            url = str(self._setting(host, "apiHost"))
            found["baseUrl"] = (url if "://" in url else f"https://{url}") + ("/v1" if vendor == "openai" else "")
        for name, value in self._config["env"].fields().items():
            if name.startswith(vendor.upper().partition("-")[0]) and name.endswith(("_URL", "_HOST", "_ENDPOINT")):
                if not name.endswith("_BASE_URL"):
                    raise Lost(value, f"`{name}` is not read; give the address as the provider's `apiBaseUrl`")
                found.setdefault("baseUrl", self._setting(value, name))
        if variable := config.pop("apiKeyEnvar", None):
            found["apiKey"] = "${" + variable.text() + "}"
        if key := config.pop("apiKey", None):
            usual = next(iter(PROVIDERS[vendor].keys), "API_KEY")
            # The vendor's own key must not go to another server.
            reference = self._secret(key, "PROVIDER_API_KEY" if "baseUrl" in found else usual)
            found |= {} if reference == "${" + usual + "}" else {"apiKey": reference}
        if headers := config.pop("headers", None):
            found["headers"] = self._headers(headers)
        return found

    def _endpoint(self, node: Node, name: str, config: dict[str, Node]) -> dict[str, Any]:
        def take(key: str) -> Node:
            return config.pop(key, node.holding(None))

        url = take("url") or node.holding(name)
        reply, method, headers, body = (
            (take("transformResponse") or take("responseParser")),
            *map(take, ("method", "headers", "body")),
        )
        config.pop("maxRetries", None)
        if config or "://" not in url.text():
            key = next(iter(config), "url")
            raise Lost(config.get(key, node), f"the endpoint's `{key}` has no translation; write a `target` for it")
        path = _PATH.fullmatch(reply.text().strip()) if reply else None
        if reply and not path:
            raise Lost(reply, "the endpoint's reply is read by code; write a `target` with the path as its `reply`")
        target = {"url": self._setting(url, "url"), "method": method.text().upper() if method else "GET"}
        target |= {"headers": self._headers(headers)} if headers else {}
        target |= {"body": self._setting(body.loaded(), "body")} if body else {}
        return target | {"reply": path[1] if path else "$"}

    def _headers(self, headers: Node) -> dict[str, str]:
        return {
            name: str(self._setting(value, "")) if _PUBLIC_HEADERS.fullmatch(name) else self._secret(value, name)
            for name, value in headers.fields().items()
        }

    def _setting(self, node: Node, name: str) -> Any:
        if isinstance(node.value, dict):
            return {key: self._setting(node.holding(value), key) for key, value in node.data().items()}
        if isinstance(node.value, list):
            return [self._setting(item, name) for item in node.items()]
        if node and names_a_secret(name):
            return self._secret(node, name)
        if not isinstance(node.value, str):
            return node.value
        if reference := VARIABLE.search(node.value):
            raise Lost(
                node, f"promptfoo sends `{reference[0]}` as typed; for its value write {{{{ env.{reference[1]} }}}}"
            )
        text = re.sub(r"\{\{\s*prompt\s*(\|\s*urlencode\s*)?\}\}", "{{prompt}}", _ENV.sub(r"${\1}", node.value))
        if code := re.search(r"\{\{(?!prompt\}\})[^\n}]*\}*|\{%", text):
            raise Lost(node, f"a target gets the prompt, and not `{code[0]}`; write a `target` for it")
        if name == "body" and text.lstrip().startswith(("{", "[")):
            raise Lost(node, "the endpoint's `body` is JSON as text; write it as keys and values")

        def hidden(found: re.Match[str]) -> str:
            is_secret = names_a_secret(found[1]) or found[1].lower() in ("sig", "signature", "code")
            return f"{found[1]}={self._secret(node.holding(found[2]), found[1])}" if is_secret else found[0]

        text = re.sub(r"(?<=://)[^/\s]+(?=@)", lambda found: self._secret(node.holding(found[0]), "URL_AUTH"), text)
        return re.sub(r"(?<![\w-])([\w-]+)=([^&#\s]+)", hidden, text)

    def _secret(self, node: Node, name: str) -> str:
        text = _ENV.sub(r"${\1}", str(node.value))
        scheme = "".join(re.findall(r"(?i)^(?:bearer|basic|token) ", text))
        if re.fullmatch(r"\$\{\w+\}", text.removeprefix(scheme)):
            return text
        if "{{" in text:
            raise Lost(node, f"`{name}` is a template, which a target cannot fill; write a `target` for it")
        variable = name if name.isupper() and "_" in name else "APP_" + re.sub(r"(?a)\W+", "_", name).upper()
        values = self._secrets.setdefault(variable, [])
        values += [] if text in values else [text]
        variable += f"_{values.index(text) + 1}" if values.index(text) else ""  # each server gets only its own
        self.notes.append(Lost(node, f"this value may be a secret, so it was not copied; set {variable} in .env"))
        return scheme + "${" + variable + "}"


def _named(node: Node) -> tuple[str, Node]:
    """A provider's id and its other keys."""
    if isinstance(node.value, str):
        return node.value, node.holding({})
    if len(fields := node.fields()) == 1 and "id" not in fields:
        return next(iter(fields.items()))
    return node["id"].text(), node


def _model(node: Node, name: str) -> str:
    vendor, _, model = _ENV.sub(r"${\1}", name).partition(":")
    vendor, (api, _, rest) = _VENDORS.get(vendor, vendor), model.partition(":")
    if is_code(name) or vendor in ("file", "python", "golang", "ruby"):
        raise Lost(node, f"the provider {_shown(name)} is code; name it as a function or a command under `target`")
    is_chat = not _OTHER_APIS.match(model) or (vendor, api) == ("ollama", "completion")
    model = rest if api in (*_CHAT, "completion") else model
    if vendor not in PROVIDERS or vendor in ("local", "custom") or not is_chat or not model:
        raise Lost(node, f"the provider {_shown(name)} has no equivalent; `akit providers` lists those there are")
    return f"{vendor}:{model}"


def _shown(name: str) -> str:
    """Without a URL or a command's arguments, which may hold a credential."""
    return "`" + re.sub(r"(?<!file)://.*|(?<=\S{6}) .*", "…", name, flags=re.DOTALL) + "`"
