"""A streamed call as an async iterator."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Generic, TypeVar

from msgspec.structs import replace

from assaykit.core.conversation import Delta, Reply, Request
from assaykit.sdk.calls.line import Line
from assaykit.sdk.calls.outputs import AssistantMessage, Output, Usage, finish_reason_of, message_of, usage_of
from assaykit.sdk.calls.params import GenerationParams

T = TypeVar("T")


class ChunkChoice(Output, kw_only=True):
    delta: AssistantMessage
    finish_reason: str | None = None
    index: int = 0


class Chunk(Output, Generic[T], kw_only=True):
    """Only the last one has a finish reason, tool calls, `usage`, and the whole `response`."""

    choices: list[ChunkChoice]
    usage: Usage | None = None
    response: T | None = None

    @property
    def text(self) -> str:
        return self.choices[0].delta.content or ""


async def chunks(
    line: Line, request: Request, params: GenerationParams, present: Callable[[Reply, str], T]
) -> AsyncGenerator[Chunk[T], None]:
    deltas: asyncio.Queue[Delta | None] = asyncio.Queue()
    has_text = has_reasoning = False

    def last_chunk(reply: Reply, model: str) -> Chunk[T]:
        choice = ChunkChoice(delta=message_of(reply), finish_reason=finish_reason_of(reply))
        return Chunk(choices=[choice], usage=usage_of(reply), response=present(reply, model))

    streamed = replace(request, stream=True, listener=deltas.put_nowait)
    call = asyncio.create_task(line.answer(streamed, params, last_chunk))
    call.add_done_callback(lambda _: deltas.put_nowait(None))
    try:
        while (delta := await deltas.get()) is not None:
            has_text, has_reasoning = has_text or bool(delta.text), has_reasoning or bool(delta.reasoning)
            piece = AssistantMessage(content=delta.text or None, reasoning=delta.reasoning or None)
            yield Chunk(choices=[ChunkChoice(delta=piece)])
        last = await call
    finally:
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
    # A target that cannot stream has sent no piece, so its whole reply is in the last chunk.
    rest = last.choices[0].delta
    rest.content, rest.reasoning = None if has_text else rest.content, None if has_reasoning else rest.reasoning
    yield last
