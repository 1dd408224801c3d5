"""Times `Suite.run` in whole processes: beside `akit run`, and on an in-process function beside peers."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from run import AKIT, Workload, measure, write_suite

OURS = """
import asyncio
from assaykit import Contains, Scenario, Suite, from_fn
FUNCTION
scenarios = [Scenario(f"c{n}").interact(f"Say hello to guest {n}").check(CHECK) for n in range(CASES)]
suite = Suite(name="bench", scenarios=scenarios, target=TARGET)
print(RUN.passed_count, "passed")
"""
PYDANTIC_EVALS = """
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains
FUNCTION
cases = [Case(inputs=f"Say hello to guest {n}") for n in range(CASES)]
report = Dataset(name="bench", cases=cases, evaluators=[Contains("hello")]).evaluate_sync(
    answer, max_concurrency=64, progress=False
)
print(sum(case.assertions["Contains"].value for case in report.cases), "passed")
"""
# A function check is Giskard's quickest.
GISKARD = """
import asyncio
from giskard.checks import Scenario, Suite, from_fn
FUNCTION
check = from_fn(lambda trace: "hello" in trace.last.outputs)
scenarios = [Scenario(f"c{n}").interact(f"Say hello to guest {n}").check(check) for n in range(CASES)]
suite = Suite(name="bench", scenarios=scenarios, target=answer)
print(asyncio.run(suite.run(parallel=True, max_concurrency=64, verbose=False)).passed_count, "passed")
"""
PLAIN = "def answer(inputs): return inputs"
CONTAINS, OWN_CHECK = 'Contains(values=["hello"])', 'from_fn(lambda trace: "hello" in trace.last.outputs)'
AWAITED, SYNC = "asyncio.run(suite.run(max_concurrency=64))", "suite.run_sync(max_concurrency=64)"


def command(python, program, cases, function="", target="answer", check=CONTAINS, run=AWAITED):
    words = {"CASES": str(cases), "FUNCTION": function, "TARGET": target, "CHECK": check, "RUN": run}
    for word, text in words.items():
        program = program.replace(word, text)
    return [python, "-c", program]


def compared(ours, others, cases, rounds):
    """Our median seconds, and the median of each other command's time ÷ ours."""
    workload, seconds, ratios = Workload("suite", cases), [], [[] for _ in others]
    for _ in range(rounds):
        results = [measure(each, workload) for each in (ours, *others)]
        assert all(result["passed"] == cases for result in results)
        seconds.append(results[0]["seconds"])
        for found, result in zip(ratios, results[1:], strict=True):
            found.append(result["seconds"] / seconds[-1])
    return statistics.median(seconds), [statistics.median(found) for found in ratios]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=os.path.abspath, help="a Python that has pydantic-evals")
    parser.add_argument("--giskard-python", type=os.path.abspath, help="a Python that has giskard-checks")
    options = parser.parse_args()
    os.environ |= {"GISKARD_TELEMETRY_DISABLED": "1", "GISKARD_QUIET": "1"}

    print("| Workload B through | Time ÷ `akit run` |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_suite(file := Path(folder, "bench.yaml"), 10_000)
        for name, run in {"`await suite.run()`": AWAITED, "`suite.run_sync()`": SYNC}.items():
            ours = command(sys.executable, OURS, 10_000, target='"gpt-4o-mini"', run=run)
            _, (ratio,) = compared(ours, [[AKIT, "run", file, "-c", "64"]], 10_000, 9)
            print(f"| {name} | {1 / ratio:.2f}× |", flush=True)

    peers = [(options.peer_python, PYDANTIC_EVALS), (options.giskard_python, GISKARD)]
    print("\n| In-process function | Seconds | pydantic-evals' time ÷ ours | Giskard's |\n|---|---|---|---|")
    for name, cases, function, check in [
        ("10,000 cases, async", 10_000, "async " + PLAIN, CONTAINS),
        ("10,000 cases, plain", 10_000, PLAIN, CONTAINS),
        ("10,000 cases, plain, with a function check", 10_000, PLAIN, OWN_CHECK),
        ("1 case", 1, PLAIN, CONTAINS),
        ("100,000 cases, async", 100_000, "async " + PLAIN, CONTAINS),
    ]:
        others = [command(python, program, cases, function) for python, program in peers if python]
        rounds = 1 if cases > 10_000 else 3
        seconds, ratios = compared(command(sys.executable, OURS, cases, function, check=check), others, cases, rounds)
        cells = [f"{ratios.pop(0):.1f}×" if python else "" for python, _ in peers]
        print(f"| {name} | {seconds:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
