"""A model that runs inside this process, on mistral.rs."""

import asyncio
import functools
import os
import threading
from pathlib import Path
from typing import Any

import msgspec

from assaykit.core.conversation import Message, Reply, Request
from assaykit.core.errors import AssayError, CallError, Unsupported, missing_extra
from assaykit.targets.endings import STOPS
from assaykit.targets.wire.draft import Draft, StreamedDraft, usage

DEFAULT_MAX_TOKENS = 1024  # a small model may otherwise ramble until its context is full
_MODEL_FILES = ["*.json", "*.jinja", "*.model", "*.safetensors", "merges.txt"]


class LocalModel:
    def __init__(self, name: str) -> None:
        os.environ.setdefault("RUST_LOG", "off")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            import mistralrs
        except ImportError:
            raise missing_extra("a `local:` model", "local") from None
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
            raise AssayError(
                f"cannot load the model in {folder}: {error}; name a chat model that has safetensors weights"
            ) from None

    async def __call__(self, request: Request) -> Reply:
        if any(message.images for message in request.messages) or request.tool_choice not in (None, "auto"):
            raise Unsupported("a local model takes no images, and cannot be told which tool to call")
        if request.extra or request.continues:
            raise Unsupported("a local model takes no extra parameters, and remembers no conversation")
        if request.seed is not None:
            self.notes = ["takes no `seed` for a single call, so it was not applied; use `temperature: 0`"]
        abandoned = threading.Event()
        tell: Any = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, request.listener)
        draft = StreamedDraft(tell if request.listener else None)
        try:
            return await asyncio.to_thread(self._generate, request, draft, abandoned)
        finally:
            abandoned.set()

    def _generate(self, request: Request, draft: Draft, abandoned: threading.Event) -> Reply:
        """Always streams, because that lets a time-out or Ctrl-C end the generation."""
        finish = None
        with self._busy:
            try:
                for chunk in self._runner.send_chat_completion_request(self._request(request)):
                    if abandoned.is_set():
                        break
                    delta, finish = chunk.choices[0].delta, chunk.choices[0].finish_reason
                    draft.think(delta.reasoning_content)
                    draft.say(delta.content)
                    for call in delta.tool_calls or ():
                        draft.call(None, call.id, call.function.name, call.function.arguments)
                    draft.usage = chunk.usage and usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
            except BaseException as error:
                if not _from_runner(error):
                    raise
                raise CallError(f"the local model failed: {error}") from None
        if finish in (None, "error", "canceled"):
            raise CallError("the local model stopped in mid-reply")
        draft.stop = STOPS.get(finish, "done")
        return draft.reply()

    def _request(self, request: Request) -> Any:
        return self._library.ChatCompletionRequest(
            model="default",
            messages=[{"role": each.role, "content": _text(each)} for each in request.messages],
            stream=True,
            temperature=request.temperature,
            top_p=request.top_p,
            stop_seqs=list(request.stop) or None,
            reasoning_effort=request.reasoning_effort,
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
        raise AssayError(
            f"`local:{name}` is not a folder, and it could not be downloaded: {cause}; check its name and the network"
        ) from None


def _from_runner(error: BaseException) -> bool:
    # A panic in Rust arrives as a BaseException of a class that cannot be imported.
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def _text(message: Message) -> str:
    """The runner takes only text in a message, so tool calls go back as the JSON that models write for them."""
    calls = [f'{{"name": {_json(call.name)}, "arguments": {call.arguments}}}' for call in message.tool_calls]
    return "\n".join(filter(None, [message.content, *calls]))


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
