"""LangChain runnables as targets, which LangGraph graphs and DeepAgents are too."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from assaykit.core.conversation import Reply, Request
from assaykit.core.dialogue import Crash
from assaykit.core.errors import AssayError, CallError
from assaykit.core.settings import TargetBlock
from assaykit.core.threads import in_thread
from assaykit.targets.apps.app import new_id
from assaykit.targets.apps.hosting import Hosted
from assaykit.targets.apps.reading import (
    Steps,
    contents,
    ended,
    ending_in,
    holding_context,
    reply_from,
    required,
    steps_of,
    storable,
)
from assaykit.targets.apps.template import Values, data_template, placeholders

_INTERRUPTED = "the agent stopped at an interrupt, before it answered"
_ANSWER_KEYS = ("output", "answer", "result", "response")


def is_a(value: object, package: str, name: str) -> bool:
    """`isinstance`, without importing the class."""
    return any(kind.__name__ == name and kind.__module__.startswith(package) for kind in type(value).__mro__)


class LangChainTarget(Hosted):
    """Its tool calls and sub-agents become the reply's `steps`."""

    kind = "langchain"
    how_to_take = 'put "{{NAME}}" in its `input`'

    def __init__(self, runnable: Any, /, **settings: Any) -> None:
        block = TargetBlock(**settings)
        name = block.function or runnable.get_name()
        template = _usual_input(runnable, name) if block.input is None else block.input
        remembers = getattr(runnable, "checkpointer", None) or is_a(runnable, "langchain", "RunnableWithMessageHistory")
        super().__init__(block, name, placeholders([template, "{{conversation}}" if remembers else ""]))
        self._runnable = runnable
        self._input = data_template(template)
        self._path = None if block.reply is None else steps_of(block.reply)
        self._is_sync = False
        # A pause that was compiled in leaves no mark on the result; only the saved state shows it.
        self._may_pause = any(getattr(runnable, f"interrupt_{when}_nodes", None) for when in ("before", "after"))
        if self._may_pause and not getattr(runnable, "checkpointer", None):
            raise AssayError(
                f"`{name}` can pause but has no checkpointer, so a pause could pass for an answer; add one"
            )

    async def answer(self, request: Request, values: Values) -> Reply:
        from assaykit.targets.apps.tracer import Tracer

        tracer, given = Tracer(), self._input(values)
        thread = values.get("conversation") or new_id()

        def config() -> dict[str, Any]:
            return {"callbacks": [tracer], "configurable": {"thread_id": thread, "session_id": thread}}

        async def invoke() -> Any:
            nonlocal thread
            if not self._is_sync:
                try:
                    return await self._runnable.ainvoke(given, config())
                except NotImplementedError:
                    # A checkpointer or middleware with no async side. Starting again must repeat no tool or turn.
                    if tracer.steps or request.continues:
                        raise
                    self._is_sync, thread = True, new_id()
            return await in_thread(lambda: self._runnable.invoke(given, config()))

        async def is_paused() -> Any:
            if self._is_sync:
                return (await in_thread(lambda: self._runnable.get_state(config()))).next
            return (await self._runnable.aget_state(config())).next

        try:
            result = await self.host(invoke)
            if self._may_pause and await self.host(is_paused):
                raise CallError(_INTERRUPTED)
            written = tracer.written if request.continues else None
            reply = reply_from(self._answer_in(result, given, written))
            reply = self.with_context(reply, None if self._is_stale(self.context_path, written) else result)
            if self.context_path is None and (path := _documents_in(result)) and not self._is_stale(path, written):
                reply = holding_context(reply, result[path[0]])
            if not (reply.text or "").strip() or isinstance(result, str):  # an output parser drops how the model ended
                reply = ended(reply, ending_in(tracer.last_ending))
        except CallError as error:
            raise Crash(str(error), storable(Reply(None, steps=tracer.steps, usage=tracer.usage))) from None
        return replace(reply, steps=tracer.steps, usage=tracer.usage, conversation=thread if self.stateful else None)

    def _answer_in(self, result: Any, given: Any, written: set[str] | None) -> Any:
        """`written` is given on a later turn, when the state may still hold an earlier turn's answer."""
        if isinstance(result, Mapping) and result.get("__interrupt__"):
            raise CallError(_INTERRUPTED)
        if self._path is not None:
            return self._fresh(result, self._path, written)
        if not isinstance(result, Mapping) or result.get("messages"):
            return result
        # A state, or a chain that passes its input through, holds the prompt, which must not be graded as the answer.
        sent = list(given.values()) if isinstance(given, dict) else [given]
        if not is_a(self._runnable, "langgraph", "Pregel") and not any(value in sent for value in result.values()):
            return result
        keys = [key for key in _ANSWER_KEYS if key in result and not (isinstance(given, dict) and key in given)]
        if len(keys) != 1:
            raise CallError(f"set `reply` to the key of the result that holds the answer; {contents(result)}")
        return self._fresh(result, (keys[0],), written)

    def _fresh(self, result: Any, path: Steps, written: set[str] | None) -> Any:
        if self._is_stale(path, written):
            raise CallError(f"this turn did not set `{path[0]}`, which still holds an earlier turn's answer")
        return required(result, path)

    def _is_stale(self, path: Steps | None, written: set[str] | None) -> bool:
        is_unwritten = written is not None and path and path[0] not in written
        return bool(is_unwritten) and is_a(self._runnable, "langgraph", "Pregel")


def _documents_in(result: Any) -> Steps | None:
    """Where LangChain's own retrieval chains leave what they found."""
    for key in ("context", "source_documents") if isinstance(result, Mapping) else ():
        if isinstance(found := result.get(key), list) and all(is_a(each, "langchain", "Document") for each in found):
            return (key,)
    return None


def _usual_input(runnable: Any, name: str) -> Any:
    """The template that the runnable's own input schema calls for."""
    is_graph = is_a(runnable, "langgraph", "Pregel")
    if is_graph and "messages" in runnable.channels:
        return {"messages": "{{messages}}"}
    try:
        if "PromptValue" in str(runnable.InputType):  # it starts with a model
            return "{{messages}}"
        schema = runnable.get_input_jsonschema()
    except Exception:  # LangChain has no schema for many types
        schema = {}
    properties = [key for key in schema.get("properties", ()) if key != "root"]
    keys = [key for key in properties if key in schema.get("required", properties)]
    if len(keys) == 1:
        return {keys[0]: "{{messages}}" if keys == ["messages"] else "{{prompt}}"}
    if keys or is_graph:
        example = f'`input: {{{keys[0] if keys else "question"}: "{{{{prompt}}}}"}}`'
        raise AssayError(f"`{name}` takes {', '.join(keys) or 'a state'}; say where the prompt goes, as in {example}")
    return "{{prompt}}"
