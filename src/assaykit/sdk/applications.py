"""Turns a `target` block, `--target` or a Python object into something that a plan can call."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from assaykit.core.dialogue import turns_of
from assaykit.core.errors import AssayError
from assaykit.core.model import Model
from assaykit.core.settings import TargetBlock
from assaykit.core.suite import Case, Suite
from assaykit.core.variables import VARIABLE
from assaykit.detect.masking import MASK, names_a_secret
from assaykit.files.functions import load_attribute, module_file, source_digest
from assaykit.files.target import Located, find_target
from assaykit.sdk.project import Project, shortest
from assaykit.targets.apps import App, CommandTarget, FunctionTarget, HttpTarget, LangChainTarget
from assaykit.targets.apps.block import secrets_of
from assaykit.targets.apps.hosting import Hosted
from assaykit.targets.apps.langchain import is_a
from assaykit.targets.apps.template import texts_in

DEFAULT_TIMEOUT_MS = 60_000
_LARGEST_SCRIPT = 2**20
_PARAMETERS = {
    "temperature": "temperature",
    "max_tokens": "maxTokens",
    "seed": "seed",
    "schema": "responseSchema",
    "reasoning_effort": "reasoningEffort",
}


class Applications:
    """`given` is the run's own target, which replaces those in files: an object, or what `--target` takes."""

    def __init__(self, project: Project, given: Any) -> None:
        self._project = project
        self._given = given
        self._models: dict[Any, Model] = {}
        self.digests: dict[str, str] = {}
        self.secrets: set[str] = set()
        self.notices: list[str] = []

    def model(self, suite: Suite) -> Model:
        if self._given is None:
            assert suite.target
            file = Path(suite.file)
            return self._of_block(Located(suite.target, file), [file.parent, self._project.root])
        if None not in self._models:
            self._models[None] = self._given_model(suite)
        return self._models[None]

    def check(self, suite: Suite, cases: list[Case], model: Model) -> None:
        """Refuse a case that the application could not be sent whole, and say what else it will not get."""
        app: App = model.app
        for case in cases:
            for request in turns_of(case.request) if app.stateful else (case.request,):
                if refusal := app.refusal(request):
                    raise AssayError(f"{suite.file}: case `{case.id}`: {refusal}")
        if app.stateful and any(each.role == "assistant" for case in cases for each in case.request.messages):
            self.notices.append(f"{suite.file}: `assistant` turns are not sent: the target gives its own replies")
        unsent = [f"`{key}`" for field, key in _PARAMETERS.items() if getattr(cases[0].request, field) is not None]
        if unsent and not (isinstance(app, FunctionTarget) and app.takes_requests):
            self.notices.append(f"{suite.file}: {', '.join(unsent)} not sent: the target has its own settings")

    def _given_model(self, suite: Suite) -> Model:
        if not isinstance(self._given, str):
            app = _wrapped(self._given, {})
            function = app.function if isinstance(app, FunctionTarget) else self._given
            return self._registered(app, app.block, source_digest(function))
        if MASK in self._given:
            raise AssayError("the run's --target holds a credential, which was not stored; give --target again")
        found = find_target(self._given, shortest(self._project.root))
        nearby = [found.file.parent] if found.file else [Path.cwd(), Path(suite.file).parent]
        return self._of_block(found, [*nearby, self._project.root])

    def _of_block(self, found: Located, folders: list[Path]) -> Model:
        key = msgspec.json.encode(found.block), folders[0].resolve()
        if key not in self._models:
            try:
                app, code = self._built(found.block, folders)
            except AssayError as error:
                raise found.error(str(error)) from None
            self._models[key] = self._registered(app, found.block, code)
        return self._models[key]

    def _built(self, block: TargetBlock, folders: list[Path]) -> tuple[App, str]:
        """The application, and a digest of its code."""
        settings = {key: value for key, value in asdict(block).items() if value is not None}
        if block.url:
            settings["ca_file"] = block.ca_file and str(folders[0] / block.ca_file)
            return HttpTarget(**settings), ""
        if block.command:
            return CommandTarget(folder=folders[0], **settings), ""
        reference = str(block.function)
        value = load_attribute(reference, folders)
        app = _wrapped(value, settings)
        if isinstance(app, Hosted):
            app.own_loop = True
        return app, source_digest(value) + _file_digest(module_file(reference, folders))

    def _registered(self, app: App, block: TargetBlock, code: str) -> Model:
        block = block.over(app.block)
        if isinstance(app, CommandTarget):
            code += "".join(_file_digest(app.folder / word) for word in (app.block.command or ())[:2])
        model = Model(
            provider=app.kind,
            name=app.name,
            base_url=app.endpoint,
            timeout_s=(block.timeout or DEFAULT_TIMEOUT_MS) / 1000,
            retries=app.default_retries if block.retries is None else block.retries,
            app=app,
            most_calls=block.concurrency,
        )
        self.secrets |= secrets_of(app.block)
        earlier = self.digests.get(model.label, "")
        self.digests[model.label] = hashlib.sha256((earlier + code).encode() + _identity(app.block)).hexdigest()
        return model


def _wrapped(value: Any, settings: dict[str, Any]) -> App:
    if isinstance(value, App):
        return value
    if is_a(value, "langchain_core", "Runnable"):
        return LangChainTarget(value, **settings)
    if is_a(value, "langgraph", "StateGraph"):
        raise AssayError("the graph is not compiled; name what its `compile()` returns")
    if not callable(value) or isinstance(value, type):
        found = "a class" if isinstance(value, type) else f"a {type(value).__name__}"
        raise AssayError(f"the target is {found}; it must be a function, a callable object or a LangChain runnable")
    return FunctionTarget(value, **settings)


def _identity(block: TargetBlock) -> bytes:
    """What decides the answers. Limits and credentials may change before a run is resumed."""
    headers = {name: value for name, value in (block.headers or {}).items() if not names_a_secret(name)}
    texts = texts_in([block.body, block.command, block.input])
    variables = [
        os.environ.get(name) for text in texts for name, _ in VARIABLE.findall(text) if not names_a_secret(name)
    ]
    kept = replace(block, headers=headers, concurrency=None, timeout=None, retries=None, ca_file=None)
    return msgspec.json.encode([kept, variables], enc_hook=lambda value: type(value).__name__)


def _file_digest(file: Path | None) -> str:
    try:
        small = file and file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT
        return hashlib.sha256(file.read_bytes()).hexdigest() if file and small else ""
    except OSError:  # an argument that is no file's name
        return ""
