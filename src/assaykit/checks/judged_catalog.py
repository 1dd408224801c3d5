"""Every check that calls a model."""

from assaykit.checks.answers import AnswerRelevance, Correctness, Refusal, Toxicity
from assaykit.checks.rag import RagAnswer
from assaykit.checks.retrieval import ContextPrecision, ContextRecall, Contradiction, Groundedness
from assaykit.checks.rubrics import Conformity, GoalReached, LlmGrader, LLMJudge
from assaykit.checks.similarity import SemanticSimilarity, Similarity
from assaykit.checks.skill import Assertion

AnyJudged = (
    LlmGrader
    | LLMJudge
    | Assertion
    | Conformity
    | GoalReached
    | AnswerRelevance
    | Correctness
    | Toxicity
    | Refusal
    | Groundedness
    | Contradiction
    | ContextPrecision
    | ContextRecall
    | RagAnswer
    | Similarity
    | SemanticSimilarity
)

__all__ = [
    "AnswerRelevance",
    "Assertion",
    "Conformity",
    "ContextPrecision",
    "ContextRecall",
    "Contradiction",
    "Correctness",
    "GoalReached",
    "Groundedness",
    "LLMJudge",
    "LlmGrader",
    "RagAnswer",
    "Refusal",
    "SemanticSimilarity",
    "Similarity",
    "Toxicity",
]
