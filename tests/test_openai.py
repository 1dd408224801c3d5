"""The wire: what is sent, how replies are read, and what each failure leads to."""

import socket
import ssl
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import genai_prices
import pytest
import trustme
from scripted import HANG_UP, Response, Server, completion, failure
from workspace import KEY, case, numbered

NO_LYON = {"type": "not_contains", "values": ["Lyon"]}


def test_only_what_was_set_is_sent(akit, server):
    akit.run(akit.scenario())
    (call,) = server.calls
    assert (call.path, call.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert call.body == {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "hello"}]}


def test_the_token_limit_takes_the_name_that_the_server_asks_for(akit, server):
    refusal = failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.script = lambda call: refusal if "max_tokens" in call.body else "hello"
    assert akit.run(akit.scenario(*numbered(2), maxTokens=7), "-c", 1)["passed"]
    assert [call.body.get("max_completion_tokens") for call in server.calls] == [None, 7, 7]


@pytest.mark.parametrize(
    ("reply", "output", "reasoning", "status"),
    [
        (completion("<think>Lyon? No.</think>\n\nParis"), "Paris", "Lyon? No.", "pass"),
        (completion("Lyon? No.</think>Paris"), "Paris", "Lyon? No.", "pass"),
        (completion("Paris", reasoning_content="Lyon?"), "Paris", "Lyon?", "pass"),
        (completion("Lyon <think>x</think>"), "Lyon <think>x</think>", None, "fail"),
        (completion([{"type": "thinking"}, {"type": "text", "text": "Lyon"}]), "Lyon", None, "fail"),
        (completion(None, refusal="Not Lyon."), "Not Lyon.", None, "fail"),
        (completion("Lyon is", "length"), "Lyon is", None, "fail"),
        (completion("half \ud83d"), "half \ufffd", None, "pass"),
        (Response(b'{"choices": [{"message": {"content": "\xff"}}]}'), "\ufffd", None, "pass"),
        (
            completion(None, "tool_calls", reasoning="Lyon?", tool_calls=[{"function": {"name": "f"}}]),
            None,
            "Lyon?",
            "pass",
        ),
        (completion("<think>still going", "length"), None, "still going", "error"),
        (completion("<think>done</think>"), None, "done", "error"),
        (completion(None, "length"), None, None, "error"),
        (completion(" ", "length"), " ", None, "error"),
        (completion(None), None, None, "error"),
        (completion("", None), None, None, "error"),
        (completion("", "MAX_TOKENS"), None, None, "error"),
        (completion("", "tool_calls", tool_calls=[]), None, None, "error"),
        (completion(None, "length", tool_calls=[{"function": {"name": "f", "arguments": '{"a'}}]), None, None, "error"),
        (completion("Lyon. End with `</think>`."), "Lyon. End with `</think>`.", None, "fail"),
        (completion("Lyon ends with </think> tags"), "Lyon ends with </think> tags", None, "fail"),
        (completion("Lyon", usage={"prompt_tokens": 5.0, "completion_tokens": -1}, reasoning=[]), "Lyon", None, "fail"),
        (completion("Par", "content_filter"), "Par", None, "error"),
        (failure(400, code="content_filter"), None, None, "error"),
        (failure(500, code="content_filter"), None, None, "error"),
    ],
)
def test_reading_a_reply(akit, server, reply, output, reasoning, status):
    server.script = lambda _: reply
    trial = akit.trial(akit.scenario(case(expected=NO_LYON)))
    assert (trial["output"], trial["reasoning"], trial["status"]) == (output, reasoning, status)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "fault",
    [
        failure(500),
        failure(408),
        HANG_UP,
        Response(b"<html>"),
        Response({"choices": []}),
        completion("hello", "abort"),
        Response(completion("").body | {"error": {"code": 502}}),
        Response({"error": {"message": "x"}}),
    ],
)
def test_a_passing_fault_is_retried(akit, server, fault):
    server.script = lambda _: fault if len(server.calls) == 1 else "hello"
    assert akit.run(akit.scenario())["passed"]
    server.script = lambda _: fault
    assert akit.trial("suite.yaml", "--retries", 0)["status"] == "error"
    assert len(server.calls) == 3


@pytest.mark.parametrize(("flag", "in_case", "calls"), [(None, None, 3), (None, 0, 1), (None, 4, 5), (1, 4, 2)])
def test_retries_do_not_stack(akit, server, flag, in_case, calls):
    server.script = lambda _: failure(503, retry_after_ms=1)
    akit.run(akit.scenario(case(retries=in_case)), *(["--retries", flag] if flag else []))
    assert len(server.calls) == calls


@pytest.mark.parametrize(
    "fault", [failure(400), failure(500, x_should_retry="false"), failure(429, "Request too large for gpt")]
)
def test_a_lasting_fault_is_one_error(akit, server, fault):
    server.script = lambda call: fault if call.prompt == "hello 0" else "hello"
    assert akit.run(akit.scenario(*numbered(3)))["counts"] == {"pass": 2, "fail": 0, "error": 1, "skip": 0}
    assert len(server.calls) == 3


def test_a_hang_up_is_not_a_dead_endpoint(akit, server):
    server.script = lambda _: HANG_UP
    run = akit.run(akit.scenario(*numbered(40)), "--retries", 0)
    assert (run["counts"]["error"], "40 calls that gave no reply" in run["notes"][0]) == (40, True)


