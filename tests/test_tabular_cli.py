"""`akit scan tabular`: its files, and its life as an ordinary run."""

import json
import pickle
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from tabular_data import customers, rule

from assaykit.core.errors import AssayError
from assaykit.scan import tabular_scan

HOSTILE = "<script>alert(1)</script> {{x}} \x1b[31m"
MODELS = """
    def good(rows):
        print("noise on standard output")
        return (rows["a"] + rows["b"] + rows["c"] > 0).astype(int)

    def bad(rows):
        return good(rows) ^ rows["plan"].str.startswith("<", na=False)
"""
MILD = '(rows["plan"].str.startswith("<", na=False) & (rows["a"] * 1e4 % 7 < 2))'
SCAN = ("scan", "tabular", "data.csv")


@pytest.fixture
def data(akit):
    rows = customers(600).replace({"plan": {"pro": HOSTILE}})
    rows.insert(0, "email", [f"user{at}@example.com" for at in range(600)])
    rows = rows.assign(y=rule(rows))
    rows.to_csv(akit.folder / "data.csv", index=False)
    akit.write("models.py", MODELS)
    return rows


def test_a_scan_is_an_ordinary_run(akit, data):
    exports = [word for form in ("html", "markdown", "junit", "csv") for word in ("--export", form)]
    flags = "--target-column", "y", "--save-suite", "found.yaml", "--json", "--redact", *exports
    ran = akit(*SCAN, "--model-file", "models.py:bad", *flags, status=1)
    first = json.loads(ran.stdout)
    (finding,) = first["tabular"]["findings"]
    assert (first["kind"], first["models"][0]["model"]) == ("tabular", "recorded:models.py:bad")
    assert (finding["detector"], finding["slice"]) == ("performance", f"plan = {HOSTILE}")
    assert {data["plan"][int(each["line"]) - 2] for each in finding["examples"]} == {HOSTILE}
    assert akit.show()["tabular"] == first["tabular"]
    assert re.search(r"overconfidence +not run +the model gives no probabilities", ran.stderr)
    assert "\x1b" not in ran.stderr
    assert "@example.com" not in akit.everything_kept("artemis-exports")
    page = next((akit.folder / "artemis-exports").glob("*.html")).read_text()
    assert "plan = &lt;script&gt;" in page
    assert "<script>alert" not in page
    assert '<rect class="fail"' in page
    akit("baseline", "set", "latest", status=0)

    again = akit(
        *SCAN, "--model-file", "models.py:bad", "--suite", "found.yaml", "--baseline", "--only-regressions", status=0
    )
    assert "1 failure excused" in again.stdout
    akit.write("next/version.py", "from parts import good")
    akit.write("next/parts.py", MODELS)
    akit(*SCAN, "--model-file", "next/version.py:good", "--suite", "found.yaml", status=0)
    assert "2 passed" in akit("run", "--resume", "latest", status=0).stdout
    compared = json.loads(akit("compare", first["id"], "latest", "--json").stdout)
    assert (compared["better"], compared["worse"]) == (["performance/plan"], [])


def test_a_finding_that_grew_is_not_excused(akit, data):
    akit.write("mild.py", f"from models import *\n\nmodel = lambda rows: good(rows) ^ {MILD}")
    scan = (*SCAN, "--target-column", "y", "--only", "performance")
    akit(*scan, "--model-file", "mild.py:model", status=1)
    akit("baseline", "set", "latest", status=0)
    akit("baseline", "export", "baseline.json", status=0)
    gated = (*scan, "--baseline-file", "baseline.json", "--only-regressions")
    akit(*gated, "--model-file", "mild.py:model", status=0)
    assert "1 failure is new since the baseline" in akit(*gated, "--model-file", "models.py:bad", status=1).stdout


