"""Guarded copies of functions. `protect` hands clients and Targets to their own modules."""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from types import MethodType
from typing import Any

from assaykit.core.conversation import Request, Target
from assaykit.core.errors import AssayError
from assaykit.core.json import parse_json
from assaykit.core.text import did_you_mean
from assaykit.core.usercode import is_async
from assaykit.core.values import name_of
from assaykit.guard.calling import CALLING, Calling, as_caller
from assaykit.guard.decision import Blocked
from assaykit.guard.exchange import Exchange, Part
from assaykit.guard.guard import Guard
from assaykit.guard.holding import Held
from assaykit.guard.targets import REFUSAL, GuardedTarget, warn_of_unknown_cost
from assaykit.guard.walking import Walker, is_readable

_END = object()
_TRUSTED = ("self", "cls", "system", "system_prompt", "instructions", "tools", "model")
_DOCUMENTS = ("context", "contexts", "document", "documents", "docs", "sources", "passages", "chunks")


def protect(guard: Guard, protected: Any, refusal: str | None, trusted: Collection[str]) -> Any:
    if {kind.__module__.partition(".")[0] for kind in type(protected).__mro__} & {"openai", "anthropic"}:
        from assaykit.guard.clients import guarded_client

        if refusal is not None or trusted:
            raise AssayError("`refusal` and `trusted` are for functions; from a client, catch `Blocked`")
        return guarded_client(guard, protected)
    if not callable(protected) or isinstance(protected, type):
        what = type(protected).__name__
        raise AssayError(f"cannot protect a {what}; give a function, a Target, or an OpenAI or Anthropic client")
    if _is_target(protected):
        return GuardedTarget(guard, protected, REFUSAL if refusal is None else refusal)
    return _Function(guard, protected, refusal, trusted).wrapper()


def guarding(policy: str) -> Callable[[Target], Target]:
    """For a run, which stores its policy as JSON."""
    return functools.partial(GuardedTarget, Guard(parse_json(policy)))


def _is_target(protected: Any) -> bool:
    first = next(iter(inspect.signature(protected).parameters.values()), None)
    if first is None or not is_async(protected):
        return False
    return first.annotation in (Request, "Request") or (
        first.name == "request" and first.annotation is first.empty and not inspect.isroutine(protected)
    )


