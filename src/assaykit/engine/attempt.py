"""One trial under way: its calls, its checks and its result."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from assaykit.checks.grading import grade, grade_broken
from assaykit.core.check import Need
from assaykit.core.conversation import Message, Reply, Request, Target
from assaykit.core.dialogue import Crash, turns_of
from assaykit.core.errors import CallError
from assaykit.core.model import Model, flat_cost
from assaykit.core.plan import Cast
from assaykit.core.results import CaseInfo, Played, Status, Trial, Verdict, all_of
from assaykit.core.script import Script
from assaykit.core.suite import Case
from assaykit.core.trace import Trace, Turn
from assaykit.targets.fleet import Fleet

_NO_TRACE = Trace()


class Sources(NamedTuple):
    """Where replies come from, cheapest last."""

    fleet: Fleet
    cache: Callable[[str], Awaitable[Reply | None]] | None
    journal: Mapping[int, Mapping[str, Reply]]  # calls that finished before the run was cut short
    errored: Mapping[int, Trial]  # trials being redone because a check broke
    attempt: "Callable[[int, Case, Cast, int, Sources], Attempt]"


class Attempt:
    """It is also the `Context` of its checks, so that their calls count as its own."""

    __slots__ = ("_sources", "calls", "case", "cast", "ends", "journaled", "others", "repeat", "runs", "seq", "turns")

    def __init__(self, seq: int, case: Case, cast: Cast, repeat: int, sources: Sources) -> None:
        self.seq = seq
        self.case = case
        self.cast = cast
        self.repeat = repeat
        self.calls: list[tuple[Model, Request, Reply]] = []  # those that this run paid for
        self.others: list[float | None] = []  # the costs of calls to the user's own code that are not among those
        self.journaled = 0
        self.runs = 1
        self.turns: Sequence[Turn] = ()  # so far
        self.ends: Sequence[int] = ()
        self._sources = sources

    @property
    def fleet(self) -> Fleet:
        return self._sources.fleet

    @property
    def is_redone(self) -> bool:
        return self.seq in self._sources.errored

    @property
    def request(self) -> Request:
        return replace(self.case.request, stream=True) if self.cast.stream else self.case.request

    async def run(self) -> Trial:
        """Raises `Halt` if the run stops first."""
        if self.case.is_skipped:
            trace = Trace((Turn(self.case.request.messages),))
            return self.trial(trace, await grade(self.case.checks, trace, self), None)
        earlier = self._sources.errored.get(self.seq)
        if earlier and self._can_regrade(earlier):
            return await self._regraded(earlier)
        if self.case.script:
            if earlier:
                self._keep_replies(earlier, self.case.script)
            return await self._played(self.case.script)
        model = self.cast.model
        replies: list[Reply | None] = []
        try:
            if model.app and model.app.stateful:
                reply = await self._converse(replies)
            else:
                replies.append(reply := await self.ask(self.request))
            fault = reply.why_unanswered
        except CallError as error:
            fault = str(error)
            replies.append(self.lost_to(error))
        trace = self._trace(replies)
        self.turns = trace.turns
        verdicts = await (grade_broken if fault else grade)(self.case.checks, trace, self)
        return self.trial(trace, verdicts, None if verdicts else fault)

    def start_over(self) -> None:
        """Ready it to run again. Models' replies are used again; the user's own code may have lost its state."""
        paid = {journal_key(model, request): reply for model, request, reply in reversed(self.calls) if not model.app}
        self._sources = self._sources._replace(journal={self.seq: {**self._sources.journal.get(self.seq, {}), **paid}})
        self.calls, self.journaled, self.runs = [], 0, 1

    def has(self, need: Need) -> bool:
        return need in self.cast.helpers

    def target(self, need: Need) -> Target:
        target = functools.partial(self.call, self.cast.helpers[need])
        if not self.cast.secrets:
            return target
        from assaykit.engine.secrecy import withholding

        return withholding(target, self.cast.secrets)

    def name(self, need: Need) -> str:
        return self.cast.helpers[need].label

    def function(self, need: Need) -> Callable[..., Any]:
        return self.cast.functions[need]

    def view(self, trace: Trace) -> Trace:
        kind = self.case.script and self.case.script.trace_type
        return (kind or Trace)(trace.turns, self.case.metadata or {}) if kind or self.case.metadata else trace

    @property
    def timeout_s(self) -> float:
        return self.cast.timeout_s or self.cast.model.timeout_s

    @property
    def secrets(self) -> tuple[str, ...] | None:
        return self.cast.secrets

    @property
    def offered_tools(self) -> tuple[str, ...]:
        # Your own target may have more tools than the case gives it.
        return () if self.cast.model.app else tuple([tool.name for tool in self.case.request.tools])

    @property
    def sees_tool_calls(self) -> bool:
        app = self.cast.model.app
        return bool(getattr(app, "kind", None) == "langchain" if app else self.case.request.tools)

    def cache_key(self, model: Model, request: Request) -> str:
        return _digest(model.label, model.deployment, model.base_url, model.headers, request, self.repeat)

    def ask(self, request: Request) -> Awaitable[Reply]:
        """A call to the target."""
        if self.cast.guard:
            return self.cast.guard(functools.partial(self.call, self.cast.model))(request)
        return self.call(self.cast.model, request)

    def ask_anew(self, request: Request) -> Awaitable[Reply]:
        """The same for a target that remembers, whose replies are neither replayed nor cached."""
        cast = self.cast

        def send(request: Request, /) -> Any:
            return self.fleet.targets[cast.model](request, cast.timeout_s, cast.retries)

        return (cast.guard(send) if cast.guard else send)(request)

    async def call(self, model: Model, request: Request) -> Reply:
        fleet, cache, journal, _, _ = self._sources
        reply = None
        if self.runs == 1:  # a script's later runs are there to get other answers
            reply = journal[self.seq].get(journal_key(model, request)) if self.seq in journal else None
            if reply is None and cache and not model.app and (hit := await cache(self.cache_key(model, request))):
                fleet.meter.spend.cache_hits += 1
                await asyncio.sleep(0)  # a run of hits must not shut out Ctrl-C
                return replace(hit, cached=True, cost_usd=0.0)
        reply = reply or await fleet.targets[model](request, self.cast.timeout_s, self.cast.retries)
        self.calls.append((model, request, reply))
        return reply

    def lost_to(self, error: CallError) -> Reply | None:
        """What is known of the reply that the target failed to give."""
        model, meter = self.cast.model, self.fleet.meter
        is_unknown = model.app and flat_cost(model.price) is None  # what it spent before it failed
        if is_unknown:
            meter.spend.unpriced_calls += 1
            meter.spend.uncounted_calls += 1
            meter.blind_to = f"a failed call to {model.label}"
        self.others.append(None if is_unknown else error.cost_usd)
        return error.partial if isinstance(error, Crash) and error.partial.steps else None

    def trial(self, trace: Trace, verdicts: tuple[Verdict, ...], fault: str | None, cost: float | None = 0.0) -> Trial:
        case, cast = self.case, self.cast
        status: Status
        status, score = ("error", None) if fault else all_of(verdicts)
        info = CaseInfo(case.checks, case.name, case.tags, case.metadata)
        if case.script or cast.model.app or case.request.tools:
            info = self._with_what_was_played(info)
            is_unpriced = case.script and any(turn.reply and turn.reply.cost_usd is None for turn in trace.turns)
            is_unpriced = is_unpriced or (cast.model.app and not cast.model.price) or None in self.others
            cost = None if is_unpriced or cost is None else cost + sum(filter(None, self.others))
        for _, _, reply in self.calls:
            cost = None if cost is None or reply.cost_usd is None else cost + reply.cost_usd
        return Trial(
            self.seq,
            cast.suite,
            case.id,
            cast.variant,
            self.repeat,
            status,
            score,
            cost,
            info,
            trace,
            verdicts,
            fault,
            None,
            case.digest,
        )

    def _with_what_was_played(self, info: CaseInfo) -> CaseInfo:
        case, app = self.case, self.cast.model.app
        info = replace(info, tools=self.offered_tools, sees_tool_calls=self.sees_tool_calls)
        if not (script := case.script):
            return replace(info, played=Played(case.asked)) if app and app.stateful else info
        played = Played(case.asked, tuple([len(stage.moves) for stage in script.stages]), tuple(self.ends), script.runs)
        return replace(
            info, stages=tuple([len(stage.checks) for stage in script.stages]), runs=self.runs, played=played
        )

    async def _played(self, script: Script) -> Trial:
        from assaykit.engine.conversation import Conversation

        while True:
            conversation = Conversation(self, script)
            self.turns, self.ends = conversation.turns, conversation.ends
            verdicts, fault = await conversation.play()
            if self.runs == script.runs or fault or all_of(verdicts)[0] != "pass":
                return self.trial(conversation.trace, verdicts, fault)
            self.runs += 1

    async def _converse(self, replies: list[Reply | None]) -> Reply:
        """Send the user's turns in order, adding each reply to `replies`. The last one is returned too."""
        model, turns = self.cast.model, turns_of(self.request)
        # Each turn is journaled under all the turns so far, and only a whole conversation is replayed: the
        # application may have forgotten half of one, or heard a turn whose reply was lost.
        keys = [
            replace(turn, messages=tuple(message for each in turns[:count] for message in each.messages))
            for count, turn in enumerate(turns, 1)
        ]
        journal = self._sources.journal.get(self.seq, {})
        saved = [journal.get(journal_key(model, key)) for key in keys]
        conversation, calls = None, []
        for turn, key, kept in zip(turns, keys, saved if all(saved) else [None] * len(turns), strict=True):
            reply = kept or await self.ask_anew(replace(turn, continues=conversation))
            conversation, reply = reply.conversation, replace(reply, conversation=None)  # an id may be a session's key
            replies.append(reply)
            calls.append((model, key, reply))
            self.others.append(reply.cost_usd)
            if reply.why_unanswered:
                return reply
        self.calls, self.others = self.calls + calls, []
        return reply

    def _trace(self, replies: Sequence[Reply | None]) -> Trace:
        model, request = self.cast.model, self.case.request
        if not (model.app and model.app.stateful):
            return replace(_NO_TRACE, turns=(Turn(request.messages, replies[0]),))  # quicker than `Trace(...)`
        first, *rest = turns_of(request)
        return Trace(tuple(map(Turn, [first.messages, *(turn.messages[-1:] for turn in rest)], replies)))

    def _can_regrade(self, earlier: Trial) -> bool:
        """Whether the stored trace is whole and as it was, so that the target need not be asked again."""
        if earlier.error or not (script := self.case.script):
            return earlier.error is None and earlier.redacted != "reply"
        was_cut_short = not script.stages[-1].checks or earlier.verdicts[-1].turn is None
        held_objects = any(move.answerer for move in script.moves)
        return not (earlier.redacted or was_cut_short or held_objects or script.runs > 1)

    def _keep_replies(self, earlier: Trial, script: Script) -> None:
        """Journal a broken-off conversation's replies, so that each is used again if the same is asked."""
        if earlier.redacted or script.tool_results or script.runs > 1:
            return
        said: list[Message] = []
        kept = dict(self._sources.journal.get(self.seq, {}))
        for turn in earlier.trace.turns:
            if not turn.reply or turn.reply.why_unanswered:
                break
            said += turn.messages
            kept[journal_key(self.cast.model, replace(self.request, messages=tuple(said)))] = turn.reply
            said.append(turn.reply.as_message())
        self._sources = self._sources._replace(journal={self.seq: kept})

    async def _regraded(self, earlier: Trial) -> Trial:
        """Keep the answer and the verdicts that were paid for, and run only the checks that broke."""
        trace = earlier.trace if self.case.script else self._trace([turn.reply for turn in earlier.trace.turns])
        self.ends = earlier.info.played.ends if earlier.info.played else ()
        verdicts = list(earlier.verdicts)
        for turn in dict.fromkeys(verdict.turn for verdict in verdicts if verdict.status == "error"):
            broken = [at for at, verdict in enumerate(verdicts) if (verdict.status, verdict.turn) == ("error", turn)]
            fresh = await grade([self.case.checks[at] for at in broken], Trace(trace.turns[:turn]), self)
            for at, verdict in zip(broken, fresh, strict=True):
                verdicts[at] = replace(verdict, turn=turn)
        return self.trial(trace, tuple(verdicts), None, earlier.cost_usd)


def journal_key(model: Model, request: Request) -> str:
    return _digest(model.label, request)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()
