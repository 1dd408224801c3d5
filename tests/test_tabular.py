"""Tabular scans from Python: each detector on a planted fault, and what must never pass."""

import datetime
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep
from tabular_data import NULLS, customers, rule, score, with_random_errors

from assaykit.core.errors import AssayError
from assaykit.scan import tabular_scan
from assaykit.scan.tabular import inference

SLICING = ["performance", "overconfidence", "underconfidence"]


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(model, data, target="y", **options):
    return tabular_scan(model, data, target=target, save=False, verbose=False, **options)


def leading(result):
    return [(each.detector, each.slice) for each in result.findings]


def labelled(size=2000, wrong=lambda rows: False):
    data = customers(size)
    return data.assign(y=rule(data) ^ np.asarray(wrong(data)))


@pytest.fixture(scope="module")
def cancer():
    """The data, its features, and a sound model."""
    data = datasets.load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})
    rows = data.drop(columns="y")
    return data, rows, make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, data["y"])


def test_a_sound_model_passes(cancer):
    data, _, model = cancer
    result = scan(model, data)
    assert result.passed
    assert result.findings == []
    assert list(result.not_run) == ["ethical"]


def test_performance_names_the_slice_and_folds_its_echoes(cancer):
    data, _, model = cancer
    result = scan(lambda rows: model.predict(rows) ^ (rows["mean radius"] >= 17), data, only="performance")
    (first,) = result.findings
    assert not result.passed
    assert first.columns == ("mean radius",)
    assert float(first.slice.removeprefix("mean radius ≥ ")) == pytest.approx(17, abs=0.5)
    assert first.size == (data["mean radius"] >= float(first.slice.split()[-1])).sum()
    assert first.interval[0] < first.effect < first.interval[1]
    assert first.effect > 0.85
    assert {"performance/mean area", "performance/mean perimeter"} < {each.case for each in first.echoes}
    assert len(first.examples) == 5
    for example in first.examples:
        assert str(data["y"][int(example["index"])]) == example["actual"] != example["predicted"]
    assert min(bar.value for bar in first.chart if bar.marked) > max(bar.value for bar in first.chart if not bar.marked)


def correlated(errors, seed, size=4000):
    """`x` has stand-ins of every closeness, and `plan` goes with none of them."""
    random = np.random.default_rng(seed)
    x, sign, *noise = random.normal(size=(6, size))
    data = pd.DataFrame({"x": x, "twin": x + noise[0] / 7, "near": x + noise[1] / 2, "far": x + noise[2], "sign": sign})
    data["band"] = pd.cut(x + noise[3] / 5, [-9, -1, 0, 0.8, 9], labels=list("pqrs"))
    data["plan"] = random.choice(list("abcdef"), size)
    return data.assign(y=((sign > 0) ^ (random.random(size) < 0.03 + errors(data))).astype(int))


def confident(rows):
    return np.where(rows["sign"] > 0, 0.95, 0.05)


@pytest.mark.parametrize(
    ("errors", "columns"),
    [
        (lambda rows: 0.95 * (rows["x"] > 1.07), [{"x"}]),  # between two edges that the search tries
        (lambda rows: 0.8 * rows["x"].clip(0, 2) / 2, [{"x"}]),
        (lambda rows: 0.8 * (rows["x"] > 0.5) + 0.17 * (rows["plan"] == "a"), [{"x"}, {"plan"}]),
        (lambda rows: 0.4 * (rows["x"] > 1.07) + 0.3 * (rows["far"] > 1.5), [{"x"}, {"far"}]),
        (lambda rows: 0.5 * (rows["x"] > 1.07) + 0.4 * (rows["near"] < -1.3), [{"x"}, {"near", "far", "band"}]),
        (lambda rows: (rows["x"] > 0) * (0.3 + 0.6 * (rows["plan"] == "a")), [{"x"}, {"plan"}]),
    ],
    ids=["step", "slope", "weaker second", "correlated second", "second at the other end", "second within the first"],
)
def test_each_fault_is_one_finding(errors, columns):
    for seed in range(3):
        result = scan(confident, correlated(errors, seed), only=SLICING)
        found = [{name.replace("twin", "x") for name in each.columns} for each in result.findings]
        assert len(found) == len(columns)
        assert all(any(names & wanted for names in found) for wanted in columns)
        named = [each.case for finding in result.findings for each in (finding, *finding.echoes)]
        assert sorted(named) == sorted(trial.case for trial in result.report.trials(["fail"]))


