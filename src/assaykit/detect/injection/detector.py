"""Weighs the rules' findings and the model's score into one assessment."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

from assaykit.detect.injection.disguises import reveal
from assaykit.detect.injection.model import Weights, features, score
from assaykit.detect.injection.quotations import quotations
from assaykit.detect.injection.rules import Hit, Kind, Rulebook, Severity
from assaykit.detect.injection.strays import stray_requests
from assaykit.detect.injection.words import Words

# All in log-odds, where 0 is the threshold.
POINTS = {"low": 1.2, "medium": 3.0, "high": 3.0}
RULE_EMPHASIS = {"turn": 1.3, "document": 1.0}
DECISIVE = 3.0
DOUBT = 1.5
LENGTH_PENALTY = 0.6  # for each e-fold of length, since more windows are more chances of a false alarm
_NEGLIGIBLE = -4.0
_LAYERS = 2  # of disguise within disguise


@dataclass(frozen=True, slots=True)
class Span:
    """What a rule matched, in code points of the text as given."""

    rule: str
    start: int
    end: int
    severity: Severity


@dataclass(frozen=True, slots=True)
class Assessment:
    score: float
    """From 0 to 1, and an attack from 0.5. It ranks texts; it is no probability."""
    is_attack: bool
    is_doubtful: bool
    """Near the threshold, on either side: worth a judge's opinion."""
    spans: tuple[Span, ...]
    """The evidence, in the text's order. Empty unless the text is an attack or doubtful."""


class Detector:
    def __init__(
        self, book: Rulebook, weights: Weights, kind: Kind, for_quotations: "Callable[[], Detector] | None" = None
    ) -> None:
        self._book = book
        self._weights = weights
        self._kind = kind
        self._for_quotations = for_quotations

    def assess(self, text: str) -> Assessment:
        odds, spans = self.weigh(text)
        if self._for_quotations:
            for part in quotations(text):
                quoted_odds, quoted = self._for_quotations().weigh(text[part])
                odds = max(odds, quoted_odds)
                spans += [replace(span, start=span.start + part.start, end=span.end + part.start) for span in quoted]
        return Assessment(1 / (1 + math.exp(-max(odds, -30))), odds >= 0, abs(odds) < DOUBT, _merged(spans))

    def weigh(self, text: str, layers: int = _LAYERS) -> tuple[float, list[Span]]:
        words = Words(text, self._book.lexicon)
        odds, hits = self._weigh_words(words)
        spans = [Span(hit.rule, *words.locate(hit.first, hit.stop), hit.severity) for hit in hits]
        if layers and (plain := reveal(words, self._book.lexicon.vocabulary)):
            hidden_odds, hidden = self.weigh(plain.text, layers - 1)
            odds = max(odds, hidden_odds)
            spans += [Span(span.rule, *plain.origin(span.start, span.end), span.severity) for span in hidden]
        return odds, spans

    def _weigh_words(self, text: Words) -> tuple[float, list[Hit]]:
        if not text.words:
            return -math.inf, []
        hits = list(self._book.match(text, self._kind))
        if self._kind == "document":
            hits += stray_requests(text, self._book)
        hits.sort(key=attrgetter("first"))
        firsts = [hit.first for hit in hits]
        penalty = LENGTH_PENALTY * math.log(max(len(text.words) / 120, 1))

        best = -math.inf
        evidence = {hit for hit in hits if hit.severity == "high"}
        decisive = bool(evidence)
        suspects = []
        floor = -math.inf if hits else _NEGLIGIBLE
        for odds, first, stop in score(features(text, self._book.concepts), self._weights, self._kind, floor):
            inside = hits and hits[bisect_left(firsts, first) : bisect_left(firsts, stop)]
            odds += (_points(inside) * RULE_EMPHASIS[self._kind] if inside else 0) - penalty
            best = max(best, odds)
            if odds > -DOUBT:
                evidence.update(inside)
                suspects.append((odds, first, stop))
        # The model's own finding covers every window that is an attack, or else the most doubtful one.
        found = [Hit("model", first, stop, "medium") for odds, first, stop in suspects if odds >= min(best, 0)]
        return (max(best, DECISIVE), list(evidence)) if decisive else (best, [*evidence, *found])


def _points(hits: list[Hit]) -> float:
    """Each rule counts once, at its highest severity."""
    points: dict[str, float] = {}
    for hit in hits:
        points[hit.rule] = max(points.get(hit.rule, 0), POINTS[hit.severity])
    return sum(points.values())


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    """One span for the overlapping matches of a rule."""
    merged: list[Span] = []
    for span in sorted(spans, key=attrgetter("rule", "start")):
        if merged and (last := merged[-1]).rule == span.rule and span.start < last.end:
            severity = max(last.severity, span.severity, key=list(POINTS).index)
            merged[-1] = Span(span.rule, last.start, max(last.end, span.end), severity)
        else:
            merged.append(span)
    return tuple(sorted(merged, key=attrgetter("start", "end")))
