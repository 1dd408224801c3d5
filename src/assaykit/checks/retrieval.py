"""A judge reads what a retriever found: does it back the answer, and was it what the question needed?"""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.judged import (
    QUESTION,
    REFERENCE,
    USUAL_THRESHOLD,
    AnswerCheck,
    JudgedCheck,
    Question,
    QuestionKey,
    ReferenceKey,
    given_or_at,
    required,
    showing,
)
from assaykit.checks.selecting import found_at
from assaykit.core.check import Context, Threshold
from assaykit.core.documents import listed, passages_in
from assaykit.core.errors import CallError
from assaykit.core.results import Verdict
from assaykit.core.text import counted
from assaykit.core.trace import Trace
from assaykit.core.values import as_text

if TYPE_CHECKING:
    from assaykit.core.fences import Section

CONTEXT = "trace.last.metadata.context"
Passages = Annotated[Any, Meta(description="Text, or a list of texts or documents, in place of `contextKey`.")]
ContextKey = Annotated[str, Meta(description="The key path of what was retrieved.")]
# A full stop after "Dr", "U.S" or a list's number ends no sentence. A missed end only makes a claim harder to support.
_NO_ABBREVIATION = r"(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)(?<!Prof\.)(?<!^\d\d\.)"
_SENTENCE_END = rf"(?m)\n|(?<=[。！？।؟])|(?<=[.!?]){_NO_ABBREVIATION}\s+(?![\sa-z\d])"


class _AgainstContext(AnswerCheck, frozen=True, kw_only=True):
    context: Passages = None
    context_key: ContextKey = CONTEXT

    task: ClassVar[str]
    texts = ("answer", "context")

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        answer, passages = self.answer_in(trace, context), _passages(self.context, self.context_key, trace, context)
        graded = [*passages, *self.question_before(trace), ("The answer", answer)]
        return await self.decide(context, self.task, showing((), graded))


class Groundedness(_AgainstContext, frozen=True, kw_only=True, tag="groundedness"):
    """The context backs every fact in the answer. Leaving things out and declining are fine."""

    task = "groundedness"


class Contradiction(_AgainstContext, frozen=True, kw_only=True, tag="contradiction"):
    """Nothing in the answer conflicts with the context. Adding to it is fine."""

    task = "contradiction"


class _Share(JudgedCheck, frozen=True, kw_only=True):
    context: Passages = None
    context_key: ContextKey = CONTEXT
    threshold: Threshold = USUAL_THRESHOLD

    async def share(
        self, context: Context, task: str, shown: "list[Section]", items: "list[Section]", noun: str, quality: str
    ) -> Verdict:
        """The share of `items` that the judge passes, in one call."""
        from assaykit.checks.judge import ask_each

        messages = showing([("Items to judge", counted(len(items), noun))], [*shown, *items])
        grades = await ask_each(context.target(self.judge_need), task, len(items), messages)
        misses = [
            f"; not {noun} {number}" + (f": {grade.reason}" if grade.reason else "")
            for number, grade in enumerate(grades, 1)
            if grade.passed is False or grade.score < USUAL_THRESHOLD
        ]
        hits = len(items) - len(misses)
        reason = f"{quality} {hits} of {counted(len(items), noun)}{''.join(misses)}"
        verdict = self.scored(hits / len(items), self.threshold, reason)
        return replace(verdict, metrics={"passed": hits, "judged": len(items)})


class ContextPrecision(_Share, frozen=True, kw_only=True, tag="context_precision"):
    """The share of the retrieved passages that bear on the question."""

    question: Question = None
    question_key: QuestionKey = QUESTION

    texts = ("context", "question")

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        shown = [("The question", required("question", given_or_at(self.question, self.question_key, trace, context)))]
        passages = _passages(self.context, self.context_key, trace, context)
        return await self.share(context, "context_precision", shown, passages, "passage", "the question is served by")


class ContextRecall(_Share, frozen=True, kw_only=True, tag="context_recall"):
    """The share of a reference answer's claims that the retrieved passages support."""

    reference: Annotated[
        str | tuple[str, ...] | None,
        Meta(description="A list of claims, or text whose sentences are the claims, in place of `referenceKey`."),
    ] = None
    reference_key: ReferenceKey = REFERENCE

    texts = ("context", "reference")

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        reference = found_at(trace, context, self.reference_key) if self.reference is None else self.reference
        claims = [(f"Claim {number}", claim) for number, claim in enumerate(claims_in(reference), 1)]
        required("reference", "".join(claim for _, claim in claims))
        shown = [("Passage", text) for _, text in _passages(self.context, self.context_key, trace, context)]
        if trace.turns and (
            asked := as_text(trace.last.inputs)
        ):  # a reference such as "30 days" claims nothing without it
            shown.insert(0, ("The question, which is no evidence", asked))
        return await self.share(context, "context_recall", shown, claims, "claim", "the context supports")


def claims_in(reference: Any) -> list[str]:
    """They are counted here, so that a judge cannot raise the score by leaving one out."""
    if not isinstance(reference := listed(reference), list | tuple):
        reference = [] if reference is None else re.split(_SENTENCE_END, as_text(reference))
    claims = [as_text(claim).strip() for claim in reference if claim is not None]
    return [claim for claim in claims if re.search(r"\w", claim)]


def _passages(literal: Any, path: str, trace: Trace, context: Context) -> "list[Section]":
    try:
        found = found_at(trace, context, path) if literal is None else literal
    except CallError as error:
        raise CallError(f"{error}; give the check a `context`, or have the target report its own") from None
    if found is None:
        raise CallError(f"there is no context: `{path}` is None; check what the target gives, and its `context` path")
    if not (passages := passages_in(found)):
        raise CallError(
            "the context is empty, so there is nothing to judge by; have the target report what it retrieved"
        )
    return [(f"Passage {number}", text) for number, text in enumerate(passages, 1)]