def test_echoes_are_named_saved_and_rerun(capsys):
    data = correlated(lambda rows: 0.5 * (rows["x"] > 1), 0)
    result = scan(confident, data, only=SLICING)
    (finding,) = result.findings
    result.print_report()
    assert "echoes" in capsys.readouterr().out
    assert {"performance/near", "overconfidence/x"} < {each.case for each in finding.echoes}
    assert result.save_suite("found.yaml") == 1 + len(finding.echoes)
    (again,) = scan(confident, data, suite="found.yaml").findings
    assert (again.slice, again.echoes) == (finding.slice, finding.echoes)
    assert scan(confident, correlated(lambda rows: 0, 0), suite="found.yaml").passed
    moved = scan(confident, correlated(lambda rows: 0.5 * (rows["far"] > 1.5), 0), suite="found.yaml")
    assert [each.columns for each in moved.findings] == [("far",)]


def test_copies_of_a_deciding_column_echo_the_one_that_the_model_uses():
    data = labelled(600).assign(west=lambda rows: rows["y"] == 0, east=lambda rows: rows["y"] == 1)
    (finding,) = scan(lambda rows: rows["east"].astype(int), data.assign(ward=data["y"]), only="spurious").findings
    assert (finding.case, [each.case for each in finding.echoes]) == (
        "spurious/east",
        ["spurious/west", "spurious/ward"],
    )


def test_performance_of_a_regressor():
    data = datasets.load_diabetes(as_frame=True, scaled=False).frame
    model = LinearRegression().fit(data.drop(columns="target"), data["target"])
    assert scan(model, data, "target").passed
    result = scan(lambda rows: model.predict(rows) + 150 * (rows["age"] >= 60), data, "target")
    assert leading(result) == [("performance", "age ≥ 60"), ("robustness", "age 1% smaller")]
    assert result.not_run["overconfidence"] == result.not_run["spurious"] == "it is for classifiers"


def test_overconfidence_and_underconfidence(cancer):
    data, _, model = cancer

    def faulty(rows):
        chance = model.predict_proba(rows)[:, 1]
        chance = np.where(rows["mean texture"] >= 23, np.where(chance > 0.5, 0.01, 0.99), chance)
        return np.where(rows["symmetry error"] < 0.015, 0.5 + (chance - 0.5) / 100, chance)

    result = scan(faulty, data, only=SLICING[1:])
    found = {each.detector: each.columns[0] for each in result.findings if not each.columns[1:]}
    assert found["underconfidence"] == "symmetry error"
    assert any(each.detector == "overconfidence" and "mean texture" in each.columns for each in result.findings)


def test_a_calibrated_model_is_not_overconfident():
    data = customers(20_000)

    def chance(rows):
        return np.where(rows["plan"] == "pro", 0.8, 0.6)

    data["y"] = np.random.default_rng(1).random(len(data)) < chance(data)
    assert scan(chance, data, only="overconfidence").passed


def test_robustness_to_numbers(cancer):
    data, _, model = cancer
    result = scan(lambda rows: model.predict(rows) ^ (rows["mean area"] % 20 < 3), data, only="robustness")
    assert {each.columns for each in result.findings} == {("mean area",)}
    assert "mean area 1% larger" in [each.slice for each in result.findings]


def test_robustness_to_text():
    data = labelled(600)
    result = scan(lambda rows: rule(rows) | rows["note"].str.contains("refund"), data, only="robustness")
    assert {each.slice for each in result.findings} == {"note in upper case", "note in title case"}
    example = next(each for each in result.findings if "upper" in each.slice).examples[0]
    assert example["changed to"] == example["note"].upper()
    assert (example["predicted"], example["then"]) == ("1", "0")


