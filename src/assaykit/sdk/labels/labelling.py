"""Draws a run's judged verdicts for a person to label, and keeps the labels.

A run's trials stand in one order, by a digest of each, and a sample is the start of that order. So it is a simple
random sample that nobody can draw again for a better one, a larger sample holds the smaller, a rescored run has the
same order as its original, and the labels themselves show how far someone got and what they skipped.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.labels import Label
from assaykit.core.results import Trial
from assaykit.core.run import REPLIES, Run
from assaykit.core.text import did_you_mean
from assaykit.core.values import as_text
from assaykit.reports.report import exchange, title_of
from assaykit.sdk import provenance
from assaykit.sdk.labels.criteria import QUESTIONS, Judged, Key, digest, judged_in, trace_digest
from assaykit.store.store import Store

USUAL_SIZE = 30
_SEE_METADATA = ("conformity", "goal_reached", "llm_judge")  # whose judges are shown the whole trace
_ITEM_KEY = re.compile(r"(?P<body>k-(\w{16})-(\w{16})(?:-(\w+-\w+-\w+-\d+))?)-(?P<sum>\w{6})x")


class Item(NamedTuple):
    """What to show a labeller. It holds nothing of the judge's verdict."""

    key: str  # for `save`; a spreadsheet leaves it as it is
    title: str
    check: str
    question: str
    criterion: list[tuple[str, str]]
    conversation: list[tuple[str, str]]
    label: bool | None = None  # given earlier
    note: str | None = None


class Answer(NamedTuple):
    key: str
    passed: bool
    note: str | None = None


class Mark(NamedTuple):
    """A judge's pass or fail."""

    key: Key
    check: str
    kind: str
    judge: str
    passed: bool


class Member(NamedTuple):
    """A trial without its texts."""

    rank: str
    seq: int
    case: tuple[str, str]
    status: str
    marks: tuple[Mark, ...]

    def marks_of(self, check: str | None) -> list[Mark]:
        return [mark for mark in self.marks if check in (None, mark.check)]


class Population:
    """A run's trials in the order in which they are drawn, and the labels on their traces."""

    def __init__(self, store: Store, reference: str) -> None:
        self._store = store
        self.run = run = store.run(reference)
        self.members: list[Member] = []
        keys: set[Key] = set()
        traces, whole = set[str](), 0
        for trial in store.trials(run.id):
            judged = list(judged_in(trial))
            of_whole = (each.key[0] for each in judged if len(each.trace.turns) == len(trial.trace.turns))
            trace = next(of_whole, None) or trace_digest(trial.trace)
            keys.update(each.key for each in judged)
            traces.update(each.key[0] for each in judged)
            rank = digest((trial.suite, trial.case, trial.variant, trial.repeat, trace))
            whole ^= int(rank, 16)
            marks = tuple([_mark(each) for each in judged if each.is_graded])
            self.members.append(Member(rank, trial.seq, (trial.suite, trial.case), trial.status, marks))
        self.members.sort()
        found = {(label.trace, label.criterion): label for label in store.labels(traces)}
        self.labels = {key: label for key, label in found.items() if key in keys}
        self.voided = len(found) - len(self.labels)
        self.checks = sorted({mark.check for member in self.members for mark in member.marks})
        # Two runs are one population if one rescores the other, or if they hold the same traces.
        origin = next((str(each.value) for each in run.setup.settings if each.name == REPLIES), run.id)
        self._names = digest(origin, 4), f"{whole >> 32:08x}"

    def draw(self, size: int | None = None, check: str | None = None) -> list[Item]:
        """The judged verdicts of `size` trials: by default as many as were drawn before, or else `USUAL_SIZE`."""
        check = self._scope(check)
        size = size or max(USUAL_SIZE, self.size_drawn(check))
        token = "-".join([*self._names, _scope_name(check), str(size)])
        members = [member for member in self.eligible(check) if member.marks_of(check)][:size]
        if not members:
            raise AssayError(f"run {self.run.id} has judged verdicts only in trials that are errors; mend those first")
        # What was drawn elsewhere and is now drawn here too need not be labelled again.
        keys = {mark.key for member in members for mark in member.marks_of(check)}
        held = [label for key in keys if (label := self.labels.get(key)) and label.draw]
        self._put([replace(label, draw=f"{label.draw} {token}") for label in held if not self.sizes(label, check)])
        return list(self._items(members, check, token))

    def pick(self, cases: Sequence[str], check: str | None = None) -> list[Item]:
        """The judged verdicts of these cases, each named by its id or as SUITE/ID. They are no random sample."""
        check, members = self._scope(check), []
        for name in cases:
            found = [
                each for each in self.members if name in (each.case[1], "/".join(each.case)) and each.marks_of(check)
            ]
            if not found:
                raise AssayError(
                    f"run {self.run.id} has no judged verdict on a case `{name}`; "
                    f"`akit show {self.run.id} --all` lists its cases"
                )
            members += sorted(found, key=lambda member: member.seq)
        return list(self._items(members, check, None))

    def eligible(self, check: str | None) -> list[Member]:
        """Those that the pass rate is over: of the run, or of one check."""
        if check is None:
            return [member for member in self.members if member.status in ("pass", "fail")]
        return [member for member in self.members if member.marks_of(check)]

    def sizes(self, label: Label | None, check: str | None) -> list[int]:
        """Of the samples of this population that `label` was drawn in."""
        draws = [token.split("-") for token in (label.draw or "").split()] if label else []
        return [
            int(draw[3])
            for draw in draws
            if len(draw) == 4
            and draw[2] == _scope_name(check)
            and (draw[0] == self._names[0] or draw[1] == self._names[1])
        ]

    def size_drawn(self, check: str | None) -> int:
        return max((size for label in self.labels.values() for size in self.sizes(label, check)), default=0)

    def trials(self, members: Iterable[Member]) -> dict[int, Trial]:
        return self._store.trials_at(self.run.id, [member.seq for member in members])

    def _scope(self, check: str | None) -> str | None:
        if not self.checks:
            raise AssayError(
                f"run {self.run.id} has no judged verdicts, so there is nothing to label; "
                "choose a run with a judged check, such as llm_grader"
            )
        if check is not None and check not in self.checks:
            raise AssayError(f"run {self.run.id} has no judged check `{check}`; {did_you_mean(check, self.checks)}")
        return check if self.checks[1:] else None

    def _put(self, labels: list[Label]) -> None:
        if labels:
            self._store.put_labels(labels)
            self.labels |= {(label.trace, label.criterion): label for label in labels}

    def _items(self, members: list[Member], check: str | None, token: str | None) -> Iterator[Item]:
        trials, seen = self.trials(members), set()
        for member in members:
            trial = trials[member.seq]
            for judged in judged_in(trial):
                if judged.is_graded and check in (None, judged.verdict.check) and judged.key not in seen:
                    seen.add(judged.key)
                    yield _labelled(_item(self.run, trial, judged, token), self.labels.get(judged.key), token)


