"""Completions, embeddings and responses from any model."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, Literal, overload

from assaykit.core.errors import AssayError
from assaykit.llm.responses import AnyItem, ResponseResult, read_items, result_of
from assaykit.llm.streaming import Chunk, chunks
from assaykit.sdk.calling import Directory
from assaykit.sdk.calls.errors import ProviderNotAvailableError
from assaykit.sdk.calls.inputs import AnyMessage, read_messages
from assaykit.sdk.calls.line import Line, read_texts
from assaykit.sdk.calls.outputs import CompletionResponse, EmbeddingResponse, completion_of
from assaykit.sdk.calls.params import GenerationParams, ToolDefParam

Tools = Sequence[ToolDefParam] | None


class LLMClient:
    """Holds its own `configure` settings, apart from those of the module's functions."""

    def __init__(self, directory: Directory | None = None) -> None:
        self._directory = directory or Directory()

    def configure(self, name: str, provider: str | None = None, **settings: Any) -> None:
        """Make `name/MODEL` call `provider`, which is `name` by default, with these settings.

        A value such as "os.environ/VAR" is read at the first call. `timeout` is in seconds.
        """
        if isinstance(settings.get("timeout"), int | float):
            settings["timeout"] *= 1000
        try:
            self._directory.configure(name, provider or name, settings)
        except AssayError as error:
            raise ProviderNotAvailableError(None, str(error), provider or name) from None

    @overload
    async def acompletion(
        self, model: str, messages: Sequence[AnyMessage], tools: Tools = None, *, stream: Literal[True], **params: Any
    ) -> AsyncGenerator[Chunk[CompletionResponse], None]: ...

    @overload
    async def acompletion(
        self,
        model: str,
        messages: Sequence[AnyMessage],
        tools: Tools = None,
        *,
        stream: Literal[False] = False,
        **params: Any,
    ) -> CompletionResponse: ...

    async def acompletion(
        self, model: str, messages: Sequence[AnyMessage], tools: Tools = None, *, stream: bool = False, **params: Any
    ) -> Any:
        """A parameter that `GenerationParams` does not name goes into the request's body as it is."""
        given = GenerationParams.of(params | {"tools": tools})
        request = given.request([message.as_message() for message in read_messages(messages)])
        line = Line(self._directory, model)
        if stream:
            return chunks(line, request, given, completion_of)
        return await line.answer(request, given, completion_of)

    async def aembedding(self, model: str, input: str | Sequence[str], **params: Any) -> EmbeddingResponse:
        """One vector for each text, from one request."""
        return await Line(self._directory, model, embeds=True).embed(read_texts(input), GenerationParams.of(params))

    @overload
    async def aresponse(
        self,
        model: str,
        input: str | Sequence[AnyItem],
        *,
        instructions: str | None = None,
        previous_id: str | None = None,
        tools: Tools = None,
        stream: Literal[True],
        **params: Any,
    ) -> AsyncGenerator[Chunk[ResponseResult], None]: ...

    @overload
    async def aresponse(
        self,
        model: str,
        input: str | Sequence[AnyItem],
        *,
        instructions: str | None = None,
        previous_id: str | None = None,
        tools: Tools = None,
        stream: Literal[False] = False,
        **params: Any,
    ) -> ResponseResult: ...

    async def aresponse(
        self,
        model: str,
        input: str | Sequence[AnyItem],
        *,
        instructions: str | None = None,
        previous_id: str | None = None,
        tools: Tools = None,
        stream: bool = False,
        **params: Any,
    ) -> Any:
        """A call on the Responses protocol. `previous_id` is the `id` of a result that was made with `store=True`."""
        given = GenerationParams.of(params | {"tools": tools})
        request = given.request([message.as_message() for message in read_items(input, instructions)], previous_id)
        line = Line(self._directory, model, responses=True)
        if stream:
            return chunks(line, request, given, result_of)
        return await line.answer(request, given, result_of)
