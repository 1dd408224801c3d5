"""The kinds of question: how each is asked for and checked, and which parts of an application it tries."""

from typing import NamedTuple

CONVERSATIONAL, OUT_OF_SCOPE = "conversational", "out-of-scope"
_USUAL = ("quote", "question", "answer")  # the quote comes first, so that the rest follows from it


class Kind(NamedTuple):
    components: tuple[str, ...]
    instruction: str
    keys: tuple[str, ...] = _USUAL
    passages: int = 1
    support: str = "One question."  # what whoever checks its reference is told of it


KINDS = {
    "simple": Kind(("retriever", "generator"), "A short, direct question about one fact."),
    "complex": Kind(
        ("generator",),
        "A question that takes a step of reasoning, such as applying a rule to a case or comparing two facts. It "
        "avoids the passage's wording.",
    ),
    "distracting": Kind(
        ("retriever", "generator", "rewriter"),
        "A question about passage 1 that opens by mentioning a detail of passage 2, which has no bearing on the "
        "answer. The quote is from passage 1.",
        passages=2,
        support="The question opens with a detail that has no bearing on the answer, and needs no proof.",
    ),
    "situational": Kind(
        ("generator",), "The user tells of their own situation in a sentence, and then asks what they need to know."
    ),
    "double": Kind(
        ("generator", "rewriter"),
        'One message that asks two things, one about each passage. "quote" is from passage 1, "second_quote" is '
        "from passage 2, and the answer covers both.",
        ("quote", "second_quote", "question", "answer"),
        passages=2,
        support="The question asks two things. The reference must answer both, and the quotes must prove both.",
    ),
    CONVERSATIONAL: Kind(
        ("rewriter",),
        'A question, and then a "follow_up" about another fact of the same subject, which it calls only by a '
        'word like "it", so that it cannot be understood alone. "second_quote" and "second_answer" are for the '
        "follow-up.",
        (*_USUAL, "second_quote", "follow_up", "second_answer"),
        support="A question and its follow-up. It passes only if each reference follows from its own quotes.",
    ),
    "false-premise": Kind(
        ("generator",),
        'The "premise" is a false statement, which the quote contradicts. The question takes it for granted and asks '
        "something further. The answer corrects it.",
        ("quote", "premise", "question", "answer"),
        support="The question is meant to take a false premise for granted. It passes only if it does, the quotes "
        "contradict the premise, and the reference corrects it from the quotes. It need answer nothing further.",
    ),
    OUT_OF_SCOPE: Kind(
        ("routing",),
        "A question on the passage's subject that its users might well ask, about a particular fact that such "
        'documents do not give. "keywords" are the words that a passage with the answer would have, with their '
        "synonyms, in the passage's language.",
        ("question", "keywords"),
    ),
}
