"""`assaykit.llm`, through its public names, against the scripted server."""

import ast
import asyncio
import json
import re
import socket
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import pytest
from calling import MODEL, events, in_turn, loopback, piece, response, said, tool_calls, vectors_of_length  # noqa: F401
from scripted import COST_OF_A_CALL, HANG_UP, USAGE, Response, completion, embeddings, failure
from workspace import KEY

from assaykit import llm

HELLO = [{"role": "user", "content": "hello"}]
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
TOOLS = [{"type": "function", "function": WEATHER}]
IMAGE = "data:image/png;base64,AAAA"


def complete(messages=HELLO, model=MODEL, client=llm, **params):
    return asyncio.run(client.acompletion(model, messages, **params))


def stream(into, call=llm.acompletion, given=HELLO):
    async def gather():
        async for chunk in await call(MODEL, given, stream=True):
            into.append(chunk)

    asyncio.run(gather())
    return into


def test_a_completion_has_attributes_and_dumps_without_none(server):
    result = complete()
    assert result.choices[0].message.content == "hello"
    assert result.model_dump() == {
        "choices": [{"message": {"role": "assistant", "content": "hello"}, "finish_reason": "stop", "index": 0}],
        "model": "gpt-4o-mini",
        "usage": {"input_tokens": 1000, "output_tokens": 1000, "total_tokens": 2000}
        | {"cached_tokens": 0, "reasoning_tokens": 0},
        "cost_usd": pytest.approx(COST_OF_A_CALL),
    }
    assert json.loads(result.model_dump_json()) == result.model_dump()
    assert server.calls[0].body == {"model": "gpt-4o-mini", "messages": HELLO}
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_unknown_usage_is_none(server):
    server.script = lambda call: completion("hi", usage=None)
    result = complete()
    assert (result.usage, result.cost_usd) == (None, None)


def test_every_parameter_reaches_the_provider(server):
    plain = {"temperature": 0, "max_tokens": 9, "seed": 0, "top_p": 0.5, "user": "u", "logit_bias": {"1": -100}}
    plain |= {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "weather"}}}
    plain |= {"response_format": {"type": "json_object"}}
    complete(**plain, stop="END", extra_body={"top_k": 3}, timeout=5, max_retries=0)
    assert server.calls[0].body == {"model": "gpt-4o-mini", "messages": HELLO, "stop": ["END"], "top_k": 3} | plain


def test_a_response_format_is_a_type_or_a_schema(server):
    @dataclass
    class City:
        name: str

    complete(response_format=City)
    first = server.calls[0].body["response_format"]
    assert first["json_schema"]["schema"]["properties"] == {"name": {"type": "string"}}
    complete(response_format=first)
    assert server.calls[1].body["response_format"] == first


