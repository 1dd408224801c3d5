"""`akit compare`, baselines and the gate."""

import json
from xml.etree import ElementTree

import pytest
from calling import MODEL, loopback  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy.stats import binomtest
from scripted import COST_OF_A_CALL, failure
from workspace import case, numbered

from assaykit import AssayError, Contains, Scenario, Suite, compare
from assaykit.core.sheet import Column, Sheet, Standing
from assaykit.reports.diff import word_diff
from assaykit.stats.pairing import groups_of


def answering(server, wrong=(), broken=()):
    """The cases with these numbers fail, or get no answer."""

    def script(call):
        number = int(call.prompt.split()[-1])
        return failure(400) if number in broken else f"Well, {'goodbye' if number in wrong else 'hello'} to you."

    server.script = script


@pytest.fixture
def run(akit, server):
    def run(*arguments, wrong=(), broken=()):
        answering(server, wrong, broken)
        return akit.run(*(arguments or ["suite.yaml"]))

    akit.scenario(*numbered(20))
    return run


def compared(akit, *arguments):
    result = akit("compare", *arguments, "--json")
    document = json.loads(result.stdout)
    assert result.returncode == (0 if document["passed"] else 1)
    return document


def test_a_real_drop_is_told_from_noise(akit, run):
    first, noisy, worse = run(wrong=[0])["id"], run(wrong=[1, 2, 3])["id"], run(wrong=range(1, 11))["id"]

    found = compared(akit, first, worse)
    assert (found["delta"], found["evidence"], found["regression"]) == (pytest.approx(-0.45), "worse", True)
    assert found["p_value"] == pytest.approx(binomtest(1, 11).pvalue)
    assert found["interval"][0] < -0.45 < found["interval"][1] < 0
    assert (found["worse"], found["better"]) == ([f"c{number}" for number in range(1, 11)], ["c0"])

    text = akit("compare", first, noisy, status=1).stdout
    assert "Well, [-hello-]{+goodbye+} to you." in text
    assert "Inconclusive" in text
    assert "the smallest change that would usually be detected" in text
    assert "fell by 10.0 points, beyond the threshold of 5" in text
    assert "not significant" in akit("compare", first, noisy, "--significant", status=0).stdout
    assert compared(akit, first, worse, "--significant")["regression"]
    assert compared(akit, worse, first)["evidence"] == "better"


def test_repeats_give_evidence_of_a_drop_that_breaks_no_case(akit, server):
    akit.scenario(*numbered(8))
    for failures in (0, 1):
        server.calls.clear()
        server.script = lambda call, most=failures: "no" if server.prompts.count(call.prompt) <= most else "hello"
        ids = [*([akit.show()["id"]] if failures else []), akit.run("suite.yaml", "--repeat", 5, "-c", 1)["id"]]
    found = compared(akit, *ids, "--significant")
    assert (found["delta"], found["p_value"], found["regression"]) == pytest.approx((-0.2, 2 / 2**8, True))


def test_the_threshold_is_exact(akit, run):
    before, after = run()["id"], run(wrong=[0])["id"]
    assert not compared(akit, before, after)["regression"]
    assert compared(akit, before, after, "--threshold", "0")["regression"]
    assert compared(akit, before, after, "--threshold", "4.99%")["regression"]


def test_a_suite_too_small_for_evidence_gets_the_plain_threshold(akit, run):
    akit.scenario(*numbered(3))
    before, after = (run("suite.yaml", "--repeat", 10, wrong=wrong)["id"] for wrong in ([], range(3)))
    assert "no change can be significant" in akit("compare", before, after, "--significant", status=1).stdout


def test_cases_that_cannot_be_paired_stand_apart_and_settings_are_compared(akit, run):
    akit.scenario(*numbered(5), system_prompt="Be kind.")
    before = run()["id"]
    kept = numbered(4)
    kept[1]["expected"] = {"type": "contains", "values": ["you"]}
    akit.scenario(*kept, case("new", "hello 9"), system_prompt="Be brief.", temperature=0.5)
    found = compared(akit, before, run("suite.yaml", "-m", "gpt-4o", broken=[2])["id"])

    assert [found[kind] for kind in ("edited", "errored", "added", "removed")] == [["c1"], ["c2"], ["new"], ["c4"]]
    assert (found["cases"], found["delta"], found["regression"], found["passed"]) == (2, 0, False, False)
    assert {each["name"]: (each["before"], each["after"]) for each in found["settings"]} == {
        "target.model": ("gpt-4o-mini", "gpt-4o"),
        "systemPrompt": ("Be kind.", "Be brief."),
        "temperature": (None, "0.5"),
    }
    assert found["b"]["cost_usd"] > found["a"]["cost_usd"] == pytest.approx(COST_OF_A_CALL)
    assert compared(akit, before, "latest", "--include-edited")["cases"] == 3