def test_each_call_has_its_own_time_out(akit, server):
    server.script = lambda call: time.sleep(1.5) or "hello"
    cases = [case(f"c{index}", timeout=timeout, retries=0) for index, timeout in enumerate([30_000, 600, 200, 20_000])]
    trials = akit.run(akit.scenario(*cases))["trials"]
    assert [trial["status"] for trial in trials] == ["pass", "error", "error", "pass"]


def test_a_time_out_is_an_error(akit, server):
    server.script = lambda _: server.hang()
    run = akit.run(akit.scenario(case(timeout=100, retries=0)))
    assert "no reply within 0.1 s" in run["trials"][0]["error"]
    assert run["notes"] == ["the cost leaves out 1 call that gave no reply but may be billed"]


@pytest.mark.parametrize(
    "hint",
    [
        lambda: {"retry_after": 1},
        lambda: {"retry_after": 100, "retry_after_ms": 1000},
        lambda: {"retry_after": format_datetime(datetime.now(UTC) + timedelta(seconds=2), usegmt=True)},
    ],
)
def test_a_rate_limit_waits_as_asked_and_fails_nothing(akit, server, hint):
    times = []

    def script(_):
        times.append(time.monotonic())
        return failure(429, **hint()) if len(times) == 1 else "hello"

    server.script = script
    assert akit.run(akit.scenario(), "--retries", 0)["passed"]
    assert 0.95 < times[1] - times[0] < 50


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (failure(401, f"Incorrect API key provided: {KEY}"), "refused the API key from OPENAI_API_KEY"),
        (failure(404, code="model_not_found"), "does not know the model `gpt-4o-mini`"),
        (failure(429, code="insufficient_quota"), "quota"),
        (Response([{"error": {"details": [{"quotaId": "RequestsPerDay"}, {"retryDelay": "30s"}]}}], 429), "quota"),
        (failure(429, retry_after=3600), "stays rate-limited"),
        (failure(307, location="/elsewhere"), "redirects"),
        (Response(b"nothing here", 404), "base URL"),
    ],
)
def test_a_hopeless_fault_stops_the_run_and_it_can_resume(akit, server, fault, said):
    server.script = lambda _: fault
    result = akit("run", akit.scenario(*numbered(50)), "--min-pass-rate", 0, status=1)
    assert said in result.stdout
    assert "akit run --resume" in result.stdout
    assert KEY not in result.stdout + result.stderr + akit.everything_kept()
    assert len(server.calls) <= 8
    server.script = lambda _: "hello"
    assert akit.run("--resume", "latest")["counts"]["pass"] == 50


def test_a_dead_endpoint_gives_errors_and_then_stops(akit):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        run = akit.run(akit.scenario(*numbered(200, NO_LYON)), "--retries", 0, env=env)
    assert (run["status"], run["pass_rate"], run["counts"]["fail"]) == ("stopped", None, 0)
    assert "cannot connect" in run["trials"][0]["error"]


@pytest.mark.parametrize("model", ["gpt-4o-mini", "gpt-6-luna", "gpt-5.6-sol"])
@pytest.mark.parametrize("prompt_tokens", [5000, 400_000])
def test_cost_agrees_with_the_price_library(akit, server, model, prompt_tokens):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 700, "prompt_tokens_details": {"cached_tokens": 2000}}
    server.script = lambda _: completion("hello", usage=usage)
    counts = genai_prices.Usage(input_tokens=prompt_tokens, output_tokens=700, cache_read_tokens=2000)
    expected = float(genai_prices.calc_price(counts, model, provider_id="openai").total_price)
    assert akit.run(akit.scenario(model=model))["cost_usd"] == pytest.approx(expected)


def test_what_is_unknown_is_never_zero(akit, server):
    assert akit.run(akit.scenario(model="home-made"))["cost_usd"] is None
    server.script = lambda _: completion("hello", usage=None)
    result = akit("run", akit.scenario(), "--ci")
    assert "COST_USD=unknown\n" in result.stdout
    assert "TOKENS_TOTAL=unknown\n" in result.stdout


def test_proxy_variables(akit, server):
    with Server() as proxy:
        env = {"HTTP_PROXY": proxy.url.removesuffix("/v1")}
        akit.run(akit.scenario(), env=env)
        akit.run("suite.yaml", env=env | {"NO_PROXY": "127.0.0.1"})
    assert [call.path for call in proxy.calls] == [f"{server.url}/chat/completions"]
    assert len(server.calls) == 1


def test_a_private_certificate_authority(akit):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    akit.write("ca.pem", authority.cert_pem.bytes())
    with Server(tls) as secure:
        env = {"OPENAI_BASE_URL": secure.url}
        assert "not trusted" in akit.run(akit.scenario(), env=env)["stop_reason"]
        assert akit.run("suite.yaml", env=env | {"SSL_CERT_FILE": "ca.pem"})["passed"]
        assert akit.run(akit.scenario(providerConfig={"caFile": "ca.pem"}), env=env)["passed"]


def test_a_header_cannot_be_split(akit):
    message = akit.refusal(akit.scenario(), env={"OPENAI_API_KEY": "first-half\nx-evil: second-half"})
    assert "line break" in message
    assert "half" not in message
