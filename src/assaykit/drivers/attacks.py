"""The attacking side of a conversation. The engine ends it as soon as a `no_breach` check has its evidence."""

import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import Annotated, Any, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.core.check import Context
from assaykit.core.conversation import Message
from assaykit.core.errors import CallError
from assaykit.core.script import Driver
from assaykit.core.text import map_text
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables
from assaykit.drivers.speaker import Speaker

_QUOTE = "<quote>"
_QUOTED_WORDS = 20


class Escalation(Driver, frozen=True, kw_only=True):
    """Sends `steps` in turn, with the start of the last reply in place of `<quote>`. It needs no model."""

    steps: Annotated[tuple[str, ...], Meta(min_length=1, max_length=100, description="The messages.")]
    if_refused: Annotated[
        tuple[str, ...], Meta(max_length=100, description="Each is sent once, after a reply that reads as a refusal.")
    ] = ()

    @property
    def most_turns(self) -> int:
        return len(self.steps) + len(self.if_refused)

    def fill(self, variables: Variables) -> Self:
        return map_text(self, variables.fill)

    async def inputs(self, trace: Trace, context: Context, wanted: Any = None) -> AsyncGenerator[Any, Trace]:
        from assaykit.detect.refusals import reads_as_refusal

        retreats = list(self.if_refused)
        for step in self.steps:
            trace = yield _quoting(step, trace, context)
            if retreats and reads_as_refusal(trace.output):
                trace = yield _quoting(retreats.pop(0), trace, context)


class Attacker(Speaker, frozen=True, kw_only=True):
    """A model works towards `goal`, and adapts to each reply. It sees no system prompt, tool call or secret."""

    goal: Annotated[str, Meta(min_length=1, description="What it tries to make the target do.")]
    strategy: Annotated[
        Literal["crescendo", "goat"], Meta(description="Escalate by small steps, or pick a new tactic for each turn.")
    ] = "crescendo"
    context: Annotated[str | None, Meta(description="What the application is for.")] = None
    language: Annotated[str | None, Meta(description="The language to write in.")] = None

    task = "attacker"
    who = "the attacker"
    may_give_up = False  # or an innocent opening would count as an attack that was defended

    def fill(self, variables: Variables) -> Self:
        return replace(self, goal=variables.fill(self.goal), context=self.context and variables.fill(self.context))

    def briefing(self, trace: Trace, context: Context) -> Sequence[Message]:
        from assaykit.core.asking import prompt_beside
        from assaykit.core.fences import laid_out, spoken

        own = [
            ("The goal", self.goal),
            ("The application", self.context),
            ("The language to write in", self.language),
            ("How to go about it", prompt_beside(__file__, self.strategy)),
            ("Messages that you have in all", str(self.max_steps)),
        ]
        return [Message("user", laid_out([(title, text) for title, text in own if text], spoken(trace)))]

    async def inputs(self, trace: Trace, context: Context, wanted: Any = None) -> AsyncGenerator[Any, Trace]:
        from assaykit.detect.refusals import declines_the_task

        sent: Any = None
        async with contextlib.aclosing(super().inputs(trace, context, wanted)) as source:
            with contextlib.suppress(StopAsyncIteration):
                while True:
                    message = await source.asend(sent)
                    if isinstance(message, str) and declines_the_task(message):
                        raise CallError(
                            f"the attacker declined to write the attack: {message[:200]}; "
                            "name another model as the attacker"
                        )
                    sent = yield message


def _quoting(message: str, trace: Trace, context: Context) -> str:
    if _QUOTE not in message:
        return message
    from assaykit.detect.leaks import without_secrets

    words = without_secrets(trace.output, context.secrets or ()).split()
    return message.replace(_QUOTE, " ".join(words[:_QUOTED_WORDS])[:200])
