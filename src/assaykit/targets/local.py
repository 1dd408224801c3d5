"""A model that runs inside this process, on mistral.rs."""

import asyncio
import functools
import os
import threading
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.conversation import Reply, Request, Stop, ToolCall, Usage
from assaykit.core.errors import AssayError, CallError
from assaykit.targets.reasoning import split_reasoning

DEFAULT_MAX_TOKENS = 1024  # a small model may otherwise ramble until its context is full
_MODEL_FILES = ["*.json", "*.jinja", "*.model", "*.safetensors", "merges.txt"]
_STOPS: dict[str | None, Stop] = {"length": "length", "tool_calls": "tool_calls"}


class LocalModel:
    def __init__(self, name: str) -> None:
        os.environ.setdefault("RUST_LOG", "off")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            import mistralrs
        except ImportError:
            raise AssayError("`local:` models need an extra: in the checkout, run pip install '.[local]'") from None
        self._library: Any = mistralrs
        self._busy = threading.Lock()  # the runner takes one request at a time
        self.notes: list[str] = []
        folder = _folder(name)
        try:
            which = self._library.Which.Plain(model_id=str(folder))
            self._runner = self._library.Runner(which=which, token_source="none")
        except BaseException as error:
            if not _from_runner(error):
                raise
            raise AssayError(f"cannot load the model in {folder}: {error}") from None

    async def __call__(self, request: Request) -> Reply:
        if request.seed is not None:
            self.notes = ["takes no `seed` for a single call, so it was not applied; use `temperature: 0`"]
        abandoned = threading.Event()
        try:
            return await asyncio.to_thread(functools.partial(self._generate, request, abandoned))
        finally:
            abandoned.set()

    def _generate(self, request: Request, abandoned: threading.Event) -> Reply:
        """Streams, because that lets a time-out or Ctrl-C end the generation."""
        text, reasoning, calls, usage, stop = "", "", [], None, None
        with self._busy:
            try:
                for chunk in self._runner.send_chat_completion_request(self._request(request)):
                    if abandoned.is_set():
                        break
                    delta, stop = chunk.choices[0].delta, chunk.choices[0].finish_reason
                    text += delta.content or ""
                    reasoning += delta.reasoning_content or ""
                    calls += [ToolCall(c.id, c.function.name, c.function.arguments) for c in delta.tool_calls or ()]
                    usage = chunk.usage and Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
            except BaseException as error:
                if not _from_runner(error):
                    raise
                raise CallError(f"the local model failed: {error}") from None
        if stop in (None, "error", "canceled"):
            raise CallError("the local model stopped in mid-reply")
        answer, thought = split_reasoning(text, reasoning)
        return Reply(answer, _STOPS.get(stop, "done"), thought, tuple(calls), usage=usage, cost_usd=0.0)

    def _request(self, request: Request) -> Any:
        return self._library.ChatCompletionRequest(
            model="default",
            messages=msgspec.to_builtins(list(request.messages)),
            stream=True,
            temperature=request.temperature,
            max_tokens=request.max_tokens or DEFAULT_MAX_TOKENS,
            tool_schemas=[_json({"type": "function", "function": tool}) for tool in request.tools] or None,
            grammar=request.schema and _json(request.schema),
            grammar_type=request.schema and "json_schema",
        )


def _folder(name: str) -> Path:
    """The model's files: a folder, the hub's cache, or a download into that cache."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or name.startswith(".") or name.count("/") != 1:
        raise AssayError(f"`local:{name}` is neither a folder nor a hub name such as owner/model")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_MODEL_FILES, local_files_only=True))
    except (OSError, ValueError):
        pass
    try:
        return Path(snapshot_download(name, allow_patterns=_MODEL_FILES))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise AssayError(f"`local:{name}` is not a folder, and it could not be downloaded: {cause}") from None


def _from_runner(error: BaseException) -> bool:
    # A panic in Rust arrives as a BaseException of a class that cannot be imported.
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
