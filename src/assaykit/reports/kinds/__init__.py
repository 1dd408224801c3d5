"""What each kind of run adds to the reports, and to its own verdict.

`KIND.py` has its `KindView`, and `KIND_*.py` what only that kind works out.
"""

import importlib.util
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from assaykit.core.errors import AssayError

if TYPE_CHECKING:
    from assaykit.reports.html import Section
    from assaykit.reports.report import Report
    from assaykit.reports.style import Style
    from assaykit.stats.summary import Summary

Detail = Literal["failures", "all", "full"]
_PLAIN_KINDS = ("eval", "confirm")


class Figure(NamedTuple):
    label: str
    value: str
    note: str

    def __str__(self) -> str:
        return f"{self.label[0].lower()}{self.label[1:]} {self.value} ({self.note})"


class View:
    shows_variants = False  # in its own parts, so the usual tables of them are left out
    makes_calls = True  # so that their number, latency and cost mean something
    has_own_charts = False  # the usual ones would be of a biased sample
    own_tags: tuple[
        str, ...
    ] = ()  # the starts of those that it scores in its own way, so no chart gives their pass rate

    def __init__(self, report: "Report") -> None:
        self.report = report

    def summary(self, usual: "Summary") -> "Summary":
        """`usual` is of the stored trials."""
        return usual

    def gates(self) -> Sequence[tuple[str, str | None]] | None:
        """If its trials are not what it is held to: JUnit's test cases, each by its name and with its fault."""
        return None

    def objections(self, usual: list[str]) -> list[str]:
        """Every reason why the run does not pass."""
        return usual

    def excuses(self) -> list[str]:
        """Why failures do not count against the run, beside the usual reasons."""
        return []

    def has_grown(self, suite: str, case: str, earlier_score: float, threshold: float) -> bool:
        """Whether a case that failed in the baseline, with that score, is now so much worse that it is not excused."""
        return False

    def notes(self) -> list[str]:
        return []

    def figures(self) -> list[Figure]:
        """In place of the pass rate, beside the verdict."""
        return []

    def terminal(self, style: "Style", detail: Detail) -> Iterable[str] | None:
        """In place of the trials and the tables that come before the verdict."""
        return None

    def markdown(self) -> Iterable[str]:
        """After the verdict. Each part is whole in itself."""
        return ()

    def document(self) -> dict[str, Any]:
        """Further keys of the JSON document."""
        return {}

    def security(self) -> dict[str, Any]:
        """Keys of the `--summary security` document that it knows better."""
        return {}

    def sections(self) -> Sequence["Section"]:
        """Of the HTML report, after the verdict."""
        return ()


def view_of(report: "Report") -> View:
    if (kind := report.run.kind) in _PLAIN_KINDS:
        return View(report)
    if not (kind.isalpha() and importlib.util.find_spec(f"{__name__}.{kind}")):
        raise AssayError(f"run {report.run.id} is of a kind (`{kind}`) that needs a newer assaykit; upgrade to read it")
    view: View = importlib.import_module(f"{__name__}.{kind}").KindView(report)
    return view
