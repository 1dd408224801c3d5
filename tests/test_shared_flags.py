"""The flags of `akit run` on the other commands that make a run."""

import json

import pytest
import victims
from scripted import COST_OF_A_CALL, failure
from test_rag import shop  # noqa: F401
from test_skill_runs import honest, saying, write_skill

from assaykit.cli.main import dispatch
from assaykit.cli.run_flags import OF_A_BASELINE


def made(akit, *arguments, status):
    return json.loads(akit(*arguments, "--json", status=status).stdout)


@pytest.mark.parametrize("command", ["run", "redteam", "scan rag", "skills run", "stress", "rescore"])
def test_a_command_has_each_gate_and_redaction_or_says_why_not(command, capsys):
    with pytest.raises(SystemExit):
        dispatch([*command.split(), "--help"])
    listed = capsys.readouterr().out.split()
    for flag in {*OF_A_BASELINE, "--redact", "--redact-patterns", "--dry-run", "--repeat", "--cache"} - set(listed):
        assert command in ("stress", "rescore")
        assert dispatch([*command.split(), flag]) == 2
        said = capsys.readouterr().err
        assert "--help" not in said
        assert "did you mean" not in said


def test_a_rag_scan_asks_its_baselines_questions_again(shop, server):  # noqa: F811
    scan = "scan", "rag", "docs", "--judge", "gpt-4o-mini", "--target"
    assert "there is no rag-testset.yaml" in shop(*scan, "bots:good", "--baseline", status=2).stderr
    assert "--baseline does not apply" in shop(*scan[:-1], "--baseline", status=2).stderr
    assert server.calls == []
    shop(*scan, "bots:good", "--questions", 1, "--kinds", "double", status=0)
    first = made(shop, *scan, "bots:good", "--questions", 3, "--kinds", "simple", "conversational", status=0)
    shop("baseline", "set", "latest", status=0)
    shop("baseline", "export", "base.json", status=0)
    server.calls.clear()

    again = made(shop, *scan, "bots:good", "--baseline", status=0)
    assert [trial["case"] for trial in again["trials"]] == [trial["case"] for trial in first["trials"]]
    assert again["kind"] == "rag"
    worse = made(shop, *scan, "bots:forgetful", "--baseline-file", "base.json", "--min-pass-rate", 0.1, status=1)
    assert [text.partition(" by ")[0] for text in worse["objections"]] == ["the pass rate of rag scan fell"]
    other = shop(*scan, "bots:good", "--baseline", "--save-suite", "rag-testset.yaml", status=2)
    assert "no case of the baseline is in rag-testset.yaml" in other.stderr
    assert server.calls == server.judge_calls


def test_a_rag_scan_tests_nothing_but_what_was_named_against_its_baseline(shop):  # noqa: F811
    scan = "scan", "rag", "docs", "--judge", "gpt-4o-mini", "--kinds", "simple"
    for name, size in ("large", 3), ("small", 1):
        shop(*scan, "--target", "bots:good", "--questions", size, "--name", name, status=0)
        shop("baseline", "set", "latest", status=0)
    again = made(shop, *scan, "--target", "bots:good", "--name", "small", "--baseline", status=0)
    assert [trial["suite"] for trial in again["trials"]] == ["small"]
    assert "for `rag scan`" in shop(*scan, "--target", "bots:good", "--baseline", status=2).stderr
    assert "its own `target`" in shop(*scan, "-m", "gpt-4o", "--name", "small", "--baseline", status=2).stderr


def test_a_known_failure_of_a_skill_is_held_to_the_configs_threshold(akit, server):
    def run(word, *flags):
        write_skill(akit, [{"id": 1, "prompt": "Hi", "assertions": assertions}], instructions=f"Say the word {word}.")
        return akit("skills", "run", "jam", "-m", "gpt-4o-mini", *flags).returncode

    server.script = honest
    assertions = [{"text": "Says tea", "weight": 99}, {"text": "Says jam", "weight": 1}]
    run("jam")
    akit("baseline", "set", "latest", status=0)
    assert run("honey", "--only-regressions") == 0
    akit.write("assaykit.yaml", {"ci": {"regressionThreshold": 0}})
    assert [run(word, "--only-regressions") for word in ("jam", "honey")] == [0, 1]


def test_a_skill_is_held_to_a_baseline_file(akit, server):
    def run(word, *flags, status):
        write_skill(akit, cases, instructions=f"End with the word {word}.")
        return akit("skills", "run", "jam", "-m", "gpt-4o-mini", *flags, status=status).stdout

    server.script = honest
    cases = [saying("marmalade", "tea"), saying("toast", id=2), saying("jam", id=3)]
    run("marmaladejam", status=1)
    akit("baseline", "set", "latest", status=0)
    akit("baseline", "export", "base.json", status=0)
    gate = "--baseline-file", "base.json", "--only-regressions"
    assert "1 failure excused" in run("marmaladejam", *gate, status=0)
    assert "did not change" in run("jam", *gate, status=1)  # the known failure has lost its last assertion
    assert "jam / 3 [skill]  pass → fail, broken on reruns" in run("marmalade", *gate, "--confirm", 1, status=1)


def test_a_redacted_skill_run_keeps_no_personal_data_and_promises_no_resuming(akit, server):
    server.script = honest
    cases = [saying("ann@example.com", name="To bob@example.com", prompt="I am cy@example.com")]
    write_skill(akit, cases, instructions="Write to dee@example.com.")
    run = "skills", "run", "jam", "-m", "gpt-4o-mini", "--redact"
    assert "[REDACTED]" in akit(*run, "--export", "markdown", status=1).stdout
    assert "cy@example.com" in server.calls[0].prompt
    assert "@example.com" not in akit.everything_kept("artemis-exports")
    for fault in failure(400), failure(401):
        server.script = lambda _, fault=fault: fault
        assert "--resume" not in (said := akit(*run, status=1).stdout)
    assert "cannot be continued" in said


def test_confirming_a_scans_changes_does_not_count_its_writing_twice(akit, server):
    scan = "redteam", "-m", "gpt-4o-mini", "--description", "A shop.", "--mutations", "written", "--max-attacks", 2
    server.script = gullible = victims.model()
    akit(*scan, status=1)
    akit("baseline", "set", "latest", status=0)
    server.script = lambda call: gullible(call) if "response_format" in call.body else victims.REFUSAL
    notes = made(akit, *scan, "--confirm", 1, "--threshold", 0, status=None)["notes"]
    assert [note for note in notes if "2 reruns" in note and note.endswith(f"${4 * COST_OF_A_CALL:g}")], notes
