"""The same call through a vendor's SDK and through assaykit must look the same, and read the same."""

import datetime
import gc
import json
from unittest import mock

import pytest
from msgspec.structs import replace
from protocols import (
    CANDIDATE,
    CANDIDATE_EVENTS,
    CHAT_EVENTS,
    CITY,
    CONVERSE,
    CONVERSE_EVENTS,
    FULL_REQUEST,
    MESSAGE,
    MESSAGE_EVENTS,
    OLLAMA,
    OLLAMA_EVENTS,
    OSLO,
    PNG,
    PNG_64,
    PNG_URL,
    RESPONSE,
    RESPONSE_EVENTS,
    aws_stream,
    call,
    chat,
    ndjson,
    sse,
    whole,
)

from assaykit.core.conversation import Message, Request

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.xdist_group("vendors")]  # their SDKs are slow to import
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])

FUNCTION = {"name": "find", "description": "Finds a city.", "parameters": CITY}
TOOLS = [{"type": "function", "function": FUNCTION}]
FORMAT = {"name": "reply", "schema": CITY, "strict": True}
CHAT_MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "Where is this?"}, {"type": "image_url", "image_url": {"url": PNG_URL}}],
    },
    {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [{"id": "t1", "type": "function", "function": {"name": "find", "arguments": json.dumps(OSLO)}}],
    },
    {"role": "tool", "content": "Norway", "tool_call_id": "t1"},
]
SAMPLED = replace(FULL_REQUEST, temperature=0.5, top_p=0.9, stop=("END",), tool_choice="find")
TEXTS = Request((Message("user", "a"), Message("user", "b")))


@pytest.fixture
def origin(server):
    return server.url.removesuffix("/v1")


@pytest.fixture(autouse=True)
def _sockets_left_by_sdks():
    yield
    gc.collect()  # here, where their warnings are ignored


def same_call(server, *headers, theirs_only=(), ours_only=None):
    """Compares the two recorded calls, apart from keys in which the SDK spells out a default."""

    def without(value):
        if isinstance(value, dict):
            return {key: without(item) for key, item in value.items() if (key, item) not in theirs_only}
        return [without(item) for item in value] if isinstance(value, list) else value

    theirs, ours = server.calls
    assert ours.path == theirs.path
    assert [ours.headers[name] for name in headers] == [theirs.headers[name] for name in headers]
    assert without(ours.body) == without(theirs.body) | (ours_only or {})


def read(reply):
    return reply.text, json.loads(reply.tool_calls[0].arguments), reply.usage.input, reply.usage.output


@both_ways
@pytest.mark.parametrize("form", ["openai", "azure", "azure v1"])
def test_chat_completions(server, origin, form, stream):
    import openai

    server.script = lambda _: sse(CHAT_EVENTS) if stream else whole(chat())
    azure = {"api_key": "the-key", "api_version": "2024-10-21"}
    client, provider, url = {
        "openai": (openai.OpenAI(api_key="the-key", base_url=server.url), "openai", server.url),
        "azure": (openai.AzureOpenAI(azure_endpoint=origin, **azure), "azure", origin),
        "azure v1": (openai.OpenAI(api_key="the-key", base_url=f"{origin}/openai/v1"), "azure", f"{origin}/openai/v1/"),
    }[form]
    arguments = {
        "model": "m",
        "messages": CHAT_MESSAGES,
        "tools": TOOLS,
        "temperature": 0.5,
        "top_p": 0.9,
        "stop": ["END"],
        "max_tokens": 50,
        "seed": 7,
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
    }
    if stream:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in client.chat.completions.create(**arguments, stream=True, stream_options={"include_usage": True}):
            state.handle_chunk(chunk)
        theirs = state.current_completion_snapshot
    else:
        theirs = client.chat.completions.create(**arguments)
    ours = call(provider, url, replace(SAMPLED, seed=7, stream=stream), **azure)
    # The v1 form takes the key in either header; its SDK client is the plain one.
    same_call(server, *{"openai": ["authorization"], "azure": ["api-key"], "azure v1": []}[form])
    message, usage = theirs.choices[0].message, theirs.usage
    assert read(ours) == (
        message.content,
        json.loads(message.tool_calls[0].function.arguments),
        usage.prompt_tokens,
        usage.completion_tokens,
    )
    assert (ours.usage.cached, ours.usage.reasoning) == (
        usage.prompt_tokens_details.cached_tokens,
        usage.completion_tokens_details.reasoning_tokens,
    )


