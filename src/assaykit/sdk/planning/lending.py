"""Lets a run call an `agents.Generator` or `EmbeddingModel`, with its own parameters, limits and middlewares."""

from typing import Any

from assaykit.core.conversation import Reply, Request, Stop, Usage
from assaykit.core.errors import AssayError, CallError, Unusable
from assaykit.core.model import Model
from assaykit.core.usercode import described
from assaykit.core.values import name_of
from assaykit.sdk.planning.models import Resolver
from assaykit.targets.providers import DEFAULT_PROVIDER, split_model
from assaykit.targets.throttle import CEILING

_TIMEOUT_S = 600  # around its own retries
_STOPS: dict[str | None, Stop] = {"length": "length", "content_filter": "filtered", "tool_calls": "tool_calls"}


def is_generator(value: Any) -> bool:
    return callable(getattr(value, "complete", None)) and not callable(value)


def lent_model(value: Any, embeds: bool, resolver: Resolver) -> Model:
    provider, name = split_model(name_of(value))
    provider = provider or (DEFAULT_PROVIDER if hasattr(value, "model") else "object")
    return Model(
        provider=provider,
        name=name,
        timeout_s=_TIMEOUT_S,
        retries=0,
        price=resolver.price(provider, name) if not embeds else None,
        app=_Lent(value, embeds),
        most_calls=CEILING // 4,
    )


class _Lent:
    stateful = False

    def __init__(self, value: Any, embeds: bool) -> None:
        self._value = value
        self._embeds = embeds

    async def __call__(self, request: Request, /) -> Reply:
        from assaykit.sdk.calls.errors import AuthenticationError, ProviderNotAvailableError

        try:
            return await (self._embedded(request) if self._embeds else self._completed(request))
        except (AuthenticationError, ProviderNotAvailableError) as error:
            raise Unusable(str(error), error.status_code) from None
        except AssayError as error:
            raise CallError(str(error)) from None
        except Exception as error:
            raise CallError(described(error, name_of(self._value))) from None

    async def _embedded(self, request: Request) -> Reply:
        vectors = await self._value.embed([message.content for message in request.messages])
        return Reply(None, vectors=tuple(tuple(map(float, vector)) for vector in vectors))

    async def _completed(self, request: Request) -> Reply:
        from assaykit.sdk.calls.errors import BadRequestError, NoAnswerError
        from assaykit.sdk.calls.outputs import ChatMessage
        from assaykit.sdk.calls.params import GenerationParams

        messages = [ChatMessage(role=each.role, content=each.content) for each in request.messages]
        try:
            try:
                shape = request.schema and {"schema": request.schema}
                params = GenerationParams(max_tokens=request.max_tokens, response_format=shape)
                response = await self._value.complete(messages, params)
            except BadRequestError:
                if not request.schema_is_optional:
                    raise
                response = await self._value.complete(messages, GenerationParams(max_tokens=request.max_tokens))
        except NoAnswerError as error:  # which is paid for, and which a judge may be asked again about
            response = error.response
        choice, usage = response.choices[0], response.usage
        return Reply(
            choice.message.text,
            _STOPS.get(choice.finish_reason, "done"),
            choice.message.reasoning,
            choice.message.as_message().tool_calls,
            usage=usage and Usage(usage.input_tokens, usage.output_tokens, usage.cached_tokens),
            cost_usd=response.cost_usd,
        )
