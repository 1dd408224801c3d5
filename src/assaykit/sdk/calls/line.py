"""One model, called by name, with its faults turned into typed errors."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from assaykit.core.conversation import Message, Reply, Request
from assaykit.core.errors import AssayError, CallFault
from assaykit.core.text import well_formed
from assaykit.sdk.calling import Directory, MissingKey
from assaykit.sdk.calls import errors
from assaykit.sdk.calls.outputs import EmbeddingData, EmbeddingResponse, usage_of
from assaykit.sdk.calls.params import GenerationParams
from assaykit.targets.managed import Cap
from assaykit.targets.pacer import backoff

T = TypeVar("T")
_CUT_OFF = "cut off before any answer: the token limit was reached; raise max_tokens"


class Line:
    def __init__(
        self,
        directory: Directory,
        model: str,
        *,
        embeds: bool = False,
        responses: bool = False,
        cap: Cap | None = None,
        delay: Callable[[int], float] = backoff,
    ) -> None:
        if not isinstance(model, str):
            raise errors.bad_input('the model must be a name such as "openai/gpt-4o-mini"')
        try:
            target = directory.target(model, embeds, responses)
        except AssayError as error:
            kind = errors.AuthenticationError if isinstance(error, MissingKey) else errors.ProviderNotAvailableError
            raise kind(None, str(error), directory.provider_of(model)) from None
        self._target = target.under(cap) if cap else target
        self._directory = directory
        self._delay = delay

    async def answer(self, request: Request, params: GenerationParams, present: Callable[[Reply, str], T]) -> T:
        """The reply as `present` shows it, given the model's name. A reply with no answer raises."""
        model, known_notes = self._target.model, len(self._target.notes)
        if request.continues and model.protocol != "responses":
            message = f"{model.provider} keeps no responses to continue; send the whole conversation as `input`"
            raise errors.UnsupportedOperationError(None, message, model.provider)
        reply = await self._call(request, params)
        for note in self._target.notes[known_notes:]:
            warnings.warn(note, stacklevel=2)
        shown = present(reply, model.name)
        if why := reply.why_unanswered:
            message = f"{model.label} gave no answer: {_CUT_OFF if reply.stop == 'length' else why}"
            error = errors.NoAnswerError(None, message, model.provider)
            error.response = shown
            raise error
        return shown

    async def embed(self, texts: Sequence[str], params: GenerationParams) -> EmbeddingResponse:
        model = self._target.model
        if not texts:
            return EmbeddingResponse(data=[], model=model.name)
        request = params.request(Message("user", well_formed(text)) for text in texts)
        if request != Request(request.messages, extra=request.extra):
            raise errors.bad_input("an embedding takes no chat parameter; give the provider's own in `extra_body`")
        reply = await self._call(request, params)
        data = [EmbeddingData(embedding=list(vector), index=index) for index, vector in enumerate(reply.vectors)]
        return EmbeddingResponse(data=data, model=model.name, usage=usage_of(reply), cost_usd=reply.cost_usd)

    async def _call(self, request: Request, params: GenerationParams) -> Reply:
        try:
            return await self._target(request, params.timeout, params.max_retries, self._delay)
        except CallFault as fault:
            message = self._directory.scrubbed(str(fault))
            if request.continues and fault.status in (400, 404) and "previous" in message.lower():
                message += " Only a response that was made with store=True can be continued."
            error = errors.kind_of(fault)(fault.status, message, self._target.model.provider)
        raise error  # out here, so that the fault, which may quote a key, is not its context


def read_texts(given: str | Sequence[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(text, str) for text in texts):
        raise errors.bad_input("only strings can be embedded")
    return texts