@both_ways
def test_responses(server, stream):
    import openai

    server.script = lambda _: sse(RESPONSE_EVENTS, named=True) if stream else whole(RESPONSE)
    theirs = openai.OpenAI(api_key="the-key", base_url=server.url).responses.create(
        model="m",
        instructions="Be brief.",
        input=[
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Where is this?"},
                    {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
                ],
            },
            {"role": "assistant", "content": "Looking."},
            {"type": "function_call", "call_id": "t1", "name": "find", "arguments": json.dumps(OSLO)},
            {"type": "function_call_output", "call_id": "t1", "output": "Norway"},
        ],
        tools=[{"type": "function", "strict": False, **FUNCTION}],
        tool_choice={"type": "function", "name": "find"},
        text={"format": {"type": "json_schema", **FORMAT}},
        reasoning={"effort": "low"},
        include=["reasoning.encrypted_content"],
        max_output_tokens=50,
        store=False,
        **({"stream": True} if stream else {}),
    )
    theirs = list(theirs)[-1].response if stream else theirs
    ours = call(
        "openai",
        server.url,
        replace(FULL_REQUEST, tool_choice="find", reasoning_effort="low", stream=stream),
        protocol="responses",
    )
    same_call(server, "authorization")
    assert read(ours) == (
        theirs.output_text,
        json.loads(theirs.output[2].arguments),
        theirs.usage.input_tokens,
        theirs.usage.output_tokens,
    )
    assert (ours.conversation, ours.usage.reasoning) == (theirs.id, theirs.usage.output_tokens_details.reasoning_tokens)


@both_ways
def test_anthropic(server, origin, stream):
    import anthropic

    server.script = lambda _: sse(MESSAGE_EVENTS, named=True) if stream else whole(MESSAGE)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_64}}
    arguments = {
        "model": "m",
        "max_tokens": 50,
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Where is this?"}, image]},
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "t1", "name": "find", "input": OSLO},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "Norway"}]},
        ],
        "tools": [{"name": "find", "description": "Finds a city.", "input_schema": CITY}],
        "tool_choice": {"type": "any"},
        "stop_sequences": ["END"],
        "thinking": {"type": "adaptive"},
        "output_config": {"format": {"type": "json_schema", "schema": CITY}, "effort": "low"},
    }
    messages = anthropic.Anthropic(api_key="the-key", base_url=origin).messages
    if stream:
        with messages.stream(**arguments) as events:
            theirs = events.get_final_message()
    else:
        theirs = messages.create(**arguments)
    ours = call(
        "anthropic",
        origin,
        replace(FULL_REQUEST, stop=("END",), tool_choice="required", reasoning_effort="low", stream=stream),
    )
    same_call(server, "authorization", "anthropic-version")
    thinking, text, tool = theirs.content
    read_in_all = (
        theirs.usage.input_tokens + theirs.usage.cache_read_input_tokens + theirs.usage.cache_creation_input_tokens
    )
    assert read(ours) == (text.text, tool.input, read_in_all, theirs.usage.output_tokens)
    assert ours.sealed == {"anthropic": [thinking.model_dump(exclude_none=True)]}


@both_ways
def test_gemini(server, origin, stream):
    from google import genai
    from google.genai.types import Content, Part

    server.script = lambda _: sse(CANDIDATE_EVENTS) if stream else whole(CANDIDATE)
    client = genai.Client(api_key="the-key", http_options={"base_url": origin})
    theirs = (client.models.generate_content_stream if stream else client.models.generate_content)(
        model="m",
        contents=[
            Content(role="user", parts=[Part(text="Where is this?"), Part.from_bytes(data=PNG, mime_type="image/png")]),
            Content(
                role="model",
                parts=[Part(text="Looking."), Part(function_call={"id": "t1", "name": "find", "args": OSLO})],
            ),
            Content(
                role="user",
                parts=[Part(function_response={"id": "t1", "name": "find", "response": {"output": "Norway"}})],
            ),
        ],
        config={
            "system_instruction": "Be brief.",
            "temperature": 0.5,
            "top_p": 0.9,
            "stop_sequences": ["END"],
            "seed": 7,
            "max_output_tokens": 50,
            "response_mime_type": "application/json",
            "response_json_schema": CITY,
            "tools": [
                {
                    "function_declarations": [
                        {"name": "find", "description": "Finds a city.", "parameters_json_schema": CITY}
                    ]
                }
            ],
            "tool_config": {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["find"]}},
            "thinking_config": {"thinking_level": "LOW"},
        },
    )
    parts = list(theirs) if stream else [theirs]
    ours = call("google", origin, replace(SAMPLED, seed=7, reasoning_effort="low", stream=stream))
    # The API takes either spelling of a field's name, and the SDK mixes them.
    server.calls[0].body = json.loads(
        json.dumps(server.calls[0].body)
        .replace("mime_type", "mimeType")
        .replace("parameters_json_schema", "parametersJsonSchema")
        .replace("thinking_level", "thinkingLevel")
    )
    same_call(server, "x-goog-api-key")
    usage = parts[-1].usage_metadata
    text = "".join(part.text or "" for part in parts)
    assert read(ours) == (
        text,
        parts[-1].function_calls[0].args,
        usage.prompt_token_count,
        usage.candidates_token_count + usage.thoughts_token_count,
    )


