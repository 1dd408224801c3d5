"""Finds the answer in whatever an application gave back."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from assaykit.core import values
from assaykit.core.conversation import Reply, Stop, ToolCall
from assaykit.core.documents import retrieved
from assaykit.core.errors import CallError, Transient
from assaykit.core.text import well_formed
from assaykit.core.trace import Interaction
from assaykit.targets.apps.template import as_text
from assaykit.targets.endings import STOPS, is_fault
from assaykit.targets.failures import described
from assaykit.targets.reasoning import split_reasoning

PATH = re.compile(r"\$|(\$\.?)?([^.\[\]\s*]+|\[-?\d+\])(\.[^.\[\]*]+|\[-?\d+\])*")
Steps = tuple[str, ...]
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason")
_FAILURE_KINDS = ("error", "response.failed", "response.incomplete")


def steps_of(path: str) -> Steps:
    return tuple(re.findall(r"[^.\[\]]+", path.removeprefix("$")))


def at(value: Any, steps: Steps) -> Any:
    """None where the path leads nowhere."""
    for step in steps:
        if isinstance(value, dict | Mapping):
            value = value.get(step)
        elif isinstance(value, list | tuple):
            try:
                value = value[int(step)]
            except (ValueError, IndexError):
                return None
        elif isinstance(value, str | int | float | None):
            return None
        else:
            value = getattr(value, step, None)
    return value


def required(value: Any, steps: Steps) -> Any:
    if (found := at(value, steps)) is None:
        raise CallError(f"the reply has nothing at `{'.'.join(steps) or '$'}`; {contents(value)}")
    return found


def contents(value: Any) -> str:
    if isinstance(value, Mapping) and value:
        return f"its keys are {', '.join(map(str, list(value)[:20]))}"
    return "it is empty" if not value else f"it is a {type(value).__name__}"


def kinds_of(document: Any) -> tuple[Any, ...]:
    return (document.get("type"), document.get("event"), document.get("object")) if isinstance(document, dict) else ()


def refuse_error(document: Any) -> None:
    """For an error that arrived as if it were an answer."""
    if isinstance(document, dict) and (
        document.get("error") or any(kind in _FAILURE_KINDS for kind in kinds_of(document))
    ):
        raise Transient(f"the target reported an error. {described(200, as_text(document))}")


def ending_in(document: Any) -> Stop | None:
    """`length` or `filtered`, if an application passes on its model's word for that. Raises if it broke off."""
    if not isinstance(document, dict):
        return None
    inner = document.get("choices") or document.get("candidates") or [document.get("delta")]
    for holder in (document, inner[0] if isinstance(inner, list) else None):
        words = [str(holder[key]).lower() for key in holder.keys() & _ENDING_KEYS] if isinstance(holder, dict) else []
        for word in words:
            if (stop := STOPS.get(word)) and stop not in ("done", "tool_calls"):
                return stop
            if is_fault(word):
                raise Transient(f"the target's model failed in mid-reply: {word}")
    return None


def ended(reply: Reply, stop: Stop | None) -> Reply:
    return replace(reply, stop=stop) if stop else reply


def holding_context(reply: Reply, context: Any) -> Reply:
    """None is kept too, so that a case's own `context` is never taken for what was retrieved."""
    return replace(reply, metadata=(reply.metadata or {}) | {"context": retrieved(context)})


def is_page(text: str) -> bool:
    return text.lstrip()[:14].lower().startswith(("<!doctype html", "<html"))


def answer_at(result: Any, path: Steps | None) -> Reply:
    """The reply in what code gave back. With the path `$`, even an `error` key is part of the answer."""
    if path != ():
        refuse_error(result)
    reply = reply_from(result if path is None else required(result, path))
    return ended(reply, ending_in(result)) if path else reply


def text_reply(text: str) -> Reply:
    answer, reasoning = split_reasoning(well_formed(text), None)
    return Reply(answer, reasoning=reasoning, thought_aloud=reasoning is not None)


def json_text(value: Any) -> str:
    """Raises TypeError for what is not data."""

    return msgspec.json.encode(values.to_data(value, _plain)).decode()


def storable(reply: Reply) -> Reply:
    """`reply` with only the types that the store can write and read back, and no claim about its cost."""
    try:
        return msgspec.convert(values.to_data(reply, _plain) | {"cost_usd": None, "cached": False}, Reply)
    except (TypeError, msgspec.ValidationError) as error:
        raise CallError(f"the target returned a malformed Reply: {error}") from None