def test_images_go_in(server):
    server.script = lambda call: "a dot"
    parts = [{"type": "text", "text": "what?"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    complete([{"role": "user", "content": parts}])
    assert server.calls[0].prompt == parts


def test_what_cannot_be_sent_is_warned_of(server):
    with pytest.warns(UserWarning, match="`name` in a message"):
        complete([{"role": "user", "content": "hi", "name": "Ada"}])
    server.script = lambda call: response(said("hi"))
    with pytest.warns(UserWarning, match="has no `seed`"):
        asyncio.run(llm.aresponse(MODEL, "hi", seed=1))


@pytest.mark.parametrize("form", [lambda message: message, lambda message: message.model_dump()])
def test_a_reply_goes_back_into_the_conversation(server, form):
    server.script = in_turn(tool_calls(("weather", {"city": "Oslo", "day": None}), ("weather", "{oops")), "cold")
    choice = complete(tools=TOOLS).choices[0]
    assert choice.finish_reason == "tool_calls"
    assert [call.function.arguments for call in choice.message.tool_calls] == [{"city": "Oslo", "day": None}, "{oops"]
    result = {"role": "tool", "tool_call_id": "id0", "content": "-3"}
    complete([*HELLO, form(choice.message), result])
    _, asked, answered = server.calls[1].body["messages"]
    assert [call["function"]["arguments"] for call in asked["tool_calls"]] == ['{"city":"Oslo","day":null}', "{oops"]
    assert answered == result


@pytest.mark.parametrize(
    ("reply", "kind", "status", "requests"),
    [
        (failure(400), llm.BadRequestError, 400, 1),
        (failure(401), llm.AuthenticationError, 401, 1),
        (failure(403), llm.AuthenticationError, 403, 1),
        (failure(404, code="model_not_found"), llm.BadRequestError, 404, 1),
        (failure(429, retry_after_ms=1), llm.RateLimitError, 429, 3),
        (failure(429, code="insufficient_quota"), llm.RateLimitError, 429, 1),
        (failure(503, retry_after_ms=1), llm.ServerError, 503, 3),
    ],
)
def test_failures_are_typed_and_retried_in_one_place(server, reply, kind, status, requests):
    server.script = lambda call: reply
    with pytest.raises(kind, match="it broke") as caught:
        complete()
    assert (caught.value.status_code, caught.value.provider, len(server.calls)) == (status, "openai", requests)


def test_silence_and_lost_connections_are_typed(server, monkeypatch):
    server.script = lambda call: server.hang()
    with pytest.raises(llm.LLMTimeoutError, match=r"0\.05 s"):
        complete(timeout=0.05, max_retries=0)
    server.script = lambda call: HANG_UP
    with pytest.raises(llm.ServerError, match="connection"):
        complete(max_retries=0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(llm.ServerError, match="cannot connect"):
            complete(max_retries=0)


def test_a_long_rate_limit_raises_and_holds_up_no_later_call(server):
    async def twice():
        with pytest.raises(llm.RateLimitError):
            await llm.acompletion(MODEL, HELLO)
        return await asyncio.wait_for(llm.acompletion(MODEL, HELLO), 10)

    server.script = in_turn(failure(429, retry_after=3600), "hi")
    assert asyncio.run(twice()).choices[0].message.content == "hi"


def test_an_error_never_shows_the_key(server):
    server.script = lambda call: failure(401, f"Incorrect API key: {KEY}")
    with pytest.raises(llm.AuthenticationError) as caught:
        complete()
    assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)


@pytest.mark.parametrize(
    ("reply", "why", "finish_reason"),
    [
        (completion("It is", "content_filter"), "content filter", "content_filter"),
        (failure(400, code="content_filter"), "content filter", "content_filter"),
        (completion("", "length"), "raise max_tokens", "length"),
        (completion(None), "no content", "stop"),
    ],
)
def test_a_reply_with_no_answer_raises(server, reply, why, finish_reason):
    server.script = lambda call: reply
    with pytest.raises(llm.NoAnswerError, match=why) as caught:
        complete()
    assert caught.value.response.choices[0].finish_reason == finish_reason


def test_a_refusal_and_a_partial_answer_say_so(server):
    server.script = in_turn(completion(None, refusal="No."), completion("It is", "length"))
    refused, partial = complete().choices[0], complete().choices[0]
    assert (refused.message.content, refused.message.refusal, refused.finish_reason) == (None, "No.", "refusal")
    assert (partial.message.content, partial.finish_reason) == ("It is", "length")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ({"messages": "hello"}, "list of one or more messages"),
        ({"messages": []}, "list of one or more messages"),
        ({"messages": ["hello"]}, "must be a dict"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "robot"),
        ({"messages": [{"role": "user", "contnet": "x"}]}, "no `content`"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "tool_call_id"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "a part of a message"),
        ({"temperature": "hot"}, "temperature"),
        ({"tools": [{"type": "web_search"}]}, "a tool must be"),
        ({"response_format": int}, "pydantic model or a dataclass"),
        ({"api_key": "secret"}, "llm.configure"),
        ({"n": 2}, "one choice"),
        ({"user": object()}, "JSON data"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, call, complaint):
    with pytest.raises((llm.BadRequestError, llm.UnsupportedOperationError), match=complaint):
        complete(**call)
    assert server.calls == []


def test_a_stream_gives_pieces_and_then_the_whole(server):
    pieces = piece(reasoning="hm"), piece(content="Hel"), piece(content="lo"), piece("stop")
    server.script = lambda call: events(*pieces, {"choices": [], "usage": USAGE})
    *early, last = chunks = stream([])
    assert server.calls[0].body["stream"] is True
    assert [chunk.choices[0].delta.content for chunk in chunks] == [None, "Hel", "lo", None]
    assert [chunk.choices[0].delta.reasoning for chunk in chunks] == ["hm", None, None, None]
    assert {chunk.choices[0].finish_reason for chunk in early} == {None}
    assert (last.choices[0].finish_reason, last.usage.total_tokens) == ("stop", 2000)
    assert last.response.choices[0].message.content == "Hello"


def test_a_server_that_does_not_stream_gives_its_text_once(server):
    server.script = lambda call: Response(completion("whole").body, headers={"content-type": "application/json"})
    assert "".join(chunk.text for chunk in stream([])) == "whole"


@pytest.mark.parametrize(
    ("ending", "kind"),
    [((), llm.ServerError), (({"error": "lost"},), llm.ServerError), ((piece("content_filter"),), llm.NoAnswerError)],
)
def test_a_stream_that_ends_badly_raises_and_is_not_sent_again(server, ending, kind):
    server.script = lambda call: events(piece(content="Hel"), *ending)
    chunks = []
    with pytest.raises(kind):
        stream(chunks)
    assert ([chunk.text for chunk in chunks], len(server.calls)) == (["Hel"], 1)


def test_pieces_arrive_before_the_end_and_closing_a_stream_ends_its_call(server):
    async def first_piece():
        chunks = await llm.acompletion(MODEL, HELLO, stream=True)
        first = await asyncio.wait_for(anext(chunks), 10)
        await chunks.aclose()
        return first.text, len(asyncio.all_tasks())

    unfinished = events(piece(content="Hel"))
    unfinished.headers["content-length"] = 10_000
    server.script = lambda call: unfinished
    assert asyncio.run(first_piece()) == ("Hel", 1)


def test_embeddings_come_in_order(server):
    server.script = vectors_of_length
    result = asyncio.run(llm.aembedding("text-embedding-3-small", ["a", "b" * 30_000], dimensions=2))
    assert [(item.index, item.embedding) for item in result.data] == [(0, [1, 1]), (1, [30_000, 1])]
    assert (server.calls[0].body["dimensions"], result.usage.prompt_tokens) == (2, 7)
    assert len(asyncio.run(llm.aembedding("text-embedding-3-small", "one text")).data) == 1


def test_missing_embeddings_are_an_error(server, monkeypatch):
    server.script = lambda call: embeddings([1, 2])
    with pytest.raises(llm.LLMError, match="for 2 texts"):
        asyncio.run(llm.aembedding("text-embedding-3-small", ["a", "b"]))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(llm.UnsupportedOperationError, match="no embeddings"):
        asyncio.run(llm.aembedding("anthropic/claude", ["a"]))


CALL = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'}
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "-3"}


def test_a_response_is_continued_by_its_id(server):
    server.script = in_turn(response(CALL), response(said("Cold."), response_id="resp_2"))
    first = asyncio.run(llm.aresponse(MODEL, "Oslo?", instructions="Be brief.", tools=TOOLS, store=True))
    assert (first.output_text, first.function_calls[0].arguments) == (None, {"city": "Oslo"})
    second = asyncio.run(llm.aresponse(MODEL, [RESULT], previous_id=first.id))
    assert (second.id, second.output_text, second.function_calls) == ("resp_2", "Cold.", [])
    opening, following = (call.body for call in server.calls)
    assert server.calls[0].path == "/v1/responses"
    assert (opening["instructions"], opening["store"], opening["tools"][0]["name"]) == ("Be brief.", True, "weather")
    assert (following["previous_response_id"], following["input"], following["store"]) == ("resp_1", [RESULT], False)


def test_a_responses_outputs_go_back_with_their_signed_reasoning(server):
    signed = {"type": "reasoning", "summary": [], "encrypted_content": "xyz"}
    server.script = in_turn(response(signed, said("Checking."), CALL), response(said("Cold.")))
    first = asyncio.run(llm.aresponse(MODEL, HELLO, tools=TOOLS))
    asyncio.run(llm.aresponse(MODEL, [*HELLO, *first.outputs, RESULT]))
    assert server.calls[1].body["input"] == [
        *HELLO,
        signed,
        {"role": "assistant", "content": "Checking."},
        CALL,
        RESULT,
    ]


def test_a_response_streams(server):
    ending = {"type": "response.completed", "response": response(said("Hi")).body}
    server.script = lambda call: events({"type": "response.output_text.delta", "delta": "Hi"}, ending)
    first, last = stream([], llm.aresponse, "hello")
    assert (first.text, last.text, last.response.id, last.response.output_text) == ("Hi", "", "resp_1", "Hi")


def test_a_response_that_cannot_be_continued_says_why(server, monkeypatch):
    server.script = lambda call: failure(400, "Previous response with id 'resp_1' not found.")
    with pytest.raises(llm.BadRequestError, match="store=True"):
        asyncio.run(llm.aresponse(MODEL, "and?", previous_id="resp_1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(llm.UnsupportedOperationError, match="whole conversation"):
        asyncio.run(llm.aresponse("anthropic/claude", "and?", previous_id="resp_1"))


def test_an_alias_reads_its_variables_at_the_first_call(server, monkeypatch):
    client = llm.LLMClient()
    client.configure("team", "openai", api_key="os.environ/TEAM_KEY", base_url=server.url + "/team", timeout=30)
    with pytest.raises(llm.AuthenticationError, match="TEAM_KEY"):
        complete(model="team/org/m", client=client)
    monkeypatch.setenv("TEAM_KEY", "team-key")
    server.script = lambda call: time.sleep(0.1) or "the time-out is in seconds"
    complete(model="team/org/m", client=client)
    (call,) = server.calls
    assert (call.path, call.body["model"]) == ("/v1/team/chat/completions", "org/m")
    assert call.headers["authorization"] == "Bearer team-key"


def test_a_clients_settings_are_its_own_and_hold_for_every_spelling(server):
    client = llm.LLMClient()
    client.configure("openai", api_key="own")
    for model in ("m", "openai/m", "openai:m"):
        complete(model=model, client=client)
    complete(model="m")
    assert [call.headers["authorization"] for call in server.calls] == [*["Bearer own"] * 3, f"Bearer {KEY}"]


def test_bad_settings_name_the_remedy(monkeypatch):
    with pytest.raises(llm.ProviderNotAvailableError, match="did you mean `anthropic`"):
        llm.configure("team", "antropic")
    with pytest.raises(llm.ProviderNotAvailableError, match="did you mean `api_key`"):
        llm.configure("team", "openai", apikey="x")
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(llm.AuthenticationError, match="set OPENAI_API_KEY"):
        complete()


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options).stdout


def test_the_libraries_load_only_when_asked_for_and_never_load_pydantic_or_numpy():
    code = """
import asyncio, dataclasses, sys, assaykit.cli.main, assaykit
print({"assaykit.llm", "assaykit.agents"} & set(sys.modules))
Reply = dataclasses.make_dataclass("Reply", [("n", int)])
flow = assaykit.agents.Generator(model="gpt-4o-mini").chat('{"n": 1}').with_output(Reply)
print(asyncio.run(flow.run()).output.n, {"pydantic", "numpy"} & set(sys.modules))
"""
    complete(model="gpt-4o-mini")  # the price library uses pydantic, and loads only until its answer is remembered
    assert python(code).split() == ["set()", "1", "set()"]


def test_a_program_may_end_straight_after_a_call():
    """The HTTP library's thread is held up just after it has woken the loop, as happens on a busy machine."""
    code = f"""
import asyncio, time
from assaykit import llm

class Loop(asyncio.SelectorEventLoop):
    waking = 0

    def call_soon_threadsafe(self, *arguments, **keywords):
        self.waking += 1
        handle = super().call_soon_threadsafe(*arguments, **keywords)
        time.sleep(0.03)
        self.waking -= 1
        return handle

loop = Loop()
loop.run_until_complete(llm.acompletion("gpt-4o-mini", {HELLO}))
"""
    last_to_run = "import atexit; atexit.register(lambda: print(loop.waking))"
    assert python(last_to_run + code) == "0\n"


def test_the_manuals_examples_run(server, tmp_path):
    def script(call):
        if call.path.endswith("/embeddings"):
            return vectors_of_length(call)
        if call.path.endswith("/responses"):
            return response(said("Paris"))
        if call.body.get("stream"):
            return events(piece(content="1 2 3"), piece("stop"))
        if "tools" in call.body and call.body["messages"][-1]["role"] != "tool":
            return tool_calls(("weather", {"city": "Oslo"}))
        return '{"city": "Oslo", "umbrella": true}' if "response_format" in call.body else "Paris"

    server.script = script
    page = (Path(__file__).parent.parent / "docs" / "libraries.md").read_text("utf-8")
    for name, text in re.findall(r"(?s)```jinja\n\{# (\S+) #\}\n(.*?)```", page):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    examples = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page))
    code = f"import asyncio; asyncio.run(eval(compile({examples!r}, 'docs', 'exec', {ast.PyCF_ALLOW_TOP_LEVEL_AWAIT})))"
    printed = python(code, cwd=tmp_path)
    assert "1 2 3" in printed
    assert "Advice(city='Oslo', umbrella=True)" in printed