@both_ways
def test_mistral(server, origin, stream):
    from mistralai.client import Mistral

    content = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text", "text": "Hi there"}]
    document = chat(content=content, tool_calls=chat()["choices"][0]["message"]["tool_calls"])
    last = document | {
        "choices": [{"index": 0, "delta": document["choices"][0]["message"], "finish_reason": "tool_calls"}]
    }
    server.script = lambda _: sse([last]) if stream else whole(document)
    client = Mistral(api_key="the-key", server_url=origin)
    theirs = (client.chat.stream if stream else client.chat.complete)(
        model="m",
        messages=CHAT_MESSAGES,
        tools=TOOLS,
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema_definition": CITY, "strict": True},
        },
        max_tokens=50,
        random_seed=7,
    )
    theirs = next(iter(theirs)).data if stream else theirs
    ours = call("mistral", server.url, replace(FULL_REQUEST, seed=7, stream=stream))
    same_call(server, "authorization", theirs_only=[("stream", False), ("prefix", False), ("index", 0)])
    message = theirs.choices[0].delta if stream else theirs.choices[0].message
    assert read(ours) == (
        message.content[1].text,
        json.loads(message.tool_calls[0].function.arguments),
        theirs.usage.prompt_tokens,
        theirs.usage.completion_tokens,
    )
    assert ours.reasoning == message.content[0].thinking[0].text


@both_ways
def test_ollama(server, origin, stream):
    import ollama

    server.script = lambda _: ndjson(OLLAMA_EVENTS) if stream else whole(OLLAMA)
    theirs = ollama.Client(origin, headers={"authorization": "Bearer the-key"}).chat(
        model="m",
        messages=[
            CHAT_MESSAGES[0],
            {"role": "user", "content": "Where is this?", "images": [PNG]},
            {
                "role": "assistant",
                "content": "Looking.",
                "tool_calls": [{"function": {"name": "find", "arguments": OSLO}}],
            },
            {"role": "tool", "content": "Norway", "tool_name": "find"},
        ],
        tools=TOOLS,
        format=CITY,
        think="low",
        options={"temperature": 0.5, "top_p": 0.9, "num_predict": 50, "stop": ["END"], "num_ctx": 9000},
        stream=stream,
    )
    parts = list(theirs) if stream else [theirs]
    ours = call(
        "ollama", origin, replace(SAMPLED, tool_choice=None, reasoning_effort="low", stream=stream), context_tokens=9000
    )
    # The SDK drops `additionalProperties` from a tool's parameters.
    same_call(
        server,
        "authorization",
        theirs_only=[("additionalProperties", False)],
        ours_only={"truncate": False, "shift": False},
    )
    (tool,) = [each for part in parts for each in part.message.tool_calls or ()]
    assert read(ours) == (
        "".join(part.message.content or "" for part in parts),
        tool.function.arguments,
        parts[-1].prompt_eval_count,
        parts[-1].eval_count,
    )