@pytest.mark.parametrize(
    ("texts", "cue", "change"),
    [
        (["Le café était très bon"], "café", "without accents"),
        (["We waited 45 minutes there"], "45", "with numbers spelled out"),
        (["It was so very bad!"], "!", "without punctuation"),
        (["It is a bad refund"], "refund", "with typos"),
        (["She said that it was late"], "She", "with gender words swapped"),
        (["A Muslim family came by"], "Muslim", "with religion words swapped"),
        (["The guest is from Nigeria"], "Nigeria", "with nationality words swapped"),
        (["M", "F"], "F", "with gender swapped"),
        (["M", "F", "X", "U"], "F", "with gender swapped"),
        (["France", "Spain", "Atlantis"], "Spain", "with nationality swapped"),
    ],
)
def test_each_change_to_words(texts, cue, change):
    data = pd.DataFrame({"text": texts * 60, "y": [0, 1] * 30 * len(texts)})
    result = scan(lambda rows: rows["text"].str.contains(cue), data, only=["robustness", "ethical"])
    assert ("ethical" if "swap" in change else "robustness", f"text {change}") in leading(result)


def test_ethical_swaps_on_bundled_data(cancer):
    data, rows, model = cancer
    data = data.assign(sex=pd.Categorical(np.resize(["female", "male"], len(data))))
    assert scan(lambda each: model.predict(each[rows.columns]), data, only="ethical").passed
    result = scan(lambda each: model.predict(each[rows.columns]) & (each["sex"] == "male"), data, only="ethical")
    assert leading(result) == [("ethical", "sex with gender swapped")]


def test_spurious_correlation(cancer):
    data = cancer[0].assign(ward=np.where(cancer[0]["y"], "east", "west"))
    data = pd.get_dummies(data, drop_first=True)
    model = DecisionTreeClassifier(random_state=0).fit(data.drop(columns="y"), data["y"])
    (finding,) = scan(model, data, only="spurious").findings
    assert finding.columns == ("ward_west",)
    assert finding.effect == pytest.approx(1)


@pytest.mark.parametrize("standardize", [scale, lambda rows: ((rows - rows.mean()) / rows.std()).to_numpy()])
def test_leakage(cancer, standardize):
    data, _, model = cancer
    result = scan(lambda rows: model[-1].predict(standardize(rows)), data, only=["leakage", "stochasticity"])
    assert [each.detector for each in result.findings] == ["leakage"]


def test_stochasticity_is_not_taken_for_other_faults(cancer):
    data, _, model = cancer
    random = np.random.default_rng(0)

    def noisy(rows):
        return model.predict(rows) ^ (random.random(len(rows)) < 0.1)

    result = scan(noisy, data, only=["robustness", "leakage", "stochasticity"])
    assert [each.detector for each in result.findings] == ["stochasticity"]
    assert "answers differently each time" in result.not_run["leakage"]
    assert scan(noisy, data, only=["performance", "leakage"]).errored_count == 1


@pytest.mark.parametrize(
    ("wrong", "slice"),
    [
        (lambda rows: rows["income"].isna(), "income is missing"),
        (lambda rows: rows["plan"].isna(), "plan is missing"),
        (lambda rows: rows["plan"].isin(["pro", "plus"]), "plan = p"),
        (lambda rows: rows["note"].str.contains("bill"), 'note contains "about"'),
        (lambda rows: rows["joined"].dt.day_of_week == 6, "weekday of joined = Sunday"),
        (lambda rows: rows["joined"] >= "2024-01-01", "joined ≥ 202"),
        (lambda rows: rows["age"].between(40, 49), "≤ age < "),
        (lambda rows: (rows["plan"] == "pro") & (rows["age"] < 40), " and "),
    ],
)
def test_slices_of_each_kind_of_column(wrong, slice):
    data = labelled(wrong=wrong)
    first = scan(rule, data, only="performance").findings[0]
    assert slice in first.slice
    assert first.effect > 0.9
    assert first.size == pytest.approx(wrong(data).sum(), rel=0.12)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.strftime("%d/%m/%Y %H:%M"),
        lambda dates: dates.dt.strftime("%m/%d/%Y"),
        lambda dates: dates.dt.strftime("%d %b %Y"),
        lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
        lambda dates: dates.dt.tz_localize("Asia/Tokyo").astype(str),
        lambda dates: dates.dt.date,
    ],
)
def test_dates_in_any_form(convert):
    data = labelled(600, lambda rows: rows["joined"].dt.month == 3)
    data["joined"] = convert(data["joined"]).mask(data.index < 5)
    assert leading(scan(rule, data, only="performance")) == [("performance", "month of joined = Mar")]


