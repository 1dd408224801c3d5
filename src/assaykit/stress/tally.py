"""Takes in each request as it ends, and hands on what has gathered several times a second."""

import heapq
import random
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.conversation import Reply
from assaykit.core.histogram import Histogram
from assaykit.core.load import Measures, Shape, Stage
from assaykit.core.objectives import TIMINGS
from assaykit.core.results import Trial
from assaykit.stress.shots import TIMEOUT, Round

MOST_KEPT = 200  # failures of each kind
_ONE_READ_MS = 1.0  # tokens that all came within this were sent together, and have no gaps to time


class Kept(NamedTuple):
    """A trial to store. Those with the lowest `lot` are a fair sample, also when several generators drew them."""

    lot: float
    stage: int  # its place among those that were played together
    kind: str | None  # of a failure
    trial: Trial
    sent: Round


class Keeping:
    """Of one stage: the first failures of each kind, and a sample of the rest."""

    def __init__(self, size: int) -> None:
        self.failures: list[Kept] = []
        self.highest_lot = 1.0
        self._size = size
        self._seen = Counter[str]()
        self._sample: list[tuple[float, int, Kept]] = []

    def add(self, kept: Kept) -> None:
        if kept.kind:
            self._seen[kept.kind] += 1
            self.failures += [kept] if self._seen[kept.kind] <= MOST_KEPT else []
        elif len(self._sample) < self._size:
            heapq.heappush(self._sample, (-kept.lot, kept.trial.seq, kept))
        else:
            heapq.heappushpop(self._sample, (-kept.lot, kept.trial.seq, kept))
            self.highest_lot = -self._sample[0][0]

    def take_failures(self) -> list[Kept]:
        taken, self.failures = self.failures, []
        return taken

    def take_sample(self) -> list[Kept]:
        taken, self._sample, self.highest_lot = self._sample, [], 1.0
        return [kept for _, _, kept in taken]


class Tally:
    """Of one stage. Timings wait in lists, because a histogram takes them far quicker in bulk."""

    def __init__(self, shape: Shape, stage: Stage, place: int, origin: float, streams: bool) -> None:
        self.measures = Measures()
        self.timings: dict[str, list[float]] = {name: [] for name in (*TIMINGS, "wait", "lag")}
        self._starts: list[float] = []  # one for each latency
        self._keeping = None if stage.role == "warm-up" else Keeping(shape.sample)
        self._place = place
        self._origin = origin
        self._ended = 0.0
        limits = sorted((each.limit, each.measure) for each in shape.objectives if each.measure in TIMINGS)
        self._loosest = {measure: limit for limit, measure in limits}
        self._slowest_ms = self._loosest.pop("latency", float("inf"))
        # If so, no request is left out of the first token's timings, since it may be just the slow ones that lack one.
        self._streams = streams or not self._loosest.keys().isdisjoint(("ttft", "ttfa"))

    def answered(self, trial: Trial, sent: Round, due: float, sent_at: float, ended: float) -> None:
        measures, timings, status = self.measures, self.timings, trial.status
        latency_ms = wait_ms = (sent_at - due) * 1000
        is_quick = True
        for turn in trial.trace.turns:
            if (reply := turn.reply) and reply.latency_ms is not None:
                latency_ms += reply.latency_ms
                if usage := reply.usage:
                    measures.input_tokens += usage.input
                    measures.output_tokens += usage.output
                else:
                    measures.uncounted += 1
                if reply.first_token_ms is not None:
                    is_quick &= self._streamed(reply, reply.first_token_ms, wait_ms)
                elif self._streams:
                    is_quick &= self._streamed(reply, reply.latency_ms, wait_ms)
                wait_ms = 0.0
        timings["latency"].append(latency_ms)
        self._starts.append(due)
        if ended > self._ended:
            self._ended = ended
        is_quick &= latency_ms <= self._slowest_ms
        if status in ("fail", "error"):
            measures.counts[status] += 1
            self._keep(0, status, trial, sent)
            return
        if sent.sampled:
            measures.counts["skip"] += 1
            measures.unjudged += 1
            measures.good_if_right += is_quick
        else:
            measures.counts[status] += 1
            measures.good += is_quick
        # Replies that await a judge take the sample's places first.
        if self._keeping and (lot := (random.random() + (not sent.sampled)) / 2) < self._keeping.highest_lot:
            self._keep(lot, None, trial, sent)

    def failed(self, trial: Trial, sent: Round, kind: str, due: float, ended: float) -> None:
        """A quick refusal would flatter the timings, and so would leaving out a request that was given up on."""
        self.count_errors(kind, 1)
        self._ended = max(self._ended, ended)
        if kind == TIMEOUT:
            self._starts.append(due)
            for name in ("latency", "ttft", "ttfa") if self._streams else ("latency",):
                self.timings[name].append((ended - due) * 1000)
        self._keep(0, kind, trial, sent)

    def count_errors(self, kind: str, count: int) -> None:
        self.measures.counts["error"] += count
        self.measures.errors[kind] = self.measures.errors.get(kind, 0) + count

    def lasted(self, began: float, ended: float) -> None:
        self.measures.began_s = began - self._origin
        self._ended = max(self._ended, ended)

    def take(self) -> Measures:
        """What has come since the last time."""
        xs = [start - self._origin for start in self._starts]
        ys = [latency / 1000 for latency in self.timings["latency"]]
        products = (sum(map(float.__mul__, *pair)) for pair in ((xs, xs), (xs, ys), (ys, ys)))
        taken = replace(
            self.measures,
            ended_s=max(0.0, self._ended - self._origin),
            drift=(len(xs), sum(xs), sum(ys), *products),
            **{name: Histogram.of(values) for name, values in self.timings.items()},
        )
        self.measures = Measures()
        for values in (self._starts, *self.timings.values()):
            values.clear()
        return taken

    def take_kept(self, with_sample: bool) -> list[Kept]:
        if not self._keeping:
            return []
        return self._keeping.take_failures() + (self._keeping.take_sample() if with_sample else [])

    def _keep(self, lot: float, kind: str | None, trial: Trial, sent: Round) -> None:
        if self._keeping:
            self._keeping.add(Kept(lot, self._place, kind, trial, sent))

    def _streamed(self, reply: Reply, first_ms: float, wait_ms: float) -> bool:
        """Whether it was within the limits."""
        self._streams = True
        answer_ms = first_ms if reply.first_answer_ms is None else reply.first_answer_ms
        found = {"ttft": wait_ms + first_ms, "ttfa": wait_ms + answer_ms}
        if (usage := reply.usage) and (last_ms := reply.last_token_ms) and last_ms - first_ms >= _ONE_READ_MS:
            # Reasoning that was not streamed came before the first token that was.
            tokens = usage.output - (0 if reply.reasoning else usage.reasoning)
            found |= {"itl": (last_ms - first_ms) / (tokens - 1)} if tokens > 1 else {}
        for name, value in found.items():
            self.timings[name].append(value)
        return all(found.get(name, 0) <= limit for name, limit in self._loosest.items())
