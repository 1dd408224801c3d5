"""A Python function, or any other callable, as a target."""

import functools
import inspect
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request
from assaykit.core.errors import AssayError, CallError, CallFault, Unusable
from assaykit.core.settings import TargetBlock
from assaykit.core.threads import in_thread
from assaykit.core.usercode import is_async, parameters_of
from assaykit.targets.apps.block import NAMES
from assaykit.targets.apps.hosting import Hosted
from assaykit.targets.apps.reading import answer_at, message_text, refuse_error, steps_of
from assaykit.targets.apps.template import Values


class FunctionTarget(Hosted):
    """The first parameter gets the prompt. Those named like a template's placeholders get those values.

    A callable that takes a `Request` is a `Target` already, and gets the request as it is.
    """

    kind = "function"
    how_to_take = "give the function a parameter named `NAME`"

    def __init__(self, function: Callable[..., Any], /, **settings: Any) -> None:
        block = TargetBlock(**settings)
        owner = function if hasattr(function, "__qualname__") else type(function)
        name = block.function or f"{getattr(owner, '__module__', 'builtins')}:{owner.__qualname__}"
        if block.input is not None:
            raise AssayError(f"`input` means nothing to the function `{name}`; remove it")
        self.function = function
        self._path = None if block.reply is None else steps_of(block.reply)
        self._is_async = is_async(function)
        parameters = parameters_of(function)
        self.takes_requests = bool(parameters) and self._wants_request(parameters[0])
        if self.takes_requests:
            takes = {"messages", "tools", *(["conversation"] if getattr(function, "stateful", False) else [])}
        else:
            self._positional, self._named = _binding(name, parameters)
            self._optional = {each.name for each in parameters if each.default is not each.empty}
            takes = {*self._positional, *self._named.values()}
        super().__init__(block, name, frozenset(takes))

    def _wants_request(self, first: inspect.Parameter) -> bool:
        is_object = self._is_async and not inspect.isroutine(self.function)
        return first.annotation in (Request, "Request") or (
            is_object and first.name == "request" and first.annotation is first.empty
        )

    async def answer(self, request: Request, values: Values) -> Reply:
        passes: tuple[type[CallFault], ...] = ()
        if self.takes_requests:
            call, passes = functools.partial(self.function, request), (CallError, Unusable)
        else:
            # A value that the case does not set must not displace the function's own default.
            named = {
                parameter: values[name]
                for parameter, name in self._named.items()
                if values[name] not in (None, []) or parameter not in self._optional
            }
            call = functools.partial(self.function, *[values[name] for name in self._positional], **named)
        began = time.monotonic()
        times: list[float] = []
        result = await self.host(lambda: self._result(call, times), passes)
        reply = self.with_context(answer_at(result, self._path), result)
        return replace(reply, first_token_ms=round((times[0] - began) * 1000, 2)) if times else reply

    async def _result(self, call: Callable[[], Any], times: list[float]) -> Any:
        """Adds to `times` when a generator's first text came."""

        def timed(piece: Any) -> Any:
            if not times and (piece if isinstance(piece, str) else message_text(piece)):
                times.append(time.monotonic())
            return piece

        result = call() if self._is_async else await in_thread(call)
        if inspect.isawaitable(result):
            result = await result
        if inspect.isgenerator(result):
            return _joined(await in_thread(lambda: list(map(timed, result))))
        if inspect.isasyncgen(result):
            return _joined([timed(piece) async for piece in result])
        return result


def _joined(pieces: list[Any]) -> str | None:
    for piece in pieces:
        refuse_error(piece)
    texts = [piece if isinstance(piece, str) else message_text(piece) for piece in pieces]
    found = [text for text in texts if text is not None]
    return "".join(found) if found else None


def _binding(name: str, parameters: list[inspect.Parameter]) -> tuple[list[str], dict[str, str]]:
    """The values to pass by position, and those to pass by name."""
    if not parameters:
        raise AssayError(f"`{name}` takes no parameter; it needs one for the prompt, or one named `messages`")
    has_prompt = any(each.name == "prompt" for each in parameters)
    positional, named = [], {}
    for index, parameter in enumerate(parameters):
        is_required = parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
        alone = len(parameters) == 1 and parameter.name != "messages"
        if parameter.name in NAMES and not alone:
            value = parameter.name
        elif not has_prompt and (index == 0 or is_required):
            value, has_prompt = "prompt", True
        elif parameter.name == "prompt":
            value = "prompt"
        elif is_required:
            raise AssayError(f"nothing is passed to `{name}` as `{parameter.name}`; give that parameter a default")
        else:
            continue
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL) or (
            index == 0 and parameter.kind != parameter.KEYWORD_ONLY
        ):
            positional.append(value)
        else:
            named[parameter.name] = value
    if {"prompt", "messages"}.isdisjoint([*positional, *named.values()]):
        raise AssayError(f"`{name}` would never get the prompt; give it a parameter named `prompt` or `messages`")
    return positional, named
