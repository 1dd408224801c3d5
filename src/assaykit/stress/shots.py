"""A case as a load test sends it: its quick checks run at once, and the others are put off."""

import itertools
from collections.abc import Awaitable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from assaykit.checks.combined import leaves
from assaykit.checks.custom import is_users
from assaykit.checks.grading import grade
from assaykit.core.check import Check, Context
from assaykit.core.conversation import Reply, Request
from assaykit.core.errors import CallError, CallFault, TimedOut, Unanswered, Unreachable
from assaykit.core.load import OUT_OF_FILES
from assaykit.core.plan import Cast, Plan
from assaykit.core.results import CaseInfo, Trial, Verdict, all_of
from assaykit.core.suite import Case
from assaykit.core.trace import Trace
from assaykit.engine.attempt import Attempt

TIMEOUT = "timeout"
UNREACHABLE = "no connection"
Delay = Literal["soon", "sample"]  # users' code runs beside the load; a judge runs after it, on the sample
MOST_IN_MEMORY = 20_000
_NO_INFO = CaseInfo(())


class PutOff(Check, frozen=True, kw_only=True, tag="put_off"):
    """Holds a check's place."""

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        return Verdict(self.label, "skip", None, "not run: a load test judges only a sample of its replies")


class Round(NamedTuple):
    """A case that is ready to be sent."""

    case: Case  # with `PutOff` for some checks
    cast: Cast
    checks: tuple[Check, ...]  # as they were
    soon: tuple[int, ...]  # the places of those that were put off
    sampled: tuple[int, ...]


class Shot(Attempt):
    """Few of its trials are kept, so what only storing needs waits for `as_stored`."""

    __slots__ = ("error",)
    error: CallFault | None

    def ask(self, request: Request) -> Awaitable[Reply]:
        return self._sources.fleet.targets[self.cast.model](request, self.cast.timeout_s)

    def trial(self, trace: Trace, verdicts: tuple[Verdict, ...], fault: str | None, cost: float | None = 0.0) -> Trial:
        status, score = ("error", None) if fault else all_of(verdicts)
        return Trial(self.seq, "", "", "", self.repeat, status, score, None, _NO_INFO, trace, verdicts, fault)

    def lost_to(self, error: CallError) -> Reply | None:
        self.error = error
        return super().lost_to(error)


def rounds_of(plan: Plan) -> Iterator[Round]:
    """Its cases in turn, without end."""

    def once() -> Iterator[Round]:
        return (_round(case, cast) for _, case, cast, _ in plan.trials(plan.parts))

    if plan.size <= MOST_IN_MEMORY:
        return itertools.cycle(list(once()))
    return itertools.chain.from_iterable(iter(once, None))


async def completed(trial: Trial, sent: Round, places: Sequence[int], context: Context) -> Trial:
    """`trial` with the verdicts of the checks at `places`. Those that its conversation never came to stay skipped."""
    verdicts = list(trial.verdicts)
    reached = [at for at in places if verdicts[at].turn is not None or not sent.case.script]
    for turn, group in itertools.groupby(reached, key=lambda at: trial.verdicts[at].turn):
        among = list(group)
        found = await grade([sent.checks[at] for at in among], Trace(trial.trace.turns[:turn]), context)
        for at, verdict in zip(among, found, strict=True):
            verdicts[at] = replace(verdict, turn=turn)
    status, score = all_of(verdicts)
    return replace(trial, verdicts=tuple(verdicts), status=status, score=score)


def ungraded(trial: Trial, sent: Round, why: str) -> Trial:
    """`trial` with an error for each check that awaited a judge."""
    verdicts = (
        replace(verdict, status="error", reason=why) if at in sent.sampled else verdict
        for at, verdict in enumerate(trial.verdicts)
    )
    return replace(trial, verdicts=tuple(verdicts), status="error", score=None)


def as_stored(trial: Trial, sent: Round, attempt: Attempt) -> Trial:
    """`attempt` has the calls that judged it."""
    costs = [turn.reply.cost_usd for turn in trial.trace.turns if turn.reply]
    whole = attempt.trial(trial.trace, trial.verdicts, trial.error, None if None in costs else sum(filter(None, costs)))
    return replace(whole, info=replace(whole.info, checks=sent.checks))


def kind_of(error: CallFault | None) -> str:
    """There is no error if a reply came, but held no answer."""
    if error is None:
        return "no answer"
    if not error.status and "Too many open files" in str(error):
        return OUT_OF_FILES
    if isinstance(error, TimedOut | Unreachable):
        return TIMEOUT if isinstance(error, TimedOut) else UNREACHABLE
    if isinstance(error, Unanswered):
        return "broken reply"
    return f"HTTP {error.status}" if error.status else "target error"


def _round(case: Case, cast: Cast) -> Round:
    delays = list(map(_delay_of, case.checks))
    if not any(delays):
        return Round(case, cast, case.checks, (), ())
    checks = [PutOff(name=each.label) if delay else each for each, delay in zip(case.checks, delays, strict=True)]
    script, rest = case.script, iter(checks)
    if script:
        stages = [replace(stage, checks=tuple(itertools.islice(rest, len(stage.checks)))) for stage in script.stages]
        script = replace(script, stages=tuple(stages))
    soon, sampled = (tuple(at for at, delay in enumerate(delays) if delay == kind) for kind in ("soon", "sample"))
    return Round(replace(case, checks=tuple(checks), script=script), cast, case.checks, soon, sampled)


def _delay_of(check: Check) -> Delay | None:
    roles = {need.role for need in check.needs()}
    if roles - {"function"}:
        return "sample"
    return "soon" if roles or any(map(is_users, leaves([check]))) else None
