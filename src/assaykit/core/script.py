"""What a case does when it is more than one request: its turns, who writes them, and who answers them."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Self

from msgspec import UNSET, Struct

from assaykit.core.check import Check, Context, Need
from assaykit.core.conversation import Message, Record
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables

Answerer = Callable[[Any, Trace, Context], Awaitable[Any]]  # from a turn's inputs to its outputs
DEFAULT_MAX_STEPS = 10


class Driver(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """Picks each next message from the trace so far, as a simulated user does."""

    def inputs(self, trace: Trace, context: Context, wanted: Any = None) -> AsyncGenerator[Any, Trace]:
        """Yields each turn's inputs, and is sent the trace that then holds its answer.

        `wanted` is the type that the target's function is annotated to take. Raises `CallError` if it cannot go on.
        """
        raise NotImplementedError

    @property
    def most_turns(self) -> int:
        return 1

    def fill(self, variables: Variables) -> Self:
        return self

    def validate(self) -> str | None:
        """As for a check."""
        return None

    def needs(self) -> tuple[Need, ...]:
        return ()


class Move(Record, frozen=True):
    """One turn, or with a `Driver` as its `inputs`, several. The case's target answers unless it says otherwise."""

    messages: tuple[Message, ...] = ()  # as a file gives them; Python gives `inputs`
    inputs: Any = UNSET
    outputs: Any = UNSET  # a recorded answer, a whole `Turn`, or the class `Interaction` if its driver yields those
    answerer: Answerer | None = None
    metadata: dict[str, Any] | None = None
    input_type: Any = None

    @property
    def calls_target(self) -> bool:
        return self.outputs is UNSET and self.answerer is None


class Stage(Record, frozen=True):
    """Some turns and the checks after them. A failure or an error here ends the conversation, as a rule."""

    moves: tuple[Move, ...]
    checks: tuple[Check, ...] = ()


class ToolResult(Record, frozen=True):
    """What a call to the tool `name` gets back, if its arguments include `when`."""

    name: str
    text: str
    when: dict[str, Any] | None = None
    is_error: bool = False


class Shelf(Record, frozen=True):
    """The texts that the tool `name` reads out, by their paths. Like a system prompt, they are under test."""

    name: str
    files: dict[str, str]


class Script(Record, frozen=True):
    stages: tuple[Stage, ...]
    tool_results: tuple[ToolResult, ...] = ()  # the first that fits a call answers it
    max_steps: int = DEFAULT_MAX_STEPS  # calls to the model in one turn
    runs: int = 1  # times in a row that it must pass, each from an empty trace
    trace_type: type[Trace] | None = None
    shelves: tuple[Shelf, ...] = ()

    @property
    def moves(self) -> list[Move]:
        return [move for stage in self.stages for move in stage.moves]

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple([check for stage in self.stages for check in stage.checks])
