"""Times a scan of 100,000 rows and 20 columns beside Giskard 2's, and counts false alarms on random errors."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 100_000
CATEGORIES = [f"kind{at}" for at in range(4)]
PEER_DETECTORS = [
    "performance_bias",
    "overconfidence",
    "underconfidence",
    "robustness",
    "ethical_bias",
    "spurious_correlation",
    "data_leakage",
    "stochasticity",
]


def workload():
    """16 numbers and 4 categories. The labels of one category are noisy, which both tools should find."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    random, size = np.random.default_rng(0), ROWS + 20_000
    data = pd.DataFrame(random.normal(size=(size, 16)), columns=[f"x{at}" for at in range(16)])
    truth = data.to_numpy() @ np.linspace(0.5, 1.5, 16) > 0
    data = data.assign(**{name: random.choice(list("ABCDEF"), size) for name in CATEGORIES})
    labels = truth ^ (random.random(size) < np.where(data["kind0"] == "C", 0.3, 0.03))
    encode = make_column_transformer((OrdinalEncoder(), CATEGORIES), remainder="passthrough")
    model = make_pipeline(encode, HistGradientBoostingClassifier(random_state=0))
    model.fit(data[ROWS:], labels[ROWS:].astype(int))
    return model, data[:ROWS].assign(y=labels[:ROWS].astype(int))


def ours():
    from assaykit.scan import tabular_scan

    return lambda model, data: [each.slice for each in tabular_scan(model, data, target="y", verbose=False).findings]


def theirs():
    def refuse(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
            os.write(2, f"the peer tried to reach {arguments}\n".encode())
            os._exit(3)

    sys.addaudithook(refuse)
    import giskard

    def scan(model, data):
        features = list(data.columns[:-1])
        wrapped = giskard.Model(model, "classification", feature_names=features, classification_labels=[0, 1])
        dataset = giskard.Dataset(data, target="y", cat_columns=CATEGORIES)
        report = giskard.scan(wrapped, dataset, only=PEER_DETECTORS, verbose=False, raise_exceptions=True)
        return [str(issue.slicing_fn or issue.transformation_fn) for issue in report.issues]

    return scan


def child(tool):
    """Neither importing the tool nor training is timed."""
    scan, (model, data) = {"assaykit": ours, "Giskard": theirs}[tool](), workload()
    began = time.process_time()
    found = scan(model, data)
    cpu = time.process_time() - began
    print(json.dumps([cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, found]))


def timed(python, tool):
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"GSK_DISABLE_ANALYTICS": "1", "DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
        env = os.environ | quiet | {"GSK_HOME": folder, "OMP_NUM_THREADS": "1"}
        command = [Path(python).absolute(), Path(__file__).absolute(), "--child", tool]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def speed(peer_python, rounds):
    print("| Tool | CPU | Peak MiB | Findings | Planted slice found |\n|---|---|---|---|---|")
    tools = {"assaykit": sys.executable} | ({"Giskard": peer_python} if peer_python else {})
    runs = [{tool: timed(python, tool) for tool, python in tools.items()} for _ in range(rounds)]
    for tool in tools:
        cpu, memory = (statistics.median(run[tool][at] for run in runs) for at in range(2))
        found = runs[0][tool][2]
        planted = "yes" if any("kind0" in each and "C" in each for each in found) else "no"
        print(f"| {tool} | {cpu:.1f} s | {memory:.0f} | {len(found)} | {planted} |", flush=True)


def false_alarms(seeds):
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from tabular_data import NULLS, with_random_errors

    from assaykit.scan import tabular_scan

    only, sizes = ["performance", "overconfidence", "underconfidence"], (200, 2000)
    print(f"\n| Random errors in | {' | '.join(f'{size:,} rows' for size in sizes)} |\n|---|---|---|")
    for kind in NULLS:
        cells = []
        for size in sizes:
            cases = (with_random_errors(kind, size, seed) for seed in range(seeds))
            results = (tabular_scan(*case, "y", only=only, save=False, verbose=False) for case in cases)
            cells.append(f"{sum(bool(result.findings) for result in results)} of {seeds}")
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="an interpreter that has giskard<3")
    parser.add_argument("--rounds", type=int, default=1, help="the peer takes minutes for each")
    parser.add_argument("--seeds", type=int, default=400)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.child:
        child(flags.child)
    else:
        if flags.rounds:
            speed(flags.peer_python, flags.rounds)
        if flags.seeds:
            false_alarms(flags.seeds)
