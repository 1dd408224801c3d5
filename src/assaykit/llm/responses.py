"""The items that go into and come out of a Responses call."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

from assaykit.core.conversation import Reply
from assaykit.sdk.calls.errors import bad_input
from assaykit.sdk.calls.inputs import AnyMessage, read_message, read_messages
from assaykit.sdk.calls.outputs import ChatMessage, Output, Usage, finish_reason_of, message_of, usage_of


class FunctionCallParam(TypedDict):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: dict[str, Any] | str


class FunctionCallOutputParam(TypedDict):
    type: Literal["function_call_output"]
    call_id: str
    output: str


class ResponseOutputMessage(ChatMessage, kw_only=True):
    type: Literal["message"] = "message"


class ResponseFunctionToolCall(Output, kw_only=True):
    type: Literal["function_call"] = "function_call"
    call_id: str
    name: str
    arguments: dict[str, Any] | str
    sealed: Any = None


class ResponseResult(Output, kw_only=True):
    id: str | None
    outputs: list[ResponseOutputMessage | ResponseFunctionToolCall]
    finish_reason: str
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None

    @property
    def output_text(self) -> str | None:
        return next((item.content for item in self.outputs if isinstance(item, ResponseOutputMessage)), None)

    @property
    def function_calls(self) -> list[ResponseFunctionToolCall]:
        return [item for item in self.outputs if isinstance(item, ResponseFunctionToolCall)]


AnyItem = AnyMessage | FunctionCallParam | FunctionCallOutputParam | ResponseFunctionToolCall


def result_of(reply: Reply, model: str) -> ResponseResult:
    said = message_of(reply)
    outputs: list[ResponseOutputMessage | ResponseFunctionToolCall] = [
        ResponseFunctionToolCall(call_id=call.id, name=call.function.name, arguments=call.function.arguments)
        for call in said.tool_calls or ()
    ]
    if said.text is not None:
        text = ResponseOutputMessage(
            role=said.role, content=said.content, refusal=said.refusal, reasoning=said.reasoning
        )
        outputs.insert(0, text)
    if outputs:
        outputs[0].sealed = said.sealed
    return ResponseResult(
        id=reply.conversation,
        outputs=outputs,
        finish_reason=finish_reason_of(reply),
        model=model,
        usage=usage_of(reply),
        cost_usd=reply.cost_usd,
    )


def read_items(given: str | Sequence[AnyItem], instructions: str | None) -> list[ChatMessage]:
    if not isinstance(given, str | list | tuple) or given in ([], ()):
        raise bad_input("`input` must be a string, or a list of one or more messages and function call outputs")
    items: Iterable[Any] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    messages = read_messages([{"role": "system", "content": instructions}]) if instructions else []
    for item in items:
        message = read_message(_as_chat(item.model_dump() if isinstance(item, Output) else item))
        if message.tool_calls and message.text is None and messages and messages[-1].role == "assistant":
            # The items of one reply are one message.
            messages[-1].tool_calls = [*(messages[-1].tool_calls or ()), *message.tool_calls]
        else:
            messages.append(message)
    return messages


def _as_chat(item: Any) -> Any:
    match item:
        case {"type": "function_call_output", "call_id": call_id, "output": output}:
            return {"role": "tool", "tool_call_id": call_id, "content": output}
        case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}:
            call = {"id": call_id, "function": {"name": name, "arguments": arguments}}
            return {"role": "assistant", "tool_calls": [call], "sealed": item.get("sealed")}
        case {"type": "message", **message}:
            return message
        case {"type": kind}:
            raise bad_input(
                f"an item of type `{kind}` cannot be sent as it is. Give a message, a function_call (call_id, name, "
                "arguments) or a function_call_output (call_id, output)"
            )
    return item
