"""The check of a RAG test set."""

from typing import Annotated

from assaykit.checks.fields import Many, about
from assaykit.checks.judged import Criterion, JudgedCheck
from assaykit.core.check import Context
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace


class RagAnswer(JudgedCheck, frozen=True, kw_only=True, tag="rag_answer"):
    """The answer is what the documents say. If the target gives its context, a failure is put down to a cause."""

    reference: Annotated[Criterion, about("The right answer.")] | None = None
    quotes: Annotated[Many[Criterion], about("What the documents say of it, which retrieval has to find.")] = ()
    premise: Annotated[Criterion, about("What the question wrongly assumes, which must be corrected.")] | None = None
    answerable: Annotated[bool, about("False if the documents have no answer, so none may be given.")] = True

    texts = ("reference", "quotes", "premise")
    ends_conversation = False  # or the follow-ups of a weak application would go unmeasured

    def validate(self) -> str | None:
        if self.answerable and not (self.reference or "").strip():
            raise ValueError("give the `reference` answer, or `answerable: false` if the documents have none")
        if not self.answerable and (self.reference or self.quotes or self.premise):
            raise ValueError("with `answerable: false` there can be no `reference`, `quotes` or `premise`")
        if isinstance(self.quotes, str):
            raise ValueError("`quotes` must be a list; put it in [ ]")
        return super().validate()

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        from assaykit.checks.analysis.attribution import attributed

        return await attributed(self, trace, context)