def test_a_drop_cannot_hide(akit, run):
    akit.scenario(*numbered(10))
    akit.scenario(*numbered(200)[10:], file="large.yaml")
    before = run("suite.yaml", "large.yaml")["id"]
    assert compared(akit, before, run("suite.yaml", "large.yaml", wrong=[0])["id"])["regression"], "in a large run"
    akit.scenario(*numbered(200))
    assert compared(akit, before, run(wrong=[0])["id"])["regression"], "behind new passes"
    akit.scenario(*[each | {"prompt": "and " + each["prompt"]} for each in numbered(10)])
    assert compared(akit, before, run(wrong=range(8))["id"], "--significant")["regression"], "behind an edit"
    akit.scenario(*numbered(10), name="renamed")
    assert "nothing was compared" in akit("compare", before, run()["id"], status=1).stdout


def test_variants_of_one_run(akit, server):
    server.script = lambda call: call.prompt
    variants = [{"name": "warm", "variables": {"word": "hello"}}, {"name": "cold", "variables": {"word": "go"}}]
    akit.run(akit.scenario(*[case(f"c{number}", "{{word}}") for number in range(8)], variants=variants))
    found = compared(akit, "latest")
    assert (found["delta"], found["evidence"], found["edited"]) == (-1, "worse", [])
    assert compared(akit, "latest@cold", "latest@warm")["delta"] == 1
    assert "did you mean `warm`" in akit("compare", "latest@worm", "latest@cold", status=2).stderr

    akit("baseline", "set", "latest@warm", status=0)
    gates = akit.run("suite.yaml", "--baseline", "--confirm", 1)["baseline"]
    assert {gate["variant"]: gate["regression"] for gate in gates["gates"]} == {"warm": False, "cold": True}
    assert {change["confirmed"] for change in gates["changes"]} == {"broken"}


def test_baselines_are_set_listed_and_removed(akit, run):
    assert json.loads(akit("baseline", "list", "--json", status=0).stdout) == []
    first = run(wrong=[0])["id"]
    akit("baseline", "set", first[:6], "-t", "v1", status=0)
    for arguments in ([first], ["suite", "-s"], ["-s", "suite"]):
        found = json.loads(akit("baseline", "get", *arguments, "--json", status=0).stdout)
        assert (found["runId"], found["tag"], found["metrics"]["successRate"]) == (first, "v1", 0.95)
    akit("baseline", "get", "other", status=1)

    run("suite.yaml", "-c", 1, "--budget", COST_OF_A_CALL)
    assert "did not finish" in akit("baseline", "set", "latest", status=2).stderr
    run(broken=range(20))
    assert "graded nothing" in akit("baseline", "set", "latest", status=2).stderr
    akit("baseline", "remove", first, answers="n\n", status=1)
    assert "--yes" in akit("baseline", "remove", first, status=2).stderr
    assert first in akit("baseline", "list", status=0).stdout
    akit("baseline", "remove", "suite", "-s", "-f", status=0)
    assert "No baseline" in akit("baseline", "list", status=0).stdout


def test_a_missing_baseline_is_an_error_before_any_call_but_only_a_notice_for_the_config(akit, server, run):
    assert "no baseline is set for `suite`" in akit.refusal("--baseline", "suite.yaml")
    assert server.calls == []
    akit.write("assaykit.yaml", "ci: {regressionThreshold: 0.1}")
    answering(server)
    assert "has no baseline for `suite` yet" in akit("run", "suite.yaml", status=0).stderr
    akit("baseline", "set", "latest", status=0)
    assert "`other`" in akit.refusal("suite.yaml", akit.scenario(file="other.yaml"), "--only-regressions")

    excused = "suite.yaml", "--min-pass-rate", 0.5
    assert run(*excused, wrong=range(2))["passed"]
    assert not run(*excused, wrong=range(3))["passed"]
    assert not akit.show()["passed"]
    akit.write("assaykit.yaml", "ci: {failOnRegression: false}")
    assert "failOnRegression" in run(*excused, wrong=range(3))["notes"][-1]
    assert not run(*excused, "--baseline", wrong=range(3))["passed"]


