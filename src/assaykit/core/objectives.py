"""What a load test must meet, as users write it: `p95<2s`, `errors<1%`."""

import operator
import re
from typing import Literal

from assaykit.core.conversation import Record
from assaykit.core.text import did_you_mean

TIMINGS = ("latency", "ttft", "ttfa", "itl")
SHARES = ("errors", "wrong")
RATES = ("rps", "goodput", "tps")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = re.compile(r"([a-z][\w.]*)([<>]=?)(\d{1,12}(?:\.\d*)?|\.\d+)(ms|s|%|/s|)", re.ASCII)
_TIMING = re.compile(rf"(?:({'|'.join(TIMINGS)})_)?(?:p(\d\d?(?:\.\d{{1,3}})?)|(mean|max))")
_NAMES = ("p50", "p95", "p99", "mean", "max", "ttft_p95", "ttfa_p95", "itl_p50", *SHARES, *RATES)


class Objective(Record, frozen=True):
    measure: str
    test: str
    limit: float  # milliseconds, a share from 0 to 1, or so many a second
    of: float | Literal["mean", "max"] | None = None  # a timing's percentile
    is_default: bool = False

    def holds(self, value: float) -> bool:
        return bool(_TESTS[self.test](value, self.limit))

    @property
    def name(self) -> str:
        statistic = f"p{self.of:g}" if isinstance(self.of, float) else self.of
        return "_".join(filter(None, [None if self.measure == "latency" else self.measure, statistic]))

    def __str__(self) -> str:
        limit, unit = self.limit, ""
        if self.measure in SHARES:
            limit, unit = limit * 100, "%"
        elif self.measure in TIMINGS:
            limit, unit = (limit / 1000, "s") if limit >= 1000 else (limit, "ms")
        return f"{self.name}{self.test}{limit:.10g}{unit}"


def objectives_in(text: str) -> list[Objective]:
    """Commas may part several. Raises ValueError."""
    return [_objective(part.strip()) for part in text.split(",")]


def _objective(text: str) -> Objective:
    found = _FORM.fullmatch("".join(text.lower().replace("≤", "<=").replace("≥", ">=").split()))
    if not found:
        raise ValueError(f"`{text}` is not an objective such as 'p95<2s' or 'errors<1%'; in a shell, it needs quotes")
    name, test, limit, unit = found[1], found[2], float(found[3]), found[4]
    timing = _TIMING.fullmatch(name)
    if not (timing or name in SHARES or name in RATES):
        raise ValueError(f"`{text}` names no measure; {did_you_mean(name, _NAMES)}")
    if test.startswith(">") != (name in RATES):
        raise ValueError(f"`{text}` could only pass a worse result; write `{'>' if name in RATES else '<'}`")
    if not limit and test in ("<", ">="):
        remedy = "write `<=0%`" if name in SHARES else "give a limit above 0"
        raise ValueError(f"`{text}` {'cannot be met' if test == '<' else 'cannot be missed'}; {remedy}")
    if timing:
        if unit not in ("ms", "s"):
            raise ValueError(f"`{text}` needs `ms` or `s` after its limit")
        of: float | Literal["mean", "max"] = float(timing[2]) if timing[2] else "max" if timing[3] == "max" else "mean"
        return Objective(timing[1] or "latency", test, round(limit * (1000 if unit == "s" else 1), 9), of)
    if name in RATES:
        if unit not in ("", "/s"):
            raise ValueError(f"`{text}` counts so many a second, so its limit takes no unit")
        return Objective(name, test, limit)
    if not ((unit == "%" and limit <= 100) or (not unit and limit < 1)):
        raise ValueError(f"`{text}` needs a share, such as 1% or 0.01")
    return Objective(name, test, round(limit / 100, 12) if unit else limit)
