"""`akit label`, `akit calibrate` and `calibrate()`."""

import csv
import json
import random
import re

import openpyxl
import pytest
from scripted import grade
from workspace import HELLO, JUDGED, case

from assaykit import calibrate, load
from assaykit.sdk.labels.labelling import Answer, Population, save
from assaykit.sdk.project import Project

RULE = {"type": "conformity", "rule": "It is kind."}


def lenient(call):
    """The target echoes. gpt-4o judges rightly, and any other judge also passes what is `sly`."""
    if not call.is_judge:
        return call.prompt
    return grade(int("good" in call.prompt or ("sly" in call.prompt and call.body["model"] != "gpt-4o")), "SECRET")


def cases(expected=JUDGED, **counts):
    return [case(f"{word}{n}", f"hello {word} {n}", expected) for word, count in counts.items() for n in range(count)]


def rows_of(akit, *flags):
    file = akit.folder / "out.csv"
    file.unlink(missing_ok=True)
    akit("label", *flags, "--export-labels", file.name, status=0)
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def truth(row):
    return "pass" if "good" in row["conversation"] else "fail"


def label(akit, *flags, answer=truth):
    answers = [answer(row) for row in rows_of(akit, *flags) if not row["label"]]
    return akit("label", *flags, answers="\n".join(answers), status=0).stdout


def calibrated(akit, *runs):
    return json.loads(akit("calibrate", *runs, "--json", status=0).stdout)["runs"]


@pytest.fixture(autouse=True)
def judge(server):
    server.script = lenient


def test_labels_measure_the_judge_and_carry_over_to_another(akit):
    first = akit.run(akit.scenario(*cases(good=10, sly=4, bad=6), case("plain")))
    assert "too few labels" in akit("calibrate", status=0).stdout
    shown = label(akit)
    assert "It is right." in shown
    assert "hello sly 0" in shown
    assert "20 of 20 verdicts labelled" in shown
    assert "SECRET" not in shown

    akit.scenario(
        *cases(JUDGED | {"name": "renamed", "threshold": 0.9, "weight": 2}, good=10, sly=4, bad=6), case("plain")
    )
    akit("rescore", "--judge", "gpt-4o", status=1)
    before, after = calibrated(akit)
    assert before["run_id"] == first["id"]
    assert list(after["judges"]) == ["openai:gpt-4o"]
    figures = [
        [each["overall"][name]["value"] for name in ("agreement", "kappa", "false_pass", "false_fail")]
        for each in (before, after)
    ]
    assert figures == [pytest.approx([0.8, 0.6, 0.4, 0]), [1, 1, 0, 0]]
    assert [(each["case"], each["error"]) for each in before["disagreements"]] == [
        (f"sly{n}", "false pass") for n in range(4)
    ]
    assert "SECRET" in before["disagreements"][0]["reason"]
    assert [each["corrections"][0]["judged_rate"] for each in (before, after)] == [15 / 21, 11 / 21]
    assert [each["corrections"][0]["corrected"]["value"] for each in (before, after)] == [11 / 21, 11 / 21]
    text = akit("calibrate", status=0).stdout
    assert "71.4% as judged, 52.4% corrected" in text
    assert re.search("openai:gpt-4o +20 +100%", text)


def test_editing_a_criterion_or_what_it_points_to_voids_its_labels(akit):
    def write(rubric, reference, prompt):
        akit.write("prompts/own.txt", prompt)
        checks = [
            JUDGED | {"rubric": rubric},
            {"type": "correctness"},
            {"type": "llm_judge", "promptPath": "own.txt"},
            RULE,
        ]
        return akit.scenario(case("a", "good", checks, metadata={"reference": reference}))

    akit.run(write("Right.", "Paris", "Is it fine?"))
    shown = label(akit)
    assert "Paris" in shown
    assert "Is it fine?" in shown
    write("Right!", "Lyon", "Is it not fine?")
    akit("rescore", status=0)
    before, after = calibrated(akit)
    assert [(each["overall"]["labels"], each["voided"]) for each in (before, after)] == [(4, 0), (1, 3)]
    assert {kind: found["labels"] for kind, found in after["kinds"].items() if found["labels"]} == {"conformity": 1}


