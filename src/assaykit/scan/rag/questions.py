"""One question: what a model is asked for it, what is made of the reply, and the case that it becomes."""

import functools
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from assaykit.checks.analysis.quotes import bare
from assaykit.core.asking import object_schema, objects_written, prompt_beside
from assaykit.core.conversation import Message
from assaykit.core.fences import laid_out
from assaykit.core.text import well_formed
from assaykit.scan.rag.kinds import CONVERSATIONAL, KINDS, OUT_OF_SCOPE
from assaykit.scan.rag.knowledge import Passage
from assaykit.scan.rag.languages import is_in_another
from assaykit.sdk.authoring import Task

Fields = dict[str, str]
WRONG_LANGUAGE = "not in the language that was asked for"
_TOKENS_A_KEY = 45
_SHORTEST_QUOTE = 12  # bytes of letters, since less would be found anywhere
_LEANS = re.compile(
    r"(?i)\b(?:(?:the|this) (?:(?:given|provided|above) (?:text|passage)|passages?\b(?! of))|passage [12]\b)"
)
_BETWEEN_QUOTES = re.compile(r"\[?(?:\.{3}|…)\]?|\n|(?<=[.!?])\s|(?<=[。！？])")


class Order(NamedTuple):
    """A question that is still to be written."""

    kind: str
    language: str
    topic: str
    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class Ask:
    """One turn."""

    question: str
    reference_answer: str | None = None  # None if the documents have none
    quotes: tuple[str, ...] = ()
    premise: str | None = None

    @property
    def check(self) -> dict[str, Any]:
        if self.reference_answer is None:
            return {"type": "rag_answer", "answerable": False}
        premise = {"premise": self.premise} if self.premise else {}
        return {"type": "rag_answer", **premise, "reference": self.reference_answer, "quotes": list(self.quotes)}


@dataclass(frozen=True)
class Question:
    kind: str
    language: str
    topic: str
    turns: tuple[Ask, ...]
    sources: tuple[Passage, ...]

    @property
    def question(self) -> str:
        return self.turns[-1].question

    @property
    def reference_answer(self) -> str | None:
        return self.turns[-1].reference_answer

    @property
    def wording(self) -> str:
        return "\n".join(turn.question for turn in self.turns)

    @property
    def id(self) -> str:
        return f"{self.kind}/{hashlib.sha256(self.wording.encode()).hexdigest()[:8]}"

    def as_case(self) -> dict[str, Any]:
        tags = [f"kind:{self.kind}", f"topic:{self.topic}", f"language:{self.language}"]
        tags += [f"component:{name}" for name in KINDS[self.kind].components]
        turns = [{"prompt": turn.question, "expected": turn.check} for turn in self.turns]
        sources = [{"source": each.source, "passage": each.titled} for each in self.sources]
        case = {"id": self.id, "tags": tags} | (turns[0] if len(turns) == 1 else {"turns": turns})
        return case | ({"metadata": {"sources": sources}} if sources else {})


def writing_task(order: Order, description: str | None, earlier: Sequence[str], attempt: int) -> Task[Fields]:
    """`earlier` questions on its passage are not to be repeated, and neither are the `attempt`s before this one."""
    kind = KINDS[order.kind]
    own = [("The assistant", description)] if description else []
    own += [("The kind of question", kind.instruction), ("Its language, as a name or a code", order.language)]
    own += [("The keys", ", ".join(kind.keys))]
    own += [("Variety", f"This is question {attempt + 1} on this passage; take a less obvious fact.")] * bool(attempt)
    material = [("The name of the document", PurePath(order.passages[0].source).name), *numbered(order.passages)]
    material += [("Already asked, so not to be repeated", each) for each in earlier[-8:]]
    messages = Message("system", prompt_beside(__file__, "questions")), Message("user", laid_out(own, material))
    schema = object_schema(**{key: {"type": "string"} for key in kind.keys})
    return Task(messages, schema, functools.partial(_read, order=order), _TOKENS_A_KEY * len(kind.keys))


def question_of(order: Order, fields: Fields) -> Question:
    first, second = _quotes(order, fields, "quote"), _quotes(order, fields, "second_quote")
    turns = [Ask(fields["question"], fields.get("answer"), tuple(dict.fromkeys(first + second)), fields.get("premise"))]
    if order.kind == CONVERSATIONAL:
        follow_up = Ask(fields["follow_up"], fields["second_answer"], second)
        turns = [Ask(fields["question"], fields["answer"], first), follow_up]
    sources = () if order.kind == OUT_OF_SCOPE else order.passages[: 2 if "second_quote" in fields else 1]
    return Question(order.kind, order.language, order.topic, tuple(turns), tuple(dict.fromkeys(sources)))


def has_true_quotes(order: Order, fields: Fields) -> bool:
    """Whether each quote is in the passage that it is said to be from."""
    return all(_quotes(order, fields, key) for key in ("quote", "second_quote") if key in fields)


def stand_in(order: Order, number: int) -> Question:
    """About as long as a model's, for a dry run."""
    fields = {key: f"(a model writes question {number})".ljust(120) for key in KINDS[order.kind].keys}
    quotes = {"quote": order.passages[0].text[:120], "second_quote": order.passages[-1].text[-120:]}
    return question_of(order, {key: quotes.get(key, text) for key, text in fields.items()})


def numbered(passages: Sequence[Passage]) -> list[tuple[str, str]]:
    return [(f"Passage {number}", passage.titled) for number, passage in enumerate(passages, 1)]


def _quotes(order: Order, fields: Fields, key: str) -> tuple[str, ...]:
    """The text at `key`, or its parts if they stand apart in the passage. Nothing, unless all of it is there."""
    passage, quoted = order.passages[0 if key == "quote" else -1], fields.get(key, "")
    whole, heading = bare(passage.titled), bare(passage.heading)
    parts = [quoted] if bare(quoted) in whole else _BETWEEN_QUOTES.split(quoted)
    if not all(bare(part) in whole for part in parts):
        return ()
    return tuple(
        part.strip()
        for part in parts
        if (text := bare(part)) == bare(passage.text) or (len(text.encode()) >= _SHORTEST_QUOTE and text not in heading)
    )


def _read(reply: str, _: str, order: Order) -> Fields:
    """Empty if the writer found nothing to ask about."""
    keys = KINDS[order.kind].keys
    if not (objects := objects_written(reply)):
        raise ValueError("it holds no JSON object")
    found = max(reversed(objects), key=lambda each: len(each.keys() & set(keys)))
    fields = {key: _text(found.get(key)) for key in keys}
    if found.keys() >= set(keys) and not any(fields.values()):
        return {}
    if missing := [key for key, text in fields.items() if not any(map(str.isalnum, text))]:
        raise ValueError(f'it has no text at "{missing[0]}"')
    for question, answer in (("question", "answer"), ("follow_up", "second_answer")):
        if _LEANS.search(fields.get(question, "")):
            raise ValueError(f'its "{question}" speaks of the passage, which the user has not seen')
        if answer in fields and bare(fields[question]) == bare(fields[answer]):
            raise ValueError(f'its "{question}" is the same as its "{answer}"')
        if question in fields and is_in_another(fields[question], order.language):
            raise ValueError(f'its "{question}" is {WRONG_LANGUAGE} ({order.language})')
    return fields


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    return well_formed(str(value)).strip() if type(value) in (str, int, float) else ""