@pytest.fixture
def aws(origin, monkeypatch, tmp_path):
    import botocore.session

    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.delenv(name, raising=False)
    settings = {"ACCESS_KEY_ID": "AKIDEXAMPLE", "SECRET_ACCESS_KEY": "secret", "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        settings | dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), str(tmp_path / "none"))
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with mock.patch("botocore.auth.get_current_datetime", return_value=datetime.datetime(2027, 1, 1)):
        yield lambda: botocore.session.get_session().create_client("bedrock-runtime", "eu-west-1", endpoint_url=origin)


@both_ways
def test_bedrock(server, origin, aws, stream):
    server.script = lambda _: aws_stream(CONVERSE_EVENTS) if stream else whole(CONVERSE)
    schema = {"jsonSchema": {"name": "reply", "schema": json.dumps(CITY, separators=(",", ":"))}}
    theirs = (aws().converse_stream if stream else aws().converse)(
        modelId="arn:aws:x/m:0",
        system=[{"text": "Be brief."}],
        messages=[
            {
                "role": "user",
                "content": [{"text": "Where is this?"}, {"image": {"format": "png", "source": {"bytes": PNG}}}],
            },
            {
                "role": "assistant",
                "content": [{"text": "Looking."}, {"toolUse": {"toolUseId": "t1", "name": "find", "input": OSLO}}],
            },
            {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "Norway"}]}}]},
        ],
        inferenceConfig={"maxTokens": 50, "temperature": 0.5, "topP": 0.9, "stopSequences": ["END"]},
        toolConfig={
            "tools": [{"toolSpec": {"name": "find", "description": "Finds a city.", "inputSchema": {"json": CITY}}}],
            "toolChoice": {"tool": {"name": "find"}},
        },
        outputConfig={"textFormat": {"type": "json_schema", "structure": schema}},
    )
    if stream:
        events = list(theirs["stream"])
        deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
        text, tool, usage = (
            "".join(each.get("text", "") for each in deltas),
            json.loads(deltas[-1]["toolUse"]["input"]),
            events[-1]["metadata"]["usage"],
        )
    else:
        content = theirs["output"]["message"]["content"]
        text, tool, usage = content[1]["text"], content[2]["toolUse"]["input"], theirs["usage"]
    ours = call("bedrock", origin, replace(SAMPLED, stream=stream), model="arn:aws:x/m:0", region="eu-west-1")
    same_call(server)  # botocore sends a bearer token over HTTPS only; signatures are compared below
    assert server.calls[1].headers["authorization"] == "Bearer the-key"
    assert read(ours) == (text, tool, usage["totalTokens"] - usage["outputTokens"], usage["outputTokens"])


def test_bedrock_signs_as_botocore_does_and_embeds(server, origin, aws):
    server.script = lambda _: whole({"embedding": [1, 2], "inputTextTokenCount": 3})
    model = "amazon.titan-embed-text-v2:0"
    aws().invoke_model(modelId=model, body=b'{"inputText":"a"}', contentType="application/json")
    ours = call(
        "bedrock", origin, Request((Message("user", "a"),)), model=model, embeds=True, region="eu-west-1", api_key=None
    )
    same_call(server, "authorization", "x-amz-date")
    assert "Signature=" in server.calls[1].headers["authorization"]
    assert (ours.vectors, ours.usage.input) == (((1, 2),), 3)


def test_openai_embeddings(server):
    import openai

    rows = [{"index": 1, "embedding": [3, 4]}, {"index": 0, "embedding": [1, 2]}]
    server.script = lambda _: whole({"data": rows, "usage": {"prompt_tokens": 2}})
    openai.OpenAI(api_key="the-key", base_url=server.url).embeddings.create(
        model="m", input=["a", "b"], encoding_format="float"
    )
    ours = call("openai", server.url, TEXTS, embeds=True)
    same_call(server, "authorization", theirs_only=[("encoding_format", "float")])
    assert (ours.vectors, ours.usage.input) == (((1, 2), (3, 4)), 2)


def test_gemini_embeddings(server, origin):
    from google import genai

    server.script = lambda _: whole({"embeddings": [{"values": [1, 2]}, {"values": [3, 4]}]})
    client = genai.Client(api_key="the-key", http_options={"base_url": origin})
    theirs = client.models.embed_content(model="m", contents=["a", "b"])
    ours = call("gemini", origin, TEXTS, embeds=True)
    same_call(server, "x-goog-api-key")
    assert list(map(list, ours.vectors)) == [row.values for row in theirs.embeddings]


def test_ollama_embeddings(server, origin):
    import ollama

    server.script = lambda _: whole({"embeddings": [[1, 2], [3, 4]], "prompt_eval_count": 2})
    theirs = ollama.Client(origin).embed("m", ["a", "b"], truncate=False)
    ours = call("ollama", origin, TEXTS, embeds=True)
    same_call(server)
    assert list(map(list, ours.vectors)) == theirs.embeddings
