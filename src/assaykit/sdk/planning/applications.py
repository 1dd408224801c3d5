"""Turns a `target` block, `--target` or a Python object into something that a plan can call."""

import hashlib
import itertools
import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from assaykit.core.check import Given
from assaykit.core.conversation import Message, Request
from assaykit.core.dialogue import turns_of
from assaykit.core.errors import AssayError
from assaykit.core.model import Model, Rates
from assaykit.core.plan import Cast
from assaykit.core.script import Driver
from assaykit.core.settings import TargetBlock
from assaykit.core.suite import Case, Suite
from assaykit.core.variables import VARIABLE
from assaykit.detect.masking import MASK, names_a_secret
from assaykit.files.functions import load_attribute, module_file, source_digest
from assaykit.files.target import Located, find_target
from assaykit.sdk.planning.lending import is_generator, lent_model
from assaykit.sdk.planning.models import Resolver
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


class _Absent:
    """Stands where a target would, for a case whose script has every answer or the function that gives it."""

    stateful = False


class Applications:
    def __init__(self, project: Project, resolver: Resolver) -> None:
        self._project = project
        self._resolver = resolver
        self._models: dict[Any, Model] = {}
        self.digests: dict[str, str] = {}
        self.secrets: set[str] = set()
        self.notices: list[str] = []

    def model(self, suite: Suite, given: Any) -> Model:
        """`given` is the run's own target, which replaces those in files: an object, or what `--target` takes."""
        if given is None:
            assert suite.target
            file = Path(suite.file)
            return self._of_block(Located(suite.target, file), [file.parent, self._project.root])
        if not isinstance(given, str):
            return self.of_object(given)
        if given not in self._models:
            if MASK in given:
                remedy = "give it again, as in `akit run --resume RUN --target TARGET`"
                raise AssayError(f"the run's target holds a credential, which was not stored; {remedy}")
            found = find_target(given, shortest(self._project.root))
            nearby = [found.file.parent] if found.file else [Path.cwd(), Path(suite.file).parent]
            self._models[given] = self._of_block(found, [*nearby, self._project.root])
        return self._models[given]

    def of_object(self, value: Any) -> Model:
        if is_generator(value):
            return self.of_helper(value, embeds=False)
        if (key := Given(value)) not in self._models:
            app = _wrapped(value, {})
            function = app.function if isinstance(app, FunctionTarget) else value
            self._models[key] = self._registered(app, app.block, source_digest(function))
        return self._models[key]

    def of_helper(self, value: Any, embeds: bool) -> Model:
        """A judge, a simulated user or an embedding model that was given as an object."""
        if (key := (Given(value), embeds)) not in self._models:
            is_lent = hasattr(value, "embed") if embeds else is_generator(value)
            self._models[key] = lent_model(value, embeds, self._resolver) if is_lent else self.of_object(value)
        return self._models[key]

    def absent(self, function: str | None) -> Model:
        if (key := ("absent", function)) not in self._models:
            self._models[key] = Model(
                provider="function" if function else "recorded",
                name=function or "output",
                timeout_s=DEFAULT_TIMEOUT_MS / 1000,
                retries=0,
                price=self._resolver.price("function", function) if function else (Rates(0, 0, 0, 0),),
                app=_Absent(),
            )
        return self._models[key]

    def check(self, suite: Suite, casts: list[Cast]) -> None:
        """Refuse a case that its application could not be sent whole, and say what else that will not get."""
        for case, cast in zip(suite.examples, casts, strict=True):
            if not isinstance(app := cast.model.app, App):
                continue
            whole = _fullest_request(case)
            for request in turns_of(whole) if app.stateful else (whole,):
                if refusal := app.refusal(request):
                    raise AssayError(f"{suite.file}: case `{case.id}`: {refusal}")
            moves = case.script.moves if case.script and app.stateful else []
            if any(not before.calls_target and after.calls_target for before, after in itertools.pairwise(moves)):
                raise AssayError(
                    f"{suite.file}: case `{case.id}`: the target keeps its own history, so it cannot go on from a "
                    "recorded turn; remove that turn's `output`"
                )
            if app.stateful and not case.script and any(each.role == "assistant" for each in whole.messages):
                self._note(f"{suite.file}: `assistant` turns are not sent: the target gives its own replies")
            unsent = [f"`{key}`" for field, key in _PARAMETERS.items() if getattr(whole, field) is not None]
            if unsent and not (isinstance(app, FunctionTarget) and app.takes_requests):
                self._note(f"{suite.file}: {', '.join(unsent)} not sent: the target has its own settings")

    def _note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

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
            price=self._resolver.price(app.kind, app.name),
            app=app,
            most_calls=block.concurrency,
        )
        self.secrets |= secrets_of(app.block)
        earlier = self.digests.get(model.label, "")
        self.digests[model.label] = hashlib.sha256((earlier + code).encode() + _identity(app.block)).hexdigest()
        return model


def _fullest_request(case: Case) -> Request:
    """Like the last that a case sends, but for its texts."""
    if not case.script:
        return case.request
    messages = list(case.request.messages)
    for move in case.script.moves:
        turns = min(2, move.inputs.most_turns) if isinstance(move.inputs, Driver) else 1
        messages += move.messages or [Message("user", "")] * turns
    return replace(case.request, messages=tuple(messages))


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
