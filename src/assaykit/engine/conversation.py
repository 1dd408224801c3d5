"""Plays a script once: each turn is answered live, and each stage is checked before the next begins."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from assaykit.checks.grading import grade, grade_broken, is_ended
from assaykit.core.conversation import Message, Reply
from assaykit.core.errors import CallError, Halt, Unusable
from assaykit.core.model import flat_cost
from assaykit.core.results import Verdict
from assaykit.core.script import Answerer, Driver, Move, Script
from assaykit.core.trace import Interaction, Trace, Turn
from assaykit.core.usercode import described
from assaykit.core.values import as_text, snapshot
from assaykit.engine.shelves import inlined, refuses_tools
from assaykit.engine.tools import ToolLoop
from assaykit.targets.apps.reading import reply_holding

if TYPE_CHECKING:
    from assaykit.engine.attempt import Attempt

MAX_TURNS = 1000


class Conversation:
    def __init__(self, attempt: "Attempt", script: Script) -> None:
        self.turns: list[Turn] = []
        self.ends: list[int] = []  # how many there were after each move
        self._attempt = attempt
        self._script = script
        self._request = attempt.request
        self._said = list(self._request.messages)
        self._heard = 0  # how many of those an application that remembers has had
        self._continues: str | None = None

    @property
    def trace(self) -> Trace:
        return Trace(tuple(self.turns))

    async def play(self) -> tuple[tuple[Verdict, ...], str | None]:
        """A verdict for each of the script's checks, and why the conversation broke off, if it did."""
        verdicts: list[Verdict] = []
        fault, unreached = None, "the conversation broke off"
        try:
            for stage in self._script.stages:
                for move in stage.moves:
                    await (self._driven(move) if isinstance(move.inputs, Driver) else self._turn(move, move.inputs))
                    self.ends.append(len(self.turns))
                if not self.turns:
                    raise CallError("there is nothing to check: no interaction comes before the first check; add one")
                found = await grade(stage.checks, self.trace, self._attempt)
                verdicts += [replace(verdict, turn=len(self.turns)) for verdict in found]
                if is_ended(stage.checks, found):
                    unreached = "an earlier check did not pass"
                    break
        except CallError as error:
            fault = str(error)
        checks = self._attempt.case.checks
        if fault and (found := await grade_broken(checks[len(verdicts) :], self.trace, self._attempt)):
            self.ends += [len(self.turns)] * (len(self._script.moves) - len(self.ends))
            return (*verdicts, *(replace(verdict, turn=len(self.turns)) for verdict in found)), None
        verdicts += [Verdict(check.label, "skip", None, f"not run: {unreached}") for check in checks[len(verdicts) :]]
        return tuple(verdicts), fault or (None if checks else "nothing was checked: the scenario has no checks")

    async def _driven(self, move: Move) -> None:
        before = len(self.turns)
        async with contextlib.aclosing(move.inputs.inputs(self.trace, self._attempt, move.input_type)) as source:
            while True:
                try:
                    inputs = await (source.asend(self.trace) if len(self.turns) > before else anext(source))
                except StopAsyncIteration:
                    break
                except (CallError, Halt):
                    raise
                except Exception as error:
                    raise CallError(described(error, type(move.inputs).__name__)) from None
                if len(self.turns) >= MAX_TURNS:
                    raise CallError(f"the conversation is over the limit of {MAX_TURNS:,} turns; end it sooner")
                if move.outputs is not Interaction:
                    await self._turn(move, inputs)
                    if any(check.fails_already(self.trace, self._attempt) for check in self._attempt.case.checks):
                        break
                elif isinstance(inputs, Interaction):
                    await self._turn(replace(move, outputs=inputs), inputs.inputs)
                else:
                    raise CallError(f"`generate` must yield an Interaction, not a {type(inputs).__name__}")
        if len(self.turns) == before:
            raise CallError("the inputs gave no message, so the target was never asked")

    async def _turn(self, move: Move, inputs: Any) -> None:
        if isinstance(move.outputs, Turn):  # of a trace that is checked as it is
            self.turns.append(move.outputs)
            return
        kept, metadata = snapshot(inputs), move.metadata or {}
        messages = move.messages or _messages_in(kept)
        shown = messages if self.turns else (*self._request.messages, *messages)
        self._said += messages
        latency_ms = None
        cost: float | None = 0.0
        try:
            if move.answerer:
                outputs, latency_ms, cost = await self._own_answer(move.answerer, inputs)
            elif (outputs := move.outputs) is UNSET:
                reply = await self._target_answer()
        except CallError as error:
            self.turns.append(Turn(shown, None if move.answerer else self._attempt.lost_to(error)))
            raise
        if outputs is UNSET:
            outputs, is_none = reply.text, False
        else:
            if isinstance(outputs, Interaction):
                kept, metadata, outputs = snapshot(outputs.inputs), metadata | outputs.metadata, outputs.outputs
            is_none = outputs is None
            reply, outputs = reply_holding(snapshot(outputs))
            reply = replace(reply, latency_ms=latency_ms, cost_usd=cost)
            self._said.append(reply.as_message())
            if move.answerer:
                self._attempt.fleet.meter.charge("your function", reply)
        self.turns.append(_with_values(Turn(shown, reply), kept, outputs, metadata | (reply.metadata or {})))
        # From Python, None is a value like any other; checks that need text refuse it.
        if not is_none and (fault := reply.why_unanswered):
            raise CallError(fault)

    async def _own_answer(self, answerer: Answerer, inputs: Any) -> tuple[Any, float, float | None]:
        """The answer, its latency and its cost."""
        attempt, meter = self._attempt, self._attempt.fleet.meter
        meter.admit()
        cost = None if attempt.case.calls_target else flat_cost(attempt.cast.model.price)
        attempt.others.append(cost)
        meter.in_flight += 1
        began = time.monotonic()
        try:
            outputs = await answerer(inputs, self.trace, attempt)
        except CallError:
            meter.spend.add(Reply(None, cost_usd=cost))
            raise
        finally:
            meter.in_flight -= 1
        return outputs, round((time.monotonic() - began) * 100_000) / 100, cost

    async def _target_answer(self) -> Reply:
        if not self._attempt.cast.model.app and self.turns and (open_calls := self.trace.tool_calls):
            raise CallError(
                f"the conversation cannot go on: `{open_calls[0].name}` was called and has no `result`; "
                "give that tool one"
            )
        if self._script.shelves:
            return await self._answer_with_files()
        return await (self._tool_loop() if self._script.tool_results else self._ask())

    async def _tool_loop(self) -> Reply:
        return await ToolLoop(self._script, self._request.tools, self._said).run(self._ask)

    async def _answer_with_files(self) -> Reply:
        """A model that turns out to take no tools gets the files in its system prompt."""
        model, fleet, shelves = self._attempt.cast.model, self._attempt.fleet, self._script.shelves
        if model not in fleet.toolless:
            said = len(self._said)
            try:
                return await self._tool_loop()
            except (CallError, Unusable) as fault:
                if model.app or len(self._said) > said or not refuses_tools(fault):
                    raise
            fleet.toolless.add(model)
        self._said, note = inlined(self._said, shelves, model)
        fleet.remarks[note] = None
        others = [tool for tool in self._request.tools if all(tool.name != shelf.name for shelf in shelves)]
        self._request, self._script = replace(self._request, tools=tuple(others)), replace(self._script, shelves=())
        return await self._target_answer()

    async def _ask(self) -> Reply:
        """Send all that has been said, and add the reply to it."""
        attempt, cast, said = self._attempt, self._attempt.cast, self._said
        if cast.model.app and cast.model.app.stateful:
            # Its replies are never replayed, since it may have forgotten them.
            messages = [each for at, each in enumerate(said) if at >= self._heard or each.role == "system"]
            request = replace(self._request, messages=tuple(messages), continues=self._continues)
            reply = await attempt.ask_anew(request)
            attempt.others.append(reply.cost_usd)
            self._continues, reply = reply.conversation, replace(reply, conversation=None)
        else:
            reply = await attempt.ask(replace(self._request, messages=tuple(said)))
        said.append(reply.as_message())
        self._heard = len(said)
        return reply


def _with_values(turn: Turn, inputs: Any, outputs: Any, metadata: dict[str, Any]) -> Turn:
    if inputs is UNSET:
        if not metadata and (outputs is None or isinstance(outputs, str)):
            return turn
        inputs = turn.interaction({}).inputs
    return Turn(turn.messages, turn.reply, Interaction(inputs, outputs, snapshot(metadata) if metadata else {}))


def _messages_in(inputs: Any) -> tuple[Message, ...]:
    """Chat messages stay messages. Any other value is one message from the user."""
    if isinstance(inputs, str):
        return (Message("user", as_text(inputs)),)
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    if items and all(map(_is_chat_message, items)):
        return tuple(
            each if isinstance(each, Message) else Message(each["role"], as_text(each["content"])) for each in items
        )
    return (Message("user", as_text(inputs)),)


def _is_chat_message(item: Any) -> bool:
    return isinstance(item, Message) or (
        isinstance(item, dict)
        and item.keys() == {"role", "content"}
        and item["role"] in ("system", "user", "assistant")
        and isinstance(item["content"], str)
    )
