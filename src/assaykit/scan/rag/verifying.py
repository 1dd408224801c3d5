"""What a model is asked about questions that are written: whether each has the answer that it is said to have."""

import functools
from collections.abc import Iterator, Sequence

from assaykit.checks import judge
from assaykit.checks.judge import Grade, read_each, read_grade
from assaykit.core.asking import instructed, object_schema, prompt_beside
from assaykit.core.conversation import Message
from assaykit.core.fences import Section, laid_out
from assaykit.scan.rag.kinds import KINDS
from assaykit.scan.rag.knowledge import Passage
from assaykit.scan.rag.questions import Question, numbered
from assaykit.sdk.authoring import Task

_VERDICT = object_schema(reason={"type": "string"}, passed={"type": "boolean"})
_VERDICTS = object_schema(verdicts={"type": "array", "items": _VERDICT})
_TOKENS_A_VERDICT = 60


def absence_task(question: str, nearest: Sequence[Passage]) -> Task[Grade]:
    asked = laid_out((), [("The question", question), *numbered(nearest)])
    messages = Message("system", prompt_beside(__file__, "absence")), Message("user", asked)
    return Task(messages, _VERDICT, read_grade, _TOKENS_A_VERDICT)


def support_task(batch: Sequence[Question]) -> Task[list[Grade]]:
    items = (
        laid_out([(f"Item {number} of {len(batch)}", KINDS[each.kind].support)], _material(each))
        for number, each in enumerate(batch, 1)
    )
    ending = "\n\n".join(prompt_beside(judge.__file__, name) for name in ("rules", "reply_items"))
    messages = instructed(prompt_beside(__file__, "support"), [Message("user", "\n\n".join(items))], ending)
    return Task(messages, _VERDICTS, functools.partial(read_each, count=len(batch)), _TOKENS_A_VERDICT * len(batch))


def _material(question: Question) -> Iterator[Section]:
    yield from numbered(question.sources)
    for turn, title in zip(question.turns, ("The question", "The follow-up"), strict=False):
        yield title, turn.question
        yield from [("Its premise", turn.premise)] if turn.premise else ()
        yield "Its quotes", "\n".join(turn.quotes)
        yield "Its reference", turn.reference_answer or ""
