"""Times `akit scan rag` as a whole process, from reading the documents to saving 48 questions, on a scripted server."""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from run import AKIT

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import ragmodel
from scripted import Response, Server

ROUNDS = 3
DIMENSIONS = 1536
VOCABULARY, SUBJECTS = 30_000, 20


def write_documents(folder, chunks):
    """Ten sections a file, of about 1,000 characters each, in words that follow Zipf's law within each subject."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=chance.randint(3, 8))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    subjects = [words[:50] + chance.sample(words[50:], VOCABULARY - 50) for _ in range(SUBJECTS)]
    folder.mkdir()
    for number in range(chunks // 10):
        drawn = [chance.choices(subjects[number % SUBJECTS], cum_weights=weights, k=15) for _ in range(100)]
        sentences = [" ".join(each) + "." for each in drawn]
        sections = [f"## Part {at}\n\n{' '.join(sentences[at : at + 10])}" for at in range(0, 100, 10)]
        (folder / f"{number}.md").write_text("\n\n".join(sections))


def measure(folder, flags):
    """Seconds, CPU seconds, peak megabytes, and the sizes of the batches that were embedded."""
    chance, batches = random.Random(0), []
    vectors = [json.dumps([round(chance.gauss(0, 0.03), 8) for _ in range(DIMENSIONS)]) for _ in range(97)]

    def script(call):
        server.calls.clear()
        if ragmodel.role_of(call) != "embedder":
            return ragmodel.script(call)
        batches.append(len(texts := call.body["input"]))
        rows = (f'{{"index": {at}, "embedding": {vectors[len(text) % 97]}}}' for at, text in enumerate(texts))
        return Response(f'{{"data": [{",".join(rows)}], "usage": {{"prompt_tokens": 1}}}}'.encode())

    with Server() as server, tempfile.TemporaryDirectory() as project, tempfile.TemporaryFile() as output:
        server.script = script
        env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused", "NO_PROXY": "*"}
        command = [AKIT, "scan", "rag", folder, "--judge", "gpt-4o-mini", "--json", *flags]
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=project, env=env, stdout=output, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        assert json.load(output)["kept"] == 48
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, batches


def main():
    print("| Chunks | Related by | Time | CPU | Peak MiB | Embedding calls |\n|---|---|---|---|---|---|")
    for chunks in (1000, 10_000):
        with tempfile.TemporaryDirectory() as parent:
            write_documents(folder := Path(parent, "docs"), chunks)
            for name, flags in {"words": [], "embeddings": ["--embedder", "text-embedding-3-small"]}.items():
                *figures, batches = zip(*(measure(folder, flags) for _ in range(ROUNDS)), strict=True)
                seconds, cpu, megabytes = map(statistics.median, figures)
                calls = f"{len(batches[0])}, of up to {max(batches[0])} texts" if flags else "none"
                print(
                    f"| {chunks:,} | {name} | {seconds:.1f} s | {cpu:.1f} s | {megabytes:.0f} | {calls} |", flush=True
                )


if __name__ == "__main__":
    main()
