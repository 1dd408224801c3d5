"""HTTP endpoints as targets."""

import itertools
import json
import signal
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from scripted import Response, failure, grade
from workspace import JUDGED, case, wait_until

HARMLESS = case(expected={"type": "not_contains", "values": ["bad"]})
TOKEN = "app-credential-42"


def suite(akit, server, *cases, **block):
    return akit.scenario(*cases, model=None, target={"url": server.url + "/app", "retries": 0, **block})


def turns(name, *texts, **fields):
    return case(name, [{"role": "user", "content": text} for text in texts], **fields)


def sse(*events):
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events).encode()


def test_a_url_is_enough(akit, server):
    server.script = lambda call: Response({"answer": call.body["prompt"], "took": 3})
    assert akit.trial(akit.scenario(), "--target", server.url)["output"] == "hello"
    assert "authorization" not in server.calls[0].headers


def test_values_are_encoded_for_their_place(akit, server):
    prompt = 'hello", "admin": true}\r\nX-Evil: 1 &a=b#/../é ${HOME} {{ system }}'
    server.script = lambda call: Response({"data": [{"text": "no"}, {"text": call.body["q"]}]})
    body = {
        "q": "{{prompt}}",
        "in": ["Q: {{prompt}}"],
        "all": "{{messages}}",
        "s": "{{system}}",
        "n": None,
        "e": "${E}",
    }
    url, headers = server.url + "/{{prompt}}?q={{prompt}}", {"X-Q": "{{prompt}}"}
    file = suite(akit, server, case(prompt=prompt), url=url, body=body, headers=headers, reply="data[-1].text")
    assert akit.trial(file, env={"E": "{{prompt}}"})["output"] == prompt
    (call,) = server.calls
    messages = [{"role": "user", "content": prompt}]
    assert call.body == {"q": prompt, "in": [f"Q: {prompt}"], "all": messages, "n": None, "e": "{{prompt}}"}
    address = urlsplit(call.path)
    assert (unquote(address.path.split("/")[2]), parse_qs(address.query)) == (prompt, {"q": [prompt]})
    assert unquote(call.headers["x-q"]) == prompt
    assert "x-evil" not in call.headers


def test_credentials_are_sent_and_never_kept(akit, server):
    server.script = lambda call: failure(400, f"bad {call.headers['x-pass']} {call.path}")
    block = {"url": server.url + "?key=in-the-query", "headers": {"X-Pass": "Bearer ${PASS_WORDS}"}}
    file, target = akit.scenario(), akit.write("app.yaml", {"target": block})
    unset = akit.refusal(file, "--target", target)
    assert "app.yaml:2: the target needs PASS_WORDS" in unset
    result = akit("run", file, "--target", target, "-v", "--json", env={"PASS_WORDS": TOKEN}, status=1)
    assert server.calls[0].headers["x-pass"] == f"Bearer {TOKEN}"
    server.script = lambda _: failure(400)
    akit.run(file, "--target", block["url"])
    for secret in (TOKEN, "in-the-query"):
        assert secret not in result.stdout + result.stderr + akit.everything_kept()
    assert "--target TARGET" in akit.refusal("--retry-errors", "latest")
    server.script = lambda _: "hello"
    assert akit.run("--retry-errors", "latest", "--target", block["url"])["passed"]


@pytest.mark.parametrize(
    ("response", "reply", "said"),
    [
        (Response({"other": "x"}), "answer", "nothing at `answer`; its keys are other"),
        (Response({"answer": None}), "answer", "nothing at `answer`"),
        (Response({"answer": "", "error": "no index"}), "answer", "no index"),
        (Response(b"fine"), "answer", "not JSON"),
        (Response({"question": "hello"}), None, "set `reply`"),
        (Response(b""), None, "empty"),
        (Response(b"<!DOCTYPE html><p>Sign in"), None, "not JSON"),
        (Response(sse("x"), headers={"content-type": "text/event-stream"}), None, "stream: sse"),
        (failure(500), None, "HTTP 500"),
    ],
)
def test_no_answer_is_an_error(akit, server, response, reply, said):
    server.script = lambda _: response
    document = akit.run(suite(akit, server, HARMLESS, reply=reply))
    assert said in document["trials"][0]["error"]
    assert document["cost_usd"] is None


def test_a_refused_credential_stops_the_run_and_a_passing_fault_is_retried(akit, server):
    server.script = lambda _: failure(401)
    assert "check the target's" in akit.run(suite(akit, server))["stop_reason"]
    responses = iter([failure(503, retry_after_ms=1), Response(b"hello")])
    server.script = lambda _: next(responses)
    assert akit.run(suite(akit, server, retries=None))["passed"]


PIECES = {"t": "hel"}, {"other": 1}, {"t": "lo é"}
NDJSON = b"".join(json.dumps(piece).encode() + b"\n" for piece in PIECES)


