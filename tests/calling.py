"""For tests that call `llm` and `agents` in this process."""

import json
import os

import pytest
from scripted import Response, completion
from workspace import KEY

MODEL = "openai/gpt-4o-mini"


@pytest.fixture(autouse=True)
def loopback(server, monkeypatch, tmp_path_factory):
    """Only the scripted server has a key or an address."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_", "ANTHROPIC_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


def in_turn(*replies):
    """A script that gives each reply once, and then repeats the last."""
    waiting = list(replies)
    return lambda call: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def tool_calls(*calls, finish="tool_calls"):
    """Each call is a name and its arguments, as a dict or as the text that the model wrote."""
    written = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]
    listed = [
        {"id": f"id{index}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (name, arguments) in enumerate(written)
    ]
    return completion(None, finish, tool_calls=listed)


def events(*documents):
    body = "".join(f"data: {json.dumps(document)}\n\n" for document in documents)
    return Response(body.encode(), headers={"content-type": "text/event-stream"})


def piece(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def vectors_of_length(call):
    data = [{"index": index, "embedding": [len(text), 1]} for index, text in enumerate(call.body["input"])]
    return Response({"data": data[::-1], "usage": {"prompt_tokens": 7}})


def response(*output, response_id="resp_1", **fields):
    usage = {"input_tokens": 5, "output_tokens": 2}
    return Response({"id": response_id, "status": "completed", "output": output, "usage": usage} | fields)


def said(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
