"""Load tests. A timing is only ever held to a lower bound, or to a very loose upper one."""

import contextlib
import functools
import itertools
import json
import math
import random
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import HANG_UP, Response, completion, failure, grade
from workspace import HELLO, JUDGED, KEY, case, wait_until

from assaykit import Equals, FnCheck, Scenario, Suite, open_run, testing
from assaykit.core.histogram import Histogram
from assaykit.core.load import Load, Measures, Moment, Shape, Stage, Step, stage_in
from assaykit.core.objectives import objectives_in
from assaykit.core.settings import StressBlock
from assaykit.sdk.calls.outputs import AssistantMessage, Choice, CompletionResponse
from assaykit.stats.load import Reading
from assaykit.stress import LoadTest
from assaykit.stress.capacity import next_probe
from assaykit.stress.generator import Share, arrivals
from assaykit.stress.shape import shape_of

STANDIN = Path(__file__).parent.parent / "benchmarks" / "standin.py"


def stress(akit, *flags, file="suite.yaml"):
    result = akit("stress", file, *flags, "--json")
    assert result.stdout, result.stderr
    document = json.loads(result.stdout)
    assert result.returncode == (0 if document["passed"] else 1)
    return document


@contextlib.contextmanager
def standin(akit, options):
    command = [sys.executable, STANDIN, *options.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        akit.env["OPENAI_BASE_URL"] = process.stdout.readline().strip()
        yield


def in_turn(*replies):
    turns = itertools.cycle(replies)
    return lambda _: next(turns)


def after(seconds, reply="hello"):
    return lambda _: time.sleep(seconds) or reply


def test_cases_go_in_turn_with_their_system_prompt_and_variables(akit, server, place):
    cases = [case("a", "hello {{who}}"), case("b", "hello again")]
    akit.scenario(*cases, setup={"systemPrompt": "Greet {{who}}."}, variables={"who": "Ada"})
    run = stress(akit, "-n", 150, "-c", 3, "-o", "out")
    assert sorted(server.prompts) == ["hello Ada"] * 75 + ["hello again"] * 75
    assert {call.body["messages"][0]["content"] for call in server.calls} == {"Greet Ada."}
    assert server.peak <= 3
    assert (run["kind"], run["requests"], run["errors"], run["counts"]["pass"]) == ("stress", 150, 0, 150)
    assert (run["ttft_ms"], run["itl_ms"], run["latency_ms"]["unsupported"]) == (None, None, ["p99"])
    assert (len(run["trials"]), run["cost_usd"], run["trials"][0]["cost_usd"]) == (100, 0.1125, 0.00075)
    assert sum(moment["answered"] for moment in run["timeline"]) == 150
    assert run["tokens_per_second"] == pytest.approx(run["requests_per_second"] * 1000)
    assert akit.show() == run
    assert {file.suffix for file in (akit.folder / "out").iterdir()} == {".html", ".json"}
    assert json.loads(akit("history", "--json").stdout)[0]["counts"]["pass"] == 150
    for command in (["run", "--resume", "latest"], ["run", "--retry-errors", "latest"], ["rescore", "latest"]):
        assert "is a load test" in akit(*command, status=2).stderr
    akit("runs", "copy", "--to", "spare", status=0)
    akit("runs", "delete", "latest", "--yes", status=0)
    akit("runs", "copy", "--from", "spare", status=0)
    assert akit.show() == run


def test_the_blocks_of_a_file_apply_and_flags_beat_them(akit, server):
    server.script = after(0.05)
    block = {"iterations": 8, "concurrency": 4, "rampUp": False, "timeout": 30000}
    akit.scenario(stress=block, thresholds={"p50_latency_ms": 10, "error_rate": 0.01, "min_throughput_rps": 0.01})
    run = stress(akit)
    assert (run["requests"], run["stages"][0]["concurrency"]) == (8, 4)
    assert [(each["objective"], each["met"]) for each in run["objectives"]] == [
        ("p50<=10ms", False),
        ("errors<=1%", True),
        ("rps>=0.01", True),
        ("wrong<=5%", True),
    ]
    run = stress(akit, "-n", 5, "--slo", "P50 < 30 s")
    assert (run["requests"], run["passed"]) == (5, True)


def test_failed_requests_are_counted_by_kind_and_never_sent_again(akit, server):
    server.script = in_turn("hello", failure(429, retry_after=5), failure(500, f"no {KEY}"), HANG_UP, completion(None))
    akit.scenario(case(retries=3))
    run = stress(akit, "-n", 20, "-c", 1)
    assert run["errors_by_kind"] == {"HTTP 429": 4, "HTTP 500": 4, "broken reply": 4, "no answer": 4}
    assert (len(server.calls), run["errors"], len(run["trials"])) == (20, 16, 20)
    assert run["objections"][0].startswith("the objective errors<=5% was missed: it is 80%")
    assert KEY not in akit.everything_kept()

    akit("stress", "suite.yaml", "-n", 20, "-c", 1, "--slo", "errors<=80%", "--export", "junit", status=0)
    akit("stress", "suite.yaml", "-n", 20, "-c", 1, "--slo", "errors<80%", "--export", "junit", status=1)
    reports = [ElementTree.parse(file).getroot() for file in (akit.folder / "artemis-exports").iterdir()]
    failed = sorted([each.get("name") for each in report if each.find("failure") is not None] for report in reports)
    assert failed == [[], ["errors<80%"]]


@pytest.mark.parametrize("reply", [failure(500), failure(401), None])
def test_a_run_in_which_every_request_fails_passes_no_objective(akit, server, reply):
    server.script = lambda _: reply
    akit.scenario()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        if reply is None:
            akit.env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        run = stress(akit, "-n", 12, "--slo", "errors<=100%", "p95<9s")
        lines = akit("stress", "suite.yaml", "-n", 3, "--ci", "--export", "html", "--export", "markdown", status=1)
    assert "every request failed" in run["objections"]
    assert (run["errors"], run["latency_ms"], run["pass_rate"]) == (run["requests"], None, None)
    assert "ARTEMISKIT_RESULT=FAIL" in lines.stdout
    assert "cannot be a baseline" in akit("baseline", "set", "latest", status=2).stderr


def test_a_request_that_times_out_is_in_the_latency(akit, server):
    server.script = lambda call: server.hang() if "hang" in call.prompt else "hello"
    akit.scenario(case("a"), case("b", "hang"))
    run = stress(akit, "-n", 4, "-c", 2, "--timeout", 1000, "--slo", "errors<=50%", "p95<900ms")
    assert (run["errors_by_kind"], run["passed"]) == ({"timeout": 2}, False)
    assert run["latency_ms"]["p95"] >= 999


def test_goodput_is_fast_and_right(akit, server):
    server.script = lambda call: {"slow": after(1.1), "wrong": after(0, "no")}.get(call.prompt, after(0))(call)
    akit.scenario(case("a"), case("b", "slow"), case("c", "wrong"), case("d"))
    run = stress(akit, "-n", 8, "-c", 8, "--ramp-up", 0, "--slo", "p50<1s")
    assert run["goodput_per_second"] == pytest.approx(run["requests_per_second"] / 2)
    assert run["objections"][0].startswith("the objective wrong<=5% was missed: it is 25%")
    assert stress(akit, "-n", 4, "--min-pass-rate", "75%")["passed"]


def test_judged_checks_run_on_a_sample_afterwards(akit, server):
    rulings = in_turn(grade(1), grade(0))
    server.script = lambda call: rulings(call) if call.is_judge else "hello"
    akit.scenario(case(expected=[HELLO, JUDGED]))
    run = stress(akit, "-n", 40, "--sample", 10)
    assert [call.is_judge for call in server.calls] == [False] * 40 + [True] * 10
    assert (run["wrong_rate"], run["passed"], run["judged_sample"]["fail"]) == (0.5, False, 5)
    assert run["goodput_per_second"] == pytest.approx(run["requests_per_second"] / 2)
    assert run["counts"] == json.loads(akit("history", "--json").stdout)[0]["counts"]
    assert run["counts"] == {"pass": 20, "fail": 20, "error": 0, "skip": 0}
    assert json.loads(akit("calibrate", "latest", "--json").stdout)["runs"][0]["corrections"] == []
    assert {trial["expected"][1]["type"] for trial in run["trials"]} == {"llm_grader"}


@pytest.mark.parametrize("fault", ["no idea", failure(400), failure(401)], ids=["unreadable", "refused", "bad key"])
def test_what_a_broken_judge_left_ungraded_is_an_error(akit, server, fault):
    server.script = lambda call: fault if call.is_judge else "hello"
    akit.scenario(case(expected=[HELLO, JUDGED]))
    run = stress(akit, "-n", 12, "--sample", 3)
    assert run["counts"] == {"pass": 0, "fail": 0, "error": 12, "skip": 0}
    assert run["counts"] == json.loads(akit("history", "--json").stdout)[0]["counts"]
    assert "the judge broke on 3 of 3 answers drawn at random, so 12 count as errors" in run["objections"]
    assert (run["errors"], run["error_rate"], run["wrong_rate"], run["goodput_per_second"]) == (0, 0, None, None)
    assert [[each["status"] for each in trial["verdicts"]] for trial in run["trials"]] == [["pass", "error"]] * 3


def test_a_judges_errors_are_not_spread_over_passes_and_failures(akit, server):
    rulings = in_turn(grade(1), grade(1), grade(0), failure(400, "No."))
    server.script = lambda call: rulings(call) if call.is_judge else "hello"
    akit.scenario(case(expected=JUDGED))
    run = stress(akit, "-n", 8, "--sample", 4, "--slo", "wrong<50%")
    assert run["counts"] == {"pass": 4, "fail": 2, "error": 2, "skip": 0}
    assert run["objections"] == ["the judge broke on 1 of 4 answers drawn at random, so 2 count as errors"]
    assert run["goodput_per_second"] == pytest.approx(run["requests_per_second"] / 2)


def test_each_stage_has_its_own_judged_sample(akit, server):
    answers = itertools.chain(["hello"] * 40, itertools.repeat("garbled"))
    server.script = lambda call: grade(int("garbled" not in call.prompt)) if call.is_judge else next(answers)
    akit.scenario(case(expected=JUDGED))
    run = stress(akit, "--stages", "40/s:1s", "2/s:2s", "--sample", 20, "--slo", "wrong<30%")
    assert run["stages"][1]["wrong_rate"] >= 0.5 > run["wrong_rate"]
    assert run["objections"][0].startswith("the objective wrong<30% was missed at 2/s")


def test_goodput_of_judged_cases_is_not_borrowed_from_plain_ones():
    measures = Measures({"pass": 50, "fail": 0, "error": 0, "skip": 50}, unjudged=50, good_if_right=50)
    measures.judged |= {"pass": 1, "fail": 9}
    measures.settle()
    assert (measures.good, measures.counts) == (5, {"pass": 55, "fail": 45, "error": 0, "skip": 0})


def test_an_empty_stage_does_not_excuse_another():
    shape = shape_of(StressBlock(stages=("5/s:2s", "0.1/s:1s"), arrival="poisson"), None, None)
    broken = Measures({"pass": 1, "fail": 0, "error": 9, "skip": 0}, {"HTTP 500": 9}, began_s=0, ended_s=2)
    reading = Reading(Load(shape, list(map(Step, shape.stages, [broken, Measures(began_s=2)]))))
    assert next(reading.objections()).startswith("the objective errors<=5% was missed at 5/s")
    assert "no request was sent at 0.1/s" in reading.notes()


def test_clients_that_are_stuck_in_the_warm_up_are_no_load(akit, server):
    calls = itertools.count()
    server.script = lambda _: server.hang() if next(calls) < 3 else "hello"
    akit.scenario()
    run = stress(akit, "-c", 4, "--ramp-up", 0, "--warm-up", 1, "-n", 3, "--timeout", 4000, "--slo", "p95<9s")
    assert run["objections"] == ["only 1 of 4 clients had started when it ended"]


def test_the_limit_on_requests_in_flight_holds_across_stages(akit, server):
    server.script = lambda _: server.hang()
    akit.scenario()
    run = stress(akit, "--stages", "10/s:0.5s", "10/s:0.5s", "-c", 2, "--timeout", 5000)
    assert (len(server.calls), run["errors_by_kind"]) == (2, {"timeout": 2, "not sent": 8})


def test_a_rate_beyond_the_generator_is_not_blamed_on_the_server():
    measures = Measures({"pass": 1, "fail": 0, "error": 9999, "skip": 0}, {"not sent": 9999}, began_s=0, ended_s=1)
    stage = Stage(concurrency=10_000, rate=10**6, seconds=1)
    reading = Reading(Load(Shape(stages=(stage,), objectives=()), [Step(stage, measures)]))
    assert next(reading.notes()).startswith("the generator, not the server, was the limit at 1,000,000/s")


@pytest.mark.parametrize(("cpu_s", "is_the_limit"), [(0.95, True), (0.3, False)])
def test_a_generator_with_no_cpu_to_spare_says_so(cpu_s, is_the_limit):
    measures = Measures({"pass": 9, "fail": 0, "error": 0, "skip": 0}, began_s=0, clients=1, cpu_s=cpu_s, watched_s=1)
    stage = Stage(concurrency=1, seconds=1)
    notes = Reading(Load(Shape(stages=(stage,), objectives=()), [Step(stage, measures)])).notes()
    assert any(note.startswith("the generator") for note in notes) is is_the_limit


def test_throughput_never_exceeds_the_rate(akit):
    akit.scenario(case("a"), case("b"), case("c"))
    run = stress(akit, "--rate", 2, "-n", 2, "--slo", "rps>2.1", "--ci", "--export", "sarif")
    assert (run["passed"], "only the first 2 of 3 cases had a turn" in run["notes"]) == (False, True)
    (file,) = (akit.folder / "artemis-exports").iterdir()
    assert json.loads(file.read_text())["runs"][0]["invocations"][0]["executionSuccessful"] is False
    summary = json.loads(akit("stress", "suite.yaml", "-n", 1, "--slo", "rps>999999", "--summary", "json").stdout)
    assert (summary["scenarios"]["failed"], summary["runs"][0]["success"]) == (1, False)


def test_running_out_of_files_is_not_blamed_on_the_server(akit, server):
    server.script = after(1)
    akit.scenario()
    flags = "-c", 100, "-n", 100, "--ramp-up", 0, "--slo", "errors<=100%", "--json"
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
    run = json.loads(akit("stress", "suite.yaml", *flags, preexec_fn=limit, status=1).stdout)
    assert list(run["errors_by_kind"]) == ["out of open files"]
    assert "raise `ulimit -n`" in run["objections"][0]


def test_a_reply_that_came_whole_or_never_is_in_the_first_tokens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def app(prompt):
        time.sleep({"late": 0.3, "never": 5}.get(prompt, 0))
        return (piece for piece in ["hello"]) if prompt == "soon" else "hello"

    for prompt in ("late", "never"):
        (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "cases": [case("a", prompt), case("b", "soon")]}))
        test = LoadTest("s.yaml", requests=2, slo=["ttft_max<250ms", "errors<=50%"])
        result = test.run_sync(app, timeout_s=1, verbose=False)
        assert (result.passed, result.ttft_ms["max"] >= 300) == (False, True)
    with pytest.raises(TypeError, match="keeps only some"):
        open_run().group_by("topic")


