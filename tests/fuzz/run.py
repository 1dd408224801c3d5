"""Runs each target in parsers.py under atheris, after looking for text on which it takes super-linear time."""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHORT, LONG = 400, 3200  # repeats
NOISE_S = 0.02


def seconds(check, text):
    began = time.process_time()
    check(text)
    return time.process_time() - began


def slow_texts(fuzzer):
    """Each word is repeated alone, and at each fourth place of each sample; so is each pair of words, alone."""
    places = [(sample[:at], sample[at:]) for sample in fuzzer.samples for at in range(0, len(sample), 4)]
    pairs = map("".join, itertools.combinations(fuzzer.words, 2))
    tries = [*itertools.product([("", "x"), *places], fuzzer.words), *itertools.product([("", "x")], pairs)]
    for (before, after), unit in tries:
        short, long = (before + unit * count + after for count in (SHORT, LONG))
        # Twice, because a collection of garbage can slow one try.
        if all(
            seconds(fuzzer.check, long + "x" * again) > NOISE_S + 3 * LONG / SHORT * seconds(fuzzer.check, short)
            for again in (0, 1)
        ):
            yield f"{before!r} + {unit!r} * {LONG} + {after!r}"


def fuzz(name, duration):
    import atheris

    with atheris.instrument_imports(include=["assaykit"]):
        from parsers import FUZZERS
    with tempfile.TemporaryDirectory() as corpus:
        for index, text in enumerate(FUZZERS[name].mutants(200)):
            Path(corpus, str(index)).write_bytes(text.encode("ascii", "ignore"))
        flags = f"-max_total_time={duration} -timeout=20 -max_len=400 -verbosity=0 -print_final_stats=1"
        atheris.Setup(
            [name, corpus, f"-artifact_prefix={tempfile.gettempdir()}/{name}-", *flags.split()], FUZZERS[name]
        )
        atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every target")
    parser.add_argument("--seconds", type=int, default=180, help="for each target; 0 only looks for slow text")
    parser.add_argument("--child", action="store_true", help="only fuzz one target, which ends the process")
    options = parser.parse_args()
    if options.child:
        return fuzz(options.names[0], options.seconds)
    from parsers import FUZZERS

    failed = []
    for name in options.names or FUZZERS:
        slow = list(itertools.islice(slow_texts(FUZZERS[name]), 5))
        print(name, *(f"  super-linear: {text}" for text in slow), sep="\n", flush=True)
        command = [sys.executable, __file__, "--child", name, f"--seconds={options.seconds}"]
        if (options.seconds and subprocess.run(command).returncode) or slow:
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
