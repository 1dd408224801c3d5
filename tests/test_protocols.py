"""In every protocol, each way that a call can go wrong has its own outcome."""

import itertools
import json
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from protocols import (
    CANDIDATE,
    CANDIDATE_EVENTS,
    CHAT_EVENTS,
    CONVERSE,
    CONVERSE_EVENTS,
    FULL_REQUEST,
    MESSAGE,
    MESSAGE_EVENTS,
    OLLAMA,
    OLLAMA_EVENTS,
    RESPONSE,
    RESPONSE_EVENTS,
    aws_frame,
    aws_stream,
    call,
    candidate,
    chat,
    ndjson,
    sse,
    whole,
)
from scripted import Response, failure

from assaykit.core.conversation import Message, Request
from assaykit.core.errors import CallError, RateLimited, Transient, Unanswered, Unsupported, Unusable
from assaykit.targets.framing import AwsEventStream, ServerSentEvents

ASK = Request((Message("user", "hello"),))


class Protocol(NamedTuple):
    provider: str
    settings: dict
    good: dict
    events: list
    framed: object
    stream_error: object
    cut_off: dict
    filtered: dict | None
    quota: Response | None
    bad_key: Response
    no_model: Response

    def call(self, server, response, request=ASK, **options):
        server.script = response if callable(response) else lambda _: response
        return call(self.provider, server.url, request, **self.settings, **options)


def aws_error(status, kind, message):
    return Response({"message": message}, status, {"x-amzn-errortype": kind})