def items_in(run: Run, trial: Trial) -> list[Item]:
    """One trial's judged verdicts, picked rather than drawn."""
    graded = {judged.key: judged for judged in judged_in(trial) if judged.is_graded}
    return [_item(run, trial, judged, None) for judged in graded.values()]


def with_labels(store: Store, items: Sequence[Item]) -> list[Item]:
    """`items`, with the labels that they have by now."""
    keys = [found for item in items if (found := _ITEM_KEY.fullmatch(item.key))]
    labels = {(label.trace, label.criterion): label for label in store.labels(key[2] for key in keys)}
    return [_labelled(item, labels.get((key[2], key[3])), key[4]) for item, key in zip(items, keys, strict=True)]


def _labelled(item: Item, label: Label | None, token: str | None) -> Item:
    # A label that someone picked is asked for again when it is drawn.
    return item._replace(label=label.passed, note=label.note) if label and (label.draw or not token) else item


def _item(run: Run, trial: Trial, judged: Judged, token: str | None) -> Item:
    said = [each for each in exchange(replace(trial, trace=judged.trace), full=True) if each[0] != "thought"]
    if judged.kind in _SEE_METADATA:
        said += [("data", as_text(data)) for turn in judged.trace.turns if (data := turn.interaction({}).metadata)]
    body = "-".join(filter(None, ["k", *judged.key, token]))
    return Item(
        key=f"{body}-{digest(body, 3)}x",
        title=f"{trial.suite} / {title_of(trial, run)}",
        check=judged.verdict.check,
        question=QUESTIONS.get(judged.kind, "Does the conversation pass this check?"),
        criterion=judged.criterion,
        conversation=said,
    )


def is_key(key: str) -> bool:
    return bool((found := _ITEM_KEY.fullmatch(key)) and digest(found["body"], 3) == found["sum"])


def save(store: Store, answers: Sequence[Answer]) -> None:
    """All of them or none. A key says all that its label needs, so no run is read."""
    labels, by, now = [], provenance.environment().get("user"), time.time()
    for key, passed, note in answers:
        if not (is_key(key) and (found := _ITEM_KEY.fullmatch(key))):
            raise AssayError(f"`{key}` is not the key of a verdict to label; leave the keys as they were given")
        labels.append(Label(found[2], found[3], passed, found[4], now, by, note or None))
    earlier = {(each.trace, each.criterion): each.draw for each in store.labels([label.trace for label in labels])}
    for at, label in enumerate(labels):
        draws = f"{earlier.get((label.trace, label.criterion)) or ''} {label.draw or ''}".split()
        labels[at] = replace(label, draw=" ".join(dict.fromkeys(draws)) or None)
    store.put_labels(labels)


def _mark(judged: Judged) -> Mark:
    verdict = judged.verdict
    return Mark(judged.key, verdict.check, judged.kind, verdict.judge or "unknown", verdict.status == "pass")


def _scope_name(check: str | None) -> str:
    return "all" if check is None else digest(check, 3)
