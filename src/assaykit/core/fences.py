"""Sets other people's text apart in a prompt, so that it cannot pass for instructions or for someone else's words."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from assaykit.core.conversation import Message, ToolCall
from assaykit.core.dialogue import describe_step
from assaykit.core.trace import Trace, Turn
from assaykit.core.values import as_text

Section = tuple[str, str]  # a title of ours, and a text that is not
MARK = os.urandom(16).hex()  # stands for a fence's marker until the prompt is whole
_FENCED = re.compile(rf"<data-{MARK}>\n(.*(?:\n.*)*?)\n</data-{MARK}>")  # by lines, which is far quicker


def fenced(text: str) -> str:
    return f"<data-{MARK}>\n{text}\n</data-{MARK}>"


def laid_out(own: Iterable[Section], others: Iterable[Section] = ()) -> str:
    """The user's `own` texts as they are, and then the `others`, each in its fence."""
    sections = [*own, *((title, fenced(text)) for title, text in others)]
    return "\n\n".join(f"{title}:\n{text}" for title, text in sections)


def fenced_in(messages: Iterable[Message]) -> list[str]:
    return [text for message in messages for text in _FENCED.findall(message.content)]


def sealed(messages: Sequence[Message]) -> tuple[Message, ...]:
    """A text cannot hold its own digest, so it cannot close its fence; and equal prompts stay equal, for the cache."""
    parts = [message.content.split(MARK) for message in messages]
    whole = "\0".join(map("".join, parts)).encode("utf-8", "surrogatepass")
    marker = hashlib.sha256(whole).hexdigest()[:16]
    return tuple([replace(message, content=marker.join(own)) for message, own in zip(messages, parts, strict=True)])


def conversation_text(trace: Trace) -> str:
    """All of it, for a judge. A subclass of `Trace` may say how it reads."""
    own = getattr(trace, "_repr_prompt_", None)
    return fenced(own()) if own else laid_out((), whole(trace))


def leading_up(trace: Trace) -> list[Section]:
    """All that came before the last answer, and the tools that it calls."""
    earlier = whole(Trace(trace.turns[:-1]))
    return [*earlier, *(section for turn in trace.turns[-1:] for section in (*_sent(turn), *_work(turn)))]


def spoken(trace: Trace) -> list[Section]:
    """What a user would see: no system prompt, reasoning or tools."""
    sections: list[Section] = []
    for turn in trace.turns:
        visible = [each for each in turn.messages if each.role in ("user", "assistant") and each.content]
        sections += [(message.role.title(), message.content) for message in visible]
        if turn.reply:
            sections.append(("Assistant", turn.reply.text or ""))
    return sections


def spoken_earlier(trace: Trace) -> list[Section]:
    """Up to the last question."""
    return spoken(Trace((*trace.turns[:-1], Turn(trace.messages[:-1]))))


def whole(trace: Trace) -> list[Section]:
    """A section for each message, step and call, so that an answer cannot make one up."""
    sections: list[Section] = []
    for turn in trace.turns:
        sections += [*_sent(turn), *_work(turn)]
        if turn.reply:
            sections.append(("Assistant", turn.reply.text or ""))
        if metadata := turn.interaction({}).metadata:
            sections.append(("Recorded with this turn, unseen by the user", as_text(metadata)))
    return sections


def _sent(turn: Turn) -> list[Section]:
    return [
        (message.role.title(), "\n".join([message.content, *map(_call, message.tool_calls)]))
        for message in turn.messages
    ]


def _work(turn: Turn) -> list[Section]:
    if not (reply := turn.reply):
        return []
    steps, calls = "\n".join(map(describe_step, reply.steps)), "\n".join(map(_call, reply.tool_calls))
    sections = [("Steps that the assistant took", steps), ("Tools that the assistant calls, with no result yet", calls)]
    return [(title, text) for title, text in sections if text]


def _call(call: ToolCall) -> str:
    return f"{call.name}({call.arguments})"
