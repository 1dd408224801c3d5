"""Times the web app's pages on a small store and on a large one, and while a large run is under way."""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace
from run import HERE, standin

from assaykit.sdk.project import Project
from assaykit.store.store import Batch

sys.path.append(str(HERE.parent / "tests"))
from postgres import Postgres
from webapp import WebApp
from workspace import Workspace

SUITES, ROUNDS = 50, 21
MODELS = ["openai:gpt-4o-mini", "openai:gpt-4o"]
PAGES = {
    "History": "/",
    "History of a scenario": "/?suite=suite7",
    "History, failing": "/?state=failing",
    "History, searched": "/?q=suite7",
    "History, no match": "/?q=nothing",
    "Run": "/runs/{run}",
    "Trials": "/runs/{run}/trials",
    "Trials, far in": "/runs/{run}/trials?after={late}",
    "Trials that failed": "/runs/{run}/trials?status=fail",
    "Trials of a variant": "/runs/{run}/trials?status=pass&variant=openai:gpt-4o",
    "Trials of a variant, in full": "/runs/{run}/trials?status=pass&variant=openai:gpt-4o&whole=1",
    "Trials, searched": "/runs/{run}/trials?q=guest",
    "Trials, no match": "/runs/{run}/trials?q=nothing",
    "Trials, no match, in full": "/runs/{run}/trials?q=nothing&whole=1",
    "One trial": "/runs/{run}/trials/{late}",
    "Compare": "/compare?a={run}",
    "Review": "/review",
    "Queue": "/review/{run}",
    "Calibration": "/review/{run}/calibration",
    "New run": "/new",
}


def write_suite(akit, name, cases):
    """One case in five fails."""
    rows = "".join(f"{number},{'absent' if number % 5 == 1 else 'hello'}\n" for number in range(cases))
    akit.write(f"scenarios/{name}.csv", f"n,word\n{rows}")
    checks = [{"type": "contains", "values": ["{{word}}"]}, {"type": "llm_grader", "rubric": "It greets."}]
    case = {"id": "c", "prompt": "Greet guest {{n}}", "dataset": f"{name}.csv", "expected": checks}
    return akit.scenario(case, file=f"scenarios/{name}.yaml")


def fill(akit, place, runs, trials):
    """The newest run has `trials`, on two variants; the others have ten each."""
    akit("run", write_suite(akit, "older", 10), status=1)
    with Project(bare=True).open_store(place) as store:
        run = store.run("latest")
        own = list(store.trials(run.id))
        for index in range(1, runs - 1):
            name = f"suite{7 if index < 30 else index % SUITES}"  # so that a page is full on either store
            setup = replace(run.setup, planned={name: len(own)})
            older = replace(run, id=os.urandom(6).hex(), name=name, started_at=run.started_at - index, setup=setup)
            store.write(older.id, store.create(older), [Batch(run.progress, [replace(t, suite=name) for t in own])])
        models = (flag for model in MODELS for flag in ("-m", model))
        akit("run", write_suite(akit, "main", trials // 2), *models, "--judge", MODELS[0], "-c", 64, status=1)
        return {"run": store.run("latest").id, "late": trials - 50}


def timed(web, path):
    """Its milliseconds, and whether part of it is still being worked out."""
    began = time.perf_counter()
    answer = web.request("GET", path)
    assert answer.status == 200, answer.text
    return (time.perf_counter() - began) * 1000, "status busy" in answer.text


def first_visit(web, path):
    """The milliseconds to the first answer, and the seconds until the page is whole."""
    began = time.perf_counter()
    first, is_waiting = timed(web, path)
    while is_waiting:
        time.sleep(0.2)
        is_waiting = timed(web, path)[1]
    return first, time.perf_counter() - began


def while_running(web, paths):
    """Each page's times while the server runs the large suite again. The run's own page is last."""
    run = web.api("POST", "/runs", {"files": ["main.yaml"], "models": MODELS, "judge": MODELS[0]})["id"]
    times = {path: [] for path in [*paths, f"/runs/{run}"]}
    while web.api("GET", "/runs?state=running")["runs"]:
        for path, own in times.items():
            own.append(timed(web, path)[0])
    return list(times.values())


def compare(small, large):
    paths = [[path.format(**names) for path in PAGES.values()] for _, names in (small, large)]
    rows = []
    for name, on_small, on_large in zip(PAGES, *paths, strict=True):
        first_visit(small[0], on_small)
        first, whole = first_visit(large[0], on_large)
        pairs = [(timed(small[0], on_small)[0], timed(large[0], on_large)[0]) for _ in range(ROUNDS)]
        a, b = (statistics.median(side) for side in zip(*pairs, strict=True))
        rows.append((name, b / a, b, first, whole))
    *during, own = while_running(large[0], paths[1])
    rows = [(*row, statistics.median(times), max(times)) for row, times in zip(rows, during, strict=True)]
    slow, rest = [row for row in rows if row[1] > 2], [row[1:] for row in rows if row[1] <= 2]
    print("| Page | ÷ small store | ms | First answer, ms | Whole, s | During a run, ms: median, worst |")
    print("|---" * 6 + "|")
    for row in [*slow, (f"The worst of the other {len(rest)}", *map(max, zip(*rest, strict=True)))]:
        print("| {} | {:.1f}× | {:.1f} | {:.0f} | {:.1f} | {:.0f}, {:.0f} |".format(*row))
    print(f"| The run under way | | | | | {statistics.median(own):.0f}, {max(own):.0f} |")


def main():
    """With the argument `postgres`, on a PostgreSQL that it starts."""
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(standin(""))
        postgres = stack.enter_context(Postgres(settings=())) if "postgres" in sys.argv else None

        def site(runs, trials):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            akit, database = Workspace(folder, url, folder / "cache"), postgres and postgres.new_database()
            akit.write("assaykit.yaml", {"storage": {"url": database}} if database else {})
            names = fill(akit, database or akit.store.parent, runs, trials)
            return stack.enter_context(WebApp(akit)), names

        compare(site(31, 200), site(10_000, 100_000))


if __name__ == "__main__":
    main()
