"""Runs checks, so that a check that breaks gives `error` and nothing worse."""

import asyncio
import traceback
from collections.abc import Sequence

from msgspec.structs import replace

from assaykit.core.check import Check, Context
from assaykit.core.errors import CallError, Halt, RunawayPattern
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace


async def grade(checks: Sequence[Check], trace: Trace, context: Context) -> tuple[Verdict, ...]:
    """A verdict for each check, in order. Those that wait on a model run side by side."""
    if len(checks) == 1:
        return (await _verdict(checks[0], trace, context),)
    if sum(1 for check in checks if check.needs()) < 2:
        return tuple([await _verdict(check, trace, context) for check in checks])
    # If one check halts the run, the others' calls are paid for and may still finish.
    results = await asyncio.gather(*(_verdict(check, trace, context) for check in checks), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return tuple(result for result in results if isinstance(result, Verdict))


async def grade_broken(checks: Sequence[Check], trace: Trace, context: Context) -> tuple[Verdict, ...]:
    """A verdict for each check on a conversation that broke off, or none unless each has one."""
    verdicts = []
    for check in checks if trace.turns else ():
        try:
            verdicts.append(await check.grade_broken(trace, context))
        except CallError:
            return ()
    return () if None in verdicts else tuple(filter(None, verdicts))


def is_ended(checks: Sequence[Check], verdicts: Sequence[Verdict]) -> bool:
    """Whether a conversation stops at these verdicts."""
    pairs = zip(checks, verdicts, strict=True)
    return any(check.ends_conversation and verdict.status in ("fail", "error") for check, verdict in pairs)


def doubted(verdict: Verdict, doubt: str | None) -> Verdict:
    """A failure for want of evidence proves no opposite, so `Not` must not make a pass of it."""
    return replace(verdict, details={"doubt": doubt}) if doubt and verdict.status == "fail" else verdict


def doubt_in(verdict: Verdict) -> str | None:
    if verdict.status != "fail":
        return None
    return (verdict.details or {}).get("doubt") or next(filter(None, map(doubt_in, verdict.parts)), None)


async def _verdict(check: Check, trace: Trace, context: Context) -> Verdict:
    try:
        verdict = await check.grade(trace, context)
        return verdict if check.weight == 1 else replace(verdict, weight=check.weight)
    except Halt:
        raise
    except (CallError, RunawayPattern) as error:
        return check.error(str(error))
    except Exception as error:
        return check.error(_crash_reason(error))


def _crash_reason(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"the check raised {type(error).__name__}: {error} ({place.filename}:{place.lineno})"