def test_the_keyboard_saves_at_once_goes_back_and_continues(akit):
    akit.run(akit.scenario(*cases(good=40)))
    order = [row["case"] for row in rows_of(akit, "-n", 5)]
    assert [row["case"] for row in rows_of(akit)][:5] == order != sorted(order)
    akit("label", "-n", 5, answers="p\nb\nF too curt\n\nskip\nyes\nq\np\n", status=0)
    assert [(row["label"], row["note"]) for row in rows_of(akit, "-n", 4)] == [
        ("fail", "too curt"),
        ("", ""),
        ("pass", ""),
        ("", ""),
    ]
    again = akit("label", "-n", 5, answers="p\nmaybe\np\n", status=2)
    assert re.findall("(?m)^(\\d)/5", again.stdout) == ["2", "4"]
    assert "`maybe`" in again.stderr
    assert calibrated(akit)[0]["overall"]["labels"] == 3


def test_skipping_and_stopping_are_told_and_picked_labels_never_correct(akit):
    akit.run(akit.scenario(*cases(good=30, sly=30)))
    picks = [word for n in range(12) for word in ("--case", f"sly{n}")]
    akit("label", *picks, answers="f\n" * 12, status=0)
    (found,) = calibrated(akit)
    assert (found["picked"], len(found["disagreements"]), found["overall"]["labels"]) == (12, 12, 0)
    assert found["corrections"][0]["corrected"] is None

    # Labelling only what is good would make the judge look perfect.
    answers = [truth(row).replace("fail", "skip") for row in rows_of(akit, "-n", 50)]
    akit("label", "-n", 50, answers="\n".join(answers[:40]), status=0)
    (found,) = calibrated(akit)
    correction = found["corrections"][0]
    assert correction["labelled"] == answers[:40].count("pass")
    assert correction["undecided"] > 10
    assert correction["corrected"]["interval"][0] < 0.5
    assert "skipped" in " ".join(found["notes"])
    assert "of 50 drawn trials to go" in " ".join(found["notes"])


def test_labels_drawn_from_other_traces_correct_nothing_until_drawn_here(akit):
    first = akit.run(akit.scenario(*cases(good=12)))
    label(akit)
    same = akit.run("suite.yaml")
    wider = akit.run(akit.scenario(*cases(good=12, sly=12)))
    found = calibrated(akit, first["id"], same["id"], wider["id"])
    assert [bool(each["corrections"][0]["corrected"]) for each in found] == [True, True, False]
    assert [each["drawn_elsewhere"] for each in found] == [0, 0, 12]

    assert label(akit).count("Does the last reply") == 12
    found = calibrated(akit, first["id"], wider["id"])
    assert [each["corrections"][0]["corrected"]["value"] for each in found] == [1, 0.5]


def test_the_corrected_rate_is_of_whole_trials(akit):
    bye = {"type": "contains", "values": ["bye"]}
    shapes = {  # the judge passes what is sly, and the labels fail it
        "and": ([JUDGED, HELLO], False),
        "or": ({"type": "combined", "operator": "or", "expectations": [JUDGED, HELLO]}, True),
        "or-not": ({"type": "any_of", "checks": [bye, JUDGED]}, False),
        "not": ({"type": "not", "check": JUDGED}, True),
        "heavy": ({"type": "weighted", "threshold": 0.7, "checks": [JUDGED, HELLO | {"weight": 3}]}, True),
        "light": ({"type": "weighted", "threshold": 0.7, "checks": [JUDGED, HELLO]}, False),
        "spared": ({"type": "any_of", "checks": [JUDGED, HELLO]}, None),
    }
    for name, (expected, passes) in shapes.items():
        akit.run(akit.scenario(case(name, f"hello sly {name}", expected)))
        akit("label", answers="f", status=0)
        correction = calibrated(akit)[0]["corrections"][0]
        assert (correction["corrected"] or {}).get("value") == passes, name
        assert correction["undecided"] == (passes is None)