def test_what_a_failing_store_could_not_take_is_stored_later(akit, server):
    akit.scenario()
    with akit.start("stress", "suite.yaml", "--rate", 50, "-d", 600) as process:
        wait_until(lambda: len(server.calls) > 5)
        with contextlib.closing(sqlite3.connect(akit.store, isolation_level=None, timeout=20)) as connection:
            connection.execute("create trigger full before update on runs begin select raise(fail, 'full'); end")
            _, complaint = process.communicate(timeout=60)
            connection.execute("drop trigger full")
            connection.execute("update runs set beat_at = 0")  # spares the wait for its writer
    assert (process.returncode, "store them with: akit run --resume" in complaint) == (1, True)
    assert "is now stored" in akit("run", "--resume", "latest", status=2).stderr
    run = akit.show()
    assert (run["status"], run["requests"]) == ("stopped", len(server.calls))
    assert run["trials"]


def test_a_conversation_is_one_request_and_its_judge_sees_its_own_turns(akit, server):
    turns = [{"prompt": "hello one", "expected": JUDGED}, {"prompt": "hello two", "expected": HELLO}]
    akit.scenario({"id": "talk", "turns": turns}, {"id": "old", "prompt": "p", "output": "hello", "expected": HELLO})
    run = stress(akit, "-n", 2, "-c", 1)
    assert (run["passed"], run["requests"], len(server.prompts)) == (True, 2, 4)
    assert all("hello one" in call.prompt and "hello two" not in call.prompt for call in server.judge_calls)
    assert len(server.judge_calls) == 2
    assert any(note.startswith("left out as skipped, recorded") for note in run["notes"])


