"""Checks that an answer means the same as a reference."""

import math
from typing import Annotated, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.judged import Criterion, JudgedCheck, given_or_at, required, showing
from assaykit.checks.selecting import ANSWER, Selecting, text_at
from assaykit.core.check import Check, Context, Need, Threshold
from assaykit.core.conversation import Message, Request
from assaykit.core.errors import CallError, Unusable
from assaykit.core.helpers import ModelOrName, one_model
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables

Embedder = Annotated[ModelOrName, Meta(description="A name, or in Python an `EmbeddingModel`.")]


class Similarity(JudgedCheck, frozen=True, kw_only=True, tag="similarity"):
    """The answer means the same as `value`, by embeddings or by a judge."""

    value: Annotated[Criterion, Meta(description="The reference.")]
    threshold: Threshold = 0.75
    mode: Annotated[
        Literal["embedding", "llm"] | None, Meta(description="By default, embeddings if the judge's provider has them.")
    ] = None
    embedding_model: Embedder = None

    texts = ("value",)

    @property
    def embedder(self) -> Need:
        return Need.of("embedder", one_model(self, "embedding_model"), self.provider, optional=self.mode is None)

    def needs(self) -> tuple[Need, ...]:
        return {"embedding": (self.embedder,), "llm": (self.judge_need,), None: (self.embedder, self.judge_need)}[
            self.mode
        ]

    async def judged(self, trace: Trace, context: Context) -> Verdict:
        answer, reference = text_at(trace, context, ANSWER), required("reference", self.value)
        if not answer.strip():
            return self.verdict(False, "the answer is empty")
        fallback = ""
        if self.mode == "embedding" or (self.mode is None and context.has(self.embedder)):
            try:
                return await _by_embeddings(self, context, self.embedder, answer, reference, self.threshold)
            except (CallError, Unusable) as error:
                # A model that was named is never replaced.
                if self.mode or (isinstance(error, Unusable) and self.embedding_model):
                    raise
                fallback = f"; scored by the judge because embeddings failed: {error}"
        messages = showing([("Reference", reference)], [("The answer", answer)])
        verdict = await self.rate(context, "similarity", messages, self.threshold)
        return replace(verdict, reason=verdict.reason + fallback)


class SemanticSimilarity(Selecting, frozen=True, kw_only=True, tag="semantic_similarity"):
    """The embeddings of the answer and of a reference have a cosine of `threshold` or more."""

    reference_text: Annotated[str | None, Meta(description="The reference, in place of `referenceTextKey`.")] = None
    reference_text_key: Annotated[str, Meta(description="The key path of the reference.")] = (
        "trace.last.metadata.reference_text"
    )
    threshold: Threshold = 0.95
    embedding_model: Embedder = None

    def needs(self) -> tuple[Need, ...]:
        return (Need.of("embedder", one_model(self, "embedding_model")),)

    def fill(self, variables: Variables) -> Self:
        return replace(self, reference_text=self.reference_text and variables.fill(self.reference_text))

    def validate(self) -> str | None:
        self.needs()
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        reference = required("reference", given_or_at(self.reference_text, self.reference_text_key, trace, context))
        if not (answer := self.selected_text(trace, context)).strip():
            return self.verdict(False, "the answer is empty")
        return await _by_embeddings(self, context, self.needs()[0], answer, reference, self.threshold)


async def _by_embeddings(
    check: Check, context: Context, embedder: Need, answer: str, reference: str, threshold: float
) -> Verdict:
    reply = await context.target(embedder)(Request((Message("user", answer), Message("user", reference))))
    if len(reply.vectors) != 2:
        raise CallError(reply.why_unanswered or "the embedding model did not give a vector for each text")
    first, second = reply.vectors
    lengths = math.hypot(*first) * math.hypot(*second)
    if len(first) != len(second) or not 0 < lengths < math.inf:
        raise CallError("the embedding model gave vectors that cannot be compared; name another")
    cosine = math.fsum(map(float.__mul__, first, second)) / lengths
    verdict = check.scored(min(1.0, max(0.0, cosine)), threshold, "cosine similarity of embeddings")
    return replace(verdict, judge=context.name(embedder))