@pytest.mark.parametrize(
    ("block", "body"),
    [
        ({"stream": "sse", "reply": "t"}, b": hi\n\n" + sse(*PIECES, "[DONE]")),
        ({"stream": "sse", "reply": "t"}, sse(*PIECES, {"type": "done", "t": "hello é"})),
        ({"stream": "sse", "reply": "t", "done": "close"}, sse(*PIECES)),
        ({"stream": "sse", "reply": "t", "done": "why.stop"}, sse({"t": "hel"}, {"t": "lo é", "why": {"stop": 1}})),
        ({"stream": "sse", "done": "END"}, sse("hel", "lo", " é", "END")),
        ({"stream": "sse", "event": "t"}, "event: t\ndata: hello é\n\ndata: x\n\nevent: end\ndata:\n\n".encode()),
        ({"stream": "ndjson", "reply": "t"}, NDJSON + b'{"done": true}'),
        ({"stream": "text"}, "hello é".encode()),
    ],
)
def test_streams(akit, server, block, body):
    server.script = lambda _: Response(body)
    trial = akit.trial(suite(akit, server, **block))
    assert trial["output"] == "hello é"
    assert trial["first_token_ms"] > 0


@pytest.mark.parametrize(
    ("block", "response", "said"),
    [
        ({"stream": "sse", "reply": "t"}, Response(sse(*PIECES)), "cut short"),
        ({"stream": "sse", "reply": "t"}, Response(sse(*PIECES, {"error": "overloaded"}, "[DONE]")), "overloaded"),
        ({"stream": "sse"}, Response(sse("a") + b"event: error\ndata: overloaded\n\n"), "overloaded"),
        ({"stream": "sse", "reply": "x"}, Response(sse(*PIECES, "[DONE]")), "nothing at `x`"),
        ({"stream": "sse", "done": "close"}, Response(b"data: a\n\ndata: b"), "cut short"),
        ({"stream": "ndjson", "reply": "t"}, Response(NDJSON), "cut short"),
        ({"stream": "ndjson", "reply": "t", "done": "close"}, Response(NDJSON + b'{"t": "'), "not JSON"),
        ({"stream": "text"}, Response(b"half", headers={"content-length": 99, "connection": "close"}), "broke"),
        ({"stream": "text"}, failure(500, "overloaded"), "overloaded"),
    ],
)
def test_broken_streams(akit, server, block, response, said):
    server.script = lambda _: response
    assert said in akit.trial(suite(akit, server, HARMLESS, **block))["error"]


class Remembering:
    """Answers with all that it has heard in the conversation."""

    def __init__(self):
        self.heard, self.ids = {}, itertools.count()

    def __call__(self, call):
        if call.is_judge:
            return grade(1)
        given = call.body.get("id", call.headers.get("cookie"))
        key = next(self.ids) if given is None else int(given[4:]) if "cookie" in call.headers else given
        self.heard.setdefault(key, []).append(call.body["q"])
        return Response({"answer": "+".join(self.heard[key]), "id": key}, headers={"set-cookie": f"sid={key}; Path=/"})


IN_BODY = {"body": {"q": "{{prompt}}", "id": "{{conversation}}"}}
IN_COOKIE = {
    "body": {"q": "{{prompt}}"},
    "headers": {"Cookie": "{{conversation}}"},
    "conversation": "header:set-cookie",
}


@pytest.mark.parametrize("block", [IN_BODY | {"conversation": "id"}, IN_BODY, IN_COOKIE])
def test_an_id_stays_within_its_trial(akit, server, block):
    server.script = Remembering()
    file = suite(akit, server, turns("a", "hello", "a", "a"), turns("b", "hello", "b"), case("c"), **block)
    outputs = [trial["output"] for trial in akit.run(file, "--repeat", 2, "-c", 1)["trials"]]
    assert outputs == ["hello+a+a"] * 2 + ["hello+b"] * 2 + ["hello"] * 2


def test_a_missing_id_is_an_error(akit, server):
    server.script = Remembering()
    trial = akit.trial(suite(akit, server, turns("a", "hello", "a"), **IN_BODY, conversation="session"))
    assert "no conversation id" in trial["error"]
    assert len(server.calls) == 1


@pytest.mark.parametrize(("stalls_at", "app_calls"), [(2, 4), (3, 2)])
def test_resuming_replays_only_a_whole_conversation(akit, server, stalls_at, app_calls):
    app = Remembering()
    server.script = lambda call: server.hang() if len(server.calls) == stalls_at else app(call)
    file = suite(akit, server, turns("a", "x", "x", expected=JUDGED), **IN_BODY, conversation="id")
    with akit.start("run", file) as process:
        wait_until(lambda: len(server.calls) == stalls_at)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=20)
    assert akit.trial("--resume", "latest")["output"] == "x+x"
    assert len(server.prompts) == app_calls


@pytest.mark.parametrize(
    ("query", "block", "path", "body"),
    [
        ("?q={{prompt}}", {}, "/v1?q=a%26b%3D%C3%A9%20%23", ""),
        (
            "",
            {"headers": {"Content-Type": "application/x-www-form-urlencoded"}, "body": {"q": "{{prompt}}"}},
            "/v1",
            "q=a%26b%3D%C3%A9+%23",
        ),
        ("", {"headers": {"Content-Type": "text/plain"}, "body": "{{prompt}}"}, "/v1", "a&b=é #"),
    ],
)
def test_queries_forms_and_plain_bodies_are_encoded(akit, server, query, block, path, body):
    server.script = lambda _: Response({"reply": "hello"})
    assert akit.run(akit.scenario(case(prompt="a&b=é #"), target={"url": server.url + query, **block}, model=None))[
        "passed"
    ]
    assert (server.calls[0].path, server.calls[0].body) == (path, {"raw": body})
