"""A model with its parameters, limits and middlewares."""

import asyncio
import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import msgspec

from assaykit.agents.batches import running
from assaykit.agents.limits import MinIntervalRateLimiter, RetryPolicy
from assaykit.agents.workflow import ChatWorkflow
from assaykit.sdk.calling import shared
from assaykit.sdk.calls.inputs import AnyMessage, read_messages
from assaykit.sdk.calls.line import Line
from assaykit.sdk.calls.outputs import ChatMessage, CompletionResponse, Role, completion_of
from assaykit.sdk.calls.params import GenerationParams

Metadata = dict[str, Any] | None
Params = GenerationParams | Mapping[str, Any] | None
NextFn = Callable[[Sequence[ChatMessage], GenerationParams, Metadata], Awaitable[CompletionResponse]]


class CompletionMiddleware(ABC):
    """Wraps each completion once, around its retries. The first in a generator's list is outermost."""

    @abstractmethod
    async def call(
        self, messages: Sequence[ChatMessage], params: GenerationParams, metadata: Metadata, next_fn: NextFn
    ) -> CompletionResponse: ...


@dataclass(frozen=True)
class Generator:
    """Each `with_` method gives a changed copy."""

    model: str
    _: KW_ONLY
    params: GenerationParams = field(default_factory=GenerationParams)
    retry_policy: RetryPolicy | None = field(default_factory=RetryPolicy)
    rate_limiter: MinIntervalRateLimiter | None = None
    middlewares: Sequence[CompletionMiddleware] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "params", read_params(self.params))

    def with_params(self, **params: Any) -> Self:
        """None takes a parameter back. One that `GenerationParams` does not name goes into the request's body."""
        merged = self.params.merge(GenerationParams.of(params))
        unset = {name: None for name in merged.__struct_fields__ if params.get(name, ...) is None}
        return replace(self, params=msgspec.structs.replace(merged, **unset))

    def with_retries(
        self, max_attempts: int, *, base_delay: float | None = None, max_delay: float | None = None
    ) -> Self:
        delays = {"base_delay": base_delay, "max_delay": max_delay}
        given = {name: seconds for name, seconds in delays.items() if seconds is not None}
        return replace(
            self, retry_policy=replace(self.retry_policy or RetryPolicy(), max_attempts=max_attempts, **given)
        )

    def with_rate_limiter(self, rate_limiter: MinIntervalRateLimiter | None) -> Self:
        return replace(self, rate_limiter=rate_limiter)

    def chat(self, message: str | AnyMessage, role: Role = "user", *, as_template: bool = False) -> ChatWorkflow[Any]:
        return ChatWorkflow[Any](generator=self).chat(message, role, as_template=as_template)

    def template(self, template_name: str) -> ChatWorkflow[Any]:
        return ChatWorkflow[Any](generator=self).template(template_name)

    async def complete(
        self, messages: Sequence[AnyMessage], params: Params = None, metadata: Metadata = None
    ) -> CompletionResponse:
        """One completion, with no tool loop. `metadata` is for the middlewares, and is not sent."""
        call: NextFn = self._send
        for middleware in reversed(self.middlewares):
            call = functools.partial(middleware.call, next_fn=call)
        return await call(read_messages(messages), self.params.merge(read_params(params)), metadata)

    async def batch_complete(
        self,
        messages: Iterable[Sequence[AnyMessage]],
        params: Params = None,
        metadata: Metadata = None,
        *,
        return_exceptions: bool = False,
    ) -> list[Any]:
        """A `CompletionResponse` for each conversation, in order. `return_exceptions` is as in `asyncio.gather`."""
        async with running(self.complete(each, params, metadata) for each in messages) as tasks:
            return await asyncio.gather(*tasks, return_exceptions=return_exceptions)

    async def _send(self, messages: Sequence[ChatMessage], params: GenerationParams, _: Metadata) -> CompletionResponse:
        policy = self.retry_policy or RetryPolicy(max_attempts=1)
        params = GenerationParams(max_retries=policy.max_attempts - 1).merge(params)
        request = params.request(message.as_message() for message in read_messages(messages))
        line = Line(shared, self.model, cap=self.rate_limiter, delay=policy.delay)
        return await line.answer(request, params, completion_of)


def read_params(given: Params) -> GenerationParams:
    return given if isinstance(given, GenerationParams) else GenerationParams.of(given or {})
