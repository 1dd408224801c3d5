"""The pool, budgets, repeats and the cache."""

import threading
import time

import pytest
from scripted import COST_OF_A_CALL, Server, completion, failure, grade
from workspace import HELLO, JUDGED, case, numbered


def slowly(seconds):
    return lambda call: time.sleep(seconds) or (grade(1) if call.is_judge else call.prompt)


def test_one_slow_case_holds_up_no_other(akit, server):
    others_done = threading.Event()

    def script(call):
        if call.prompt == "hello 29":
            others_done.set()
        return "hello" if call.prompt != "hello 0" or others_done.wait(20) else "a batch waited for me"

    server.script = script
    assert akit.run(akit.scenario(*numbered(30)), "-c", 2)["passed"]


def test_a_stalled_endpoint_holds_up_no_other(akit, server):
    with Server() as other:
        other.script = lambda _: server.released.set() or "hello"
        server.script = lambda _: "hello" if server.released.wait(20) else "nobody came"
        files = (
            akit.scenario(*numbered(30), file="a.yaml"),
            akit.scenario(file="b.yaml", providerConfig={"baseUrl": other.url}),
        )
        assert akit.run(*files)["passed"]


def test_the_cap_holds_over_files_and_judges(akit, server):
    server.script = slowly(0.03)
    cases = numbered(6, [JUDGED, JUDGED | {"model": "second"}])
    files = akit.scenario(*cases, file="a.yaml"), akit.scenario(*cases, file="b.yaml")
    assert akit.run(*files, "-c", 3, "--parallel", 2, "--judge", "first")["passed"]
    assert server.peak == 3


def test_concurrency_climbs_by_itself(akit, server):
    server.script = slowly(0.3)
    assert akit.run(akit.scenario(*numbered(150)))["passed"]
    assert server.peak > 24


def test_parallel_makes_files_take_turns(akit, server):
    files = [akit.scenario(case("1", f"{name}1"), case("2", f"{name}2"), file=f"{name}.yaml") for name in "abc"]
    akit.run(*files, "-c", 1, "--parallel", 2)
    assert server.prompts == ["a1", "b1", "a2", "b2", "c1", "c2"]


def test_the_budget_stops_spending_and_a_larger_one_finishes_the_run(akit, server):
    server.script = slowly(0.02)
    run = akit.run(akit.scenario(*numbered(20, JUDGED)), "--budget", 10.5 * COST_OF_A_CALL, "-c", 3)
    assert 11 <= len(server.calls) <= 13
    assert (run["status"], run["passed"]) == ("stopped", False)
    assert run["cost_usd"] == pytest.approx(len(server.calls) * COST_OF_A_CALL)
    assert akit.run("--resume", "latest")["calls"] == run["calls"]
    run = akit.run("--resume", "latest", "--budget", 1)
    assert (run["passed"], len(server.calls)) == (True, 40)
    assert run["cost_usd"] == pytest.approx(40 * COST_OF_A_CALL) == sum(trial["cost_usd"] for trial in run["trials"])


def test_overspending_fails_a_run_that_finished(akit):
    stdout = akit("run", akit.scenario(), "--budget", COST_OF_A_CALL / 2, "--ci", status=1).stdout
    assert "RESULT=FAIL" in stdout
    assert "BUDGET_EXCEEDED=true" in stdout
    assert akit.run("suite.yaml", "--budget", COST_OF_A_CALL)["passed"]


def test_a_budget_needs_every_price(akit, server):
    file = akit.scenario(case(expected=JUDGED))
    assert "price of openai:mine" in akit.refusal(file, "--budget", 1, "--judge", "mine")
    assert not server.calls
    akit.write("assaykit.yaml", {"pricing": {"openai:mine": {"input": 1, "output": 2}}})
    assert akit.run(file, "--budget", 1, "--judge", "mine")["cost_usd"] == pytest.approx(COST_OF_A_CALL + 0.003)


