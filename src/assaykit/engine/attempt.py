"""One trial under way: its calls, its checks and its result."""

import asyncio
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from assaykit.checks.grading import grade
from assaykit.core.check import Need
from assaykit.core.conversation import Reply, Request, Target, Trace, Turn
from assaykit.core.dialogue import Crash, turns_of
from assaykit.core.errors import CallError
from assaykit.core.model import Model
from assaykit.core.plan import Cast
from assaykit.core.results import CaseInfo, Status, Trial, Verdict, all_of
from assaykit.core.suite import Case
from assaykit.targets.fleet import Fleet


class Sources(NamedTuple):
    """Where replies come from, cheapest last."""

    fleet: Fleet
    cache: Callable[[str], Reply | None] | None
    journal: Mapping[int, Mapping[str, Reply]]  # calls that finished before the run was cut short
    errored: Mapping[int, Trial]  # trials being redone because a check broke


class Attempt:
    """It is also the `Context` of its checks, so that their calls count as its own."""

    __slots__ = ("_sources", "calls", "case", "cast", "journaled", "repeat", "seq")

    def __init__(self, seq: int, case: Case, cast: Cast, repeat: int, sources: Sources) -> None:
        self.seq = seq
        self.case = case
        self.cast = cast
        self.repeat = repeat
        self.calls: list[tuple[Model, Request, Reply]] = []  # those that this run paid for
        self.journaled = 0
        self._sources = sources

    async def run(self) -> Trial:
        """Raises `Halt` if the run stops first."""
        earlier = self._sources.errored.get(self.seq)
        if earlier and earlier.error is None and earlier.redacted != "reply":
            return await self._regraded(earlier)
        model, request = self.cast.model, self.case.request
        replies: list[Reply | None] = []
        try:
            if model.app and model.app.stateful:
                reply = await self._converse(replies)
            else:
                replies.append(reply := await self._call(model, request))
            fault = reply.why_unanswered
        except CallError as error:
            fault = str(error)
            replies.append(error.partial if isinstance(error, Crash) and error.partial.steps else None)
            if model.app:  # what it spent before it failed is unknown
                spend = self._sources.fleet.meter.spend
                spend.unpriced_calls += 1
                spend.uncounted_calls += 1
        trace = self._trace(replies)
        return self._trial(trace, () if fault else await grade(self.case.checks, trace, self), fault)

    def has(self, need: Need) -> bool:
        return need in self.cast.helpers

    def target(self, need: Need) -> Target:
        return functools.partial(self._call, self.cast.helpers[need])

    def function(self, need: Need) -> Callable[..., Any]:
        return self.cast.functions[need]

    @property
    def timeout_s(self) -> float:
        return self.cast.timeout_s or self.cast.model.timeout_s

    def cache_key(self, model: Model, request: Request) -> str:
        return _digest(model.label, model.deployment, model.base_url, model.headers, request, self.repeat)

    async def _converse(self, replies: list[Reply | None]) -> Reply:
        """Send the user's turns in order, adding each reply to `replies`. The last one is returned too."""
        model, turns = self.cast.model, turns_of(self.case.request)
        # Each turn is journaled under all the turns so far, and only a whole conversation is replayed: the
        # application may have forgotten half of one, or heard a turn whose reply was lost.
        keys = [
            replace(turn, messages=tuple(message for each in turns[:count] for message in each.messages))
            for count, turn in enumerate(turns, 1)
        ]
        journal = self._sources.journal.get(self.seq, {})
        saved = [journal.get(journal_key(model, key)) for key in keys]
        send, conversation, calls = self._sources.fleet.targets[model], None, []
        for turn, key, kept in zip(turns, keys, saved if all(saved) else [None] * len(turns), strict=True):
            reply = kept or await send(replace(turn, continues=conversation), self.cast.timeout_s, self.cast.retries)
            conversation, reply = reply.conversation, replace(reply, conversation=None)  # an id may be a session's key
            replies.append(reply)
            calls.append((model, key, reply))
            if reply.why_unanswered:
                return reply
        self.calls += calls
        return reply

    def _trace(self, replies: Sequence[Reply | None]) -> Trace:
        model, request = self.cast.model, self.case.request
        if not (model.app and model.app.stateful):
            return Trace((Turn(request.messages, replies[0]),))
        first, *rest = turns_of(request)
        return Trace(tuple(map(Turn, [first.messages, *(turn.messages[-1:] for turn in rest)], replies)))

    async def _call(self, model: Model, request: Request) -> Reply:
        fleet, cache, journal, _ = self._sources
        reply = journal[self.seq].get(journal_key(model, request)) if self.seq in journal else None
        if reply is None and cache and not model.app and (hit := cache(self.cache_key(model, request))):
            fleet.meter.spend.cache_hits += 1
            await asyncio.sleep(0)  # a run of hits must not shut out Ctrl-C
            return replace(hit, cached=True, cost_usd=0.0)
        reply = reply or await fleet.targets[model](request, self.cast.timeout_s, self.cast.retries)
        self.calls.append((model, request, reply))
        return reply

    async def _regraded(self, earlier: Trial) -> Trial:
        """Keep the answer and the verdicts that were paid for, and run only the checks that broke."""
        trace = self._trace([turn.reply for turn in earlier.trace.turns])
        pairs = zip(self.case.checks, earlier.verdicts, strict=True)
        fresh = iter(await grade([check for check, verdict in pairs if verdict.status == "error"], trace, self))
        verdicts = tuple(next(fresh) if verdict.status == "error" else verdict for verdict in earlier.verdicts)
        return self._trial(trace, verdicts, None, earlier.cost_usd)

    def _trial(self, trace: Trace, verdicts: tuple[Verdict, ...], fault: str | None, cost: float | None = 0.0) -> Trial:
        case, cast = self.case, self.cast
        status: Status
        status, score = ("error", None) if fault else all_of(verdicts)
        if cast.model.app:
            cost = None
        for _, _, reply in self.calls:
            cost = None if cost is None or reply.cost_usd is None else cost + reply.cost_usd
        info = CaseInfo(case.checks, case.name, case.tags, case.metadata)
        return Trial(
            self.seq,
            cast.suite,
            case.id,
            cast.model.label,
            self.repeat,
            status,
            score,
            cost,
            info,
            trace,
            verdicts,
            fault,
        )


def journal_key(model: Model, request: Request) -> str:
    return _digest(model.label, request)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()
