"""One reply, written as each protocol writes it, whole and streamed."""

import asyncio
import base64
import json
import struct
import zlib

from scripted import Response

from assaykit.core.conversation import Message, Request, Tool, ToolCall
from assaykit.sdk.calling import Directory

PNG = b"\x89PNG\r\n\x1a\n-not-much-of-an-image"
PNG_64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_64}"
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
OSLO, ROME = {"city": "Oslo"}, {"city": "Rome"}
FULL_REQUEST = Request(
    messages=(
        Message("system", "Be brief."),
        Message("user", "Where is this?", (PNG_URL,)),
        Message("assistant", "Looking.", tool_calls=(ToolCall("t1", "find", json.dumps(OSLO)),)),
        Message("tool", "Norway", tool_call_id="t1"),
    ),
    tools=(Tool("find", "Finds a city.", CITY),),
    max_tokens=50,
    schema=CITY,
)


def call(provider, url, request, model="m", embeds=False, retries=0, **settings):
    async def send():
        directory = Directory()
        directory.configure("it", provider, {"api_key": "the-key", "base_url": url, **settings})
        return await directory.target(f"it/{model}", embeds=embeds)(request, retries=retries)

    return asyncio.run(send())


def sse(events, named=False):
    lines = [(f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events]
    return Response("".join(lines).encode(), headers={"content-type": "text/event-stream"})


def ndjson(events):
    return Response(
        "".join(json.dumps(event) + "\n" for event in events).encode(), headers={"content-type": "application/x-ndjson"}
    )


def aws_frame(name, payload):
    kind = "exception" if name.endswith("Exception") else "event"
    pairs = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    head = b"".join(
        bytes([len(k)]) + k.encode() + b"\x07" + struct.pack(">H", len(v)) + v.encode() for k, v in pairs.items()
    )
    body = json.dumps(payload).encode()
    frame = struct.pack(">II", len(head) + len(body) + 16, len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def aws_stream(events):
    return Response(
        b"".join(aws_frame(*event) for event in events), headers={"content-type": "application/vnd.amazon.eventstream"}
    )


def whole(document):
    return Response(document, headers={"content-type": "application/json"})


# Each says "Hi there" after thinking "Hm", and calls find(Rome). It reads 100 tokens, 30 of them cached, and writes 20.
_HEAD = {"id": "r1", "created": 1, "model": "m"}
_CHAT_CALL = {"id": "t2", "type": "function", "function": {"name": "find", "arguments": json.dumps(ROME)}}
_CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 30},
    "completion_tokens_details": {"reasoning_tokens": 5},
}


def chat(finish="tool_calls", **message):
    message = message or {"content": "Hi there", "reasoning_content": "Hm", "tool_calls": [_CHAT_CALL]}
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}
    return _HEAD | {"object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE}


def _chunk(delta, finish=None):
    return _HEAD | {
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
    }


CHAT_EVENTS = [
    _chunk({"role": "assistant", "content": "", "reasoning_content": "Hm"}),
    _chunk({"content": "Hi "}),
    _chunk({"content": "there"}),
    _chunk({"tool_calls": [_CHAT_CALL | {"index": 0, "function": {"name": "find", "arguments": '{"city": '}}]}),
    _chunk({"tool_calls": [{"index": 0, "function": {"name": "", "arguments": '"Rome"}'}}]}),
    _chunk({}, "tool_calls"),
    _chunk({}) | {"choices": [], "usage": _CHAT_USAGE},
]

RESPONSE = {
    "id": "r1",
    "object": "response",
    "status": "completed",
    "output": [
        {
            "type": "reasoning",
            "id": "rs",
            "summary": [{"type": "summary_text", "text": "Hm"}],
            "encrypted_content": "SIGNED",
        },
        {"type": "message", "id": "m1", "role": "assistant", "content": [{"type": "output_text", "text": "Hi there"}]},
        {"type": "function_call", "call_id": "t2", "name": "find", "arguments": json.dumps(ROME)},
    ],
    "usage": {
        "input_tokens": 100,
        "output_tokens": 20,
        "input_tokens_details": {"cached_tokens": 30},
        "output_tokens_details": {"reasoning_tokens": 5},
    },
}
RESPONSE_EVENTS = [
    {"type": "response.reasoning_summary_text.delta", "delta": "Hm"},
    {"type": "response.output_text.delta", "delta": "Hi "},
    {"type": "response.output_text.delta", "delta": "there"},
    {"type": "response.completed", "response": RESPONSE},
]

_TOOL_USE = {"type": "tool_use", "id": "t2", "name": "find", "input": ROME}
MESSAGE = {
    "id": "r1",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [
        {"type": "thinking", "thinking": "Hm", "signature": "SIGNED"},
        {"type": "text", "text": "Hi there"},
        _TOOL_USE,
    ],
    "stop_reason": "tool_use",
    "usage": {
        "input_tokens": 60,
        "cache_read_input_tokens": 30,
        "cache_creation_input_tokens": 10,
        "output_tokens": 20,
    },
}


def _block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


MESSAGE_EVENTS = [
    {
        "type": "message_start",
        "message": MESSAGE | {"content": [], "stop_reason": None, "usage": MESSAGE["usage"] | {"output_tokens": 1}},
    },
    *_block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm"},
        {"type": "signature_delta", "signature": "SIGNED"},
    ),
    *_block(1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": text} for text in ("Hi ", "there"))),
    {"type": "ping"},
    *_block(
        2,
        _TOOL_USE | {"input": {}},
        *({"type": "input_json_delta", "partial_json": text} for text in ('{"city": ', '"Rome"}')),
    ),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"output_tokens": 20, "input_tokens": None},
    },
    {"type": "message_stop"},
]


