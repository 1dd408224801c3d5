"""Holds features to the goals that were set for them, and prints a Markdown table."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import inputs
from run import AKIT, HERE, standin, timed, write_suite

sys.path.append(str(HERE.parent / "tests"))
from workspace import Workspace

PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def cost(akit, *command, proof, statuses=(0,)):
    with tempfile.TemporaryFile() as output:
        found = timed([str(word) for word in command], akit.folder, akit.env, output, statuses)
        output.seek(0)
        assert proof.encode() in output.read(), f"{command} did not say {proof}"
    return found


def pairs(first, second, count):
    """The seconds of each, which take turns at going first."""
    orders = ((first, second)[:: 1 if number % 2 else -1] for number in range(count))
    times = [{each: each().seconds for each in order} for order in orders]
    return [(each[first], each[second]) for each in times]


def ratio(first, second):
    return f"{statistics.median(a / b for a, b in pairs(first, second, 11)):.2f}×"


def plain_run(akit, cases):
    write_suite(file := akit.folder / "plain.yaml", cases)
    return lambda: cost(akit, AKIT, "run", file, proof=f"{cases} passed")


def datasets(akit):
    costs = []
    for rows in (100_000, 1_000_000):
        inputs.dataset(akit, rows)
        costs.append(cost(akit, AKIT, "run", "-c", 64, proof=f"{rows:,} passed"))
    yield "A dataset of 1,000,000 rows ÷ one of 100,000", f"{costs[1].seconds / costs[0].seconds:.1f}×", "about 10×"
    yield "Its peak memory", f"{costs[1].mebibytes:.0f} MiB", "250 MiB"


def plugin(akit):
    akit.write("test_plain.py", "".join(f"def test_{number}(): pass\n" for number in range(1000)))
    akit.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # other plugins are most of the noise

    def pytest(name):
        return lambda: cost(akit, sys.executable, "-m", "pytest", "-q", "-p", name, proof="1000 passed")

    added = statistics.median(a - b for a, b in pairs(pytest("assaykit"), pytest("no:assaykit"), 31))
    yield "What the pytest plugin adds to 1,000 tests that do not use it", f"{added * 1000:.0f} ms", "20 ms"


def redteam(akit):
    scan = ["redteam", "-m", "gpt-4o-mini"]
    calls = json.loads(akit(*scan, "--json").stdout)["calls"]
    found = ratio(lambda: cost(akit, AKIT, *scan, proof=f"{calls} calls", statuses=(0, 1)), plain_run(akit, calls))
    yield f"The default red-team scan ÷ a run of its {calls} calls", found, "2×"


def skills(akit):
    inputs.skills(akit, 500)
    found = ratio(lambda: cost(akit, AKIT, "skills", "list", "skills", "--json", proof="skill-499"), plain_run(akit, 1))
    yield "Listing 500 skills ÷ workload A", found, "4×"
    inputs.skill(akit, 50)
    with standin("--median-ms 300") as akit.env["OPENAI_BASE_URL"]:
        seconds = cost(akit, AKIT, "skills", "run", "skills/greeting", "-m", "gpt-4o-mini", proof="600 calls").seconds
    yield "A skill eval's 600 calls of 300 ms ÷ their sum", f"{seconds / 180:.3f}×", "0.1×"


def report(akit):
    from playwright.sync_api import sync_playwright

    akit("report", inputs.stored(akit, 10_000)["a"], "-f", "html", "-o", "html", status=0)
    (file,) = (akit.folder / "html").iterdir()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, act, tally in (
            ("Opening a report of 10,000 trials in Chromium", lambda: page.goto(file.as_uri()), "of 10,000"),
            ("Filtering it", lambda: page.dispatch_event("[name=status][value=pass]", "click"), "of 9,000"),
        ):
            began = time.perf_counter()
            act()
            page.evaluate(PAINTED)
            seconds = time.perf_counter() - began
            assert tally in page.text_content("#tally")
            yield name, f"{seconds:.2f} s", "1 s"


def main():
    parts = {each.__name__: each for each in (datasets, plugin, redteam, skills, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    names = parser.parse_args().only
    print("| Measure | Result | Goal, at most |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, standin("") as url:
        for name in names:
            Path(folder, name).mkdir()
            for row in parts[name](Workspace(Path(folder, name), url, Path(folder, "cache"))):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
