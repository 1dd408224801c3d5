"""Calls to any model."""

from assaykit.llm.client import LLMClient
from assaykit.llm.responses import (
    FunctionCallOutputParam,
    FunctionCallParam,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseResult,
)
from assaykit.llm.streaming import Chunk
from assaykit.sdk.calling import shared
from assaykit.sdk.calls.errors import (
    AuthenticationError,
    BadRequestError,
    LLMError,
    LLMTimeoutError,
    NoAnswerError,
    ProviderNotAvailableError,
    RateLimitError,
    ServerError,
    UnsupportedOperationError,
)
from assaykit.sdk.calls.inputs import ChatMessageParam, ContentPartParam, ToolCallParam
from assaykit.sdk.calls.outputs import (
    AssistantMessage,
    ChatMessage,
    Choice,
    CompletionResponse,
    EmbeddingData,
    EmbeddingResponse,
    ToolCall,
    ToolCallFunction,
    Usage,
)
from assaykit.sdk.calls.params import FunctionDefParam, ToolDefParam

_client = LLMClient(shared)
acompletion = _client.acompletion
aembedding = _client.aembedding
aresponse = _client.aresponse
configure = _client.configure

__all__ = [
    "AssistantMessage",
    "AuthenticationError",
    "BadRequestError",
    "ChatMessage",
    "ChatMessageParam",
    "Choice",
    "Chunk",
    "CompletionResponse",
    "ContentPartParam",
    "EmbeddingData",
    "EmbeddingResponse",
    "FunctionCallOutputParam",
    "FunctionCallParam",
    "FunctionDefParam",
    "LLMClient",
    "LLMError",
    "LLMTimeoutError",
    "NoAnswerError",
    "ProviderNotAvailableError",
    "RateLimitError",
    "ResponseFunctionToolCall",
    "ResponseOutputMessage",
    "ResponseResult",
    "ServerError",
    "ToolCall",
    "ToolCallFunction",
    "ToolCallParam",
    "ToolDefParam",
    "UnsupportedOperationError",
    "Usage",
    "acompletion",
    "aembedding",
    "aresponse",
    "configure",
]
