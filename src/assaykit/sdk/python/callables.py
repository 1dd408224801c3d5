"""Users' functions as the two sides of a conversation."""

import contextlib
import functools
import inspect
import typing
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple, Self

from assaykit.core.check import Context
from assaykit.core.script import Driver
from assaykit.core.trace import Trace
from assaykit.core.usercode import call_user_code, is_async, parameters_of
from assaykit.core.values import name_of
from assaykit.targets.apps.reading import at, message_text


class _END:
    """A class, so that it is still itself when it comes back from a cluster's worker."""


class _Slot(NamedTuple):
    gets: str  # inputs or trace
    parameter: inspect.Parameter


class Bound:
    """A function, and which of its parameters get what.

    `inputs` and `trace` go by name. Failing that, the main one of them goes to the function's first parameter.
    """

    def __init__(self, function: Callable[..., Any], main: str) -> None:
        self.func = function
        self._slots = (_remembered if inspect.isfunction(function) else _slots)(function, main)
        self._is_async = is_async(function)

    async def call(self, inputs: Any, trace: Trace, context: Context, who: str) -> Any:
        given, named = [], {}
        for gets, parameter in self._slots:
            value = inputs if gets == "inputs" else context.view(trace)
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                given.append(value)
            else:
                named[parameter.name] = value
        call = functools.partial(self.func, *given, **named)
        return await call_user_code(call, (), context.timeout_s, who, self._is_async)

    def annotation(self, gets: str) -> Any:
        """The type that the parameter for `gets` is annotated with, or None."""
        for slot in self._slots:
            if slot.gets == gets and (hint := slot.parameter.annotation) is not inspect.Parameter.empty:
                with contextlib.suppress(Exception):  # a name that only a type checker can see
                    owner = self.func if inspect.isroutine(self.func) else type(self.func).__call__
                    return typing.get_type_hints(owner)[slot.parameter.name] if isinstance(hint, str) else hint
        return None


class Answering(Bound):
    """A target, or the `outputs` of a turn."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, "inputs")
        hint = self.annotation("trace")
        self.trace_type = hint if isinstance(hint, type) and issubclass(hint, Trace) else None

    async def __call__(self, inputs: Any, trace: Trace, context: Context) -> Any:
        outputs = await self.call(inputs, trace, context, "the target")
        if type(outputs) is str:
            return outputs
        if isinstance(outputs, Iterator | AsyncIterator):  # a streamed answer
            read = _listed if isinstance(outputs, AsyncIterator) else list
            return _joined(await call_user_code(read, (outputs,), context.timeout_s, "the target"))
        return outputs


class Asking(Driver, frozen=True, kw_only=True):
    """Inputs from a function of the trace, or from a generator, each of whose yields is a turn."""

    source: Any

    @classmethod
    def of(cls, inputs: Any) -> Self:
        """`inputs` is a function or an iterator. Two conversations that shared an iterator would each miss turns."""
        unused = [inputs]

        async def once() -> Any:
            if not unused:
                raise RuntimeError("an iterator serves only one conversation; give a function that makes it")
            return unused.pop()

        return cls(source=Bound(inputs if callable(inputs) else once, "trace"))

    async def inputs(self, trace: Trace, context: Context, wanted: Any = None) -> AsyncGenerator[Any, Trace]:
        who = "the function for `inputs`"
        found = await self.source.call(None, trace, context, who)
        if not isinstance(found, Iterator | AsyncIterator):
            yield found
            return
        step, sent = _next if isinstance(found, Iterator) else _anext, None
        while (value := await call_user_code(step, (found, sent), context.timeout_s, who)) is not _END:
            sent = context.view((yield value))


def _next(source: Any, trace: Trace | None) -> Any:
    try:
        return source.send(trace) if trace is not None and hasattr(source, "send") else next(source)
    except StopIteration:
        return _END


async def _anext(source: Any, trace: Trace | None) -> Any:
    try:
        return await (source.asend(trace) if trace is not None and hasattr(source, "asend") else anext(source))
    except StopAsyncIteration:
        return _END


async def _listed(pieces: AsyncIterator[Any]) -> list[Any]:
    return [piece async for piece in pieces]


def _joined(pieces: list[Any]) -> Any:
    """The text of a stream of text, bytes or a chat model's chunks. Other pieces stay a list."""
    if pieces and all(isinstance(piece, bytes) for piece in pieces):
        return b"".join(pieces)
    deltas = [at(piece, ("choices", "0", "delta")) or piece for piece in pieces]
    texts = [each if isinstance(each, str) else message_text(each) for each in deltas]
    return "".join(filter(None, texts)) if any(text is not None for text in texts) else pieces or None


def _slots(function: Callable[..., Any], main: str) -> tuple[_Slot, ...]:
    parameters = parameters_of(function)
    by_name = {main, "trace"}
    required = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_POSITIONAL]
    gets = {each.name: each.name for each in parameters if each.name in by_name}
    if main not in gets:
        # A lone parameter gets it even with a default, which would otherwise be tested in its place.
        takers = [each for each in [*required, *parameters[:1]] if each.name not in by_name]
        gets |= {each.name: main for each in takers[:1]}
    if unfilled := [each.name for each in required if each.name not in gets]:
        offered = " and ".join(f"`{name}`" for name in sorted(by_name))
        raise TypeError(f"{name_of(function)} is given only {offered}; give its `{unfilled[0]}` a default")
    return tuple(_Slot(gets[each.name], each) for each in parameters if each.name in gets)


_remembered = functools.lru_cache(maxsize=64)(_slots)
