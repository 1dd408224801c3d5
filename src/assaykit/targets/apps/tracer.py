"""Records what a LangChain run does. It is imported only once the user's code has brought LangChain in."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from msgspec.structs import replace

from assaykit.core.conversation import Step, Usage
from assaykit.targets.apps.reading import at, json_text, message_text

_COUNTS = (
    ("input_tokens",),
    ("output_tokens",),
    ("input_token_details", "cache_read"),
    ("input_token_details", "cache_creation"),
    ("output_token_details", "reasoning"),
)


class Tracer(BaseCallbackHandler):
    run_inline = True  # keeps the steps in order
    raise_error = True  # a step that went unrecorded could let a check pass

    def __init__(self) -> None:
        self._steps: dict[UUID, Step] = {}
        self._within: dict[UUID | None, UUID | None] = {}  # for each run, the step that it is part of
        self._outline: dict[UUID | None, tuple[int, ...]] = {None: ()}  # numbers steps as 1, 1.2, 1.3, 4
        self._counts: list[Any] = []
        self._root: UUID | None = None
        self.written: set[str] = set()  # the keys of a graph's state that this run's nodes set
        self.last_ending: dict[str, Any] = {}  # what the last model call said of its end

    @property
    def steps(self) -> tuple[Step, ...]:
        """Each sub-agent's own steps follow it, even if several ran at once."""
        return tuple(self._steps[run] for run in sorted(self._steps, key=self._outline.__getitem__))

    @property
    def usage(self) -> Usage | None:
        """Unknown unless every model call reported its own."""
        if not self._counts or not all(self._counts):
            return None
        return Usage(*(sum(at(counts, path) or 0 for counts in self._counts) for path in _COUNTS))

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        self._root = run_id if parent_run_id is None else self._root
        within = self._within[run_id] = self._within.get(parent_run_id)
        name, metadata = details.get("name"), details.get("metadata") or {}
        # A compiled graph is called LangGraph unless it has a name, which `create_agent` also puts in the metadata.
        if parent_run_id is None or name is None or name not in ("LangGraph", metadata.get("lc_agent_name")):
            return
        if within and self._is_tool_of(within, parent_run_id):
            self._steps[within] = replace(self._steps[within], kind="agent")
        else:
            name = metadata.get("langgraph_node", name) if name == "LangGraph" else name
            self._begin(Step("agent", str(name), _text(inputs)), run_id, parent_run_id)

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        name, inputs = str(at(serialized, ("name",))), details.get("inputs")
        if name == "task" and (agent := at(inputs, ("subagent_type",))):  # how DeepAgents delegates
            step = Step("agent", str(agent), _text(at(inputs, ("description",))))
        else:
            step = Step("tool", name, input_str if inputs is None else _data(inputs))
        self._begin(step, run_id, parent_run_id)

    def on_retriever_start(
        self, serialized: Any, query: str, *, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        self._begin(Step("tool", details.get("name") or "retriever", str(query)), run_id, parent_run_id)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, output="\n\n".join(str(at(document, ("page_content",))) for document in documents))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        failed = hasattr(output, "tool_call_id") and at(output, ("status",)) == "error"
        self._end(run_id, **{"error" if failed else "output": _text(output)})

    def on_chain_end(self, outputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any) -> None:
        if parent_run_id == self._root:
            update = outputs if isinstance(outputs, dict) else getattr(outputs, "update", outputs)
            self.written |= set(update if isinstance(update, dict) else getattr(update, "__dict__", ()))
        if run_id in self._steps:
            self._end(run_id, output=_text(outputs))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, error=f"{type(error).__name__}: {error}")

    on_chain_error = on_retriever_error = on_tool_error

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self._counts.append(at(response.generations, ("0", "0", "message", "usage_metadata")))
        first = at(response.generations, ("0", "0"))
        self.last_ending = (at(first, ("generation_info",)) or {}) | (at(first, ("message", "response_metadata")) or {})

    def _is_tool_of(self, step: UUID, parent: UUID) -> bool:
        """Whether a graph that starts now is the body of `step`, and so not a step of its own."""
        return step == parent or self._steps[step].kind == "tool"

    def _begin(self, step: Step, run_id: UUID, parent: UUID | None) -> None:
        above = self._outline[self._within.get(parent)]
        self._outline[run_id] = (*above, len(self._steps))
        self._steps[run_id] = replace(step, depth=len(above))
        self._within[run_id] = run_id

    def _end(self, run_id: UUID, **ending: str) -> None:
        if run_id in self._steps:
            self._steps[run_id] = replace(self._steps[run_id], **ending)


def _text(value: Any) -> str:
    """A message's text, or the last message of a state or of a `Command`'s update."""
    if isinstance(value, str):
        return value
    message = at(value, ("update", "messages", "-1")) or at(value, ("messages", "-1")) or value
    text = message_text(message) if message is not value or hasattr(value, "content") else None
    return _data(value) if text is None else text


def _data(value: Any) -> str:
    try:
        return json_text(value)
    except (TypeError, ValueError, RecursionError):
        return str(value)