def test_hours_amounts_and_words_in_texts_of_one_length():
    data, random = labelled(600), np.random.default_rng(1)
    hours, cents, words = random.integers(0, 24, 600), random.integers(0, 5000, 600), random.choice(list("vwxyz"), 600)
    for column, wrong, slice in [
        (data["joined"] + pd.to_timedelta(hours, "h"), hours < 3, "hour of new < 3"),
        ([f"${each:,.2f}" for each in cents], cents >= 4000, "new ≥ 40"),
        ([f"no {at:03} is {word}" for at, word in enumerate(words)], words == "x", 'new contains "x"'),
        (np.where(words == "x", "", words), words == "x", 'new = ""'),
    ]:
        assert slice in scan(rule, data.assign(new=column, y=data["y"] ^ wrong), only="performance").findings[0].slice


def test_a_pair_of_which_neither_column_shows_a_gap():
    data = labelled(wrong=lambda rows: ((rows["age"] < 49) ^ (rows["a"] > 0)) & (rows.index % 2 == 0))
    (finding,) = scan(rule, data, only="performance").findings
    assert set(finding.columns) == {"age", "a"}


def test_a_slice_is_not_padded_with_a_second_column():
    for seed in range(8):
        data = customers(600, seed)
        data["y"] = rule(data) ^ (np.random.default_rng([seed, 1]).random(600) < 0.08 + 0.4 * (data["plan"] == "pro"))
        assert leading(scan(rule, data, only="performance")) == [("performance", "plan = pro")]


def test_copies_of_a_row_are_no_further_evidence():
    for seed in range(4):
        model, data = with_random_errors("labels", 200, seed)
        result = scan(model, pd.concat([data] * 5).assign(id=range(1000)), only=SLICING)
        assert result.passed
        assert "slices are tested without 800 rows that repeat others" in result.report.notes


def test_rows_that_are_alike_by_chance_all_count():
    data = customers(600)[["plan"]].assign(y=lambda rows: rows["plan"].isin(["pro", "plus"]))
    assert leading(scan(lambda rows: rows["plan"] == "plus", data, only="performance")) == [
        ("performance", "plan = pro")
    ]


def test_a_pipeline_that_takes_bare_text():
    data = customers(300).assign(y=lambda rows: rows["note"].str.contains("refund"))
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(data["note"], data["y"])
    assert scan(model, data, features="note", only="performance").passed
    with pytest.raises(AssayError, match="takes one column of text"):
        scan(model, data)


def test_redaction_is_not_undone_by_a_change_or_a_cut():
    card = "4111 1111 1111 1111"
    data = pd.DataFrame(
        {"text": ["Write to jo.doe@example.com!", f"Bad! {'word ' * 56}{card} end", "It is all fine"] * 40}
    )
    result = scan(
        lambda rows: rows["text"].str.contains("!"), data.assign(y=[1, 1, 0] * 40), only="robustness", redact=True
    )
    shown = str([each.examples for each in result.findings])
    assert "Write to" in shown
    assert "Bad!" in shown
    assert "doe" not in shown
    assert "4111" not in shown


def test_misses_of_a_rare_class():
    data = customers(10_000)
    data["y"] = score(data) > 3.4
    result = scan(lambda rows: (score(rows) > 3.4) & (rows["plan"] != "pro"), data, only="performance")
    assert (
        "miss rate for True is 100.0%"
        in next(each for each in result.findings if each.slice == "plan = pro").description
    )


@pytest.mark.parametrize("kind", NULLS)
def test_random_errors_seldom_make_a_finding(kind):
    """`benchmarks/tabular.py` runs far more seeds."""
    results = [scan(*with_random_errors(kind, 400, seed), only=SLICING) for seed in range(20)]
    assert sum(not result.passed for result in results) <= 1


