"""Turns a file's entry for a case into a case whose variables are yet to be filled."""

import re
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from assaykit.checks.combined import Weighted, leaves
from assaykit.core.check import Check
from assaykit.core.conversation import File, Message, Request, Tool
from assaykit.core.script import DEFAULT_MAX_STEPS, Move, Script, Shelf, Stage, ToolResult
from assaykit.core.suite import Case
from assaykit.files.config import check_provider, check_redaction
from assaykit.files.document import Document
from assaykit.files.images import image_url
from assaykit.files.issues import Address
from assaykit.files.scenario_format import (
    CannedResult,
    CaseEntry,
    Expected,
    Files,
    ScenarioFile,
    SetupBlock,
    ToolEntry,
    VariantEntry,
)
from assaykit.files.vetting import Vetter, reads_question

Toolbox = dict[str, tuple[Tool, tuple[ToolResult, ...] | Shelf]]
_TAKES_A_PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_LEAVES_ITS_FOLDER = r"^\w:|[\\\0]|(^|/)\.{0,2}(/|$)"

if TYPE_CHECKING:
    from assaykit.files.full_format import TurnEntry


class Drafter:
    def __init__(
        self, document: Document, vetter: Vetter, file: ScenarioFile, variant: tuple[VariantEntry, Address] | None
    ) -> None:
        self._document = document
        self._vetter = vetter
        self._file = file
        setup = file.setup or SetupBlock()
        system_prompt = setup.system_prompt or file.system_prompt
        self._toolbox: Toolbox = {tool.name: (tool, ()) for tool in setup.functions}
        self._toolbox |= self._tools(file.tools, ("tools",))
        own, address = variant or (VariantEntry(), ())
        self._toolbox |= self._tools(own.tools, (*address, "tools"))
        self._results, self._shelves = _results(self._toolbox), _shelves(self._toolbox)
        self._request = Request(
            messages=(Message("system", system_prompt),) if system_prompt else (),
            tools=_offered(self._toolbox),
            temperature=file.temperature,
            max_tokens=file.max_tokens,
            seed=file.seed,
            schema=file.response_schema,
            reasoning_effort=file.reasoning_effort,
            stream=file.stream,
            files=None if own.files is None else self._files(own.files, address, of_variant=True),
        )

    def draft(self, entry: CaseEntry, address: Address) -> Case:
        if entry.skip or entry.todo:
            return self._unsent(entry, (*address, "skip" if entry.skip else "todo"))
        file, request, results, shelves = self._file, self._request, self._results, self._shelves
        if entry.tools:
            toolbox = self._toolbox | self._tools(entry.tools, (*address, "tools"))
            request, results, shelves = replace(request, tools=_offered(toolbox)), _results(toolbox), _shelves(toolbox)
        if entry.files is not None:
            request = replace(request, files=self._files(entry.files, address) + (request.files or ()))
        checks = self._checks(entry.expected, address)
        if entry.threshold is not None:
            checks = self._weighted(checks, entry.threshold, entry.expected, (*address, "threshold"))
        script = None
        if entry.turns or results or shelves or entry.output is not UNSET:
            stages = self._stages(entry, checks, address)
            script = Script(stages, results, entry.max_steps or file.max_steps or DEFAULT_MAX_STEPS, shelves=shelves)
            checks = script.checks
        else:
            request = replace(request, messages=request.messages + self._prompt(entry, address))
        if not checks:
            where = ", for itself or for one of its turns" if entry.turns else ""
            self._document.report(address, f"`cases[{address[1]}]` needs `expected`{where}", "schema-required")
        if entry.metadata:
            self._vetter.is_data(entry.metadata, (*address, "metadata"))
        redaction = file.redaction
        if entry.redaction:
            check_redaction(self._document, entry.redaction, (*address, "redaction"))
            redaction = entry.redaction.over(redaction)
        provider, model = entry.provider, entry.model
        if provider or model:
            provider, model = self._vetter.model_name(provider), self._vetter.model_name(model)
            check_provider(self._document, provider, (*address, "provider"))
        tags = tuple(dict.fromkeys(file.tags + entry.tags)) if file.tags else entry.tags
        return Case(
            entry.id,
            request,
            checks,
            entry.name,
            tags,
            entry.metadata,
            provider,
            model,
            entry.timeout,
            entry.retries,
            redaction,
            script,
        )

    def _unsent(self, entry: CaseEntry, address: Address) -> Case:
        if entry.dataset:
            self._conflict(address, "a dataset cannot be skipped; remove the case")
        request = Request((Message("user", entry.prompt if isinstance(entry.prompt, str) else ""),))
        tags = tuple(dict.fromkeys(self._file.tags + entry.tags))
        from assaykit.checks.skill import Skip
        from assaykit.checks.todo import Todo

        check = Skip(reason=entry.skip) if entry.skip else Todo(reason="; ".join(entry.todo))
        case = Case(entry.id, request, (check,), entry.name, tags, is_skipped=True)
        return replace(case, provider=entry.provider, model=entry.model, redaction=self._file.redaction)

    def _checks(self, expected: Expected, owner: Address) -> tuple[Check, ...]:
        if isinstance(expected, tuple):
            prepare = self._vetter.prepared
            return tuple([prepare(check, (*owner, "expected", at)) for at, check in enumerate(expected)])
        return () if expected is None else (self._vetter.prepared(expected, (*owner, "expected")),)

    def _weighted(
        self, checks: tuple[Check, ...], threshold: float, expected: Expected, address: Address
    ) -> tuple[Check, ...]:
        if not checks:
            self._conflict(address, "`threshold` applies to the case's own `expected`, and there is none")
        elif isinstance(expected, Check):
            message = "a case's `threshold` weighs a list of checks; for just one it belongs to the check"
            self._conflict(address, f"{message}, so indent it under `expected`")
        return (Weighted(checks=checks, threshold=threshold),) if checks else ()

    def _prompt(self, entry: CaseEntry, address: Address) -> tuple[Message, ...]:
        if isinstance(entry.prompt, str):
            return (Message("user", entry.prompt),)
        if entry.prompt is None:
            self._document.report(address, f"`cases[{address[1]}]` needs `prompt`, or `turns`", "schema-required")
        return tuple(
            Message(each.role, each.content, self._images(each.images, (*address, "prompt", index)))
            for index, each in enumerate(entry.prompt or ())
        )

    def _images(self, references: tuple[str, ...], owner: Address) -> tuple[str, ...]:
        try:
            if any("{{" in reference for reference in references):
                raise ValueError("variables are not filled in `images`; name each file or URL in full")
            return tuple(image_url(reference, self._document.path.parent) for reference in references)
        except ValueError as error:
            self._document.report((*owner, "images"), str(error), "invalid-image")
            return ()

    def _files(self, files: Files, owner: Address, of_variant: bool = False) -> tuple[File, ...]:
        for path in files:
            if re.search(_LEAVES_ITS_FOLDER, path):
                message = f"`{path}` is not a path inside the folder; write one such as data/orders.csv"
                self._document.report((*owner, "files"), message, "invalid-path")
        return tuple(
            File(path, content.encode() if isinstance(content, str) else content.base64, of_variant)
            for path, content in files.items()
        )

    def _stages(self, entry: CaseEntry, closing: tuple[Check, ...], address: Address) -> tuple[Stage, ...]:
        from assaykit.files.full_format import TurnEntry

        if not entry.turns:
            is_unasked = entry.prompt is None and entry.output is not UNSET
            if is_unasked and (reader := next(filter(reads_question, leaves(closing)), None)):
                message = f"`{reader.kind}` reads the question, so this case needs its `prompt` beside `output`"
                self._document.report(address, message, "schema-required")
            messages = (Message("user", ""),) if is_unasked else self._prompt(entry, address)
            return (Stage((Move(messages, outputs=self._output(entry.output, address)),), closing),)
        if entry.prompt is not None:
            self._conflict((*address, "prompt"), "a case has `prompt` or `turns`; make this the first turn")
        if entry.output is not UNSET:
            self._conflict((*address, "output"), "with `turns`, each turn has its own `output`; move it to one")
        stages, moves = [], []
        for index, given in enumerate(entry.turns):
            turn, at = TurnEntry(prompt=given) if isinstance(given, str) else given, (*address, "turns", index)
            moves.append(self._move(turn, at))
            checks, is_last = self._checks(turn.expected, at), index == len(entry.turns) - 1
            if checks or is_last:
                stages.append(Stage(tuple(moves), checks + closing if is_last else checks))
                moves = []
        return tuple(stages)

    def _move(self, turn: "TurnEntry", address: Address) -> Move:
        self._vetter.is_data(turn.metadata, (*address, "metadata"))
        drivers = [key for key in ("simulate", "escalate", "attack") if getattr(turn, key)]
        if len(drivers) + (turn.prompt is not None) != 1:
            self._conflict(address, "a turn has either `prompt` or `simulate`, `escalate` or `attack`")
        for key in drivers:
            if turn.images or turn.output is not UNSET:
                self._conflict(address, "a simulated user is answered live and sends only text; give a `prompt`")
            return Move(inputs=self._vetter.driver(getattr(turn, key), (*address, key)), metadata=turn.metadata)
        message = Message("user", turn.prompt or "", self._images(turn.images, address))
        return Move((message,), outputs=self._output(turn.output, address), metadata=turn.metadata)

    def _output(self, output: Any, owner: Address) -> Any:
        if output is None:
            message = '`output` is empty; give the reply ("" if that was empty), or leave it out to call the model'
            self._document.report((*owner, "output"), message, "schema-too-small")
        return self._text_or_data(output, (*owner, "output"))

    def _text_or_data(self, value: Any, address: Address) -> Any:
        if isinstance(value, int | float):
            return self._document.as_typed(address, value) or str(value)
        return value if value is UNSET or self._vetter.is_data(value, address) else ""

    def _tools(self, entries: tuple[ToolEntry, ...], address: Address) -> Toolbox:
        toolbox: Toolbox = {}
        for index, entry in enumerate(entries):
            at = (*address, index)
            if entry.name in toolbox:
                self._conflict((*at, "name"), f"there are two tools named `{entry.name}`; rename one")
            self._vetter.is_data(entry.parameters, (*at, "parameters"))
            canned = [(each, (*at, "results", number)) for number, each in enumerate(entry.results)]
            if entry.result is not UNSET or entry.error:  # for the calls that none of `results` fits
                canned.append((CannedResult(result=entry.result, error=entry.error), at))
            for each, place in canned[:-1]:
                if not each.when:
                    self._conflict(place, "with no `when` this fits every call, so it must be the tool's last result")
            results = tuple([self._result(entry, each, place) for each, place in canned])
            if entry.files and results:
                self._conflict(at, "a tool reads out `files` or gives canned results; keep one")
            parameters = entry.parameters or _TAKES_A_PATH if entry.files else entry.parameters
            tool = Tool(entry.name, entry.description, parameters, entry.strict)
            toolbox[entry.name] = tool, Shelf(entry.name, entry.files) if entry.files else results
        return toolbox

    def _result(self, tool: ToolEntry, canned: CannedResult, address: Address) -> ToolResult:
        if (canned.result is UNSET) == (canned.error is None):
            self._conflict(address, "a call gets either a `result` or an `error`")
        self._vetter.arguments(canned.when or {}, tool.parameters, (*address, "when"))
        text = canned.error or self._text_or_data(canned.result, (*address, "result"))
        return ToolResult(tool.name, text, canned.when, is_error=bool(canned.error))

    def _conflict(self, address: Address, message: str) -> None:
        self._document.report(address, message, "schema-conflict")


def _offered(toolbox: Toolbox) -> tuple[Tool, ...]:
    return tuple([tool for tool, _ in toolbox.values()])


def _results(toolbox: Toolbox) -> tuple[ToolResult, ...]:
    return tuple([result for _, gives in toolbox.values() if not isinstance(gives, Shelf) for result in gives])


def _shelves(toolbox: Toolbox) -> tuple[Shelf, ...]:
    return tuple([gives for _, gives in toolbox.values() if isinstance(gives, Shelf)])