class _Deferred(functools.partial[Any]):
    """Notes who calls a generator or coroutine function, which runs nothing until later, perhaps elsewhere.

    Being a partial, it is of its function's kind to `inspect`.
    """

    __qualname__: str

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.func(CALLING.get(), *args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return self.__qualname__  # as a function is pickled


class _Function:
    def __init__(
        self, guard: Guard, function: Callable[..., Any], refusal: str | None, trusted: Collection[str]
    ) -> None:
        self._guard, self._function, self._refusal = guard, function, refusal
        self._signature = inspect.signature(function)
        self._trusted = {*_TRUSTED, *([trusted] if isinstance(trusted, str) else trusted)}
        names = self._signature.parameters
        if not any(each.kind is each.VAR_KEYWORD for each in names.values()):
            for name in self._trusted - {*_TRUSTED, *names}:
                raise AssayError(f"{name_of(function)} has no parameter `{name}`; {did_you_mean(name, names)}")
        if guard._limits_cost:
            warn_of_unknown_cost(guard)

    def wrapper(self) -> Callable[..., Any]:
        """Of the same kind as the function, since frameworks ask which it is."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            return self._call(args, kwargs)

        async def coroutine(calling: Calling, /, *args: Any, **kwargs: Any) -> Any:
            with as_caller(calling):
                return await self._call_async(args, kwargs)

        def generator(calling: Calling, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
            with as_caller(calling):
                result = self._call(args, kwargs)
            yield from [result] if isinstance(result, str) else result

        async def async_generator(calling: Calling, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            with as_caller(calling):
                result = await self._call_async(args, kwargs)
            if isinstance(result, str):
                yield result
                return
            async with contextlib.aclosing(result):
                async for piece in result:
                    yield piece

        called = self._function if inspect.isroutine(self._function) else type(self._function).__call__
        kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
            (inspect.isasyncgenfunction, async_generator),
            (inspect.isgeneratorfunction, generator),
            (inspect.iscoroutinefunction, coroutine),
        ]
        chosen = next((each for is_one, each in kinds if is_one(self._function) or is_one(called)), plain)
        chosen.__qualname__ = name_of(self._function)
        return functools.update_wrapper(chosen if chosen is plain else _Deferred(chosen), self._function, updated=())

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        exchange, bound = Exchange(self._guard), self._signature.bind(*args, **kwargs)
        try:
            exchange.sending(lambda: self._check(exchange, bound))
            return self._result(exchange, self._function(*bound.args, **bound.kwargs))
        except Blocked as blocked:
            return self._refused(blocked)

    async def _call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        exchange, bound = Exchange(self._guard), self._signature.bind(*args, **kwargs)
        try:
            await exchange.apart(lambda: exchange.sending(lambda: self._check(exchange, bound)))
            result = self._function(*bound.args, **bound.kwargs)
        except Blocked as blocked:
            return self._refused(blocked)
        return await self._awaited(exchange, result)

    def _check(self, exchange: Exchange, bound: inspect.BoundArguments) -> None:
        walker = Walker(exchange)

        def checked(name: str, value: Any) -> Any:
            part: Part = "document" if name in _DOCUMENTS else "input"
            return value if name in self._trusted else walker.walk(value, part, name)

        for name, value in bound.arguments.items():
            if self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                bound.arguments[name] = {key: checked(key, item) for key, item in value.items()}
            else:
                bound.arguments[name] = checked(name, value)

    def _result(self, exchange: Exchange, result: Any) -> Any:
        if inspect.isawaitable(result):
            return self._awaited(exchange, result)
        if isinstance(result, AsyncIterator):
            return self._pieces_async(exchange, result, CALLING.get())
        if isinstance(result, Iterator):
            return self._pieces(exchange, result, CALLING.get())
        if not is_readable(result):
            exchange.refuse("object", f"the guard cannot read a {type(result).__name__}; return text or data")
        return Walker(exchange).walk(result, "output")

    async def _awaited(self, exchange: Exchange, pending: Any) -> Any:
        try:
            result = await pending if inspect.isawaitable(pending) else pending
            return await exchange.apart(lambda: self._result(exchange, result))
        except Blocked as blocked:
            return self._refused(blocked)

    def _pieces(self, exchange: Exchange, pieces: Iterator[Any], calling: Calling) -> Iterator[Any]:
        held = Held(exchange)
        try:
            while True:
                with as_caller(calling):  # the function may charge or check, wherever it is read
                    if (piece := next(pieces, _END)) is _END:
                        break
                yield from _fed(exchange, held, piece)
            yield from filter(None, [held.end()])
        except Blocked as blocked:
            yield self._refused(blocked)
        finally:
            with as_caller(calling):
                getattr(pieces, "close", lambda: None)()

    async def _pieces_async(
        self, exchange: Exchange, pieces: AsyncIterator[Any], calling: Calling
    ) -> AsyncIterator[Any]:
        held = Held(exchange)
        try:
            while True:
                with as_caller(calling):
                    if (piece := await anext(pieces, _END)) is _END:
                        break
                for safe in await exchange.apart(functools.partial(_fed, exchange, held, piece)):
                    yield safe
            if last := await exchange.apart(held.end):
                yield last
        except Blocked as blocked:
            yield self._refused(blocked)
        finally:
            if hasattr(pieces, "aclose"):
                with as_caller(calling):
                    await pieces.aclose()

    def _refused(self, blocked: Blocked) -> str:
        if self._refusal is None:
            raise blocked
        return self._refusal


def _fed(exchange: Exchange, held: Held, piece: Any) -> list[Any]:
    if isinstance(piece, str):
        return [safe] if (safe := held.feed(piece)) or exchange.guard._observes else []
    remedy = "yield its text, or protect the client that it comes from"
    exchange.refuse("object", f"the guard cannot join pieces of type {type(piece).__name__}; {remedy}")
    return [piece]