def test_a_budget_stops_when_tokens_are_not_reported(akit, server):
    server.script = lambda _: completion("hello", usage=None)
    assert "no token counts" in akit.run(akit.scenario(*numbered(5)), "--budget", 1, "-c", 1)["stop_reason"]
    assert len(server.calls) == 1


def test_repeats_mark_flaky_cases(akit, server):
    server.script = lambda call: "hello" if call.prompt == "steady" or len(server.calls) % 2 else "bye"
    run = akit.run(akit.scenario(case("a", "steady"), case("b", "moody")), "--repeat", 4, "-c", 1)
    assert [(each["case"], each["pass_rate"], each["flaky"]) for each in run["cases"]] == [
        ("a", 1, False),
        ("b", 0.5, True),
    ]
    assert [trial["repeat"] for trial in run["trials"]] == [1, 2, 3, 4] * 2
    assert "2 passed, 2 failed, 0 errors  flaky" in akit("show").stdout


@pytest.mark.parametrize(("floor", "status"), [("0.7", 0), ("70%", 0), ("70", 0), ("0.701", 1), ("1", 1)])
def test_min_pass_rate_is_exact(akit, floor, status):
    failing = [case(f"f{index}", "bye") for index in range(3)]
    akit("run", akit.scenario(*numbered(7), *failing), "--min-pass-rate", floor, status=status)


def test_the_cache_is_opt_in_and_keyed_on_the_whole_request(akit, server):
    def new_calls(*flags, expected=HELLO, env=None, **fields):
        before = len(server.calls)
        akit.run(
            akit.scenario(case(prompt="hello {{v}}", expected=expected), **{"variables": {"v": 1}} | fields),
            *flags,
            env=env,
        )
        return len(server.calls) - before

    assert [new_calls(), new_calls("--cache"), new_calls("--cache"), new_calls()] == [1, 1, 0, 1]
    assert new_calls("--cache", "--repeat", 3) == 2
    for change in ({"variables": {"v": 2}}, {"temperature": 1}, {"model": "other"}, {"system_prompt": "Hi"}):
        assert new_calls("--cache", **change) == 1
    assert new_calls("--cache", env={"OPENAI_BASE_URL": server.url + "/other"}) == 1
    assert [new_calls("--cache", expected=JUDGED) for _ in range(2)] == [1, 0]
    assert new_calls("--cache", expected={"type": "exact", "value": "edited"}) == 0
    run = akit.show()
    assert (run["trials"][0]["cached"], run["trials"][0]["status"], run["cost_usd"]) == (True, "fail", 0)


def test_a_judges_error_is_not_cached_but_the_answer_is(akit, server):
    server.script = lambda call: "mumble" if call.is_judge else "hello"
    akit.run(akit.scenario(case(expected=JUDGED)), "--cache")
    server.script = slowly(0)
    assert akit.run("suite.yaml", "--cache")["passed"]
    assert len(server.prompts) == 1


def test_retry_errors_redoes_only_what_broke(akit, server):
    def script(call):
        if call.is_judge:
            return "mumble" if "Second" in call.prompt else grade(1)
        return failure(400) if call.prompt == "hello down" else call.prompt

    server.script = script
    half_judged = case("judge", "hello judged", [JUDGED, JUDGED | {"rubric": "Second."}])
    first = akit.run(akit.scenario(case("pass"), case("fail", "bye"), case("target", "hello down"), half_judged))
    assert first["counts"]["error"] == 2
    server.script = slowly(0)
    server.calls.clear()
    assert akit.run("--resume", first["id"][:5])["counts"] == first["counts"]
    run = akit.run("--resume", first["id"], "--retry-errors")
    assert [trial["status"] for trial in run["trials"]] == ["pass", "fail", "pass", "pass"]
    assert (server.prompts, len(server.judge_calls)) == (["hello down"], 1)
    assert run["cost_usd"] == pytest.approx(first["cost_usd"] + 2 * COST_OF_A_CALL)
