"""What every result has in common, and that of a check. Each is falsy unless it passed."""

import enum
import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TextIO

from assaykit.core.results import Verdict
from assaykit.core.values import plain
from assaykit.reports import notebook, terminal
from assaykit.reports.report import clipped
from assaykit.reports.style import Style, one_line

LONGEST_REPR = 200


class CheckStatus(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    SKIP = "skip"


CheckStatus.__test__ = False  # type: ignore[attr-defined]  # for pytest, which sees it as TestCaseStatus


@dataclass(frozen=True)
class Metric:
    name: str
    value: float


class Result:
    __slots__ = ()
    status: CheckStatus

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def failed(self) -> bool:
        return self.status == "fail"

    @property
    def errored(self) -> bool:
        return self.status == "error"

    @property
    def skipped(self) -> bool:
        return self.status == "skip"

    def print_report(self, console: Any = None) -> None:
        """To standard output, or to a text file or a rich console."""
        stream = stream_of(console)
        stream.writelines(line + "\n" for line in self.lines(Style(stream)))

    def assert_passed(self) -> None:
        """Raises an AssertionError that holds the report."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError("\n".join(self.lines(Style(None))).strip())

    def model_dump(self, *, mode: str = "json") -> dict[str, Any]:
        """As plain data in any `mode`, masked like what is stored."""
        return {**self._data(), "status": self.status.value}

    def model_dump_json(self, *, indent: int | None = None) -> str:
        return json.dumps(self.model_dump(), indent=indent)

    def lines(self, style: Style) -> Iterable[str]:
        raise NotImplementedError

    def _data(self) -> dict[str, Any]:
        raise NotImplementedError(f"{type(self).__name__} cannot be dumped")

    def _attributes(self, *names: str) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in names}


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult(Result):
    status: CheckStatus
    message: str | None = None
    metrics: list[Metric] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    score: float | None = None  # from 0 to 1; without one, a pass counts as 1 and a failure as 0
    name: str = "check"
    parts: "list[CheckResult]" = field(default_factory=list)
    _masked: Verdict | None = field(default=None, init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "status", CheckStatus(self.status))
        if self.score is not None and not 0 <= self.score <= 1:
            raise ValueError(f"a score runs from 0 to 1, so it cannot be {self.score}; other figures are `metrics`")

    @classmethod
    def success(cls, message: str | None = None, **fields: Any) -> Self:
        return cls._of(CheckStatus.PASS, message, fields)

    @classmethod
    def failure(cls, message: str | None = None, **fields: Any) -> Self:
        return cls._of(CheckStatus.FAIL, message, fields)

    @classmethod
    def skip(cls, message: str | None = None, **fields: Any) -> Self:
        return cls._of(CheckStatus.SKIP, message, fields)

    @classmethod
    def error(cls, message: str | None = None, **fields: Any) -> Self:
        return cls._of(CheckStatus.ERROR, message, fields)

    @classmethod
    def _of(cls, status: CheckStatus, message: str | None, fields: dict[str, Any]) -> Self:
        return cls(status=status, message=message, **{name: each for name, each in fields.items() if each is not None})

    @classmethod
    def of(cls, verdict: Verdict, masked: Verdict) -> Self:
        result = cls(
            status=CheckStatus(verdict.status),
            message=verdict.reason,
            metrics=[Metric(name, value) for name, value in (verdict.metrics or {}).items()],
            details=(verdict.details or {}) | ({"raw": list(verdict.raw)} if verdict.raw else {}),
            score=verdict.score,
            name=verdict.check,
            parts=list(map(cls.of, verdict.parts, masked.parts)),
        )
        object.__setattr__(result, "_masked", masked)
        return result

    def as_verdict(self) -> Verdict:
        score = float(self.passed if self.score is None else self.score) if self.passed or self.failed else None
        pairs = self.metrics.items() if isinstance(self.metrics, Mapping) else [(m.name, m.value) for m in self.metrics]
        return Verdict(
            self.name,
            self.status.value,
            score,
            "no reason was given" if self.message is None else str(self.message),
            tuple(part.as_verdict() for part in self.parts),
            metrics={str(name): float(value) for name, value in pairs if abs(value) < float("inf")} or None,
            details=dict(self.details) or None,
        )

    def lines(self, style: Style) -> Iterable[str]:
        return terminal.verdict_lines([self._shown()], style)

    def __repr__(self) -> str:
        shown = self._shown()
        return one_line(f"<CheckResult {shown.check!r} {self.status}: {clipped(shown.reason, LONGEST_REPR)}>")

    def _repr_html_(self) -> str:
        return notebook.verdicts([self._shown()])

    def _shown(self) -> Verdict:
        return self._masked or self.as_verdict()

    def _data(self) -> dict[str, Any]:
        shown = CheckResult.of(self._shown(), self._shown())
        parts = [part.model_dump() for part in shown.parts]
        return shown._attributes("name", "message", "score", "metrics", "details") | {"parts": parts}


def stream_of(console: Any) -> TextIO:
    stream: TextIO = sys.stdout if console is None else getattr(console, "file", console)
    return stream
