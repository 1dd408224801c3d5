"""Searches for the highest rate that meets the objectives.

Short probes double the rate until one fails, and then halve the gap. A short probe can fail by chance, so a rate is
too high only when it fails twice. It can also pass on what a server has saved up, such as a token bucket's burst, so
only a long one proves a rate; while that fails, the rate steps down.
"""

import math

from msgspec.structs import replace

from assaykit.core.load import Load, Stage
from assaykit.stats.load import Reading

PRECISION = 1.04
MOST_PROBES = 50
_MOST_HALVINGS = 3
_MOST_PROOFS = 9
_SHORTEST_S = 3.0


def next_probe(load: Load) -> Stage | None:
    """None once the search is over."""
    pattern, reading = load.shape.stages[-1], Reading(load)
    assert pattern.rate
    assert pattern.seconds
    steps = [step for step in load.steps if step.stage.role != "warm-up"]
    if not steps:
        return replace(pattern, role="probe", seconds=_short(pattern.seconds, 0))
    last = steps[-1]
    if last.stage.role == "proof":
        proofs = sum(step.stage.role == "proof" for step in steps)
        if reading.proof or proofs == _MOST_PROOFS:
            return None
        return replace(last.stage, rate=(last.stage.rate or 0) / PRECISION ** (1.5 ** (proofs - 1)))

    passed = [step for step in steps if not reading.faults_of(step)]
    tried = [step.stage.rate or 0 for step in steps]
    floor = max((step.stage.rate or 0 for step in passed), default=0)
    if tried[-1] > floor and tried.count(tried[-1]) == 1:
        return replace(last.stage, seconds=min(pattern.seconds, 2 * (last.stage.seconds or 0)))
    ceiling = min((rate for rate in tried if rate > floor), default=math.inf)
    if not floor and len(set(tried)) > _MOST_HALVINGS:
        return None
    if floor and (ceiling / floor <= PRECISION or len(steps) >= MOST_PROBES):
        return replace(pattern, role="proof", rate=floor)
    rate = floor * 2 if ceiling == math.inf else math.sqrt(floor * ceiling) or ceiling / 2
    latency_ms = (passed[-1] if passed else last).measures.latency.percentile(50) or 0
    return replace(pattern, role="probe", rate=rate, seconds=_short(pattern.seconds, latency_ms / 1000))


def _short(long_s: float, latency_s: float) -> float:
    """Long enough for the requests in flight to level off."""
    return min(long_s, max(_SHORTEST_S, long_s / 6, latency_s * 5))
