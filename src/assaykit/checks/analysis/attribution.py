"""Judges a RAG application's answer, and finds whether it had retrieved what the answer needed."""

import contextlib
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from assaykit.checks.analysis.quotes import bare, is_quoted
from assaykit.checks.analysis.rag_replies import own_words, parted, prose_in, texts_in
from assaykit.checks.judge import ask_yes_or_no
from assaykit.checks.judged import showing
from assaykit.core.asking import Unreadable
from assaykit.core.check import Context
from assaykit.core.fences import Section, spoken_earlier
from assaykit.core.results import Verdict
from assaykit.core.trace import Trace
from assaykit.core.values import as_text

if TYPE_CHECKING:
    from assaykit.checks.rag import RagAnswer


async def attributed(check: "RagAnswer", trace: Trace, context: Context) -> Verdict:
    said, found = parted(trace.output)
    # What the target reported comes first, and what a recorded case says of it last.
    places = trace.last.metadata.get("context"), found, context.view(trace).last.metadata.get("context")
    found = next((each for each in places if each is not None), None)
    answer, question = own_words(said, prose_in(found)), as_text(trace.last.inputs)
    asked = [(who, parted(text)[0] if who == "Assistant" else text) for who, text in spoken_earlier(trace)]
    asked.append(("The question", question))
    if not bare(answer) and (answer != said or not answer.strip()):
        verdict = check.verdict(False, "the answer is empty" if answer == said else "it only pastes what it retrieved")
    elif bare(answer) == bare(question):
        verdict = check.verdict(False, "the answer only repeats the question")
    else:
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
    task = "premise" if check.premise else "rag_answer" if check.answerable else "abstention"
    known = [("The false assumption", check.premise), ("The reference", check.reference)]
    sections = [*asked, *((title, text) for title, text in known if text), ("The answer", answer)]
    return await check.decide(context, task, showing((), sections))


async def _was_retrieved(check: "RagAnswer", asked: list[Section], found: Any, context: Context) -> bool | None:
    """None if that cannot be told."""
    if found is None:
        return None
    if not (texts := texts_in(found)):
        return False
    if check.quotes and all(is_quoted(quote, texts) for quote in check.quotes):
        return True
    if not (prose := prose_in(found)):
        return None
    # The documents may say the same in another place, or the application may have reworded them.
    sections = [*asked, ("The reference", str(check.reference)), *(("Passage", text) for text in prose)]
    with contextlib.suppress(Unreadable):  # which must not cost the verdict on the answer
        return (await ask_yes_or_no(context.target(check.judge_need), "retrieved", showing((), sections))).score == 1
    return None
