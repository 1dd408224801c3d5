"""Finds the answer in whatever an application gave back."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from assaykit.core.conversation import Reply, Stop, ToolCall
from assaykit.core.errors import CallError
from assaykit.core.text import well_formed
from assaykit.targets.reasoning import split_reasoning

PATH = re.compile(r"\$|(\$\.?)?([^.\[\]\s*]+|\[-?\d+\])(\.[^.\[\]*]+|\[-?\d+\])*")
Steps = tuple[str, ...]
_STOPS: dict[str, Stop] = {"length": "length", "max_tokens": "length", "content_filter": "filtered"}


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


def text_reply(text: str) -> Reply:
    answer, reasoning = split_reasoning(well_formed(text), None)
    return Reply(answer, reasoning=reasoning)


def json_text(value: Any) -> str:
    """Raises TypeError for what is not data."""

    return msgspec.json.encode(value, enc_hook=_plain).decode()


def storable(reply: Reply) -> Reply:
    """`reply` with only the types that the store can write and read back, and no claim about its cost."""
    try:
        return msgspec.convert(msgspec.to_builtins(reply, enc_hook=_plain) | {"cost_usd": None, "cached": False}, Reply)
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
    ending = next(
        filter(None, (at(message, ("response_metadata", key)) for key in ("finish_reason", "stop_reason"))), ""
    )
    stop = _STOPS.get(str(ending).lower(), "tool_calls" if calls else "done")
    return Reply(reply.text, stop, reply.reasoning, calls)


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