def test_the_configs_strategies(akit, run):
    good, bad = run()["id"], run(wrong=range(5))["id"]
    akit("baseline", "set", bad, status=0)
    akit.write("assaykit.yaml", {"ci": {"baselineStrategy": "specific", "baselineRunId": good}})
    assert run(wrong=range(5))["baseline"]["regression"]
    akit.write("assaykit.yaml", {"ci": {"baselineStrategy": "tagged"}})
    assert "--tag" in akit.refusal("suite.yaml", "--baseline")
    akit("baseline", "set", bad, "--tag", "release", status=0)
    assert not run(wrong=range(5))["baseline"]["regression"]


def test_only_regressions_excuses_known_failures_and_nothing_else(akit, run):
    run(wrong=[0, 1])
    akit("baseline", "set", "latest", status=0)
    flags = "suite.yaml", "--only-regressions"
    assert not run("suite.yaml", "--baseline", wrong=[0, 1])["passed"]
    assert run(*flags, wrong=[0, 1])["passed"]
    assert run(*flags, wrong=[0, 2])["objections"] == ["1 failure is new since the baseline"]
    assert run(*flags, broken=[0])["objections"] == ["1 trial could not be graded"]


def test_a_case_that_once_flaked_is_not_excused_for_always_failing(akit, server):
    replies = iter(["no", *["hello"] * 9, *["no"] * 10])
    server.script = lambda call: next(replies)
    akit.run(akit.scenario(), "--repeat", 10)
    akit("baseline", "set", "latest", status=0)
    assert not akit.run("suite.yaml", "--repeat", 10, "--only-regressions", "--threshold", "100%")["passed"]


def test_confirm_reruns_only_the_flips_and_changes_no_figure(akit, server, run):
    run("suite.yaml", "--cache", wrong=[0])
    akit("baseline", "set", "latest", status=0)
    server.calls.clear()

    def script(call):
        is_first = server.prompts.count(call.prompt) == 1
        return "no" if call.prompt == "hello 1" or (call.prompt == "hello 2" and is_first) else "hello"

    server.script = script
    found = akit.run("suite.yaml", "--confirm", 3)
    labels = {change["case"]: change["confirmed"] for change in found["baseline"]["changes"]}
    assert labels == {"c0": "fixed", "c1": "broken", "c2": "flaky"}
    assert (len(server.calls), found["counts"]["fail"], found["calls"]) == (29, 2, 20)
    assert found["baseline"]["delta"] == pytest.approx(-0.05)
    assert akit.show()["id"] == found["id"]
    assert "pass → fail, flaky on reruns" in akit("show", status=0).stdout

    server.calls.clear()
    akit.run("suite.yaml", "--confirm", 3, "-c", 1, "--budget", 22 * COST_OF_A_CALL)
    assert len(server.calls) == 22


def test_a_committed_baseline_needs_no_store(akit, run):
    run(wrong=[0])
    akit("baseline", "set", "latest", status=0)
    akit("baseline", "export", status=0)
    (akit.folder / ".assaykit").rename(akit.folder / "gone")
    assert len((akit.folder / "baselines.json").read_text().splitlines()) == 24

    assert run("suite.yaml", "--baseline-file", "baselines.json", "--only-regressions", wrong=[0])["passed"]
    akit.write("assaykit.yaml", "ci: {baselineFile: baselines.json}")
    change = run(wrong=[0, 1, 2])["baseline"]["changes"][0]
    assert (change["before"]["output"], change["after"]["output"]) == ("Well, hello to you.", "Well, goodbye to you.")
    assert compared(akit, "baselines.json", "latest")["worse"] == compared(akit, "latest")["worse"] == ["c1", "c2"]

    assert "missing.json" in akit.refusal("suite.yaml", "--baseline-file", "missing.json")
    akit.write("baselines.json", "{\n<<<<<<< HEAD\n")
    assert "merge conflict (line 2); restore it, or delete it" in akit.refusal("suite.yaml")