def candidate(*parts, finish=None):
    found = {
        "candidates": [
            {"content": {"role": "model", "parts": list(parts)}} | ({"finishReason": finish} if finish else {})
        ]
    }
    counts = {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 30,
        "candidatesTokenCount": 15,
        "thoughtsTokenCount": 5,
    }
    return found | ({"usageMetadata": counts} if finish else {})


_THOUGHT, _FUNCTION = (
    {"text": "Hm", "thought": True},
    {"functionCall": {"name": "find", "args": ROME}, "thoughtSignature": "SIGNEDxx"},
)
CANDIDATE = candidate(_THOUGHT, {"text": "Hi there"}, _FUNCTION, finish="STOP")
CANDIDATE_EVENTS = [
    candidate(_THOUGHT),
    candidate({"text": "Hi "}),
    candidate({"text": "there"}, _FUNCTION, finish="STOP"),
]

_DONE = {"model": "m", "done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}
_CALLS = [{"function": {"name": "find", "arguments": ROME}}]
OLLAMA = _DONE | {"message": {"role": "assistant", "content": "Hi there", "thinking": "Hm", "tool_calls": _CALLS}}
OLLAMA_EVENTS = [
    *(
        {"done": False, "message": {"role": "assistant", **part}}
        for part in ({"thinking": "Hm"}, {"content": "Hi "}, {"content": "there", "tool_calls": _CALLS})
    ),
    _DONE | {"message": {"role": "assistant", "content": ""}},
]

_AWS_USAGE = {
    "inputTokens": 60,
    "cacheReadInputTokens": 30,
    "cacheWriteInputTokens": 10,
    "outputTokens": 20,
    "totalTokens": 120,
}
_AWS_CONTENT = [
    {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "SIGNED"}}},
    {"text": "Hi there"},
    {"toolUse": {"toolUseId": "t2", "name": "find", "input": ROME}},
]
CONVERSE = {
    "output": {"message": {"role": "assistant", "content": _AWS_CONTENT}},
    "stopReason": "tool_use",
    "usage": _AWS_USAGE,
}
CONVERSE_EVENTS = [
    ("messageStart", {"role": "assistant"}),
    *(
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"reasoningContent": part}})
        for part in ({"text": "Hm"}, {"signature": "SIGNED"})
    ),
    *(("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"text": text}}) for text in ("Hi ", "there")),
    ("contentBlockStart", {"contentBlockIndex": 2, "start": {"toolUse": {"toolUseId": "t2", "name": "find"}}}),
    ("contentBlockDelta", {"contentBlockIndex": 2, "delta": {"toolUse": {"input": json.dumps(ROME)}}}),
    ("messageStop", {"stopReason": "tool_use"}),
    ("metadata", {"usage": _AWS_USAGE}),
]
