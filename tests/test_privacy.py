import json
import time

import pytest
from scripted import completion, failure, grade
from workspace import JUDGED, KEY, case

from assaykit.core.settings import Redaction
from assaykit.detect.masking import Redactor

EMAIL = "ada@example.com"
EVERY_OUTPUT = ["--cache", "-v", "-o", "out", "--export", "junit", "--export", "markdown", "--export-output", "out"]


def everything_written(akit, *arguments, **options):
    result = akit("run", *arguments, *EVERY_OUTPUT, **options)
    return result.stdout + result.stderr + akit.everything_kept("out")


def test_credentials_are_kept_nowhere(akit, server):
    secrets = {"DB_PASSWORD": 'pa"ss\\wd', "GATE_TOKEN": "gate-0123", "UNRELATED_SECRET": "never-referred-to"}
    url = server.url.replace("://", "://me:url-password@") + "?api_key=query-secret"
    akit.write(
        "assaykit.yaml", {"providers": {"openai": {"baseUrl": url, "headers": {"X-Auth": "Bearer ${GATE_TOKEN}"}}}}
    )
    leak = f"{KEY} gate-0123 url-password query-secret never-referred-to"
    server.script = lambda call: failure(400, leak) if call.prompt == "err" else f"{call.prompt} {leak}"
    cases = case("a", "{{p}}", {"type": "not_contains", "values": ["{{p}}"]}), case("b", "err")
    written = everything_written(akit, akit.scenario(*cases, variables={"p": "${DB_PASSWORD}"}), env=secrets)
    assert [secret for secret in [*leak.split(), 'pa"ss', 'pa\\"ss'] if secret in written] == []
    assert server.calls[0].headers["x-auth"] == "Bearer gate-0123"
    assert server.calls[0].path.endswith("/chat/completions?api_key=query-secret")
    assert akit.show()["trials"][0]["status"] == "fail"


def test_redaction_is_opt_in(akit):
    assert EMAIL in everything_written(akit, akit.scenario(case(prompt=EMAIL)))


def test_redaction_covers_every_stored_text(akit, server):
    def script(call):
        if call.is_judge:
            return grade(1, EMAIL) if "Readable" in call.prompt else f"mumble {EMAIL}"
        tool_calls = [{"function": {"name": "mail", "arguments": json.dumps({"to": EMAIL})}}]
        return (
            failure(400, EMAIL) if "err" in call.prompt else completion(EMAIL, reasoning=EMAIL, tool_calls=tool_calls)
        )

    server.script = script
    found = {"type": "combined", "operator": "and", "expectations": [{"type": "regex", "pattern": "{{mail}}"}]}
    cases = [
        case(
            "a",
            EMAIL,
            [found, JUDGED | {"rubric": f"Readable {EMAIL}"}],
            tags=[EMAIL],
            metadata={EMAIL: 4111111111111111, "password": "hunter2"},
        )
        | {"name": EMAIL},
        case("b", EMAIL, JUDGED),
        case("c", f"err {EMAIL}"),
    ]
    written = everything_written(
        akit, akit.scenario(*cases, system_prompt=EMAIL, variables={"mail": EMAIL}), "--redact"
    )
    assert "ada@" not in written
    assert "hunter2" not in written
    assert "4111111111111111" not in written
    assert [trial["status"] for trial in akit.show()["trials"]] == ["pass", "error", "error"]


def test_a_masked_reply_is_never_graded(akit, server):
    file = akit.scenario(case(prompt=EMAIL, expected=[{"type": "not_contains", "values": ["@"]}, JUDGED]))
    assert [akit.trial(file, "--redact", "--cache")["status"] for _ in range(2)] == ["fail", "fail"]
    server.script = lambda call: "mumble" if call.is_judge else call.prompt
    akit.run(file, "--redact")
    akit.run("--retry-errors", "latest")
    assert all(EMAIL in call.prompt for call in server.judge_calls)


def test_redaction_precedence(akit):
    text = f"{EMAIL} 10.0.0.1 é🎉ORD-77"
    own = {"patterns": ["ipv4", r"ORD-\d+"], "replacement": "\\1", "redactPrompts": False}
    cases = case("file", text), case("own", text, redaction=own), case("off", text, redaction={"enabled": False})
    file = akit.scenario(*cases, redaction={"enabled": True})
    trials = akit.run(file)["trials"]
    assert [trial["output"] for trial in trials] == ["[REDACTED] 10.0.0.1 é🎉ORD-77", f"{EMAIL} \\1 é🎉\\1", text]
    assert trials[1]["messages"][0]["content"] == text
    assert akit.run(file, "--redact-patterns", "email,ipv4")["trials"][2]["output"] == "[REDACTED] [REDACTED] é🎉ORD-77"


def test_text_that_a_runaway_pattern_could_not_search_is_not_kept(akit):
    assert (
        akit.trial(akit.scenario(case(prompt="a" * 60 + "!")), "--redact-patterns", "^(a+)+$")["output"] == "[REDACTED]"
    )


EVERY_PATTERN = ("email", "phone", "credit_card", "ssn", "api_key", "aws_key", "secrets", "ipv4", "jwt")


@pytest.mark.parametrize(
    "secret",
    [
        "o'brien+x@mail.example.co.uk",
        "jörg@bücher.de",
        "(415) 555-0132",
        "+44 20 7946 0958",
        "020 7946 0958",
        "4111 1111 1111 1111",
        "378282246310005",
        "078-05-1120",
        "078\u201105\u20111120",
        "4111\xa01111\xa01111\xa01111",
        "ada@example\\.com",
        "sk-proj-Abc123_def456-ghi789",
        "AKIAIOSFODNN7EXAMPLE",
        "192.168.0.254",
        "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln",
    ],
)
def test_patterns_mask_the_whole_value(secret):
    assert Redactor(Redaction(patterns=EVERY_PATTERN)).text(f"see {secret}, ok") == "see [REDACTED], ok"


@pytest.mark.parametrize(
    ("text", "kept"),
    [("**Password:** hunter2", "**Password:** [REDACTED]"), (r"a\n415-555-0134\nb", r"a\n[REDACTED]\nb")],
)
def test_patterns_see_through_markup_and_escapes(text, kept):
    assert Redactor(Redaction()).text(text) == kept


def test_an_answer_is_kept_when_only_its_prompt_was_masked(akit, server):
    server.script = lambda call: "mumble" if call.is_judge else "hello"
    akit.run(akit.scenario(case(prompt=EMAIL, expected=JUDGED)), "--redact")
    akit.run("--retry-errors", "latest")
    assert server.prompts == [EMAIL]
    assert EMAIL in server.judge_calls[-1].prompt
    assert EMAIL not in akit.everything_kept()


def test_patterns_leave_ordinary_text():
    text = "On 2027-01-02 at 10:30, 1,250 of 3000 tokens cost $4.99; the key-value store is version 1.2.3."
    assert Redactor(Redaction(patterns=EVERY_PATTERN)).text(text) == text
    assert Redactor(Redaction()).text('{"password": "a b c"}') == '{"password": [REDACTED]}'


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "a@", "a.", "eyJ", "sk-", "password ", "+1"])
def test_patterns_do_not_run_away(unit):
    began = time.process_time()
    Redactor(Redaction(patterns=EVERY_PATTERN)).text(unit * 100_000)
    assert time.process_time() - began < 10  # quadratic work would take minutes