def test_ci_formats_carry_the_regression(akit, server, run):
    run()
    akit("baseline", "set", "latest", status=0)
    answering(server, wrong=range(2))
    flags = "run", "suite.yaml", "--baseline", "--min-pass-rate", 0.5
    lines = akit(*flags, "--ci", "--export", "junit", status=1).stdout.splitlines()
    assert {"ARTEMISKIT_RESULT=FAIL", "ARTEMISKIT_REGRESSION=true", "ARTEMISKIT_DELTA_SUCCESS_RATE=-10.0"} < set(lines)
    (junit,) = (akit.folder / "artemis-exports").iterdir()
    assert "beyond the threshold" in ElementTree.parse(junit).find("*/error").get("message")
    baseline = json.loads(akit(*flags, "--summary", "json", status=1).stdout)["baseline"]
    assert (baseline["hasRegression"], baseline["delta"]["successRate"]) == (True, -0.1)


def test_ci_formats_do_not_deny_a_regression_that_could_not_be_measured(akit, server, run):
    run()
    akit("baseline", "set", "latest", status=0)
    answering(server, broken=range(20))
    lines = akit("run", "suite.yaml", "--baseline", "--ci", status=1).stdout.splitlines()
    assert {"ARTEMISKIT_BASELINE_COMPARED=false", "ARTEMISKIT_REGRESSION=unknown"} < set(lines)
    baseline = json.loads(akit("run", "suite.yaml", "--baseline", "--summary", "json", status=1).stdout)["baseline"]
    assert (baseline["compared"], baseline["hasRegression"]) == (False, None)


def test_markdown_fits_a_comment_and_holds_only_text(akit, server):
    hostile = "</details>\n```\n<img src=x> @someone | [a](b)\r# "
    akit.run(akit.scenario(*[case(f"<b>{number}|", "hello") for number in range(300)]))
    akit("baseline", "set", "latest", status=0)
    server.script = lambda call: hostile * 20
    found = akit.run("suite.yaml", "--baseline", "--export", "markdown")
    exported = (akit.folder / "artemis-exports" / f"{found['id']}.md").read_text()
    for text in (exported, akit("compare", "latest", "--markdown", status=1).stdout):
        page = MarkdownIt("commonmark").enable("table").render(text)
        assert len(text) < 65_536
        assert "is worse than the baseline" in page
        assert page.count("<details>") == page.count("</details>") > 0
        assert not any(tag in page for tag in ("<img", "<a ", "<b>"))
    assert "left out" in exported


def test_from_python(akit, server, monkeypatch):
    monkeypatch.chdir(akit.folder)
    scenarios = [Scenario(f"c{n}").interact(f"hello {n}").check(Contains(values=["hello"])) for n in range(10)]
    suite = Suite(name="mine", scenarios=scenarios)
    good, bad = suite.run_sync(MODEL), suite.run_sync(lambda text: "no", save=False)
    found = compare(good, bad)
    assert (bool(found), found.regression, found.delta, found.evidence, len(found.worse)) == (
        False,
        True,
        -1,
        "worse",
        10,
    )
    assert compare(good.run_id, good)
    with pytest.raises(AssayError, match="no baseline"):
        suite.run_sync(MODEL, baseline=True)
    akit("baseline", "set", good.run_id, status=0)
    gated = suite.run_sync(lambda text: text[:-1] * ("0" not in text), baseline=True, confirm=2, save=False)
    assert [(change.case, change.confirmed) for change in gated.comparison.details.changes] == [("c0", "broken")]


@given(*[st.text("ab 日本\n.", max_size=30)] * 2)
def test_a_diff_holds_both_texts(before, after):
    pieces = word_diff(before, after)
    assert "".join(text for operation, text in pieces if operation != "added") == before
    assert "".join(text for operation, text in pieces if operation != "removed") == after


def test_failures_cannot_pass_under_new_names(akit, run):
    other = akit.scenario(*numbered(3), file="other.yaml")
    before = run("suite.yaml", other)["id"]
    akit.scenario(*numbered(20), name="renamed")
    assert compared(akit, before, run("suite.yaml", other)["id"])["passed"]
    found = compared(akit, before, run("suite.yaml", other, wrong=range(3, 20))["id"])
    assert found["objections"] == ["renamed was not compared: no case was graded on both sides"]

    akit.scenario(*numbered(10), *[case(f"new{number}", f"hello {number}") for number in range(10, 20)])
    found = compared(akit, before, run(wrong=range(10, 20))["id"], "--significant")
    assert "cannot be paired, so the threshold decides" in found["objections"][0]