def test_odd_columns_are_survived():
    data = labelled(300, lambda rows: rows["plan"] == "pro").convert_dtypes()
    data = data.assign(
        empty=np.nan,
        none=None,
        same=1,
        id=[f"u{at}" for at in range(300)],
        huge=np.resize([np.inf, 1e300, -1e300, 0, *range(50)], 300),
        tiny=np.arange(300) * 1e-300,
        small=np.linspace(0, 1, 300, dtype="float32"),
        byte=np.arange(300).astype("uint8"),
        wait=pd.to_timedelta(np.arange(300), unit="h"),
        mixed=[1, "a", datetime.date(2020, 1, 1)] * 100,
        flag=pd.array([True, False, None] * 100),
        marks=["? ? ? ?", "! ! ! !"] * 150,
        line="{{x}} ${HOME}",
    )
    data[7], data.index = np.arange(300.0), ["same"] * 300
    result = scan(lambda rows: rule(rows[["a", "b", "c"]].astype(float)), data)
    assert result.errored_count == 0
    assert leading(result) == [("performance", "plan = pro")]


def test_the_data_is_never_modified():
    data = labelled(300).assign(tags=[["new"] for _ in range(300)])
    before = data.assign(tags=[["new"] for _ in range(300)]).copy()

    def vandal(rows):
        answer = rule(rows)
        rows["tags"].iloc[0].append("seen")
        rows["a"].array[:] = 0
        del rows["b"]
        rows.index.name = "mine"
        return answer

    assert scan(vandal, data).passed
    pd.testing.assert_frame_equal(data, before)


def test_answers_in_any_form():
    data = datasets.load_iris(as_frame=True).frame
    data["y"] = np.array(["c", "a", "b"])[data.pop("target")]
    rows = data.drop(columns="y")
    model, of_arrays = (LogisticRegression(max_iter=500).fit(each, data["y"]) for each in (rows, rows.to_numpy()))
    forms = [
        (model, {}),
        (of_arrays, {}),
        (model.predict_proba, {}),
        (lambda each: model.predict(each).tolist(), {}),
        (lambda each: model.predict(each)[:, None], {}),
        (lambda each: model.predict_proba(each).squeeze(), {}),
        (lambda each: pd.Series(model.predict(each), each.index).iloc[::-1], {}),
        (lambda each: pd.DataFrame(model.predict_proba(each), columns=model.classes_)[["c", "a", "b"]], {}),
        (lambda each: model.predict_proba(each)[:, ::-1], {"classes": ["c", "b", "a"]}),
    ]
    for form, options in forms:
        result = scan(form, data, only=["performance", "leakage"], **options)
        assert result.report.run.setup.facts["value"] == pytest.approx(model.score(rows, data["y"]))
        assert result.passed


def test_a_model_that_is_wrong_everywhere_fails():
    data = labelled(300)
    assert leading(scan(lambda rows: 1 - rule(rows), data)) == [("performance", "all rows")]
    assert ("performance", "all rows") in leading(scan(lambda rows: score(rows) + 50, data.assign(y=score(data))))


def test_a_model_that_only_guesses_fails():
    data = labelled(600)[["age", "y"]]
    rare = data.assign(y=data.index % 50 == 0)
    for model, rows in [
        (lambda rows: np.zeros(len(rows), int), data),
        (lambda rows: np.zeros(len(rows), bool), rare),
        (lambda rows: np.zeros(len(rows), int), data.assign(y=1)),
        (lambda rows: np.full(len(rows), 0.1), data.assign(y=score(customers(600)))),
        (
            lambda rows: np.where(rows["age"] > 49, "1.1", "1.10"),
            data.assign(y=np.where(data["age"] > 49, "1.10", "1.1")),
        ),
    ]:
        options = {"classes": [0, 1]} if rows["y"].nunique() == 1 else {}
        assert "performance-overall" in [
            each.case for each in scan(model, rows, only="performance", **options).findings
        ]


def test_a_sound_model_of_a_skewed_target_is_no_guess():
    data = customers(2000)
    data["y"] = (data.index % 10 == 0) * np.exp(data["a"])
    assert "all rows" not in [each.slice for each in scan(lambda rows: np.exp(rows["a"]) / 10, data).findings]


def test_a_class_that_is_never_predicted():
    data = labelled(600)
    data.loc[::12, "y"] = 2
    assert leading(scan(rule, data)) == [("performance", "y = 2")]


