"""Searches of runs and trials, a page at a time."""

import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from assaykit.core.json import as_json
from assaykit.core.results import Status
from assaykit.core.run import CONFIRM, Run
from assaykit.store.history import WHOLE, History

RunState = Literal["running", "unfinished", "failing", "baseline"]
_TEXTS = "(suite || case_id || variant || coalesce(error, '') || info || trace || verdicts)"


class RunFilter(NamedTuple):
    words: Sequence[str] = ()  # each in its name, or at the start of its id
    suite: str | None = None
    kind: str | None = None
    state: RunState | None = None


class TrialFilter(NamedTuple):
    words: Sequence[str] = ()
    suite: str | None = None
    variant: str | None = None
    tag: str | None = None
    below: int | None = None  # a place in the plan


class Browsing(History):
    @property
    def _like(self) -> str:
        return f"{self._db.like_in_any_case} ? escape '!'"

    def find_runs(self, wanted: RunFilter, limit: int, before: float | None = None) -> list[Run]:
        """Newest first. In a store that projects share, only this project's."""
        states: dict[RunState | None, tuple[Any, ...]] = {
            "running": ("owner is not null and clock() - beat_at <= ?", self._db.stale_after_s),
            "unfinished": (
                "progress not like ? and (owner is null or clock() - beat_at > ?)",
                '{"status":"complete"%',
                self._db.stale_after_s,
            ),
            "failing": ("exists (select 1 from suites where run_id = id and failed + errors > ?)", 0),
            "baseline": ("id in (select run_id from baselines)",),
        }
        where, values = _all_of(
            ("kind != ?", CONFIRM),
            ("project = ?", self.project),
            ("kind = ?", wanted.kind),
            ("id in (select run_id from suites where suite = ?)", wanted.suite),
            *([states[wanted.state]] if wanted.state else []),
            *((f"(name {self._like} or id {self._like})", _holding(word), _holding(word)[1:]) for word in wanted.words),
        )
        query = f"select {WHOLE} from runs where {where} and started_at < ? order by started_at desc limit ?"
        found: list[Run] = []
        before = sys.float_info.max if before is None else before
        while len(found) < limit:
            runs = [self._run(row) for row in self._db.read(query, *values, before, limit)]
            found += [run for run in runs if all(_names(word, run) for word in wanted.words)]
            if len(runs) < limit:
                break
            before = runs[-1].started_at
        return found[:limit]

    def kinds(self) -> list[str]:
        return sorted(kind for (kind,) in self._db.read("select distinct kind from runs where kind != ?", CONFIRM))

    def likely_trials(
        self, run_id: str, status: Status, wanted: TrialFilter, beyond: int, backwards: bool, limit: int
    ) -> list[int]:
        """The places of the trials past `beyond` that may match. Words and tags are sought in the stored JSON."""
        where, values = _all_of(
            ("run_id = ?", run_id),
            ("status = ?" if status == "pass" else "status = ? and status != 'pass'", status),  # as its index has it
            ("seq < ?" if backwards else "seq > ?", beyond),
            ("seq < ?", wanted.below),
            ("suite = ?", wanted.suite),
            ("variant = ?", wanted.variant),
            (f"info {self._like}", wanted.tag and _holding(as_json(wanted.tag))),
            *((f"{_TEXTS} {self._like}", _holding(word)) for word in wanted.words),
        )
        query = f"select seq from trials where {where} order by seq {'desc' if backwards else 'asc'} limit ?"
        return [seq for (seq,) in self._db.read(query, *values, limit)]

    def label_stamp(self) -> tuple[Any, ...]:
        """It changes whenever a label does."""
        return self._db.read("select count(*), max(labelled_at), sum(length(draw)) from labels")[0]


def _all_of(*tests: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """Each is a condition and then its values. One whose value is None is left out."""
    given = [test for test in tests if None not in test]
    return " and ".join(test[0] for test in given), [value for test in given for value in test[1:]]


def _holding(text: str) -> str:
    """A pattern that errs on the wide side: JSON escapes some characters, and SQLite folds only ASCII."""

    def wild(char: str) -> bool:
        return char in '"\\' or char < " " or (not char.isascii() and char.lower() != char.upper())

    parts = ("%" if wild(char) else f"!{char}" if char in "!%_" else char for char in text.lower())
    return f"%{''.join(parts)}%"


def _names(word: str, run: Run) -> bool:
    return word in run.name.lower() or run.id.startswith(word)
