"""Verdicts and trials."""

from collections.abc import Sequence
from typing import Any, Literal

from assaykit.core.conversation import Record, Trace

Status = Literal["pass", "fail", "error", "skip"]


class Verdict(Record, frozen=True):
    check: str
    status: Status
    score: float | None  # from 0 to 1; None when nothing was measured
    reason: str
    parts: tuple["Verdict", ...] = ()
    raw: tuple[str, ...] = ()  # judge replies that could not be read


class CaseInfo(Record, frozen=True):
    """What a stored trial keeps of its case, beside the messages in its trace."""

    checks: Sequence[Any]  # as in a scenario file
    name: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None


class Trial(Record, frozen=True):
    """One repeat of one case on one variant."""

    seq: int  # its place in the plan
    suite: str
    case: str
    variant: str
    repeat: int  # counted from 1
    status: Status
    score: float | None
    cost_usd: float | None  # of all its calls, the judge's too; None when a price is unknown
    info: CaseInfo
    trace: Trace
    verdicts: tuple[Verdict, ...]
    error: str | None = None  # why the target gave nothing to grade
    # How far the stored trace differs from the one that was graded: in its messages alone, or in the reply too.
    redacted: Literal["prompt", "reply"] | None = None


# A trial without its texts: seq, suite, case, status, cost in dollars, the target's latency in milliseconds.
Outcome = tuple[int, str, str, Status, float | None, float | None]


def all_of(verdicts: Sequence[Verdict]) -> tuple[Status, float | None]:
    """The status and mean score of verdicts that must all pass."""
    if len(verdicts) == 1:
        return verdicts[0].status, verdicts[0].score
    statuses = {verdict.status for verdict in verdicts}
    if "error" in statuses:
        return "error", None
    scores = [verdict.score for verdict in verdicts if verdict.score is not None]
    if not scores:
        return "skip", None
    return "fail" if "fail" in statuses else "pass", sum(scores) / len(scores)