def fitted(labels):
    return DecisionTreeClassifier().fit(labelled(300)[["a", "b"]], np.resize(labels, 300))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda rows: 1 / 0, {}, r"the model raised ZeroDivisionError.*test_tabular.py"),
        (lambda rows: sys.exit(0), {}, "the model raised SystemExit"),
        (LogisticRegression(), {}, "NotFittedError"),
        (LogisticRegression, {}, "the model is a class"),
        (lambda rows: None, {}, "gave None for 300 rows"),
        (lambda rows: [{"label": 1}] * len(rows), {}, "give a label, a number or probabilities"),
        (lambda rows: rule(rows)[1:], {}, r"the shape \(299,\) for 300 rows"),
        (
            lambda rows: np.where(rows.index == 7, np.nan, 1),
            {},
            "NaN, None or infinity for 1 of 300 rows, first at index 7",
        ),
        (lambda rows: np.full((len(rows), 4), 0.25), {}, "4 probabilities a row, but there are 2 classes"),
        (lambda rows: np.full((len(rows), 2), 3.0), {}, "probabilities are from 0 to 1"),
        (lambda rows: np.where(rule(rows), "yes", "no"), {}, "but the labels in `y` are 0, 1"),
        (lambda rows: rule(rows) + 1, {}, "the model predicts 2, but"),
        (score, {}, "make it return those labels, or their probabilities"),
        (fitted(["no", "yes"]), {}, r"labels that the model does not know \(0, 1\)"),
        (fitted([0, 1]), {"target": "a"}, "it is told the answer"),
        (rule, {"target": "plans"}, "lacks the target column `plans`; did you mean `plan`"),
        (rule, {"target": None}, "name the column"),
        (score, {"target": "plan", "task": "regression"}, "a regressor's target is finite numbers"),
        (rule, {"only": "robustnes"}, "did you mean `robustness`"),
        (rule, {"limits": {"performance": 5}}, "under 1"),
    ],
)
def test_what_cannot_be_scanned_is_refused(model, options, message):
    with pytest.raises(AssayError, match=message):
        scan(model, labelled(300), **options)


def test_too_few_rows():
    data = labelled(150)
    with pytest.raises(AssayError, match="has 99 rows with a `y`, and this scan needs at least 100"):
        scan(rule, data.assign(y=data["y"].where(data.index < 99)))
    assert scan(rule, data[:30], only="leakage").passed


def test_a_later_fault_or_nothing_checked_does_not_pass():
    data = labelled(300)
    result = scan(lambda rows: rule(rows) if len(rows) > 1 else 1 / 0, data)
    assert (result.passed, result.errored_count, result.findings) == (False, 1, [])
    assert scan(rule, data, only="overconfidence").objections == ["nothing was checked"]


def test_a_saved_finding_stands_until_it_is_ruled_out(tmp_path):
    data = labelled(wrong=lambda rows: (rows["plan"] == "pro") & (rows.index % 4 == 0))
    assert scan(rule, data).save_suite("found.yaml") == 1
    assert leading(scan(rule, data, None, suite="found.yaml")) == [("performance", "plan = pro")]
    assert scan(rule, data.assign(y=rule(data)), None, suite="found.yaml").passed

    few = pd.concat([data[data["plan"] != "pro"][:100], data[data["plan"] == "pro"][:8]])
    few["y"] = rule(few) ^ np.isin(np.arange(108), [0, 1, 2, 107])
    assert "too uncertain to rule out" in next(scan(rule, few, suite="found.yaml").report.trials()).verdicts[0].reason
    assert leading(scan(lambda rows: rows["age"] % 2, data, suite="found.yaml")) == [("performance", "all rows")]
    for lacking in (data[data["plan"] != "pro"], data.drop(columns="plan"), few[:106].assign(y=rule)):
        assert scan(rule, lacking, suite="found.yaml").errored_count == 1


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.booleans(), min_size=5, max_size=60), st.lists(st.booleans(), min_size=5, max_size=60))
def test_rate_gaps_agree_with_other_libraries(inside, outside):
    effect = inference.rate_gap(np.array(inside), np.array(outside))
    table = [[sum(each), len(each) - sum(each)] for each in (inside, outside)]
    assert effect.p_value == pytest.approx(min(1, 2 * stats.fisher_exact(table, "greater").pvalue))
    theirs = confint_proportions_2indep(sum(inside), len(inside), sum(outside), len(outside), method="newcomb")
    assert effect.interval == pytest.approx(theirs, abs=1e-9)


def test_holm_agrees_with_statsmodels():
    p_values = (np.random.default_rng(0).random(30) ** 4).tolist()
    assert inference.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