def test_latency_counts_from_the_scheduled_start(akit):
    akit.scenario()
    with standin(akit, "--median-ms 200 --slots 2"):
        run = stress(akit, "--rate", 20, "-d", 2)
        assert (run["requests"], run["latency_ms"]["max"] > 2000, run["requests_per_second"] < 10.1) == (40, True, True)
        assert any("the queue grows" in note or "generator" in note for note in run["notes"])
    with standin(akit, "--median-ms 200"):  # now the queue is on our side
        run = stress(akit, "--rate", 20, "-d", 2, "-c", 1)
    assert (run["requests"], run["passed"]) == (40, False)
    assert run["errors_by_kind"]["not sent"] >= 20
    assert run["latency_ms"]["max"] > run["wait_ms"]["max"] > 1000


def test_token_gaps_come_from_token_counts(akit):
    akit.scenario()
    with standin(akit, "--median-ms 100 --token-ms 50 --words 20"):
        run = stress(akit, "-n", 4, "--ramp-up", 0, "--stream", "--slo", "ttft_p95<90ms", "itl_p50<1s")
    assert [each["met"] for each in run["objectives"][:2]] == [False, True]
    assert run["itl_ms"]["p50"] == pytest.approx(50, rel=0.4)
    assert 100 <= run["ttft_ms"]["min"] < run["latency_ms"]["min"]