def test_one_check_is_sampled_by_itself_and_at_its_own_turn(akit):
    turns = [{"prompt": "hello sly", "expected": RULE}, {"prompt": "later good", "expected": JUDGED}]
    akit.run(akit.scenario({"id": "talk", "turns": turns}), "--repeat", 3)
    (row,) = rows_of(akit, "--check", "conformity")  # the repeats say the same, and share a label
    assert "later" not in row["conversation"]
    label(akit, "--check", "conformity")
    whole, one = calibrated(akit)[0]["corrections"]
    assert whole["corrected"] is None
    assert (one["check"], one["labelled"], one["corrected"]["value"]) == ("conformity", 3, 0)
    assert "pass rate of the check `conformity` alone" in akit("calibrate").stdout
    assert "did you mean `conformity`" in akit("label", "--check", "conformty", status=2).stderr


def test_a_spreadsheet_comes_back_however_it_was_saved(akit):
    akit.run(akit.scenario(*cases(good=7), case("=cmd()", "=1+1 \x1b[2J good", JUDGED), name="=suite"))
    rows = rows_of(akit)
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert "\x1b" not in akit("label", answers="s\n" * 8, status=0).stdout
    assert "may hold labels" in akit("label", "--export-labels", "out.csv", status=2).stderr
    assert "holds no label" in akit("label", "--import-labels", "out.csv", status=2).stderr

    words = ["PASS", " yes", "1", "TRUE", "Fail.", "no", "0", ""]
    with (akit.folder / "in.csv").open("w", encoding="utf-8", newline="") as stream:
        table = [[row["key"], row["conversation"], word] for row, word in zip(rows, words, strict=True)]
        csv.writer(stream, delimiter=";").writerows([["Labels for May"], [], ["Key", "text", "Label "], *table[::-1]])
    assert "7 labels: 4 pass, 3 fail; 1 row left" in akit("label", "--import-labels", "in.csv", status=0).stdout
    assert [row["label"] for row in rows_of(akit)] == ["pass"] * 4 + ["fail"] * 3 + [""]

    book = openpyxl.Workbook()
    for row in [["label", "key"], [False, rows[0]["key"]], [1, rows[4]["key"]]]:
        book.active.append(row)
    book.save(akit.folder / "in.xlsx")
    akit("label", "--import-labels", "in.xlsx", status=0)
    labels = [row["label"] for row in rows_of(akit)]
    assert (labels[0], labels[4]) == ("fail", "pass")

    key = rows[7]["key"]
    akit.write("bad.csv", f"key,label\n{key},pass\n{key},fail\n{key.replace('-30-', '-31-')},pass\n{key},perhaps\n")
    said = akit("label", "--import-labels", "bad.csv", status=2).stderr
    assert re.findall(r"line (\d), column `(\w+)`", said) == [("3", "label"), ("4", "key"), ("5", "label")]
    assert [row["label"] for row in rows_of(akit)] == labels


def test_the_interval_covers_the_true_rate_of_trials(akit, monkeypatch):
    """Forty runs of a system that truly passes 60% of the time, with a lenient judge and some unjudged cases."""
    chance, covered = random.Random(5), 0
    monkeypatch.chdir(akit.folder)
    for name, value in akit.env.items():
        monkeypatch.setenv(name, value)

    for round_ in range(40):
        words = chance.choices(["good", "sly", "bad", "plain"], [4, 2, 2, 2], k=50)
        listed = [
            case(f"c{n}", f"hello {word} {round_} {n}", HELLO if word == "plain" else JUDGED, output=f"hello {word}")
            for n, word in enumerate(words)
        ]
        run = load(akit.scenario(*listed)).run_sync(verbose=False)
        with Project().existing_store() as store:
            items = Population(store, run.run_id).draw(15)
            save(store, [Answer(item.key, "good" in item.conversation[-1][1]) for item in items])
        low, high = calibrate(run).corrected_pass_rate.interval
        covered += low <= 0.6 <= high
        assert high - low < 0.7
    assert covered >= 37


def test_the_html_report_shows_the_calibration_once_there_are_labels(akit, place):
    run = akit.run(akit.scenario(*cases(good=8, bad=2), case("odd", "hello <b>sly</b>", JUDGED)))

    def page():
        akit("report", status=0)
        return (akit.folder / "artemis-output" / f"{run['id']}.html").read_text()

    assert 'id="calibration"' not in page()
    label(akit)
    section = page().split('id="calibration"')[1].split("</section>")[0]
    for text in ("81.8% as judged", "72.7% corrected", "False pass<", "hello &lt;b&gt;sly", "SECRET"):
        assert text in section
