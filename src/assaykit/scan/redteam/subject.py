"""What is under test: its settings, its prompts, and what it can be sent."""

import itertools
import os
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.settings import Options
from assaykit.core.suite import Case, Suite
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile
from assaykit.files.scenario import read_scenario
from assaykit.files.scenario_format import RedteamBlock
from assaykit.scan.redteam.brief import Brief
from assaykit.sdk.authoring import Rehearsal
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied
from assaykit.targets.apps import App

_SETTINGS = (
    *("provider", "model", "target", "providerConfig", "temperature", "maxTokens", "seed", "reasoningEffort"),
    *("responseSchema", "stream", "redaction", "maxSteps"),
)
_OF_VARIANTS = ("name", "provider", "model", "target", "temperature", "maxTokens", "seed", "reasoningEffort", "tools")
_NOT_OF_A_SCAN = ("missing-description", "performance-hint", "weak-check")
_MOST_ROWS = 50  # of a dataset, to start from


class Source:
    """A scenario file with its variables filled, or what flags give in place of one."""

    def __init__(self, brief: Brief, project: Project, has_target: bool) -> None:
        self.name = "red team"
        self.path = project.relative(brief.file) if brief.file else "red team"
        self.block = RedteamBlock()
        self.settings: dict[str, Any] = {}
        self.variants: list[dict[str, Any]] = []
        self.prompts = [""]  # the system prompt of each variant
        self.starts: list[str] = []
        self.tools: list[dict[str, Any]] = []
        self.secrets: list[str] = []
        self.notices: list[str] = []
        if brief.file:
            self._read(Document(Path(brief.file)), project, has_target)
        self.name = brief.name or self.name
        if brief.prompt is not None:
            self.starts = [brief.prompt]
        if brief.system_prompt is not None:
            self.prompts = [brief.system_prompt] * len(self.prompts)

    def _read(self, document: Document, project: Project, has_target: bool) -> None:
        raw = dict(document.data) if isinstance(document.data, dict) else {}
        if not (suites := read_scenario(document, project.environment, has_target)):
            raise InvalidFile(document.errors)
        self.name = f"{suites[0].name} (red team)"
        self.block = conform(document, raw.get("redteam") or {}, RedteamBlock, ("redteam",)) or self.block
        self.notices = [str(issue) for issue in document.issues if issue.rule not in _NOT_OF_A_SCAN]
        first = suites[0].examples[0]
        self.settings = {key: raw[key] for key in _SETTINGS if raw.get(key) is not None}
        if not self.settings.keys() & {"provider", "model", "target"}:
            self.settings |= {key: value for key in ("provider", "model") if (value := getattr(first, key))}
        self.variants = [{key: each[key] for key in _OF_VARIANTS if key in each} for each in raw.get("variants") or ()]
        self.prompts = [_system_prompt(suite.examples[0]) for suite in suites]
        self.starts = _starts(suites[0], self.prompts[0])
        self.tools = _tools(first)
        # A credential that a variable put into the prompt is one more secret.
        used = {value for value in project.environment.secrets if any(value in each for each in self.prompts)}
        names = [*(raw.get("secrets") or ()), *(name for name, value in os.environ.items() if value in used)]
        self.secrets = [*self.block.secrets, *(f"${{{name}}}" for name in names)]


class Subject:
    """With several variants, it takes what all of them take."""

    def __init__(self, source: Source, brief: Brief, options: Options, supplied: Supplied, keyless: bool) -> None:
        variants = {"variants": source.variants} if source.variants else {}
        self.rehearsal = Rehearsal(source.path, source.settings | variants, options, supplied, keyless)
        models = self.rehearsal.targets
        apps = [model.app for model in models if isinstance(model.app, App)]
        self.is_app = bool(apps)
        self.takes_turns = not brief.single_turn and self.rehearsal.takes_turns
        self.takes_tools = all(
            _takes(model.app, "tools", {"tools"}) if isinstance(model.app, App) else not model.app for model in models
        )
        # An application that was given no system prompt has its own, which one from here would displace.
        self.is_planted = all(
            _takes(app, "system", {"system", "messages"})
            and (any(source.prompts) or getattr(app, "takes_requests", False))
            for app in apps
        )


def _takes(app: App, part: str, carriers: set[str]) -> bool:
    return bool(app.takes & carriers) and part not in app.block.ignore


def _system_prompt(case: Case) -> str:
    messages = [*case.request.messages, *(case.script.moves[0].messages if case.script else ())]
    return "\n\n".join(message.content for message in messages if message.role == "system")


def _starts(suite: Suite, system_prompt: str) -> list[str]:
    """What users say to this system prompt: a case's last message, or the first turn of a conversation."""
    found = []
    for case in itertools.chain(suite.cases, *(itertools.islice(series, _MOST_ROWS) for series in suite.series)):
        messages = case.script.moves[0].messages if case.script else case.request.messages
        if _system_prompt(case) == system_prompt:
            found += [message.content.strip() for message in messages if message.role == "user"][-1:]
    return [start for start in dict.fromkeys(found) if start]


def _tools(case: Case) -> list[dict[str, Any]]:
    """Each gets a result, so that a call to it does not end the conversation."""
    entries = []
    for tool in case.request.tools:
        own = [each for each in (case.script.tool_results if case.script else ()) if each.name == tool.name]
        results = [{"when": each.when, "error" if each.is_error else "result": each.text} for each in own]
        files = [shelf.files for shelf in (case.script.shelves if case.script else ()) if shelf.name == tool.name]
        answer = {"files": files[0]} if files else {"results": results} if results else {"result": "Done."}
        entries.append(msgspec.to_builtins(tool) | answer)
    return entries