def test_reasoning_is_a_first_token_but_no_answer(akit):
    akit.scenario()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        akit.env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with akit.start("stress", "suite.yaml", "-n", 1, "--stream", "--json") as process:
            client, _ = listener.accept()
            client.recv(9999)
            client.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
            for wait_s, delta in ((0, {"role": "assistant"}), (0.1, {"reasoning": "hm"}), (0.8, {"content": "hello"})):
                time.sleep(wait_s)
                client.sendall(b"data: %s\n\n" % json.dumps({"choices": [{"delta": delta}]}).encode())
            end = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": 9}}
            client.sendall(b"data: %s\n\n" % json.dumps(end).encode())
            client.shutdown(socket.SHUT_WR)
            run = json.loads(process.communicate()[0])
            client.close()
    first, answer = run["ttft_ms"]["p50"], run["ttfa_ms"]["p50"]
    assert 100 <= first < 900 <= answer
    assert run["itl_ms"]["p50"] == pytest.approx((answer - first) / 8, abs=0.1)


def test_an_objective_that_cannot_be_measured_is_not_met(akit, server):
    server.script = lambda _: Response(completion("hello").body, headers={"content-type": "application/json"})
    akit.scenario()
    assert "give --stream" in akit("stress", "suite.yaml", "--slo", "ttft_p95<1s", status=2).stderr
    run = stress(akit, "-n", 50, "--stream", "--slo", "itl_p50<1s")  # the server answers all at once
    assert run["objections"] == [
        "the objective itl_p50<1s could not be measured: it needs streamed replies with token counts"
    ]


