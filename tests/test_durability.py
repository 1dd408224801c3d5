"""Crashes, interrupts and a failing store lose nothing."""

import contextlib
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from scripted import Server, grade
from stored import opened
from workspace import JUDGED, case, numbered, wait_until


def answer_first(server, count):
    server.script = lambda call: call.prompt if int(call.prompt.split()[1]) < count else server.hang()


def answer_all(server, delay=0):
    server.script = lambda call: time.sleep(delay) or (grade(1) if call.is_judge else call.prompt)


@contextlib.contextmanager
def running(akit, *arguments, **options):
    with akit.start("run", *arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def locked(akit):
    with contextlib.closing(sqlite3.connect(akit.store, isolation_level=None, timeout=20)) as connection:
        connection.execute("begin exclusive")
        yield


def test_kill_then_resume_repeats_only_calls_in_flight(akit, server):
    answer_first(server, 30)
    with running(akit, akit.scenario(*numbered(60)), "-c", 4, "-m", "chosen"):
        wait_until(lambda: len(server.calls) == 34)
        time.sleep(1)
    answer_all(server)
    run = akit.run("--resume", "latest")
    assert [trial["case"] for trial in run["trials"]] == [f"c{index}" for index in range(60)]
    assert sorted(prompt for prompt, times in Counter(server.prompts).items() if times > 1) == [
        f"hello {n}" for n in range(30, 34)
    ]
    assert (run["passed"], {call.body["model"] for call in server.calls}) == (True, {"chosen"})


def test_an_answer_that_awaits_its_judge_is_not_paid_for_twice(akit, server):
    server.script = lambda call: (server.hang() if "Slow" in call.prompt else grade(1)) if call.is_judge else "hello"
    with running(akit, akit.scenario(case(expected=[JUDGED, JUDGED | {"rubric": "Slow."}]))):
        wait_until(lambda: len(server.calls) == 3)
        time.sleep(1)
    answer_all(server)
    run = akit.run("--resume", "latest")
    assert (run["passed"], run["calls"], len(server.calls)) == (True, 3, 4)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_says_how_to_resume(akit, server, stop):
    answer_first(server, 5)
    with running(akit, akit.scenario(*numbered(10)), "-c", 2, "--export", "junit") as process:
        wait_until(lambda: len(server.calls) == 7)
        process.send_signal(stop)
        stdout, stderr = process.communicate(timeout=20)  # the calls in flight would hang for 60 s
    run = akit.show()
    assert (process.returncode, run["status"], run["counts"]["pass"], run["passed"]) == (130, "interrupted", 5, False)
    assert f"akit run --resume {run['id']}" in stdout
    assert "Traceback" not in stderr
    assert "did not finish" in akit.everything_kept("artemis-exports")


@pytest.mark.parametrize(
    "change",
    [
        {"cases": [case("c0", "hello, edited"), case("c1", "hello 1")]},
        {"cases": numbered(2, {"type": "exact", "value": "x"})},
        {"cases": numbered(2)[::-1]},
        {"cases": numbered(3)},
        {"temperature": 1},
        {"model": "gpt-4o"},
    ],
)
def test_resume_refuses_a_changed_suite(akit, server, change):
    akit.run(akit.scenario(*numbered(2)), "--budget", 1e-9, "-c", 1)
    akit.scenario(*change.get("cases", numbered(2)), **{key: value for key, value in change.items() if key != "cases"})
    assert "have changed" in akit.refusal("--resume", "latest")
    assert len(server.calls) == 1


def test_resume_allows_what_does_not_change_the_trials(akit, server):
    akit.write("ci.yaml", {"model": "gpt-4o"})
    akit.run(akit.scenario(*numbered(2), model=None), "--budget", 1e-9, "-c", 1, "--config", "ci.yaml")
    akit.scenario(*numbered(2), model=None, description="Reworded.")
    assert "keeps its own --model" in akit.refusal("--resume", "latest", "-m", "other")
    assert "endpoint has changed" in akit.refusal(
        "--resume", "latest", env={"OPENAI_BASE_URL": "http://localhost:1/v1"}
    )
    with Server() as restarted:
        assert akit.run("--resume", "latest", "--budget", 1, env={"OPENAI_BASE_URL": restarted.url})["passed"]
    assert [call.body["model"] for call in restarted.calls] == ["gpt-4o"]


def test_a_mended_function_may_resume_only_if_it_never_gave_a_verdict(akit, server):
    akit.write("mine.py", "def f(answer):\n    return 1 / 0\n")
    akit.run(akit.scenario(*numbered(2, {"type": "custom", "evaluator": "mine:f"})))
    akit.write("mine.py", "def f(answer):\n    return 1 / int(answer[-1])\n")
    assert akit.run("--retry-errors", "latest")["counts"]["pass"] == 1
    akit.write("mine.py", "def f(answer):\n    return answer == 'hello 0'\n")
    assert "custom check" in akit.refusal("--retry-errors", "latest")
    assert len(server.calls) == 2


def test_a_store_deleted_in_mid_run_is_recovered(akit, server):
    answer_all(server, delay=0.05)
    with running(akit, akit.scenario(*numbered(60)), "-c", 1) as process:
        wait_until(lambda: len(server.calls) > 10)
        shutil.rmtree(akit.store.parent)
        _, stderr = process.communicate(timeout=30)
    assert (process.returncode, "was deleted" in stderr) == (1, True)
    next(akit.store.parent.glob("*.recovered-*")).rename(akit.store)
    answer_all(server)
    assert akit.run("--resume", "latest")["counts"]["pass"] == len(server.calls) == 60


def test_a_live_run_cannot_be_resumed_twice(akit, server):
    answer_first(server, 0)
    with running(akit, akit.scenario(*numbered(1))):
        wait_until(lambda: server.calls)
        assert "another process" in akit.refusal("--resume", "latest")
    assert len(server.calls) == 1


def test_several_processes_share_a_new_store(akit, server):
    file = akit.scenario(*numbered(100))
    processes = [akit.start("run", file, "--ci") for _ in range(6)]
    outputs = [process.communicate()[0] for process in processes]
    ids = {output.split("ARTEMISKIT_RUN_ID=")[1].split()[0] for output in outputs}
    assert [akit.show(each)["counts"]["pass"] for each in ids] == [100] * 6


def test_a_brief_lock_is_waited_out(akit, server):
    answer_all(server, delay=0.02)
    with running(akit, akit.scenario(*numbered(60)), "-c", 1) as process:
        wait_until(lambda: server.calls)
        with locked(akit):
            wait_until(lambda: list(akit.store.parent.glob("unsaved-*")))
        assert process.wait(30) == 0
    assert akit.show()["counts"]["pass"] == len(server.calls) == 60
    assert not list(akit.store.parent.glob("unsaved-*"))


def test_a_lasting_lock_stops_the_run_and_loses_nothing(akit, server):
    answer_all(server, delay=0.1)
    with running(akit, akit.scenario(*numbered(200)), "-c", 1) as process:
        wait_until(lambda: server.calls)
        with locked(akit):
            assert "locked" in akit.refusal("suite.yaml")
            _, stderr = process.communicate(timeout=60)
    assert (process.returncode, "are safe in" in stderr, len(server.calls) < 200) == (1, True, True)
    answer_all(server)
    assert akit.run("--resume", "latest")["calls"] == len(server.calls) == 200


def test_a_full_disk_stops_the_run_and_loses_nothing(akit, server):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    server.script = lambda _: time.sleep(0.02) or "hello " * 500
    result = akit("run", akit.scenario(*numbered(300)), "-c", 2, status=1, preexec_fn=limit_file_size)
    assert "disk is full" in result.stderr
    assert "akit run --resume" in result.stderr
    answer_all(server)
    assert akit.run("--resume", "latest")["counts"]["pass"] == len(server.calls) == 300


@pytest.mark.parametrize(
    "damage", [lambda data: b"not a database" * 99, lambda data: data[:4096] + b"\xff" * (len(data) - 4096)]
)
def test_a_damaged_store_is_left_alone(akit, server, damage):
    akit.run(akit.scenario())
    damaged = damage(akit.store.read_bytes())
    akit.store.write_bytes(damaged)
    assert "is damaged" in akit.refusal("suite.yaml")
    assert "is damaged" in akit("show", status=2).stderr
    assert (akit.store.read_bytes(), len(server.calls)) == (damaged, 1)


def test_a_newer_store_is_refused(akit):
    akit.run(akit.scenario())
    with contextlib.closing(sqlite3.connect(akit.store)) as connection:
        connection.execute("pragma user_version = 999")
    assert "newer assaykit" in akit.refusal("suite.yaml")


@pytest.mark.parametrize("dump", sorted(Path(__file__).with_name("stores").glob("*.sql")), ids=lambda dump: dump.stem)
def test_every_released_format_opens_whole(akit, dump):
    akit.store.parent.mkdir()
    with contextlib.closing(sqlite3.connect(akit.store)) as connection:
        connection.executescript(dump.read_text())
    run = akit.show()
    assert [(trial["case"], trial["status"]) for trial in run["trials"]] == [
        ("a", "pass"),
        ("b", "fail"),
        ("c", "error"),
    ]
    first = run["trials"][0]
    assert (first["output"], first["reasoning"], first["verdicts"][0]["parts"][1]["score"]) == ("hello", "hm", 0.9)
    assert (run["cost_usd"], first["expected"][0]["operator"]) == (0.00225, "and")
    entry = json.loads(akit("history", "-s", "suite", "--json").stdout)[0]
    assert (entry["id"], entry["counts"]) == (run["id"], {"pass": 1, "fail": 1, "error": 1, "skip": 0})
    if dump.stem != "format-1":
        assert "v1 (current)" in akit("skills", "history", "jam", status=0).stdout
        with opened(akit.store.parent) as store:
            (baseline,), (label,) = store.baselines("default"), store.labels()
            assert (baseline.tag, label.note, store.comparison(run["id"]).a.run_ids) == (
                "v1",
                "a note",
                (baseline.run_id,),
            )
    if dump.stem not in ("format-1", "format-2"):
        (entry,) = json.loads(akit("history", "-s", "chat (load)", "--json").stdout)
        load = akit.show(entry["id"])
        assert (load["requests"], load["errors_by_kind"], load["wrong_rate"]) == (8, {"HTTP 500": 1}, 3 / 7)
        assert (load["latency_ms"]["max"] > 0, len(load["stages"]), len(load["timeline"]) > 0) == (True, 2, True)


def test_a_run_records_its_commit_and_the_store_ignores_itself(akit):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=akit.folder, check=True, capture_output=True, text=True).stdout.strip()

    akit.scenario()
    git("init", "-b", "trunk")
    git("remote", "add", "origin", "https://me:hunter2@example.com/repo.git")
    git("add", ".")
    git("commit", "-m", "first")
    recorded = {
        "commit": git("rev-parse", "HEAD"),
        "branch": "trunk",
        "dirty": False,
        "remote": "https://example.com/repo.git",
    }
    assert akit.run("suite.yaml")["git"] == recorded
    assert git("status", "--porcelain") == ""
    assert akit.run(akit.scenario(description="Edited."))["git"]["dirty"]


def test_naming_a_run(akit):
    assert "no runs" in akit("show", status=2).stderr
    first, second = (akit.run(akit.scenario())["id"] for _ in range(2))
    assert (akit.show(first[:8])["id"], akit.show()["id"]) == (first, second)
    assert "no run `%`" in akit("show", "%", status=2).stderr