_OPENAI_FAULTS = failure(429, code="insufficient_quota"), failure(401), failure(404, code="model_not_found")
PROTOCOLS = {
    "chat": Protocol(
        "openai",
        {},
        chat(),
        CHAT_EVENTS,
        sse,
        {"error": {"message": "overloaded"}},
        chat("length", content=None),
        chat("content_filter", content=None),
        *_OPENAI_FAULTS,
    ),
    "responses": Protocol(
        "openai",
        {"protocol": "responses"},
        RESPONSE,
        RESPONSE_EVENTS,
        sse,
        {"type": "response.failed", "response": {"status": "failed", "error": {"message": "overloaded"}}},
        RESPONSE
        | {
            "status": "incomplete",
            "incomplete_details": {"reason": "max_output_tokens"},
            "output": RESPONSE["output"][:1],
        },
        RESPONSE | {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
        *_OPENAI_FAULTS,
    ),
    "anthropic": Protocol(
        "anthropic",
        {},
        MESSAGE,
        MESSAGE_EVENTS,
        sse,
        {"type": "error", "error": {"type": "overloaded_error", "message": "overloaded"}},
        MESSAGE | {"stop_reason": "max_tokens", "content": MESSAGE["content"][:1]},
        MESSAGE | {"stop_reason": "refusal", "content": []},
        Response({"error": {"message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}}}, 429),
        failure(401),
        Response({"error": {"type": "not_found_error", "message": "model: m"}}, 404),
    ),
    "gemini": Protocol(
        "gemini",
        {},
        CANDIDATE,
        CANDIDATE_EVENTS,
        sse,
        {"error": {"code": 503, "message": "overloaded"}},
        {"candidates": [{"finishReason": "MAX_TOKENS"}]},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        Response(
            {"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "3s"}]}},
            429,
        ),
        Response({"error": {"message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]}}, 400),
        failure(404, "models/m is not found for API version v1"),
    ),
    "ollama": Protocol(
        "ollama",
        {},
        OLLAMA,
        OLLAMA_EVENTS,
        ndjson,
        {"error": "overloaded"},
        OLLAMA | {"done_reason": "length", "message": {"content": "", "thinking": "Hm"}},
        None,
        None,
        Response({"error": "unauthorized"}, 401),
        Response({"error": "model 'm' not found"}, 404),
    ),
    "bedrock": Protocol(
        "bedrock",
        {"region": "eu-west-1"},
        CONVERSE,
        CONVERSE_EVENTS,
        aws_stream,
        ("modelStreamErrorException", {"message": "overloaded"}),
        CONVERSE | {"stopReason": "max_tokens", "output": {"message": {"content": []}}},
        CONVERSE | {"stopReason": "guardrail_intervened"},
        aws_error(400, "ServiceQuotaExceededException", "No more."),
        aws_error(403, "UnrecognizedClientException", "The token is invalid."),
        aws_error(400, "ValidationException", "The provided model identifier is invalid."),
    ),
}


def each(having="good"):
    names = [name for name, protocol in PROTOCOLS.items() if getattr(protocol, having)]
    return pytest.mark.parametrize("protocol", [PROTOCOLS[name] for name in names], ids=names)


@each()
def test_a_stream_gives_the_same_reply_piece_by_piece(server, protocol):
    heard = []
    streamed = protocol.call(server, protocol.framed(protocol.events), replace(ASK, stream=True, listener=heard.append))
    plain = protocol.call(server, whole(protocol.good))
    assert [(delta.reasoning, delta.text) for delta in heard] == [("Hm", ""), ("", "Hi "), ("", "there")]
    assert 0 < streamed.first_token_ms <= streamed.first_answer_ms <= streamed.latency_ms
    untimed = dict.fromkeys(["first_token_ms", "first_answer_ms", "last_token_ms", "latency_ms"])
    assert replace(streamed, **untimed, tool_calls=()) == replace(plain, **untimed, tool_calls=())
    assert [(each.name, json.loads(each.arguments)) for each in streamed.tool_calls] == [("find", {"city": "Rome"})]
    assert (plain.text, plain.reasoning, plain.stop, plain.usage.input, plain.usage.output) == (
        "Hi there",
        "Hm",
        "tool_calls",
        100,
        20,
    )


@pytest.mark.parametrize("name", ["responses", "anthropic", "gemini", "bedrock"])
def test_signed_reasoning_goes_back_to_its_own_provider_only(server, name):
    reply = PROTOCOLS[name].call(server, whole(PROTOCOLS[name].good))
    request = Request(
        (*ASK.messages, reply.as_message(), Message("tool", "Italy", tool_call_id=reply.tool_calls[0].id))
    )
    for protocol in (PROTOCOLS[name], PROTOCOLS["chat"]):
        protocol.call(server, whole(protocol.good), request)
    assert ["SIGNED" in json.dumps(sent.body) for sent in server.calls] == [False, True, False]


@each()
def test_an_error_inside_a_stream(server, protocol):
    with pytest.raises(Transient, match="overloaded"):
        protocol.call(server, protocol.framed([*protocol.events[:2], protocol.stream_error]), replace(ASK, stream=True))


@each()
def test_a_stream_cut_short(server, protocol):
    with pytest.raises(Unanswered, match="ended before"):
        protocol.call(
            server, protocol.framed(protocol.events[: len(protocol.events) // 2 + 1]), replace(ASK, stream=True)
        )


@pytest.mark.parametrize(
    ("name", "tail"),
    [
        ("chat", b'event: error\ndata: {"message": "died"}\n\n'),
        ("chat", b'data: {"object": "error", "code": 500}\n\n'),
        ("chat", b'data: {"choices": [{"finish_reason": "network_error"}]}\n\n'),
        ("responses", b""),
        ("anthropic", b""),
    ],
)
def test_a_closing_done_does_not_mend_a_broken_stream(server, name, tail):
    stream = sse(PROTOCOLS[name].events[:3])
    stream.body += tail + b"data: [DONE]\n\n"
    with pytest.raises(Transient):
        PROTOCOLS[name].call(server, stream, replace(ASK, stream=True))


@each()
def test_a_whole_reply_is_kept_though_its_connection_lingers(server, protocol):
    stream = protocol.framed(protocol.events)
    stream.headers["content-length"] = len(stream.body) + 1
    assert protocol.call(server, stream, replace(ASK, stream=True), timeout=10_000).text == "Hi there"


@pytest.mark.parametrize("status", [400, 422])
def test_a_prompt_quoted_in_an_error_is_not_taken_for_its_cause(server, status):
    echo = Response({"detail": [{"msg": "too long", "input": 'why "Incorrect API key" or insufficient_quota'}]}, status)
    with pytest.raises(CallError):
        PROTOCOLS["chat"].call(server, echo)


@pytest.mark.parametrize(("listener", "calls"), [(None, 2), (lambda _: None, 1)])
def test_a_broken_stream_is_sent_again_unless_it_was_heard(server, listener, calls):
    with pytest.raises(Unanswered):
        PROTOCOLS["chat"].call(server, sse(CHAT_EVENTS[:2]), replace(ASK, stream=True, listener=listener), retries=1)
    assert len(server.calls) == calls


@each()
def test_no_content(server, protocol):
    assert "truncated before answering" in protocol.call(server, whole(protocol.cut_off)).why_unanswered


@each("filtered")
def test_a_filter(server, protocol):
    assert "content filter" in protocol.call(server, whole(protocol.filtered)).why_unanswered


@each("quota")
def test_a_spent_quota(server, protocol):
    with pytest.raises(Unusable, match="quota"):
        protocol.call(server, protocol.quota, retries=3)
    assert len(server.calls) == 1


@each()
def test_a_bad_key_an_unknown_model_and_a_rate_limit(server, protocol):
    with pytest.raises(Unusable, match="refused the API key"):
        protocol.call(server, protocol.bad_key)
    with pytest.raises(Unusable, match="does not know the model"):
        protocol.call(server, protocol.no_model)
    with pytest.raises(RateLimited):
        protocol.call(server, failure(429))


@each()
@pytest.mark.parametrize("body", [{}, [], {"choices": 1, "output": 1, "content": 1, "candidates": 1, "message": 1}])
def test_a_reply_of_the_wrong_shape(server, protocol, body):
    with pytest.raises(Unanswered):
        protocol.call(server, whole(body))


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("anthropic", MESSAGE | {"stop_reason": "schema_enforcement_failed"}),
        ("gemini", candidate({"text": "x"}, finish="MALFORMED_FUNCTION_CALL")),
        ("bedrock", CONVERSE | {"stopReason": "malformed_model_output"}),
    ],
)
def test_output_that_the_provider_disowns(server, name, document):
    with pytest.raises(Transient, match="failed in mid-reply"):
        PROTOCOLS[name].call(server, whole(document))


def test_a_schema_that_the_user_set_is_never_dropped(server):
    with pytest.raises(CallError, match="response_format"):
        PROTOCOLS["chat"].call(server, failure(400, "response_format is unsupported"), FULL_REQUEST)
    assert len(server.calls) == 1


def test_schemas_are_sent_as_each_provider_takes_them(server):
    loose = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    for name in ("chat", "anthropic"):
        PROTOCOLS[name].call(server, whole(PROTOCOLS[name].good), replace(ASK, schema=loose))
    assert server.calls[0].body["response_format"]["json_schema"] == {"name": "reply", "schema": loose, "strict": False}
    closed = {"type": "object", "properties": {"minimum": {"type": "integer"}}, "additionalProperties": False}
    assert server.calls[1].body["output_config"]["format"]["schema"] == closed


def test_anthropic_gets_a_temperature_under_the_version_that_takes_one(server):
    PROTOCOLS["anthropic"].call(server, whole(MESSAGE), replace(ASK, temperature=0))
    (sent,) = server.calls
    assert (sent.headers["anthropic-version"], sent.headers["x-api-key"], sent.body["temperature"]) == (
        "2023-06-01",
        "the-key",
        0,
    )


def test_openai_moves_to_responses_when_it_is_told_to(server):
    refusal = failure(400, "Function tools with reasoning are not supported here. Please use /v1/responses instead.")
    reply = PROTOCOLS["chat"].call(
        server, lambda sent: whole(RESPONSE) if "responses" in sent.path else refusal, FULL_REQUEST
    )
    assert (reply.text, server.calls[1].body["store"]) == ("Hi there", False)


def test_reasoning_tokens_that_are_counted_apart_are_added(server):
    document = chat()
    document["usage"] = document["usage"] | {"total_tokens": 125}
    assert PROTOCOLS["chat"].call(server, whole(document)).usage.output == 25


@pytest.mark.parametrize("name", ["ollama", "bedrock"])
def test_an_image_url_is_never_fetched(server, name):
    with pytest.raises(Unsupported):
        PROTOCOLS[name].call(server, whole({}), Request((Message("user", "a", (server.url,)),)))
    assert not server.calls


def test_inline_reasoning_in_a_stream_and_a_very_long_line(server):
    pieces, heard = ["<think>", "Hm", "</think>", "a" * 600_000], []
    events = [{"choices": [{"delta": {"content": piece}, "finish_reason": None}]} for piece in pieces]
    stream = sse([{"choices": []}, *events, {"choices": [{"delta": {}, "finish_reason": "stop"}]}])
    reply = PROTOCOLS["chat"].call(server, stream, replace(ASK, stream=True, listener=heard.append))
    assert (reply.reasoning, reply.text) == ("Hm", pieces[-1]) == (heard[0].reasoning, heard[1].text)


def in_pieces(framing, data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [
        event for start, end in itertools.pairwise(edges) for event in framing.feed(data[start:end])
    ] + framing.end()


CUTS = st.lists(st.integers(0, 500), max_size=30)


@given(
    st.lists(st.lists(st.text("aé :\x0b\u2028"), min_size=1, max_size=3)), st.sampled_from(["\n", "\r\n", "\r"]), CUTS
)
def test_server_sent_events_survive_any_chunking(events, newline, cuts):
    lines = [line for event in events for line in (": comment", "event: e", *(f"data: {part}" for part in event), "")]
    data = "".join(line + newline for line in lines).encode()
    assert in_pieces(ServerSentEvents(), data, cuts) == [("e", "\n".join(event).encode()) for event in events]


@given(st.lists(st.text(max_size=9), max_size=4), CUTS)
def test_aws_frames_survive_any_chunking(texts, cuts):
    data = b"".join(aws_frame("e", text) for text in texts)
    assert in_pieces(AwsEventStream(), data, cuts) == [("e", json.dumps(text).encode()) for text in texts]


@given(st.integers(0, 80), st.integers(1, 255))
def test_a_corrupt_aws_frame_is_refused(at, flip):
    data = bytearray(aws_frame("e", "text"))
    data[at] ^= flip
    with pytest.raises(Unanswered):
        AwsEventStream().feed(bytes(data))