def test_each_stage_is_held_to_the_objectives_and_the_warm_up_to_none(akit):
    akit.scenario()
    with standin(akit, "--median-ms 50 --slots 1"):
        run = stress(akit, "--stages", "1:1s", "20:0.3s", "--warm-up", 0.2, "--slo", "max<800ms")
    warm, light, heavy = run["stages"]
    assert (warm["role"], warm["requests"] > 0) == ("warm-up", True)
    assert run["requests"] == light["requests"] + heavy["requests"]
    assert run["objections"][0].startswith("the objective max<800ms was missed at 20 at once")


def test_a_load_that_was_never_reached_meets_no_objective(akit):
    akit.scenario()
    run = stress(akit, "-n", 3, "-c", 50, "--ramp-up", 600, "--slo", "p95<9s")
    assert run["objections"] == ["only 1 of 50 clients had started when it ended"]
    assert stress(akit, "-n", 120, "-c", 20, "--slo", "p95<30s")["passed"]


def test_a_reply_that_comes_at_once_takes_no_request_from_a_client_yet_to_start(akit, monkeypatch):
    class Instant:
        async def complete(self, messages, params):
            return CompletionResponse(choices=[Choice(message=AssistantMessage(content="hello"))])

    monkeypatch.chdir(akit.folder)
    test = LoadTest(akit.scenario(model=None), requests=8, concurrency=8, slo="p95<30s")
    assert test.run_sync(Instant(), save=False, verbose=False).report.summary.objections == []


