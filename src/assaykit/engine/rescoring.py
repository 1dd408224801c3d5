"""Grades the traces of a stored run again, and never calls their target."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from assaykit.checks.grading import grade, is_ended
from assaykit.core.check import Check
from assaykit.core.conversation import Message, Request
from assaykit.core.plan import Cast
from assaykit.core.results import Played, Trial, Verdict
from assaykit.core.script import Move
from assaykit.core.suite import Case
from assaykit.core.trace import Trace, Turn
from assaykit.engine.attempt import Attempt, Sources

NO_TRACE = -1
_PAGE = 256
_ANEW = "run it anew with `akit run`"


class Originals:
    """The stored trial behind each trial of a plan. They are read a page at a time, so memory stays flat."""

    def __init__(
        self, run_id: str, read: Callable[[Iterable[int]], Mapping[int, Trial]], places: Sequence[int], repeat: int
    ) -> None:
        """`places` has, for each case of the plan, how many cases came before it in the stored run, or `NO_TRACE`."""
        self.run_id = run_id
        self._read = read
        self._places = places
        self._repeat = repeat
        self._page = functools.lru_cache(16)(self._read_page)

    def attempt(self, seq: int, case: Case, cast: Cast, repeat: int, sources: Sources) -> Attempt:
        return Regrading(seq, case, cast, repeat, sources, self)

    def behind(self, seq: int) -> Trial | None:
        return self._page(seq // _PAGE).get(self._stored_seq(seq))

    def _stored_seq(self, seq: int) -> int:
        place = self._places[seq // self._repeat]
        return NO_TRACE if place == NO_TRACE else place * self._repeat + seq % self._repeat

    def _read_page(self, page: int) -> Mapping[int, Trial]:
        end = min((page + 1) * _PAGE, len(self._places) * self._repeat)
        return self._read(list(map(self._stored_seq, range(page * _PAGE, end))))


class Regrading(Attempt):
    """A case whose request has no messages and which has no script was rebuilt from its stored trial."""

    __slots__ = ("_originals", "_stored")

    def __init__(self, seq: int, case: Case, cast: Cast, repeat: int, sources: Sources, originals: Originals) -> None:
        super().__init__(seq, case, cast, repeat, sources)
        self._originals = originals
        self._stored: Trial | None = None

    @property
    def secrets(self) -> tuple[str, ...] | None:
        return self.cast.secrets or None

    @property
    def offered_tools(self) -> tuple[str, ...]:
        return self._stored.info.tools if self._stored else ()

    @property
    def sees_tool_calls(self) -> bool:
        return bool(self._stored and self._stored.info.sees_tool_calls)

    async def run(self) -> Trial:
        stored = self._stored = self._originals.behind(self.seq)
        if stored is None:
            why = f"run {self._originals.run_id} has no trace of it: it is new, or did not finish; {_ANEW}"
            return self.trial(Trace((Turn(self.case.request.messages),)), (), why)
        self.turns, self.runs = stored.trace.turns, stored.info.runs
        played, stages = self._shape(stored)
        if fault := self._obstacle(stored):
            return self._like(stored, stored.info.played, stages, (), fault)
        self._note_system_prompt(stored)
        verdicts, fault = await self._verdicts(stored.trace, played, stages)
        return self._like(stored, played if stages else stored.info.played, stages, verdicts, fault)

    @property
    def _is_rebuilt(self) -> bool:
        return not (self.case.script or self.case.request.messages)

    def _obstacle(self, stored: Trial) -> str | None:
        """Why no verdict on this trace would be true."""
        if stored.error:
            return stored.error
        if stored.redacted:
            return f"its stored trace is masked, and a verdict on masked text could be wrong; {_ANEW}"
        if self._is_rebuilt:
            return None
        played = stored.info.played
        asked = played.asked if played else Case("", Request(stored.trace.messages), ()).asked
        if asked != self.case.asked:
            return f"its prompt or turns were edited since run {self._originals.run_id}; {_ANEW}"
        return None

    def _shape(self, stored: Trial) -> tuple[Played, tuple[int, ...]]:
        """How the trace divides among today's stages, and how many checks each has."""
        played = stored.info.played or Played(self.case.asked)
        if not played.moves:
            played = replace(played, moves=(1,), ends=(len(stored.trace.turns),))
        if self._is_rebuilt:
            return played, stored.info.stages
        stages = self.case.script.stages if self.case.script else ()
        moves = tuple([len(stage.moves) for stage in stages])
        return replace(played, moves=moves or (1,)), tuple([len(stage.checks) for stage in stages])

    async def _verdicts(
        self, trace: Trace, played: Played, stages: tuple[int, ...]
    ) -> tuple[tuple[Verdict, ...], str | None]:
        """Each stage is checked on the trace as it then was, and a failure ends the checking, as it does live."""
        checks, verdicts = self.case.checks, list[Verdict]()
        if not stages:
            return await self._graded(checks, 0, trace), None
        fault, unreached = None, "an earlier check did not pass"
        for moves, size in zip(itertools.accumulate(played.moves), stages, strict=True):
            if not 0 < moves <= len(played.ends):
                fault = f"the stored conversation ends where a check then did not pass; {_ANEW}"
                unreached = "the conversation did not get this far"
                break
            turn, done = played.ends[moves - 1], len(verdicts)
            found = await self._graded(checks[done : done + size], done, Trace(trace.turns[:turn]))
            verdicts += [replace(verdict, turn=turn) for verdict in found]
            if is_ended(checks[done : done + size], found):
                break
        else:
            if played.runs > 1 and all(verdict.status in ("pass", "skip") for verdict in verdicts):
                fault = f"it must pass {played.runs} times in a row, and only one trace is stored; {_ANEW}"
        verdicts += [Verdict(check.label, "skip", None, f"not run: {unreached}") for check in checks[len(verdicts) :]]
        return tuple(verdicts), fault or (None if checks else "nothing was checked: the scenario has no checks")

    async def _graded(self, checks: Sequence[Check], first: int, trace: Trace) -> tuple[Verdict, ...]:
        """When errors are redone, the verdicts that were paid for stay."""
        earlier = self._sources.errored.get(self.seq)
        given = earlier.verdicts[first : first + len(checks)] if earlier else ()
        kept = {at: verdict for at, verdict in enumerate(given) if verdict.status in ("pass", "fail")}
        fresh = iter(await grade([check for at, check in enumerate(checks) if at not in kept], trace, self))
        return tuple([kept.get(at) or next(fresh) for at in range(len(checks))])

    def _note_system_prompt(self, stored: Trial) -> None:
        first = next(iter(self.case.script.moves if self.case.script else ()), Move())
        if self._is_rebuilt or isinstance(first.inputs, list | tuple | dict | Message):  # which may hold their own
            return
        if _system([*self.case.request.messages, *first.messages]) != _system(stored.trace.turns[0].messages):
            note = f"the system prompt of `{self.cast.suite}` has changed; these replies are to the old one"
            self.fleet.remarks[note] = None

    def _like(
        self,
        stored: Trial,
        played: Played | None,
        stages: tuple[int, ...],
        verdicts: tuple[Verdict, ...],
        fault: str | None,
    ) -> Trial:
        """The new trial, which costs what its judges cost."""
        earlier = self._sources.errored.get(self.seq)
        costs = [earlier.cost_usd if earlier else 0.0, *(reply.cost_usd for _, _, reply in self.calls)]
        trial = self.trial(stored.trace, verdicts, fault)
        return replace(
            trial,
            variant=stored.variant,
            cost_usd=None if None in costs else sum(filter(None, costs), 0.0),
            info=replace(trial.info, stages=stages, played=played, altered=self._is_rebuilt and stored.info.altered),
            redacted=stored.redacted,
            digest=stored.digest if self._is_rebuilt else self._digest(stored, fault),
        )

    def _digest(self, stored: Trial, fault: str | None) -> str:
        case = self.case
        if case.script and not (stored.info.stages or stored.info.played or fault):
            # One message from Python is a script or not as its target is code or a model. It is the same case.
            case = replace(case, script=None, request=Request(stored.trace.messages))
        return case.digest


def _system(messages: Iterable[Message]) -> list[str]:
    return [message.content for message in messages if message.role == "system"]
