"""`akit report` and the exports that are data."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import COST_OF_A_CALL, failure, grade
from workspace import HELLO, JUDGED, case

from assaykit.reports.html.charts import histogram, time_label
from assaykit.reports.spreadsheet import cell, write_csv
from assaykit.reports.units import dollars


def suffixes(akit, folder):
    return sorted(file.suffix for file in (akit.folder / folder).iterdir())


def rows_of(akit):
    (file,) = akit.folder.glob("artemis-output/*.csv")
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_each_format_is_written_where_it_is_asked_for(akit):
    run = akit.run(akit.scenario(), "--export", "both", "--export", "csv", "-o", "plain")
    assert suffixes(akit, "artemis-exports") == [".csv", ".html", ".json"]
    assert suffixes(akit, "plain") == [".json"]
    assert akit("report", status=0).stdout == f"wrote artemis-output/{run['id']}.html\n"
    akit("report", run["id"][:6], "-o", "all", *(f"-f{name}" for name in ("both", "jsonl", "markdown", "junit")))
    assert suffixes(akit, "all") == [".html", ".json", ".jsonl", ".md", ".xml"]
    assert json.loads((akit.folder / "all" / f"{run['id']}.json").read_text()) == run
    akit("show", "--export", "html", "--export", "jsonl", "--export-output", "shown", status=0)
    assert suffixes(akit, "shown") == [".html", ".jsonl"]
    assert "no run `ffff`" in akit("report", "ffff", status=2).stderr
    assert "invalid choice" in akit("report", "-f", "pdf", status=2).stderr
    assert "cannot write" in akit("report", "-o", "suite.yaml", status=2).stderr


def test_the_config_chooses_the_format_and_the_flag_the_folder(akit):
    akit.write("assaykit.yaml", "output: {format: html, dir: pages}\n")
    assert "warning" not in akit("run", akit.scenario(), status=0).stderr
    assert suffixes(akit, "pages") == [".html"]
    akit.write("assaykit.yaml", "output: {format: both, dir: pages}\n")
    akit("run", "suite.yaml", "-o", "elsewhere", status=0)
    assert (suffixes(akit, "elsewhere"), suffixes(akit, "pages")) == ([".html", ".json"], [".html"])


def test_rows_hold_one_trial_each(akit, server):
    replies = {"sum": "=1+1", "lines": 'hello,\r\n"é"\u2028', "long": "😀" * 40_000, "down": failure(400)}
    server.script = lambda call: replies[call.prompt]
    run = akit.run(akit.scenario(*(case(name, name, tags=["@a", "b"]) for name in replies)))
    akit("report", "-f", "csv", "-f", "jsonl", status=0)

    lines = (akit.folder / "artemis-output" / f"{run['id']}.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == [{"run": run["id"], **trial} for trial in run["trials"]]
    formula, broken, long, down = rows_of(akit)
    assert (formula["output"], formula["status"], formula["tags"]) == ("'=1+1", "fail", "'@a, b")
    assert (broken["output"], broken["input_tokens"], broken["score"]) == (replies["lines"], "1000", "1.0")
    assert float(broken["cost_usd"]) == pytest.approx(COST_OF_A_CALL)
    assert len(long["output"].encode("utf-16-le")) // 2 <= 32_767
    assert long["output"].endswith("(24,000 more characters)")
    assert (down["status"], down["score"], down["latency_ms"], down["input_tokens"]) == ("error", "", "", "")
    assert "it broke" in down["reason"]


@pytest.mark.parametrize("lead", ["", " ", "\n ", "\xa0", "\u3000", "\x00", "\ufeff"])
def test_no_cell_starts_a_formula(lead):
    for start in "=+-@＝＋－＠":
        assert cell(f"{lead}{start}SUM(A1)") == f"'{lead}{start}SUM(A1)".replace("\n", "\n'")
    assert [cell(text) for text in ("\tx", "\rx", "a=b", " a", "")] == ["'\tx", "'\rx", "a=b", " a", ""]


@given(st.lists(st.lists(st.text(), min_size=1, max_size=4), max_size=4))
def test_any_text_stays_in_its_cell(rows):
    written = "".join(write_csv(rows)).removeprefix("\ufeff")
    assert list(csv.reader(io.StringIO(written, newline=""))) == [list(map(cell, row)) for row in rows]


@given(st.lists(st.just(0.0) | st.floats(1e-9, 1e9), min_size=1, max_size=300))
def test_a_histogram_counts_every_value(values):
    found = histogram(values, time_label)
    assert sum(size for _, size in found.bins) == len(values)
    assert len(found.bins) <= 25


def test_an_outlier_does_not_flatten_a_histogram():
    bins = histogram([100] * 60 + [200] * 39 + [60_000], time_label).bins
    assert [each for each in bins if each.size] == [
        ("100 ms to 110 ms", 60),
        ("200 ms to 210 ms", 39),
        ("210 ms or more", 1),
    ]


def test_no_formula_starts_after_a_semicolon_or_a_line_break():
    for start in ("=1+1", ' "=A1', "+WEBSERVICE(A1)", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0"):
        assert [cell(f"a{split}{start}") for split in ";\n"] == [f"a;'{start}", f"a\n'{start}"]
    prose = "Steps; see below:\n- one (the first)\n- two | three\n+ four; -5 degrees; @ada, a=b"
    assert cell(prose) == prose


def test_dollars_have_no_needless_zeros():
    amounts = 0, 2e-8, 0.00075, 0.015, 0.123456, 0.5, 0.99999, 1234.5
    expected = "$0.00 $0.00000002 $0.00075 $0.015 $0.123 $0.50 $1.00 $1,234.50"
    assert " ".join(map(dollars, amounts)) == expected


def test_many_variants_fit_a_terminal_and_their_judge_is_named_once(akit, server):
    models = [f"a-model-with-a-long-name-{number}" for number in range(8)]
    server.script = lambda call: grade(1) if call.is_judge else "no" if call.body["model"] == models[2] else "hello"
    file = akit.scenario(case(expected=[HELLO, JUDGED]))
    shown = akit("run", file, *(f"-m{model}" for model in models), "--judge", models[0], status=1)
    lines = shown.stdout.splitlines()
    at = next(at for at, line in enumerate(lines) if line.startswith("Where they differ"))
    assert lines[at].split()[3:] == list("12345678")
    assert lines[at + 1].split()[3:] == ["pass", "pass", "fail", *["pass"] * 5]
    assert lines[at + 4] == f"  3: openai:{models[2]}"
    assert shown.stderr.count("\njudge ") == 1