def test_the_budget_ends_it(akit, server):
    akit.scenario()
    run = stress(akit, "-d", 600, "-c", 1, "--budget", 0.003)
    assert (run["passed"], run["status"], run["requests"], len(server.calls)) == (False, "stopped", 4, 4)


def test_an_interrupted_test_keeps_what_it_measured(akit, server):
    akit.scenario()
    with akit.start("stress", "suite.yaml", "--rate", 50, "-d", 600) as process:
        wait_until(lambda: len(server.calls) > 5)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=30)
    run = akit.show()
    assert (process.returncode, run["passed"], run["status"], "--resume" in output) == (
        130,
        False,
        "interrupted",
        False,
    )
    assert run["requests"] == len(run["trials"]) > 4


def test_a_search_ends_with_a_proof(akit):
    akit.scenario()
    with standin(akit, "--rate 20"):
        run = stress(akit, "--find-capacity", "--rate", 16, "-d", 0.5, "--slo", "errors<=0%")
    assert run["stages"][-1]["role"] == "proof"
    assert any(stage["errors"] for stage in run["stages"])
    assert 5 < run["capacity_per_second"] < 64


@pytest.mark.parametrize("unlucky", [None, 0, 1, 3])
@pytest.mark.parametrize("capacity", [0.7, 10, 37, 2500])
def test_the_search_lands_near_a_known_capacity(capacity, unlucky):
    shape = Shape(stages=(Stage(concurrency=1, rate=2, seconds=30),), objectives=tuple(objectives_in("errors<1%")))
    load = Load(Shape(stages=shape.stages, objectives=shape.objectives, finds_capacity=True))
    while probe := next_probe(load):
        sent = round(probe.rate * probe.seconds * 100)
        refused = max(0, sent - round(capacity * (probe.seconds + 1) * 100))  # a bucket with one second's burst
        refused = sent // 2 if len(load.steps) == unlucky else refused
        counts = {"pass": sent - refused, "fail": 0, "error": refused, "skip": 0}
        load.steps.append(Step(probe, Measures(counts, {"HTTP 429": refused}, began_s=0)))
    assert Reading(load).proof.stage.rate == pytest.approx(capacity, rel=0.1)


def test_a_baseline_holds_later_load_tests_and_no_other_run(akit, server):
    akit.scenario()
    flags = "-n", 8, "-c", 2, "--ramp-up", 0
    server.script = after(0.4)
    slow = stress(akit, *flags)["id"]
    server.script = after(0)
    quick = stress(akit, *flags)["id"]
    assert akit("compare", slow, quick, "--html", "c.html", "--markdown", "c.md").returncode == 0
    akit("baseline", "set", quick, status=0)
    akit("baseline", "export", "baselines.json", status=0)
    assert "no baseline is set" in akit.refusal("suite.yaml", "--baseline")
    assert "compare two load tests" in akit("compare", quick, akit.run("suite.yaml")["id"], status=2).stderr

    server.script = after(0.4)
    akit.write("ci.yaml", {"ci": {"failOnRegression": True}})
    for held in (["--baseline"], ["--baseline-file", "baselines.json"], ["--config", "ci.yaml"]):
        run = stress(akit, *flags, *held, "-o", "out")
        assert run["baseline"]["regression"]
        assert run["objections"][0].startswith("latency p50 got worse")
    server.script = after(0)
    run = stress(akit, "-n", 8, "-c", 1, "--baseline")
    assert (run["baseline"]["regression"], run["objections"][0][:16]) == (None, "the loads differ")
    akit.scenario(case(), case("two", tags=["light"]))
    assert stress(akit, *flags, "--tags", "light", "--baseline")["objections"][0][:16] == "the loads differ"


