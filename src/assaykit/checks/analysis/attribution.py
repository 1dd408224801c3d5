"""Judges a RAG application's answer, and finds whether it had retrieved what the answer needed."""

import contextlib
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from assaykit.checks.analysis.quotes import is_quoted
from assaykit.checks.judge import ask_yes_or_no
from assaykit.checks.judged import showing
from assaykit.core.asking import Unreadable
from assaykit.core.check import Context
from assaykit.core.documents import listed, retrieved
from assaykit.core.fences import Section, spoken
from assaykit.core.json import parse_json
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace, Turn
from assaykit.core.values import as_text, plain

if TYPE_CHECKING:
    from assaykit.checks.rag import RagAnswer

_ANSWERS = ("answer", "result", "response", "reply", "output", "message", "text")
_CONTEXTS = ("context", "contexts", "retrieved_contexts", "documents", "source_documents", "passages", "sources")


async def attributed(check: "RagAnswer", trace: Trace, context: Context) -> Verdict:
    answer, found = _parted(trace.output)
    # What the target reported comes first, and what a recorded case says of it last.
    places = trace.last.metadata.get("context"), found, context.view(trace).last.metadata.get("context")
    found = next((each for each in places if each is not None), None)
    earlier = spoken(Trace((*trace.turns[:-1], Turn(trace.messages[:-1]))))
    asked = [(who, _parted(text)[0] if who == "Assistant" else text) for who, text in earlier]
    asked.append(("The question", as_text(trace.last.inputs)))
    verdict = await _judged(check, asked, answer, context)
    was_found = await _was_retrieved(check, asked, found, context) if check.answerable else None
    details: dict[str, Any] = {"answerable": check.answerable, "retrieved": was_found}
    details |= {} if answer == trace.output else {"answer": answer}
    if verdict.status == "pass" or (check.answerable and was_found is None):
        return replace(verdict, details=details)
    if was_found is False:
        cause, why = "retrieval", "what the answer needs was not retrieved"
    else:
        cause, why = "generation", "what the answer needs was retrieved" if was_found else "the documents do not say"
    return replace(verdict, reason=f"{verdict.reason} ({cause}: {why})", details=details | {"cause": cause})


async def _judged(check: "RagAnswer", asked: list[Section], answer: str, context: Context) -> Verdict:
    if not answer.strip():
        return check.verdict(False, "the answer is empty")
    task = "premise" if check.premise else "correctness" if check.answerable else "abstention"
    known = [("The false assumption", check.premise), ("The reference", check.reference)]
    sections = [*asked, *((title, text) for title, text in known if text), ("The answer", answer)]
    return await check.decide(context, task, showing((), sections))


async def _was_retrieved(check: "RagAnswer", asked: list[Section], found: Any, context: Context) -> bool | None:
    """None if that cannot be told."""
    if found is None:
        return None
    passages: list[str] = []
    _gather(plain(retrieved(listed(found))), passages)
    if check.quotes and all(is_quoted(quote, passages) for quote in check.quotes):
        return True
    if not passages:
        return False
    if not (prose := [text for text in passages if len(text.split()) > 3 or not text.isascii()]):
        return None  # ids or addresses
    # The documents may say the same in another place, or the application may have reworded them.
    sections = [*asked, ("The reference", str(check.reference)), *(("Passage", text) for text in prose)]
    with contextlib.suppress(Unreadable):  # which must not cost the verdict on the answer
        return (await ask_yes_or_no(context.target(check.judge_need), "retrieved", showing((), sections))).score == 1
    return None


def _gather(value: Any, texts: list[str]) -> None:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _gather(each, texts)
    elif value is not None and (text := str(value)).strip():
        texts.append(text)


def _parted(answer: str) -> tuple[str, Any]:
    """The answer and the context, if a reply is data with both: the right passage must not pass for an answer."""
    data = parse_json(answer) if answer.lstrip().startswith(("{", "[")) else None
    if isinstance(data, list) and len(data) == 2 and isinstance(data[0], str) and isinstance(data[1], list):
        data = {"answer": data[0], "context": data[1]}
    if not isinstance(data, dict):
        return answer, None
    rest = {key: value for key, value in data.items() if key not in _CONTEXTS}
    own = next((data[key] for key in _CONTEXTS if key in data), None)
    said = next((rest[key] for key in _ANSWERS if key in rest), rest)
    return as_text(said) if said or said == 0 else "", own
