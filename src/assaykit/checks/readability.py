"""How hard an English text is to read."""

from typing import Annotated, Literal

from msgspec.structs import replace

from assaykit.checks.fields import about
from assaykit.checks.selecting import Selecting
from assaykit.core.check import Context
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace

Formula = Literal[
    "flesch_reading_ease",
    "flesch_kincaid_grade",
    "gunning_fog",
    "automated_readability_index",
    "coleman_liau_index",
    "dale_chall_readability_score",
]


class Readability(Selecting, frozen=True, kw_only=True, tag="readability"):
    """A readability formula for English scores the answer within a range."""

    metric: Annotated[Formula, about("Reading ease rises as text gets easier; the rest fall.")] = "flesch_reading_ease"
    min_score: Annotated[float, about("The lowest that passes.")] | None = None
    max_score: Annotated[float, about("The highest that passes.")] | None = None

    def validate(self) -> str | None:
        super().validate()
        if self.min_score is None and self.max_score is None:
            return "with no `minScore` or `maxScore` this only measures, and is skipped"
        if self.min_score is not None and self.max_score is not None and self.min_score > self.max_score:
            raise ValueError("`minScore` is above `maxScore`; swap them")
        return None

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        from assaykit.checks.analysis.prose import FORMULAS, measured

        score = round(FORMULAS[self.metric](measured(self.selected_text(trace, context))), 2)
        found, least, most = f"{self.metric} is {score:g}", self.min_score, self.max_score
        if least is None and most is None:
            verdict = Verdict(self.label, "skip", None, f"{found}; no range was given")
        elif least is not None and not score >= least:
            verdict = self.verdict(False, f"{found}, below {least:g}")
        elif most is not None and not score <= most:
            verdict = self.verdict(False, f"{found}, above {most:g}")
        else:
            verdict = self.verdict(True, found)
        return replace(verdict, metrics={self.metric: score})