def test_a_function_is_loaded_and_a_slow_check_takes_no_load_off_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked, checked = [], []

    def app(inputs):
        asked.append(time.monotonic())
        return "hello"

    def is_right(trace):
        time.sleep(1)
        checked.append(time.monotonic())
        return len(checked) > 1

    suite = Suite("s", [Scenario("a").interact(inputs="hi", outputs=app).check(FnCheck(fn=is_right))])
    result = LoadTest(suite, requests=5, concurrency=1, slo="wrong<=20%").run_sync(verbose=False)
    assert max(asked) < min(checked)
    assert (result.passed, result.requests, result.failed_count, result.ttft_ms) == (True, 5, 1, None)


def test_assertions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = itertools.count()

    def app(prompt):
        time.sleep(0.02)
        yield "hel"
        yield "lo" if next(calls) % 10 else 1 / 0

    (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "cases": [case()]}))
    result = LoadTest("s.yaml", requests=20, concurrency=4, slo=["errors<=10%"]).run_sync(app, save=False)
    assert (result.errors_by_kind, result.ttft_ms["min"] >= 20) == ({"target error": 2}, True)
    testing.assert_stress_passed(result)
    testing.assert_stress_success_rate(result, 90)
    testing.assert_stress_p95_latency_below(result, 30_000)
    testing.assert_rps(result, 0.1)
    for assertion, limit, why in (
        (testing.assert_stress_success_rate, 0.95, "errors<=5% was missed: it is 10%"),
        (testing.assert_stress_p95_latency_below, 10, "p95<10ms was missed"),
        (testing.assert_rps, 1000, "rps>=1000 was missed"),
        (testing.assert_slo, "tps>1", "could not be measured"),
    ):
        with pytest.raises(AssertionError, match=why):
            assertion(result, limit)
    with pytest.raises(TypeError, match="keeps only some"):
        testing.assert_success_rate(result, 0.5)
    with pytest.raises(TypeError, match="not a load test"):
        testing.assert_rps(
            Suite("s", [Scenario("a").interact("a", "b").check(Equals(expected_value="b"))]).run_sync(save=False), 1
        )
    with pytest.raises(TypeError, match="did you mean `concurrency`"):
        LoadTest("s.yaml", concurency=1)
    with pytest.raises(ValueError, match="requests"):
        LoadTest("s.yaml", requests=0)


def test_its_page_has_charts_and_no_way_to_resume(akit, server, web, tab):
    server.script = in_turn("hello", "<img src=x onerror=window.ran=1>", failure(500))
    akit.scenario()
    run = stress(akit, "--stages", "20/s:0.5s", "40/s:0.5s")
    tab.goto(f"/runs/{run['id']}")
    for title in ("Measures", "Latency against load", "Timeline", "Distributions"):
        tab.get_by_role("heading", name=title).wait_for()
    assert tab.locator("svg.lines path").count() >= 6
    assert tab.get_by_role("button", name="Retry the errors").count() == 0
    costs = web.request("GET", f"/api/compare?a={run['id']}&b={run['id']}").json()["costs"][0]
    assert (costs["trials"], costs["total_usd"]) == (run["requests"], pytest.approx(run["cost_usd"]))


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--slo p95<2", "needs `ms` or `s`"),
        ("--slo p95", "it needs quotes"),
        ("--slo p95>2s", "write `<`"),
        ("--slo erors<1%", "did you mean `errors`"),
        ("--slo errors<1", "needs a share"),
        ("--stages 10", "not a stage"),
        ("--stages 1:1s -n 5", "leave out the number of requests"),
        ("--arrival poisson", "need a rate; give one"),
        ("-d 0", "--duration takes more than 0"),
        ("-c 10001", "--concurrency takes at most 10,000"),
        ("-d 3 --ramp-up 5", "would never end"),
        ("--rate 100 -n 10 --ramp-up 600", "would never end in 10 requests"),
        ("-m a -m b", "one target"),
    ],
)
def test_refusals(akit, server, flags, why):
    assert why in akit("stress", akit.scenario(), *flags.split(), status=2).stderr
    assert not server.calls


