"""The turns of a scenario, and the moves that the engine makes of them."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, Self, TypeVar

from msgspec import UNSET, Struct
from msgspec.structs import replace

from assaykit.core.check import Context
from assaykit.core.conversation import Request
from assaykit.core.errors import AssayError, CallError
from assaykit.core.script import Answerer, Driver, Move
from assaykit.core.subclassing import Subclassable
from assaykit.core.trace import Interaction, Trace
from assaykit.sdk.planning.lending import is_generator
from assaykit.sdk.python.callables import Answering, Asking
from assaykit.sdk.python.vetting import vetted

T = TypeVar("T")
_ONE_SPY = threading.Lock()  # a patch is seen by the whole process


class Interact:
    """One turn, or one for each input that a generator or a simulated user gives.

    `inputs` is a value, a function of the trace, a generator or a driver such as `UserSimulator`. `outputs` is a
    value or a function of the inputs; without it, the scenario's target answers.
    """

    __slots__ = ("_answering", "inputs", "metadata", "outputs")

    def __init__(self, inputs: Any, outputs: Any = UNSET, metadata: Mapping[str, Any] | None = None) -> None:
        if type(inputs) is not str:
            if isinstance(inputs, Driver):
                inputs = vetted(inputs)
            elif callable(inputs) or isinstance(inputs, Iterator | AsyncIterator):
                inputs = Asking.of(inputs)
            elif isinstance(inputs, Awaitable):
                raise TypeError("`inputs` was never awaited; await it, or give the function without calling it")
        self.inputs = inputs
        self.outputs = outputs
        self.metadata = dict(metadata) if metadata else None
        self._answering = None
        if outputs is UNSET or type(outputs) is str:
            return
        if callable(outputs) or is_system(outputs):
            if not isinstance(answering := as_target(outputs), Answering):
                raise TypeError(f"give the {type(outputs).__name__} as the scenario's `target`, not as `outputs`")
            self._answering = answering
        elif isinstance(outputs, Awaitable | Iterator | AsyncIterator):
            raise TypeError(f"`outputs` is a {type(outputs).__name__}; give the function without calling it")

    def move(self, target: Any) -> Move:
        """`target` has been through `as_target`."""
        if self.outputs is not UNSET and not self._answering:
            return Move((), self.inputs, self.outputs, None, self.metadata)
        answering = self._answering or (target if isinstance(target, Answering) else None)
        wanted = answering.annotation("inputs") if answering and isinstance(self.inputs, Driver) else None
        return Move((), self.inputs, UNSET, answering, self.metadata, wanted)


class InteractionSpec(Struct, metaclass=Subclassable):
    """Your own source of whole turns. A subclass's fields are its keywords."""

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    @staticmethod
    def register(kind: str) -> Callable[[T], T]:
        """Changes nothing: files cannot name one."""
        return lambda spec: spec

    def generate(self, trace: Trace) -> Any:
        """A generator, plain or async, that yields each `Interaction` and receives the new trace."""
        raise NotImplementedError(f"{type(self).__name__} must define `generate(self, trace)`")

    def move(self, target: Any) -> Move:
        return Move((), Asking.of(self.generate), Interaction)


class WithSpy:
    """While a turn is answered, a mock stands in for the function at the dotted path `target`.

    Its calls go into the turn's metadata, under that path.
    """

    def __init__(self, *, interaction_generator: "Interact | WithSpy", target: str, return_value: Any = UNSET) -> None:
        self.interaction_generator = interaction_generator
        self.target = target
        self.return_value = return_value

    def move(self, target: Any) -> Move:
        move = self.interaction_generator.move(target)
        if move.answerer is None:
            raise AssayError("WithSpy needs a Python function to answer its turn")
        return replace(move, answerer=Spying(self, move.answerer))


class _Calls(dict[str, Any]):
    def __deepcopy__(self, _: Any) -> "_Calls":
        return self  # a copy of a mock's call loses its arguments


class Spying:
    def __init__(self, spy: WithSpy, answerer: Any) -> None:
        self.func = answerer.func
        self.trace_type = answerer.trace_type
        self._spy = spy
        # Of spies around spies, only the outermost takes the lock.
        self._answerer: Answerer = answerer._spied if isinstance(answerer, Spying) else answerer

    async def __call__(self, inputs: Any, trace: Trace, context: Context) -> Interaction:
        while not _ONE_SPY.acquire(blocking=False):
            await asyncio.sleep(0.002)
        try:
            return await self._spied(inputs, trace, context)
        finally:
            _ONE_SPY.release()

    async def _spied(self, inputs: Any, trace: Trace, context: Context) -> Interaction:
        from unittest import mock

        path, returned = self._spy.target, self._spy.return_value
        patch = mock.patch(path) if returned is UNSET else mock.patch(path, return_value=returned)
        try:
            spy = patch.start()
        except Exception as error:
            raise CallError(f"WithSpy cannot replace `{path}`: {error}") from None
        try:
            outputs = await self._answerer(inputs, trace, context)
        finally:
            patch.stop()
        calls = {name: getattr(spy, name) for name in ("call_count", "call_args", "call_args_list", "mock_calls")}
        turn = outputs if isinstance(outputs, Interaction) else Interaction(inputs, outputs)
        return Interaction(turn.inputs, turn.outputs, turn.metadata | {path: _Calls(calls)})


def as_target(target: Any) -> Any:
    """A plain function becomes `Answering`. A model's name, and a system that takes whole chats, stay as they are."""
    if target is None or isinstance(target, str) or is_system(target):
        return target
    if not callable(target):
        raise TypeError(f"a target is a function, a model's name or a LangChain runnable, not {target!r:.80}")
    answering = Answering(target)
    return target if answering.annotation("inputs") is Request else answering


def is_system(value: Any) -> bool:
    from assaykit.targets.apps import App
    from assaykit.targets.apps.langchain import is_a

    return isinstance(value, App) or is_generator(value) or is_a(value, "langchain_core", "Runnable")
