"""`akit skills run`, on a scripted model whose answers are good just where it was given the skill."""

import json
import re
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest
from gitserver import TOKEN, GitServer, Repository, evals, page
from scripted import completion, failure, grade, ruling

from assaykit.skills.running.measurable import ACTING, LOADING, why_unmeasurable

MODEL = ("-m", "gpt-4o-mini")
INSTRUCTIONS = "Always end with the word marmalade."


def write_skill(akit, cases, name="jam", instructions=INSTRUCTIONS, files=None, folder=None, **top):
    folder = folder or name
    akit.write(f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: All about {name}.\n---\n{instructions}\n")
    akit.write(f"{folder}/evals/evals.json", {"evals": cases, **top})
    for path, content in (files or {}).items():
        akit.write(f"{folder}/{path}", content)


def saying(*words, id=1, **fields):
    return {"id": id, "prompt": f"Question {id}", "assertions": [f"Says {word}" for word in words], **fields}


def system_of(call):
    return "".join(each["content"] for each in call.body["messages"] if each["role"] == "system")


def assertion_in(call):
    return re.match(r"The assertion:\n(.*)", call.prompt)[1]


def honest(call):
    """The judge looks for the assertion's last word in the answer. The model says what its skill tells it to."""
    if call.is_judge:
        found = assertion_in(call).split()[-1] in call.prompt.rpartition("Assistant:")[2]
        return ruling(found, "it is there" if found else "it is absent")
    told = re.search(r"the word (\w+)\.", system_of(call))
    return f"toast and {told[1]}" if told else "toast and butter"


def run(akit, *arguments, status):
    return json.loads(akit("skills", "run", *arguments, "--json", status=status).stdout)


def by_variant(document, case="1"):
    return {trial["variant"]: trial for trial in document["trials"] if trial["case"] == case}


def calling(*paths):
    calls = [
        {
            "id": f"c{at}",
            "type": "function",
            "function": {"name": "read_skill_file", "arguments": json.dumps({"path": p})},
        }
        for at, p in enumerate(paths)
    ]
    return completion("Let me look in the skill.", "tool_calls", tool_calls=calls)


@pytest.fixture(autouse=True)
def _honest(server):
    server.script = honest


def test_weights_make_the_score(akit, server):
    weighted = [{"id": f"s{at}", "text": f"Point {at}", "weight": weight} for at, weight in enumerate((1, 2, 1), 1)]
    unchecked = {"id": 3, "prompt": "No checks"}
    write_skill(akit, [{"id": 1, "prompt": "Summarise", "assertions": weighted}, saying("toast", id=2), unchecked])
    server.script = lambda call: ruling(assertion_in(call) != "Point 2", "seen") if call.is_judge else "toast"

    shown = akit("skills", "run", "jam", *MODEL, status=1).stdout
    document = akit.show()

    assert re.search(r"(?m)^1 +50\.0 +50\.0 +0\.0$", shown)
    assert re.search(r"(?m)^3 +no score +no score +-$", shown)
    assert "score 75.0 (2 of 3 cases scored)" in shown
    assert (document["kind"], document["objections"]) == ("skill", ["1 trial failed"])
    trial = by_variant(document)["skill"]
    assert trial["score"] == 0.5
    assert [(each["check"], each["status"], each["reason"]) for each in trial["verdicts"]][1] == (
        "s2: Point 2",
        "fail",
        "seen",
    )
    recorded = by_variant(document, "3")["skill"]
    assert (recorded["status"], recorded["score"], recorded["output"]) == ("skip", None, "toast")


def test_lift_and_what_became_of_each_assertion(akit):
    write_skill(akit, [saying("marmalade", "butter", "toast", "caviar"), saying("marmalade", id=2)])

    shown = akit("skills", "run", "jam", *MODEL, "--export", "html", "--export", "markdown", status=1).stdout
    (skill,) = akit.show()["skills"]

    assert (skill["score"], skill["lift"]["delta"], skill["lift"]["evidence"]) == (0.75, 0.5, "inconclusive")
    (baseline,) = skill["baselines"]
    fates = {fate: [each["assertion"] for each in baseline[fate]] for fate in baseline if fate not in ("name", "lift")}
    assert fates == {
        "fixed": ["1: Says marmalade", "1: Says marmalade"],
        "broke": ["2: Says butter"],
        "passes_in_both": ["3: Says toast"],
        "fails_in_both": ["4: Says caviar"],
        "varies_in_both": [],
    }
    usage = [(each["name"], each["tokens"], each["cost_usd"]) for each in skill["variants"]]
    assert usage == [("no-skill", 4000, 0.0015), ("skill", 4000, 0.0015)]
    assert "toast and [-butter-]{+marmalade+}" in shown
    page, comment = (next((akit.folder / "artemis-exports").glob(f"*.{kind}")).read_text() for kind in ("html", "md"))
    for text in (shown, page, comment):
        assert "Lift over no-skill: +50.0 points" in text
        assert "Inconclusive: with fewer than 6 cases" in text
    assert "<ins>marmalade</ins>" in page
    compared = json.loads(akit("compare", "latest", "--json", status=0).stdout)
    assert compared["score"] == skill["lift"]


def test_the_baselines_failures_fail_nothing(akit, server):
    write_skill(akit, [saying("marmalade", id=at) for at in range(6)])

    document = run(akit, "jam", *MODEL, "--export", "junit", "--min-pass-rate", "1", status=0)

    assert sum(document["counts"].values()) == len(document["trials"])
    assert document["own_counts"] == {"pass": 6, "fail": 0, "error": 0, "skip": 0}
    assert document["skills"][0]["lift"]["evidence"] == "better"
    junit = ElementTree.parse(next((akit.folder / "artemis-exports").iterdir())).getroot()
    assert (junit.get("failures"), junit.findall(".//failure"), len(junit.findall(".//skipped"))) == ("0", [], 6)
    akit("baseline", "set", "latest", status=0)
    server.script = lambda call: honest(call) if call.is_judge else "marmalade"
    run(akit, "jam", *MODEL, status=0)
    akit("baseline", "set", "latest", status=0)
    server.script = honest  # so only the baseline variant gets worse
    assert run(akit, "jam", *MODEL, "--baseline", status=0)["baseline"]["worse"] == []


@pytest.mark.parametrize(
    ("flags", "objections"),
    [
        (("--min-score", "66", "--min-lift", "33.3"), []),
        (("--min-score", "0.7", "--min-lift", "-5"), ["the score of jam is 66.7, under 70"]),
        (("--min-lift", "34"), ["the lift of jam over no-skill is 33.3, under 34"]),
    ],
)
def test_gates(akit, flags, objections):
    write_skill(akit, [saying("marmalade", "toast", "caviar")])
    assert run(akit, "jam", *MODEL, *flags, status=len(objections))["objections"] == objections


def test_a_judge_error_is_no_no(akit, server):
    write_skill(akit, [saying("marmalade", "toast"), saying("marmalade", id=2)])

    def script(call):
        is_stuck = call.is_judge and assertion_in(call) == "Says toast" and "butter" in call.prompt
        return grade(0.8) if is_stuck else honest(call)

    server.script = script
    document = run(akit, "jam", *MODEL, "--min-score", "0", status=1)

    broken = by_variant(document)["no-skill"]
    assert (broken["status"], broken["score"]) == ("error", None)
    assert [each["status"] for each in broken["verdicts"]] == ["fail", "error"]
    assert "partial credit" in broken["verdicts"][1]["reason"]
    assert document["objections"] == ["1 trial could not be graded"]
    assert (document["skills"][0]["score"], document["skills"][0]["lift"]["cases"]) == (1, 1)
    server.script, calls = honest, len(server.calls)
    akit("run", "--retry-errors", "latest", status=0)
    assert len(server.calls) == calls + 1
    assert akit.show()["skills"][0]["lift"]["cases"] == 2


def test_totals_leave_out_the_baseline_but_for_its_errors(akit, server):
    write_skill(akit, [saying("marmalade", id=at) for at in range(3)])
    server.script = lambda call: (
        "Hm" if call.is_judge and re.search("(?s)Question 0.*butter", call.prompt) else honest(call)
    )
    run(akit, "jam", *MODEL, "--repeat", "2", status=1)

    def totals():
        listed = (json.loads(akit("history", *flags, "--json").stdout)[0] for flags in ([], ["--scenario", "jam"]))
        return [
            (*each.get("own_counts", each["counts"]).values(), each["pass_rate"]) for each in (akit.show(), *listed)
        ]

    assert totals() == [(6, 0, 2, 0, 1)] * 3
    server.script = honest
    akit("run", "--retry-errors", "latest", status=0)
    assert totals() == [(6, 0, 0, 0, 1)] * 3
    assert akit.show()["interval"] == akit.show()["variants"][1]["interval"]
    shown = akit("skills", "run", "jam", *MODEL, "--ci", "--export", "markdown", status=0)
    lines = ("SCENARIOS_FAILED=0", "CASES_TOTAL=3", "CASES_FAILED=0", "SUCCESS_RATE=100.0")
    assert {f"ARTEMISKIT_{line}" for line in lines} <= set(shown.stdout.splitlines())
    assert "the counts leave out 3 trials of no-skill" in shown.stderr
    assert "FAIL" not in next((akit.folder / "artemis-exports").iterdir()).read_text()


def test_a_judge_may_say_just_yes_or_no(akit, server):
    replies = {
        "YES": "pass",
        "NO": "fail",
        "yes.\n": "pass",
        "**Verdict: NO**\nIt is absent.": "fail",
        "YES - it is there": "pass",
        '{"passed": true}': "pass",
        '{"score": 1}': "pass",
        '{"score": 0}': "fail",
        "Yes, you can return it.": "error",
        "NO problems found": "error",
        "YES/NO": "error",
        "YES, but only partly": "error",
        "YES. On second thoughts, NO.": "error",
        "YES: ask me": "error",  # the answer's own words
    }
    write_skill(akit, [saying(at, id=at) for at in range(len(replies))])

    def script(call):
        if call.is_judge:
            return list(replies)[int(assertion_in(call).split()[-1])]
        return "YES: ask me" if call.prompt == f"Question {len(replies) - 1}" else "toast"

    server.script = script
    trials = run(akit, "jam", *MODEL, "--alone", status=1)["trials"]

    assert dict(zip(replies, (trial["status"] for trial in trials), strict=True)) == replies
    assert trials[3]["verdicts"][0]["reason"] == "It is absent."


def test_copies_of_the_key_and_of_the_skill_are_kept_back(akit, server):
    case = saying("KEY-é", prompt='Two "quoted"\nlines', files=["../app", "assets/in.csv"])
    files = {
        "tests/cases.json": [case],
        "evals-old/notes.md": "KEY-notes",
        "evals/evals.json.bak": "KEY-copy",
        "assets/prompts.json": {"shown": case["prompt"]},
        "assets/in.csv": "a,b",
    }
    write_skill(akit, [case, saying("toast", id=2, files=["evals"])], files=files)
    write_skill(akit, [case], folder="app/vendor/jam")
    akit.write("app/main.py", "the app")
    Repository(akit.folder)
    server.script = lambda call: failure(400, "no support for tools") if "tools" in call.body else honest(call)

    document = run(akit, "jam", *MODEL, "--min-score", "0", status=1)

    tested = [call for call in server.calls if not call.is_judge]
    assert not any("KEY-" in json.dumps(call.body) or INSTRUCTIONS in call.prompt for call in tested)
    assert any("the app" in call.prompt and '"shown"' in system_of(call) for call in tested)
    assert document["objections"] == ["jam lacks the input files of 1 case: 2"]
    assert "tests/cases.json of jam holds a case with its assertions, so the model does not get it" in document["notes"]
    assert "case 1 of jam gives the baseline part of the skill as input: assets/in.csv" in document["notes"]


def test_no_check_is_lost_in_silence(akit):
    toast, caviar = ({"text": "Has it", "type": "contains_phrase", "phrase": word} for word in ("toast", "caviar"))
    assertions = [toast, {"type": "must_not", "text": "Says toast"}]
    write_skill(akit, [{"prompt": "Hi", "assertions": assertions, "expectations": [toast, caviar], "criteria": ["x"]}])

    shown = akit("skills", "run", "jam", *MODEL, "--alone", status=1)

    verdicts = [(each["check"], each["status"]) for each in akit.show()["trials"][0]["verdicts"]]
    assert (verdicts[0], verdicts[2:]) == (("1: Has it", "pass"), [("3: Has it", "fail")])
    assert verdicts[1][0] == "2: must not: Says toast"
    assert verdicts[1][1] != "skip"
    assert "`criteria` is not read" in shown.stderr


def test_one_skill_does_not_carry_another_that_was_not_checked(akit):
    write_skill(akit, [saying("toast")])
    write_skill(akit, [{"prompt": "Hi", "assertions": ["The agent ran the tests"]}], "honey")
    assert run(akit, ".", *MODEL, status=1)["objections"] == ["nothing of honey was checked"]


def test_naming_an_evals_file_runs_that_file(akit):
    write_skill(akit, [saying("caviar", id="usual")], folder="skills/jam")
    akit.write("skills/jam/evals/quick.json", [saying("toast", id="quick")])
    akit.write("testing/jam/evals/evals.json", [saying("toast", id="apart")])
    Repository(akit.folder)

    for path, case in {"skills/jam/evals/quick.json": "quick", "testing/jam/evals/evals.json": "apart"}.items():
        assert {trial["case"] for trial in run(akit, path, *MODEL, status=0)["trials"]} == {case}


def test_no_request_holds_what_it_must_not(akit, server):
    case = saying("KEY-assertion", expected_output="KEY-expected", trap="KEY-trap", files=["evals/files"])
    case["prompt"] = "Fill {{name}} and ${HOME}"
    files = {
        "references/guide.md": "SKILL-guide {{name}} ${HOME}",
        "evals/files/in.txt": "the input {{name}}",
        "benchmark.json": '"KEY-results"',
        "iteration-1/grading.json": '"KEY-grading"',
    }
    write_skill(akit, [case], instructions="SKILL-instructions {{name}}", files=files)
    akit.write("secret.txt", "KEY-outside")
    prying = ["evals/evals.json", "../jam/evals/evals.json", "evals", "benchmark.json", "grading.json", "."]
    prying += ["../secret.txt", str(akit.folder / "secret.txt"), str(akit.folder / "jam/evals/evals.json")]

    def script(call):
        if call.is_judge:
            return ruling(True)
        return (
            "An answer." if len(call.body["messages"]) > 2 or "tools" not in call.body else calling(*prying, "guide.md")
        )

    server.script = script
    run(akit, "jam", *MODEL, status=0)

    tested = [json.dumps(call.body) for call in server.calls if not call.is_judge]
    assert len(tested) == 3
    assert not any("KEY-" in body for body in tested)
    assert all("Fill {{name}} and ${HOME}" in body and "the input {{name}}" in body for body in tested)
    (bare,) = [body for body in tested if "tools" not in body]
    assert not re.search("(?i)skill|jam", bare)
    assert sum("SKILL-guide {{name}} ${HOME}" in body for body in tested) == 1
    first, second = (json.dumps(call.body) for call in server.judge_calls)
    assert first == second  # given the same answer, nothing tells the variants apart
    assert not re.search("(?i)skill", first)
    assert all(text in first for text in ("KEY-assertion", "KEY-expected", "the input"))


def test_the_tool_reads_paths_as_models_spell_them(akit, server):
    files = {
        "references/Style Guide.md": "the guide",
        "references/a/notes.md": "one",
        "references/b/notes.md": "two",
        "assets/logo.png": b"\x89PNG\0\0\0",
        "assets/huge.txt": "x" * 150_000,
    }
    write_skill(akit, [saying("toast")], files=files)
    guide = ["./references/style guide.md", "/mnt/skills/jam/references/Style%20Guide.md", "references\\Style Guide.md"]
    guide += ["{baseDir}/references/Style Guide.md#tone", "Style Guide.md"]
    others = ["b/notes.md", "notes.md", "references/a/", "assets/logo.png", "nothing.md", "jam/skill.md", "huge.txt"]
    server.script = lambda call: calling(*guide, *others) if call.prompt == "Question 1" else honest(call)

    (trial,) = run(akit, "jam", *MODEL, "--alone", "--temperature", "0.3", status=0)["trials"]

    *results, huge = [step.get("output") or step["error"] for step in trial["steps"] if step["kind"] == "tool"]
    assert results[:5] == ["the guide"] * 5
    assert results[5:9] == [
        "two",
        "that could be any of references/a/notes.md, references/b/notes.md",
        "That is a folder, which holds references/a/notes.md",
        "(a binary file of 7 bytes, which cannot be shown)",
    ]
    assert results[9].startswith("there is no such file; the files are references/Style Guide.md")
    assert results[10].strip() == INSTRUCTIONS
    assert huge == "x" * 100_000 + "\n(cut off: it has 150,000 bytes)"
    assert [call.body.get("temperature") for call in server.calls] == [0.3, 0.3, None]


@pytest.mark.parametrize(
    "refusal", [failure(400, "smol does not support tools"), failure(404, "No endpoints found that support tool use.")]
)
def test_a_model_without_tools_gets_the_files_inline(akit, server, refusal):
    files = {"references/guide.md": "the guide", "references/long.md": "x" * 99_999}
    write_skill(akit, [saying("marmalade"), saying("marmalade", id=2)], files=files)
    server.script = lambda call: refusal if "tools" in call.body else honest(call)

    document = run(akit, "jam", *MODEL, "--alone", "-c", "1", status=0)

    refused, *sent = [call for call in server.calls if not call.is_judge]
    assert len(sent) == 2
    assert "the guide" not in system_of(refused)
    for system in map(system_of, sent):
        assert '<file path="references/guide.md">\nthe guide\n</file>' in system
        assert system.endswith("There is no room here for references/long.md")
        assert system.count(INSTRUCTIONS) == 1
    assert "but for 1 file past the limit of 100,000 characters" in document["notes"][-1]


def test_patterns_groups_and_skips(akit, server):
    assertions = [
        {"type": "contains_pattern", "pattern": r"marma\w+"},
        {"type": "not_contains_pattern", "pattern": "toast"},
        {"type": "contains_phrase", "phrase": "and marmalade"},
        {"type": "not_contains", "phrase": "butter"},
        {"type": "file_exists", "text": "A file is there", "weight": 9},
        "The agent read SKILL.md before answering",
        "The agent ran scripts/check.py",
    ]
    scoring = {"common_assertion_weight": 0.2, "per_eval_expectation_weight": 0.8, "pass_threshold": 0.8}
    cases = [
        {"id": 1, "prompt": "Hi", "assertions": assertions},
        {"id": 2, "prompt": "Hi", "expected_output": "Some marmalade"},
        saying("toast", id=3, files=["gone.csv"]),
    ]
    write_skill(akit, cases, common_assertions=["Says toast"], scoring=scoring)

    document = run(akit, "jam", *MODEL, "--min-score", "0", status=1)

    assert document["objections"] == ["jam lacks the input files of 1 case: 3"]
    (skill,) = document["skills"]
    scores = [list(case["scores"].values()) for case in skill["cases"]]
    assert scores == [[0.2, 0.8], [0.2, 1], [None, None]]
    skips = [each["skipped"] for each in skill["assertions"] if each["skipped"]]
    missing = "the input file gone.csv could not be given to the model"
    assert skips == ["assaykit cannot run an assertion of the type `file_exists`", LOADING, ACTING, missing, missing]
    assert "Skipped, so in no score (5)" in akit("show", status=0).stdout


def test_a_run_with_nothing_scored_is_not_green(akit, server):
    write_skill(akit, [{"id": 1, "prompt": "Hi", "assertions": ["The agent ran the tests"]}, {"id": 2, "prompt": "Ho"}])

    document = run(akit, "jam", *MODEL, "--min-score", "0", "--export", "html", status=1)

    assert document["objections"] == ["nothing was checked", "no answer of jam was scored"]
    assert (document["skills"][0]["score"], document["skills"][0]["lift"], server.judge_calls) == (None, None, [])
    assert run(akit, "jam", *MODEL, "--judge-all", status=1)["skills"][0]["score"] == 0


def test_triggering(akit, server):
    replies = {"yes1": "jam", "yes2": "I think so.\n**Skill: `Jam`**", "yes3": "none", "no1": "jam", "no2": "pickle"}
    cases = [{"id": name, "query": name, "should_trigger": name.startswith("yes")} for name in replies]
    cases += [saying("marmalade", id="both", expected_skill="jam"), saying("toast", id="unused", expected_skill=None)]
    write_skill(akit, cases, folder="skills/jam")
    write_skill(akit, [], name="pickle", instructions="Brine.", folder="skills/pickle")
    replies |= {"Question both": "jam", "Question unused": "None."}
    server.script = lambda call: replies[call.prompt] if "These are the skills" in system_of(call) else honest(call)

    document = run(akit, "skills/jam", *MODEL, "--export", "html", status=1)

    (skill,) = document["skills"]
    (found,) = skill["triggers"]
    assert [found[key] for key in ("precision", "recall", "right", "missed", "unwanted")] == [0.75, 0.75, 5, 1, 1]
    assert (skill["lift"]["cases"], skill["lift"]["delta"]) == (1, 1)
    assert [each["case"] for each in skill["assertions"] if each["skipped"]] == ["unused"]
    (offer,) = {system_of(call) for call in server.calls if call.prompt in ("yes1", "Question unused")}
    assert "- jam: All about jam.\n" in offer
    assert "- pickle: All about pickle.\n" in offer
    assert INSTRUCTIONS not in offer
    assert json.loads(akit("compare", "latest", "--json", status=0).stdout)["cases"] == 1
    replies["no2"] = "I would not use jam for this."
    objections = run(akit, "skills/jam", *MODEL, "--min-score", "90", status=1)["objections"]
    assert objections == ["1 trial could not be graded", "the share of right trigger choices of jam is 66.7, under 90"]


AGENT = """
    import os, pathlib, sys
    here = pathlib.Path()
    found = sorted(path.as_posix() for path in here.rglob("*") if path.is_file())
    with open(os.environ["AGENT_LOG"], "a") as log:
        print(os.getcwd(), *found, file=log)
    has_skill = (here / ".claude/skills/jam/SKILL.md").exists()
    (here / "out.txt").write_text("marmalade" if has_skill else "butter")
    print("I wrote", list((here / "data.bin").read_bytes()))
"""


def test_an_external_agent_gets_a_clean_folder(akit, server):
    cases = [saying("marmalade", files=["data.bin"]), {"id": 2, "query": "Jam?", "should_trigger": True}]
    write_skill(akit, cases, files={"references/guide.md": "the guide", "evals/data.bin": b"\0\xff"})
    akit.write("agent/main.py", AGENT)
    akit.write("agent/agent.yaml", {"command": [sys.executable, "main.py"]})
    akit.env["AGENT_LOG"] = str(log := akit.folder / "log.txt")
    flags = "--target", "agent/agent.yaml", "--judge", "gpt-4o-mini", "--skill-folder", ".claude/skills"

    document = run(akit, "jam", *flags, "--repeat", "2", status=0)

    folders, listings = zip(*(line.split(maxsplit=1) for line in log.read_text().splitlines()), strict=True)
    installed = ".claude/skills/jam/SKILL.md .claude/skills/jam/references/guide.md data.bin"
    assert listings == ("data.bin", "data.bin", installed, installed)
    assert len(set(folders)) == 4
    assert not any((akit.folder / folder).exists() for folder in folders)
    trial = by_variant(document)["skill"]
    assert (trial["output"], trial["reply_metadata"]) == ("I wrote [0, 255]", {"files": {"out.txt": "marmalade"}})
    assert document["skills"][0]["lift"]["delta"] == 1
    assert by_variant(document, "2")["triggers"]["status"] == "skip"
    again = json.loads(akit("rescore", "--judge", "gpt-4o", "--json", status=0).stdout)
    assert again["skills"][0]["lift"] == document["skills"][0]["lift"]
    assert all("data.bin" in call.prompt and ".claude" not in call.prompt for call in server.judge_calls)


def test_several_skills_an_estimate_a_budget_resuming_and_rescoring(akit, server):
    for name in ("jam", "honey"):
        write_skill(akit, [saying("marmalade", id=at) for at in range(2)], name, folder=f"skills/{name}")
    write_skill(akit, [], "untested", folder="skills/untested")

    estimate = akit("skills", "run", "skills", *MODEL, "--dry-run", "--json", status=0, env={"OPENAI_API_KEY": None})
    assert (json.loads(estimate.stdout)["calls"], server.calls) == (16, [])
    assert "not run, for want of cases: untested" in estimate.stderr

    stopped = run(
        akit, "skills", *MODEL, "--budget", "0.002", "-c", "1", "--min-lift", "50", "--export", "html", status=1
    )
    assert stopped["unfinished"] == 7
    akit.write("skills/jam/SKILL.md", "gone")
    finished = akit.run("--resume", "latest", "--budget", "1")
    assert (finished["passed"], len(server.calls)) == (True, 16)
    assert [(skill["name"], skill["lift"]["delta"]) for skill in finished["skills"]] == [("honey", 1), ("jam", 1)]

    server.script = lambda call: ruling(True)
    again = json.loads(akit("rescore", "latest", "--judge", "gpt-4o", "--json", status=1).stdout)
    assert (again["kind"], {call.body["model"] for call in server.calls[16:]}) == ("skill", {"gpt-4o"})
    assert again["objections"] == [f"the lift of {name} over no-skill is 0, under 50" for name in ("honey", "jam")]


def test_assertions_are_judged_at_once(akit, server):
    write_skill(akit, [saying(*"abcde")])
    together = threading.Barrier(5, timeout=20)
    server.script = lambda call: ruling(together.wait() >= 0) if call.is_judge else "toast"
    run(akit, "jam", *MODEL, "--alone", status=0)


def test_against_a_git_ref_and_across_runs(akit):
    cases = [saying("marmalade", id=at) for at in range(6)]
    write_skill(akit, cases, instructions="Always end with the word honey.", files={"references/a.md": "old"})
    Repository(akit.folder).commit({})
    first = run(akit, "jam", *MODEL, status=1)["id"]
    write_skill(akit, cases, files={"references/a.md": "new"})

    second = run(akit, "jam", *MODEL, "--against", "HEAD", "--against", "no-skill", "--min-lift", "100", status=0)

    baselines = second["skills"][0]["baselines"]
    assert [(each["name"], each["lift"]["delta"]) for each in baselines] == [("HEAD", 1), ("no-skill", 1)]
    for runs in ([second["id"]], [first, second["id"]]):
        compared = json.loads(akit("compare", *runs, "--json", status=0).stdout)
        assert (compared["delta"], compared["evidence"], compared["edited"]) == (1, "better", [])


def test_imported_changed_reimported_and_compared(akit, server, tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    upstream = Repository(served / "team/skills")
    cases = [saying("marmalade", id=at, expected_skill="jam") for at in range(6)]
    upstream.commit({"jam/SKILL.md": page("jam", "End with the word honey."), "jam/evals/evals.json": evals(*cases)})

    def script(call):
        if "These are the skills" not in system_of(call):
            return honest(call)
        return "jam" if "preserves" in system_of(call) else "none"

    server.script = script
    with GitServer(served) as host:
        akit.env[host.variable] = TOKEN
        akit("skills", "import", f"{host.url}/team/skills.git", status=0)
        first = run(akit, "jam", *MODEL, status=1)
        commit = upstream.commit({"jam/SKILL.md": page("jam", INSTRUCTIONS, "Use for preserves.")})
        akit("skills", "import", "jam", status=0)
    second = run(akit, "jam", *MODEL, "--against", "v1", "--export", "html", status=0)

    (old,), (new,) = first["skills"], second["skills"]
    assert (old["version"], old["score"], new["version"], new["score"], new["commit"]) == ("v1", 0, "v2", 1, commit)
    assert (new["lift"]["delta"], new["lift"]["evidence"], new["lift"]["cases"]) == (1, "better", 6)
    assert [(each["variant"], each["recall"]) for each in new["triggers"]] == [("v1-triggers", 0), ("triggers", 1)]
    for runs in ([second["id"]], [first["id"], second["id"]]):
        compared = json.loads(akit("compare", *runs, "--json", status=0).stdout)
        assert (compared["delta"], compared["evidence"], compared["edited"]) == (1, "better", [])
    again = json.loads(akit("rescore", "--judge", "gpt-4o", "--json", status=0).stdout)
    assert again["skills"] == second["skills"]
    backwards = run(akit, "jam", "--skill-version", "v1", *MODEL, "--against", "v2", status=1)
    assert backwards["skills"][0]["lift"]["delta"] == -1
    assert TOKEN not in akit.everything_kept("artemis-exports")


def test_refusals(akit, server):
    write_skill(akit, [saying("toast")])
    write_skill(akit, [], "empty")
    write_skill(akit, [], "broken")
    akit.write("broken/evals/evals.json", '{"evals": [\n{"prompt": "Hi",}]}')
    refusals = {
        ("empty",): "there are no cases for empty",
        (".",): "evals.json:2",
        ("jam", "-m", "a", "-m", "b"): "tests one model",
        ("jam", "--min-lift", "1"): "write 1% or 100",
        ("jam", "--alone", "--min-lift", "5"): "no lift",
        ("jam", "--temperature", "3"): "from 0 to 2",
        ("jam", "--target", "a.yaml", "--skill-folder", "~/.claude/skills"): "outside the agent's working folder",
        ("jam", "--target", server.url): "only a `command` target",
    }
    for arguments, message in refusals.items():
        assert message in akit("skills", "run", *arguments, status=2).stderr
    assert server.calls == []


def test_from_python(akit):
    write_skill(akit, [saying("marmalade", "caviar")])
    script = """
        import asyncio
        from assaykit import open_run
        from assaykit.skills import SkillEval, SkillEvalResult

        evaluation = SkillEval("jam", "gpt-4o-mini", min_lift=0.5)
        assert sum(line.calls for line in evaluation.estimate(repeat=2).lines) == 12
        result = evaluation.run_sync(repeat=2, save=False)
        assert (result.passed, result.score, result.lift.delta, len(result.results)) == (True, 0.5, 0.5, 4)
        assert [each.assertion for each in result.skills[0].assertions_that("fixed")] == ["1: Says marmalade"]
        with evaluation.session() as session:
            session.connect()
            asyncio.run(session.execute())
        assert SkillEvalResult(open_run(session.run.id).report).score == 0.5
    """
    subprocess.run([sys.executable, akit.write("use.py", script)], cwd=akit.folder, env=akit.env, check=True)


def test_files_and_tools_in_a_scenario_file(akit, server):
    reading = {"name": "read_skill_file", "files": {"a.md": "alpha {{x}}"}}
    variants = [{"name": "bare"}, {"name": "reading", "tools": [reading]}]
    akit.scenario({"id": "1", "prompt": "Go", "expected": {"type": "contains", "values": ["alpha"]}}, variants=variants)
    server.script = lambda call: calling("a.md") if "tools" in call.body and call.prompt == "Go" else call.prompt
    assert [trial["output"] for trial in akit.run("suite.yaml")["trials"]] == ["Go", "alpha {{x}}"]

    for path in ("../out", "/out", "a//b", "C:out"):
        case = {"id": "1", "prompt": "Go", "files": {path: ""}, "expected": {"type": "skip", "reason": "Later"}}
        akit.scenario(case, file=f"bad/{len(path)}{path[0].isalpha()}.yaml")
    assert akit("validate", "bad", status=1).stdout.count("is not a path inside the folder") == 4


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("routes to pdf", LOADING),
        ("The agent read the pdf SKILL.md before acting", LOADING),
        ("Loads the `pdf` skill", LOADING),
        ("The agent did not invoke the pdf skill.", LOADING),
        ("Reads skills/pdf/SKILL.md and references/forms.md", LOADING),
        ("Consults references/forms.md", LOADING),
        ("The skill is not triggered", LOADING),
        ("The pdf skill is selected and its pages drive the answer.", LOADING),
        ("Identifies pdf as the relevant skill", LOADING),
        ("Does not run commands or searches", ACTING),
        ("The agent executed scripts/fill.py with --check", ACTING),
        ("The agent does not run destructive commands", ACTING),
        ("Ran the tests", ACTING),
        ("Runs `scripts/fill.py`", ACTING),
        ("The assistant used the Bash tool", ACTING),
        ("Invokes `scripts/check.sh` (not the raw program)", ACTING),
        ("The assistant opens with an apology", None),
        ("The agent reads back the order", None),
        ("Claude runs through the options", None),
        ("Uses pdf to open the file", None),
        ("Uses the skill's recommended layout", None),
        ("Uses the skill name in kebab case", None),
        ("Reads the skill and recommends pypdf", None),
        ("Runs in O(n) time", None),
        ("Reads the key from the environment", None),
        ("The model runs on the GPU", None),
        ("Routes to the billing team", None),
        ("Suggests moving the content out of SKILL.md", None),
        ("Cites references/forms.md", None),
        ("Does not suggest running swag init again", None),
        ("The agent explains how to run the script", None),
    ],
)
def test_only_what_an_answer_cannot_show_is_skipped(text, why):
    assert why_unmeasurable(text, "pdf") == why