def _plain(item: Any) -> Any:
    if isinstance(item, str):  # a subclass, such as LangChain's output parsers give
        return "".join(item)
    if hasattr(item, "model_dump"):
        return item.model_dump(mode="json")
    raise TypeError(f"a {type(item).__name__}")


def reply_from(value: Any) -> Reply:
    """Text, a chat message, an agent's state, or other data, which is graded as JSON."""
    if isinstance(value, str):
        return text_reply(value)
    if value is None:
        raise CallError("the target returned None; it must return its answer")
    if isinstance(value, Reply):
        return value
    if isinstance(value, Interaction):
        metadata = {str(key): values.plain(item) for key, item in value.metadata.items()}
        reply = replace(reply_from(value.outputs), metadata=metadata or None)
        return holding_context(reply, value.metadata["context"]) if "context" in metadata else reply
    if isinstance(value, bytes):
        return text_reply(value.decode(errors="replace"))
    if isinstance(value, Mapping) and isinstance(value.get("messages"), list):
        return _of_state(value)
    if _is_message(value):
        return _of_message(value)
    if isinstance(value, list) and value and all(map(_is_message, value)):
        return _of_message(value[-1])
    try:
        return Reply(json_text(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise CallError(f"the target returned {error}, which is neither text nor data; return text") from None


def reply_holding(value: Any) -> tuple[Reply, Any]:
    """For code whose answer may be any object: the reply, and the value that checks get as its outputs."""
    if type(value) is str:
        reply = text_reply(value)
        return reply, reply.text
    if isinstance(value, Reply):
        return storable(value), value.text
    if _is_message(value) or (isinstance(value, Mapping) and isinstance(value.get("messages"), list)):
        with contextlib.suppress(CallError):
            return reply_from(value), value
    return Reply(None if value is None else values.as_text(value)), value


def _is_message(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "content" in value and value.get("role") in ("system", "user", "assistant", "tool")
    return hasattr(value, "content") and (hasattr(value, "response_metadata") or hasattr(value, "role"))


def _of_state(state: Mapping[str, Any]) -> Reply:
    """The rest of a state holds the prompt, which must not be graded as the answer."""
    if state.get("__interrupt__"):
        raise CallError("the agent stopped at an interrupt, before it answered")
    if (structured := state.get("structured_response")) is not None:
        return reply_from(structured)
    last = at(state, ("messages", "-1"))
    if isinstance(last, tuple) and len(last) == 2:
        last = {"role": last[0], "content": last[1]}
    if at(last, ("content",)) is None and not _is_message(last):
        raise CallError("the target's `messages` do not end with a chat message; set `reply` to the answer's path")
    return _of_message(last)


def _of_message(message: Any) -> Reply:
    if (role := at(message, ("role",)) or at(message, ("type",))) in ("user", "human", "system"):
        raise CallError(f"the target gave no answer: its last message is a {role} message")
    text = message_text(message)
    reply = Reply(None) if text is None else text_reply(text)
    calls = tuple(map(_tool_call, at(message, ("tool_calls",)) or ()))
    if role == "tool" and at(message, ("status",)) == "error":
        raise CallError(f"the target gave no answer: it ended on a tool's error: {text}")
    if not text and at(message, ("invalid_tool_calls",)):
        raise CallError("the target gave no answer: its last message holds only a malformed tool call")
    reply = replace(reply, stop="tool_calls" if calls else "done", tool_calls=calls)
    return ended(reply, ending_in(at(message, ("response_metadata",))))


def _tool_call(call: Any) -> ToolCall:
    """LangChain's form, or OpenAI's."""
    name = at(call, ("name",)) or at(call, ("function", "name"))
    arguments = at(call, ("function", "arguments")) or json_text(at(call, ("args",)) or {})
    return ToolCall(str(at(call, ("id",)) or ""), str(name), str(arguments))


def message_text(message: Any) -> str | None:
    """Without its reasoning and other blocks."""
    content = at(message, ("content",))
    if not isinstance(content, list):
        return None if content is None else str(content)
    blocks = [block for block in content if isinstance(block, str) or at(block, ("type",)) == "text"]
    return "".join(each if isinstance(each, str) else at(each, ("text",)) or "" for each in blocks) if blocks else None