def test_a_variant_that_was_never_reached_is_unfinished(akit, run):
    flags = "suite.yaml", akit.scenario(*numbered(3), file="then.yaml"), "-m", "gpt-4o-mini", "-m", "gpt-4o", "-c", 1
    before = run(*flags)
    cost = sum(trial["cost_usd"] for trial in before["trials"] if trial["suite"] == "suite")
    after = run(*flags, "--budget", round(cost + COST_OF_A_CALL / 2, 8))
    assert {trial["variant"] for trial in after["trials"] if trial["suite"] == "then"} == {"openai:gpt-4o-mini"}
    assert "did not finish" in compared(akit, f"{before['id']}@gpt-4o", "latest@gpt-4o")["objections"][0]
    assert "did not finish" in akit("baseline", "set", "latest@gpt-4o", status=2).stderr


def test_errors_among_a_baselines_repeats_do_not_lower_the_bar(akit, server):
    akit.scenario(*numbered(4))

    def script(call):
        is_repeat = server.prompts.count(call.prompt) > 1
        return "no" if call.prompt == "hello 0" else failure(400) if is_repeat else "hello"

    server.script = script
    before = akit.run("suite.yaml", "--repeat", 5, "-c", 1)["id"]
    answering(server, wrong=[0, 1])
    (gate,) = compared(akit, before, akit.run("suite.yaml", "--repeat", 5)["id"])["gates"]
    assert (gate["before"], gate["after"], gate["regression"]) == (0.75, 0.5, True)


def test_a_case_that_is_now_skipped_is_listed():
    before, after = (
        {"s": Sheet(run, {"": Column({"a": Standing("", passed)})})} for run, passed in (("1", 1), ("2", 0))
    )
    assert [pair.kind for pair in groups_of(before, after, True)[0].pairs] == ["errored"]


def test_a_baseline_that_is_mended_is_not_held_to_itself(akit, server, run):
    first = run(broken=range(5))["id"]
    akit("baseline", "set", first, status=0)
    akit.write("assaykit.yaml", "ci: {regressionThreshold: 0.05}")
    answering(server, wrong=range(5))
    assert "not compared with itself" in akit("run", "--retry-errors", first, "--min-pass-rate", 0.5, status=0).stderr
    assert akit.show()["baseline"] is None


def test_slips_that_make_a_comparison_pass_are_named(akit, run):
    good, bad = run()["id"], run(wrong=range(9))["id"]
    assert compared(akit, good, bad)["notes"] == []
    assert f"run {good}, is the older" in akit("compare", bad, good, status=0).stdout
    akit("baseline", "set", bad, status=0)
    assert "are the same run" in compared(akit, "latest")["notes"][0]


def test_setting_a_baseline_never_quietly_turns_the_gate_off_or_does_nothing(akit, run):
    run()
    akit.write("assaykit.yaml", "ci: {baselineStrategy: tagged}")
    assert "needs a tag" in akit("baseline", "set", "latest", status=2).stderr
    akit.write("assaykit.yaml", "ci: {baselineFile: held.json}")
    assert "runs are held to held.json" in akit("baseline", "set", "latest", status=0).stderr


def test_a_redacted_run_takes_nothing_private_from_its_baseline(akit, server, place):
    cases = case("kept", "hello ada@example.com"), case("gone", "hello bob@example.com")
    akit.run(akit.scenario(*cases, system_prompt="Write to eve@example.com."))
    akit("baseline", "set", "latest", status=0)
    server.script = lambda call: "no"
    for prompt, changed in (("Write to eve@example.com.", []), ("Be brief.", ["systemPrompt"])):
        found = akit.run(akit.scenario(cases[0], system_prompt=prompt), "--baseline", "--redact")
        assert "example.com" not in json.dumps(found)
        assert found["baseline"]["changes"][0]["before"]["output"] == "hello [REDACTED]"
        assert [each["name"] for each in found["baseline"]["settings"]] == changed


def test_a_comparison_is_written_to_any_kind_of_file(akit, run):
    run(wrong=[0])
    akit("baseline", "set", "latest", status=0)
    found = run("suite.yaml", "--only-regressions", "--export", "markdown", wrong=[0])
    assert "1 failure excused" in (akit.folder / "artemis-exports" / f"{found['id']}.md").read_text()

    (akit.folder / "link.json").symlink_to("real.json")
    akit("compare", "latest", "--markdown", akit.folder / "step_summary_1", "--json", "link.json", status=0)
    assert "passed" in (akit.folder / "step_summary_1").read_text()
    assert json.loads((akit.folder / "real.json").read_text())["passed"]
    assert "cannot write" in akit("compare", "latest", "latest", "--html", ".", status=2).stderr
