"""The results of a scenario and of its steps."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from assaykit.core.check import Check
from assaykit.core.results import Trial, Verdict
from assaykit.core.settings import Redaction
from assaykit.core.suite import Case
from assaykit.core.trace import Trace
from assaykit.engine.keeping import Keeper
from assaykit.reports import notebook, terminal
from assaykit.reports.report import clipped, reasons
from assaykit.reports.style import Style, one_line
from assaykit.sdk.python.results import LONGEST_REPR, CheckResult, CheckStatus, Result


class StepError(NamedTuple):
    """Why the conversation broke off before the step's checks."""

    message: str

    @property
    def exception_type(self) -> str:
        raised = re.search(r" raised (?:[\w.<>]+\.)?(\w+)", self.summary())
        return raised[1] if raised else "CallError"

    def summary(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True, repr=False)
class TestCaseResult(Result):
    """Of the checks of one step, or of a `TestCase`."""

    __test__ = False  # for pytest

    results: list[CheckResult]
    error: StepError | None
    scenario: "ScenarioResult"

    @property
    def status(self) -> CheckStatus:  # type: ignore[override]
        found = {"error" if self.error else "skip", *(result.status for result in self.results)}
        return CheckStatus(next(status for status in ("error", "fail", "pass", "skip") if status in found))

    @property
    def duration_ms(self) -> int:
        """Of the whole scenario."""
        return self.scenario.duration_ms

    @property
    def failures_and_errors(self) -> list[CheckResult]:
        return [result for result in self.results if result.failed or result.errored]

    def format_failures(self) -> list[str]:
        shown = [result._shown() for result in self.failures_and_errors]
        found = [f"{verdict.check} {verdict.status.upper()}: {verdict.reason}" for verdict in shown]
        return [self.error.summary(), *found] if self.error else found

    def lines(self, style: Style) -> Iterable[str]:
        return self.scenario.lines(style)

    def __repr__(self) -> str:
        return f"<TestCaseResult {self.status}: {len(self.results)} checks>"

    def _repr_html_(self) -> str:
        return self.scenario._repr_html_()

    def _data(self) -> dict[str, Any]:
        error = self.error and {"message": self.error.message, "exception_type": self.error.exception_type}
        return {"results": [each.model_dump() for each in self.results], "error": error}


class ScenarioResult(Result):
    """One trial. Its values are as they were; what it prints is masked, like what is stored."""

    __slots__ = ("_case", "_masking", "_seconds", "_trial")

    def __init__(
        self,
        trial: Trial,
        case: Case | None = None,
        seconds: float | None = None,
        masking: tuple[Keeper, Redaction | None] | None = None,
    ) -> None:
        """`masking` is for a trial that has not been through the store."""
        self._trial = trial
        self._case = case
        self._seconds = seconds
        self._masking = masking

    @property
    def status(self) -> CheckStatus:  # type: ignore[override]
        return CheckStatus(self._trial.status)

    @property
    def scenario_name(self) -> str:
        """For a case in a file, its id."""
        is_renumbered = self._trial.case.startswith(f"{self._trial.info.name} (")
        return str(self._trial.info.name) if is_renumbered else self._trial.case

    @property
    def suite_name(self) -> str:
        return self._trial.suite

    @property
    def variant(self) -> str:
        return self._trial.variant

    @property
    def repeat(self) -> int:
        return self._trial.repeat

    @property
    def tags(self) -> list[str]:
        return list(self._trial.info.tags)

    @property
    def score(self) -> float | None:
        return self._trial.score

    @property
    def cost_usd(self) -> float | None:
        return self._trial.cost_usd

    @property
    def error(self) -> str | None:
        """Why there was nothing to check, if that is so."""
        return self._trial.error

    @property
    def duration_ms(self) -> int:
        """From start to end, or for a stored trial, the time that its target took."""
        if self._seconds is not None:
            return round(self._seconds * 1000)
        return round(sum(turn.reply.latency_ms or 0 for turn in self._trial.trace.turns if turn.reply))

    @property
    def runs_executed(self) -> int:
        return self._trial.info.runs

    @property
    def multiple_runs(self) -> int:
        return self._case.script.runs if self._case and self._case.script else self.runs_executed

    @property
    def final_trace(self) -> Trace:
        """Of the turns that were answered."""
        kind = (self._case and self._case.script and self._case.script.trace_type) or Trace
        return kind(tuple(turn for turn in self._trial.trace.turns if turn.reply), self._trial.info.metadata or {})

    @property
    def steps(self) -> list[TestCaseResult]:
        return list(self._steps())

    @property
    def failures_and_errors(self) -> list[TestCaseResult]:
        return [step for step in self._steps() if step.failed or step.errored]

    def lines(self, style: Style) -> Iterable[str]:
        return terminal.trial_in_full(self._shown(), style)

    def __repr__(self) -> str:
        trial = self._shown()
        why = "" if self.passed else ": " + clipped("; ".join(reasons(trial)), LONGEST_REPR)
        return one_line(f"<ScenarioResult {trial.case!r} {trial.status}{why}>")

    def _repr_html_(self) -> str:
        return notebook.trial(self._shown())

    def _shown(self) -> Trial:
        return self._masking[0].trials([(self._trial, self._masking[1])])[0] if self._masking else self._trial

    def _data(self) -> dict[str, Any]:
        shown = ScenarioResult(self._shown(), self._case, self._seconds)
        names = "scenario_name", "variant", "repeat", "tags", "score", "cost_usd", "error", "duration_ms"
        data = shown._attributes(*names, "multiple_runs", "runs_executed")
        return data | {
            "steps": [step.model_dump() for step in shown.steps],
            "final_trace": shown.final_trace.model_dump(),
        }

    def _steps(self) -> Iterator[TestCaseResult]:
        trial, shown, start = self._trial, self._shown(), 0
        verdicts = list(map(_signed, trial.verdicts, shown.info.checks))
        results = list(map(CheckResult.of, verdicts, map(_signed, shown.verdicts, shown.info.checks)))
        sizes, fault = trial.info.stages or (len(verdicts),), shown.error
        for count, size in enumerate(sizes, 1):
            broke_here = fault and (count == len(sizes) or (size and verdicts[start].turn is None))
            yield TestCaseResult(
                results[start : start + size], StepError(fault) if fault and broke_here else None, self
            )
            start, fault = start + size, None if broke_here else fault


def _signed(verdict: Verdict, check: Check | dict[str, Any]) -> Verdict:
    """Giskard's programs find out from `details` which check a result is of."""
    data = check.as_data() if isinstance(check, Check) else check
    about = {"check_kind": data.get("type"), "check_name": verdict.check, "check_description": data.get("description")}
    return replace(verdict, details=(verdict.details or {}) | about)
