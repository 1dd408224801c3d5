"""`akit history` and `akit runs`."""

import contextlib
import json
import sqlite3
import time
from pathlib import Path

import pytest
from stored import add, opened, progress_of, trial

from assaykit.core.comparison import Baseline
from assaykit.core.labels import Label
from assaykit.store.store import Batch

LABEL = Label("trace", "criterion", True, None, 1.0)
DAY = 86400


def listed(akit, *arguments):
    return [run["id"] for run in json.loads(akit("history", "--json", *arguments, status=0).stdout)]


def test_history_lists_filters_and_marks(akit, place):
    assert "`akit run` makes one" in akit("history", status=0).stdout
    assert (listed(akit), akit.store.parent.exists()) == ([], False)
    with opened(place) as store:
        add(store, "first", trial(0), trial(1, "fail"), trial(2, "error", "billing", None), started_at=DAY)
        add(
            store,
            "second",
            trial(0, "error", "\x1b[2J\n::error::"),
            project="shop",
            status="stopped",
            started_at=2 * DAY,
        )
        store.set_baseline(Baseline("default", "suite", "first", 1.0))
    expected = r"""
Run     Started           Project  Scenario            Result  Notes     Pass rate  Errors  Passed  Failed   Cost
second  1970-01-03 00:00  shop     \x1b[2J\n::error::  failed  stopped     unknown       1       0       0  $0.25
first   1970-01-02 00:00  default  suite, billing      failed  baseline      50.0%       1       1       1  $0.50

Total: $0.75
"""
    assert akit("history", "--show-cost", env={"TZ": "UTC"}).stdout == expected.lstrip()
    (billing,) = json.loads(akit("history", "-s", "billing", "--json").stdout)
    assert [billing[key] for key in ("pass_rate", "cost_usd", "baseline_of")] == [None, None, []]
    assert listed(akit, "-p", "default") == ["first"]
    assert "older runs" in akit("history", "-l", 1).stdout
    assert "did you mean `billing`?" in akit("history", "-s", "biling", status=0).stdout
    assert "did you mean `shop`?" in akit("history", "-p", "shoq", status=0).stdout


def test_prune_spares_baselines_live_runs_and_labels(akit, place):
    akit.write("ci.yaml", {"ci": {"baselineRunId": "pin"}, "storage": {"url": "${DATABASE_URL}"}})
    with opened(place) as store:
        owners = {}
        for age, run_id in enumerate(["new", "recent", "old", "held", "pinned", "live", "oldest"]):
            status = "running" if run_id == "live" else "complete"
            owners[run_id] = add(store, run_id, status=status, started_at=time.time() - age * 10 * DAY)
        store.set_baseline(Baseline("default", "suite", "held", 1.0))
        store.put_labels([LABEL])

        def prune(*arguments, status=0):
            store.write("live", owners["live"], [Batch(progress_of([], "running"))])
            said = akit("runs", "prune", "--config", "ci.yaml", *arguments, status=status)
            return said.stdout + said.stderr, " ".join(run.id for run in store.runs())

        everything = "new recent old held pinned live oldest"
        said, left = prune("--keep", 1, "--dry-run")
        assert ("Would delete 3 runs" in said, said.count("Kept: "), left) == (True, 3, everything)
        said, left = prune("--keep", 1, status=2)
        assert ("give --yes" in said, left) == (True, everything)
        assert prune("--keep", 3, "--older-than", "5d", "-y")[1] == "new recent old held pinned live"
        assert prune("--older-than", "2w", "-y")[1] == "new recent held pinned live"
        assert prune("--keep", 1, "-y", "--include-baselines")[1] == "new live"
        assert (store.labels(), store.baselines(None)) == ([LABEL], [])


def test_delete_asks_first_and_refuses_a_baseline(akit):
    with opened(akit.store.parent) as store:
        for run_id in ("aa", "bb", "cc"):
            add(store, run_id)
        store.set_baseline(Baseline("default", "suite", "aa", 1.0))
    assert "run aa is a baseline" in akit("runs", "delete", "a", "b", "-y", status=2).stderr
    assert "no run `z`" in akit("runs", "delete", "b", "z", "-y", status=2).stderr
    for answer, status in {"\n": 1, "y\n": 0}.items():
        assert "Delete 1 run" in akit("runs", "delete", "latest", "cc", answers=answer, status=status).stderr
    assert listed(akit) == ["bb", "aa"]


@pytest.mark.parametrize("dump", ["", "format-1.sql"])
def test_sqlite_gives_the_space_back(akit, dump):
    if dump:
        akit.store.parent.mkdir()
        with contextlib.closing(sqlite3.connect(akit.store)) as connection:
            connection.executescript((Path(__file__).with_name("stores") / dump).read_text())
    with opened(akit.store.parent) as store:
        add(store, "big", *(trial(seq, text="x" * 1000) for seq in range(1000)))
    before = akit.store.stat().st_size
    akit("runs", "delete", "big", "--yes", status=0)
    assert len(akit.everything_kept()) < before / 20


def test_copy_there_and_back(akit, postgres):
    akit.env["TEAM"] = postgres.new_database()
    akit.write("team/assaykit.yaml", {"storage": {"type": "postgres", "url": "${TEAM}"}})
    first, second = (akit.run(akit.scenario())["id"] for _ in range(2))
    with opened(akit.store.parent) as store:
        store.set_baseline(baseline := Baseline("default", "suite", first, 1.0, "v1"))
        store.put_labels([LABEL])
    assert "Copied 1 run from" in akit("runs", "copy", first[:6], "--to", "env:TEAM", status=0).stdout
    assert "; 1 already there" in akit("runs", "copy", "--to", "team/assaykit.yaml", status=0).stdout
    akit("runs", "copy", "--from", akit.env["TEAM"], "--to", "back", status=0)
    for run_id in (first, second):
        assert json.loads(akit("show", run_id, "--json", env={"ARTEMIS_STORAGE_PATH": "back"}).stdout) == akit.show(
            run_id
        )
    with opened(akit.folder / "back") as back, opened(akit.store.parent) as store:
        assert (back.baselines(None), back.labels()) == ([baseline], [LABEL])
        store.set_baseline(Baseline("default", "suite", second, 2.0))
        add(store, "live", status="running")
        said = akit("runs", "copy", "--to", "back", status=1).stderr
        assert ("keeps the baseline" in said, "run live was not copied" in said) == (True, True)
        assert back.baselines(None) == [baseline]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("prnue", "did you mean `prune`?"),
        ("prune", "--keep or --older-than; see `akit runs prune --help`"),
        ("prune --older-than 3m", "such as 12h"),
        ("copy", "--from or --to"),
        ("copy --to env:UNSET", "is not set"),
        ("copy --from nowhere", "no runs in nowhere"),
    ],
)
def test_wrong_arguments(akit, arguments, fault):
    assert fault in akit("runs", *arguments.split(), status=2).stderr
    assert list(akit.folder.iterdir()) == []