def test_a_pickled_estimator_gets_only_its_own_columns(akit, data):
    akit.write("model.pkl", pickle.dumps(LogisticRegression().fit(data[["c", "a", "b"]], data["y"])))
    data.rename(columns=str.upper).to_csv(akit.folder / "data.csv", sep=";", decimal=",")
    assert "PASSED" in akit(*SCAN, "--model-file", "model.pkl", "--target-column", "y", status=0).stdout


def test_what_cannot_start_says_what_to_do(akit, data):
    akit.write("suite.yaml", "name: s\ntarget: y\ntests:\n- detector: performance\n  column: a\n")
    for flags, message in {
        "--target y": "did you mean --target-column?",
        "--model m.pkl": "did you mean --model-file?",
        "--model-file models.py:good": "--target-column",
        "--model-file models.py --target-column y": "as in models.py:model",
        "--model-file gone.py:model --target-column y": "there is no model file gone.py",
        "--model-file data.csv --target-column y": "it must be a joblib or pickle file",
        "--model-file models.py:good --suite suite.yaml": "suite.yaml:4: a test of performance needs a `slice`",
        "--model-file models.py:good --target-column y --save-suite suite.yaml": "its tests would be lost",
    }.items():
        assert message in akit(*SCAN, *flags.split(), status=2).stderr
    assert not akit.store.exists()
    assert "runs the code" in akit("scan", "tabular", "--help", status=0).stdout


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(AssayError, match=r'pip install "\.\[tabular\]"'):
        tabular_scan(rule, "data.csv", "y")


def as_read(path):
    """The rows that a model is given for a file."""
    seen = []

    def model(rows):
        seen.append(rows)
        return np.zeros(len(rows), int)

    tabular_scan(model, path, "y", only="stochasticity", save=False, verbose=False)
    return seen[0].reset_index(drop=True)


def formatted_workbook(rows, path):
    rows.to_excel(path, index=False, startrow=2)
    book = openpyxl.load_workbook(path)
    book.active["A1"] = "Customers"
    for cell in book.active["C"]:
        cell.number_format = "0.0"
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("plain.csv", lambda rows, path: rows.to_csv(path, index=False)),
        ("excel.csv", lambda rows, path: rows.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", na_rep="#N/A")),
        ("tabs.tsv", lambda rows, path: rows.to_csv(path, sep="\t", lineterminator="\r\n", na_rep="NA")),
        ("money.csv", lambda rows, path: rows.assign(income=rows["income"].map("{:,}".format)).to_csv(path)),
        ("ledger.csv", lambda rows, path: rows.assign(a=[f"({-a})" if a < 0 else a for a in rows["a"]]).to_csv(path)),
        ("rows.jsonl", lambda rows, path: rows.to_json(path, orient="records", lines=True)),
        ("rows.parquet", lambda rows, path: rows.to_parquet(path)),
        ("rows.xlsx", formatted_workbook),
    ],
)
def test_a_file_gives_what_pandas_reads_from_a_clean_one(tmp_path, monkeypatch, name, write):
    monkeypatch.chdir(tmp_path)
    customers(40).assign(vip=[True, False] * 20, y=[0, 1] * 20).to_csv("clean.csv", index=False)
    clean = pd.read_csv("clean.csv")
    write(clean, name)
    pd.testing.assert_frame_equal(as_read(name), clean.drop(columns="y"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x;y\n" + b"5;1\n" * 30 + b"1,234;0\n", "data.csv:32: `1,234` in `x` could be 1234 or 1.234"),
        (b"x,y\n" + b"5.5,1\n" * 30 + b"?,0\n", r"data.csv:32: `x` holds numbers, but `\?` is not one"),
        (b"x,y\n1,1\n1,2,3\n", "data.csv:3: the row has 3 cells"),
        (b"x,x,y\n1,1,1\n", "two columns named `x`"),
        (b"x,y\ncaf\xe9,1\n", "name its --encoding"),
        (b"x,y\n", "it has no rows"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(AssayError, match=message):
        as_read("data.csv")