def test_a_bad_objective_in_a_file_is_found_by_its_line(akit):
    akit.write("s.yaml", "name: s\nstress:\n  slo:\n    - p95<2\ncases:\n  - " + json.dumps(case()))
    result = akit("validate", "s.yaml", status=1)
    assert "s.yaml:4" in result.stdout + result.stderr


timings = st.lists(st.floats(0.01, 1e7), min_size=1, max_size=200)


@given(timings, timings, st.sampled_from([50, 90, 95, 99, 99.9]))
def test_histograms_merge_exactly_and_err_by_a_thousandth(first, second, percent):
    merged, whole = Histogram.of(first), Histogram.of(first + second)
    merged.add(Histogram.of(second))
    assert (merged.buckets, merged.least, merged.most) == (whole.buckets, whole.least, whole.most)
    true = sorted(first + second)[math.ceil(round(whole.count * percent / 100, 9)) - 1]
    assert true * (1 - 1e-12) <= merged.percentile(percent) <= true * 1.00101


@pytest.mark.parametrize(("percent", "count"), [(50, 20), (95, 200), (99, 1000)])
def test_a_percentiles_interval_covers_the_truth(percent, count):
    chance, true = random.Random(1), -math.log(1 - percent / 100)
    intervals = [Histogram.of([chance.expovariate(1) for _ in range(count)]).interval(percent) for _ in range(300)]
    assert sum(low <= true <= high for low, high in intervals) >= 0.93 * 300


@given(st.text("pt9501.<>=%sm/:_,erors ", max_size=12))
def test_whatever_is_typed_is_read_or_refused(text):
    with contextlib.suppress(ValueError):
        assert stage_in(text).seconds > 0
    with contextlib.suppress(ValueError):
        found = objectives_in(text)
        assert list(map(str, objectives_in(",".join(map(str, found))))) == list(map(str, found))


def test_a_budget_bounds_the_load_on_a_target_with_a_price(akit):
    akit.write("app.py", "def answer(prompt): return prompt")
    command = ["stress", akit.scenario(target="app:answer", model=None), "--budget", 1, "-c", 1, "-n", 100, "--json"]
    assert "pricing" in akit(*command, status=2).stderr
    akit.write("assaykit.yaml", {"pricing": {"function:app:answer": {"call": 0.25}}})
    assert json.loads(akit(*command, status=1).stdout)["requests"] == 4


def test_generators_share_one_schedule():
    stage = Stage(concurrency=9, rate=10, seconds=4, ramp_s=2)
    alone = list(arrivals(stage, Share(), poisson=False))
    assert sorted(at for place in range(3) for at in arrivals(stage, Share(place, 3), poisson=False)) == alone
    assert (len(alone), sum(at < 1 for at in alone), sum(at >= 3 for at in alone)) == (30, 3, 10)
    uneven = [list(arrivals(Stage(concurrency=3, rate=1, requests=8), Share(place, 2), False)) for place in (0, 1)]
    assert uneven == [[0, 2, 3, 5, 6], [1, 4, 7]]  # the first has two of the three places
    assert list(arrivals(stage, Share(9, 10), poisson=True)) == []
    random.seed(1)
    times = list(arrivals(Stage(concurrency=1, rate=100, requests=5000), Share(), poisson=True))
    assert times[-1] == pytest.approx(50, rel=0.05)
    assert sum(b - a > 0.01 for a, b in itertools.pairwise(times)) == pytest.approx(5000 / math.e, rel=0.06)


def test_a_moment_that_is_being_drawn_never_changes():
    load = Load(Shape(stages=(), objectives=()))
    load.note(0, Moment(answered=1))
    drawn = load.timeline[0]
    load.note(0, Moment(answered=1))
    assert (drawn.answered, load.timeline[0].answered) == (1, 2)


def test_a_long_timeline_stays_short():
    load = Load(Shape(stages=(), objectives=()))
    for tick in range(0, 40_000, 4):
        load.note(tick / 4, Moment(answered=1, latency=Histogram.of([tick + 1])))
    assert len(load.timeline) <= 480
    assert sum(moment.answered for moment in load.timeline) == sum(m.latency.count for m in load.timeline) == 10_000
