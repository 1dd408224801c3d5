"""What a RAG test set's trials say of each part of an application. It reads only their tags and verdicts."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assaykit.core.conversation import Record
from assaykit.core.results import Trial
from assaykit.core.text import counted
from assaykit.stats.intervals import CaseRate

if TYPE_CHECKING:
    from assaykit.reports.report import Report

KIND = "rag"
DUPLICATE, BARREN = "near-duplicate", "nothing to ask in its passage"
GROUPS = ("topic", "kind", "language")
_REMEDIES = {
    "retriever": "What the answers need is not being found: check the index, the chunking and how many are fetched.",
    "generator": "The answers are wrong though the right passages were retrieved: check the prompt and the model.",
    "rewriter": "Retrieval fails on follow-up, double and distracting questions: rewrite them before the search.",
    "routing": "It answers what the documents do not cover: have it say so when nothing relevant is found.",
}
_MEASURED = {
    "retriever": "found what a plain question needs",
    "generator": "answered rightly when the evidence was retrieved",
    "rewriter": "found what a follow-up, double or distracting question needs",
    "routing": "gave no answer where the documents have none",
}
_INFERRED = {
    "retriever": "inferred: right on simple and distracting questions",
    "generator": "inferred: right on questions that have an answer",
    "rewriter": "inferred: right on follow-up, double and distracting questions",
    "routing": _MEASURED["routing"],
}


class Shortfall(Record, frozen=True, omit_defaults=False):
    wanted: int
    kept: int
    passages: int
    dropped: dict[str, int]  # by reason, counting those that were then replaced
    missing: dict[str, int]  # by kind of question
    first_fault: str | None = None
    lost_topics: tuple[str, ...] = ()  # of which every question was dropped

    @property
    def is_thin(self) -> bool:
        """Under half were kept, and not because the documents have no more to ask about."""
        blameless = self.dropped.get(DUPLICATE, 0) + self.dropped.get(BARREN, 0)
        is_exhausted = 2 * blameless >= sum(self.dropped.values()) and 2 * self.kept >= self.passages
        return 2 * self.kept < self.wanted and not is_exhausted

    @property
    def account(self) -> str:
        parts = [f"wrote {self.kept:,} of {counted(self.wanted, 'question')}"]
        for title, counts in (("dropped", self.dropped), ("short of", self.missing if self.kept else {})):
            parts += [f"{title}: " + ", ".join(f"{name} ({n:,})" for name, n in counts.items())] if counts else []
        return "; ".join(parts)


class Score(CaseRate):
    def add(self, trial: Trial, passed: bool) -> None:
        self.count((trial.suite, trial.case), passed)

    @property
    def passed(self) -> int:
        return self.hits

    def document(self) -> dict[str, Any]:
        return {"passed": self.passed, "graded": self.graded, "rate": self.rate, "interval": self.interval}

    def __repr__(self) -> str:
        return f"<Score {self.passed} of {self.graded}>"


class Failure(NamedTuple):
    seq: int
    cause: str  # retrieval, generation or unknown


class Diagnosis:
    """Of one variant."""

    def __init__(self, topics: Iterable[str]) -> None:
        self.answerable = Score()  # of trials
        self.unmeasured = 0  # turns whose context does not tell what was retrieved
        self._recall = Score()  # of the other turns
        self.groups: dict[str, dict[str, Score]] = {name: {} for name in GROUPS}
        self.groups["topic"] = {topic: Score() for topic in topics}
        self.failures: list[Failure] = []
        self.out_of_scope = 0
        self._measured = {name: Score() for name in _MEASURED}
        self._inferred = {name: Score() for name in _MEASURED}
        self._faults = Counter[str]()

    def add(self, trial: Trial) -> None:
        tags = [tag.partition(":")[::2] for tag in dict.fromkeys(trial.info.tags)]
        scores = [self.groups[name].setdefault(value, Score()) for name, value in tags if name in self.groups]
        if trial.status not in ("pass", "fail"):
            return
        for score in scores:
            score.add(trial, trial.status == "pass")
        own = [each for each in trial.verdicts if each.details and "answerable" in each.details]
        tried, causes = {value for name, value in tags if name == "component"}, []
        for verdict in own:
            details, is_opening = verdict.details or {}, verdict.turn == 1 and len(trial.info.stages) > 1
            self._add_turn(
                trial, verdict.status == "pass", details, {"retriever", "generator"} if is_opening else tried
            )
            causes += [details["cause"]] if "cause" in details else []
        if own and not any((each.details or {})["answerable"] for each in own):
            self.out_of_scope += 1
        else:
            self.answerable.add(trial, trial.status == "pass")
        if trial.status == "fail":
            self.failures.append(Failure(trial.seq, causes[0] if causes else "unknown"))

    @property
    def is_measured(self) -> bool:
        """Whether the target gave its context. One that gives only ids would be measured only where it has none."""
        return self._recall.graded > self.unmeasured

    @property
    def recall(self) -> Score:
        return self._recall if self.is_measured else Score()

    @property
    def components(self) -> dict[str, Score]:
        return self._measured if self.is_measured else self._inferred

    @property
    def meanings(self) -> dict[str, str]:
        return _MEASURED if self.is_measured else _INFERRED

    @property
    def causes(self) -> dict[str, int]:
        found = Counter(failure.cause for failure in self.failures)
        return {name: found[name] for name in ("retrieval", "generation", "unknown")}

    @functools.cached_property
    def faults(self) -> Counter[str]:
        """The failures that each component answers for."""
        found, plain, rewritten = self._faults.copy(), self._measured["retriever"], self._measured["rewriter"].interval
        # A retriever that misses plain questions misses the others too, so the rewriter must do clearly worse.
        if plain.rate is not None and rewritten and rewritten[1] >= plain.rate:
            found["retriever"] += found.pop("rewriter", 0)
        return +found

    @property
    def blamed(self) -> list[str]:
        most = max(self.faults.values(), default=0)
        return [name for name in _MEASURED if self.faults[name] == most >= max(1, self.causes["unknown"])]

    @property
    def recommendation(self) -> str:
        if self.blamed or not self.failures:
            return " ".join(_REMEDIES[name] for name in self.blamed)
        return "To tell retrieval from generation, have the target give the text that it retrieved as its `context`."

    def _add_turn(self, trial: Trial, passed: bool, details: dict[str, Any], tried: set[str]) -> None:
        if not details["answerable"]:
            self._measured["routing"].add(trial, passed)
            self._inferred["routing"].add(trial, passed)
            self._faults["routing"] += not passed
            return
        for name in (tried & {"retriever", "generator", "rewriter"}) or {"generator"}:
            self._inferred[name].add(trial, passed)
        if (found := details.get("retrieved")) is not None:
            searcher = "rewriter" if "rewriter" in tried else "retriever"
            self._recall.add(trial, found)
            self._measured[searcher].add(trial, found)
            if found:
                self._measured["generator"].add(trial, passed)
            self._faults["generator" if found else searcher] += not passed
        else:
            self.unmeasured += 1


def diagnose(trials: Iterable[Trial], by_variant: bool, topics: Sequence[str]) -> dict[str, Diagnosis]:
    """`topics` are listed even if no trial has them."""
    found: dict[str, Diagnosis] = {}
    for trial in trials:
        if (name := trial.variant if by_variant else "") not in found:
            found[name] = Diagnosis(topics)
        found[name].add(trial)
    return found or {"": Diagnosis(topics)}


def diagnoses_of(report: "Report") -> dict[str, Diagnosis]:
    found: dict[str, Diagnosis] = report.view.diagnoses  # type: ignore[attr-defined]
    return found
