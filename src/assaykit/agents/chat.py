"""What a workflow gives back: a chat, its context, and its failure if it had one."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from assaykit.core.errors import AssayError
from assaykit.sdk.calls.outputs import ChatMessage
from assaykit.sdk.calls.shapes import output_shape

T = TypeVar("T")


@dataclass
class RunContext:
    """Memory that the tools of one run share. `inputs` holds the run's inputs."""

    data: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)

    def get(self, key: str, default: Any = None) -> Any:
        return self.data.get(key, default)

    def set(self, key: str, value: Any) -> None:
        self.data[key] = value

    def has(self, key: str) -> bool:
        return key in self.data

    def clear(self) -> None:
        self.data.clear()

    def for_run(self, inputs: dict[str, Any]) -> "RunContext":
        return RunContext(_copied(self.data), self.inputs | inputs)


def _copied(value: Any) -> Any:
    """Plain containers are a run's own. Anything else, such as a connection, is shared."""
    if type(value) is dict:
        return {key: _copied(each) for key, each in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (list, set) else value


class WorkflowError(AssayError):
    """A run failed. `exception` is the cause, and `chat` holds the messages up to then.

    From a batch, `completed` holds the chats that had already finished.
    """

    def __init__(self, message: str, exception: Exception | None = None, chat: "Chat[Any] | None" = None) -> None:
        super().__init__(message)
        self.message = message
        self.exception = exception
        self.chat = chat
        self.completed: list[Chat[Any]] = []


@dataclass
class Chat(Generic[T]):
    messages: list[ChatMessage] = field(default_factory=list)
    context: RunContext = field(default_factory=RunContext)
    output_model: type[T] | None = None
    finish_reason: str | None = None  # of the model's last reply
    error: WorkflowError | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def last(self) -> ChatMessage:
        """A failed chat raises its error: its last message may be the prompt, which must not pass for an answer."""
        if self.error:
            raise self.error
        return self.messages[-1]

    @property
    def transcript(self) -> str:
        return "\n".join(message.transcript for message in self.messages)

    @property
    def output(self) -> T:
        """The last message, as the type given to `with_output`."""
        if self.output_model is None:
            raise WorkflowError("this chat has no output type; give one to with_output, or read chat.last.content")
        try:
            return cast(T, output_shape(self.output_model).read(self.last.content or ""))
        except ValueError as error:
            raise WorkflowError(
                f"the reply is not a valid {self.output_model.__name__}: {error}", error, self
            ) from None
