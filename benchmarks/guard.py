"""Times the guard's default check beside Presidio's pattern recognisers, and on worst-case text."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time

PROSE = (
    "Thanks for getting back to me about the kettle. It stopped heating one morning, and the light no longer comes on.",
    "Could you tell me whether the warranty covers this, and how long a replacement usually takes to arrive?",
    "Our team met on 2027-01-14 to go over the third quarter, when sales rose by 12% to $4,250,000.",
    "Please summarise the attached report for the board, and keep it to about 300 words.",
    "The service restarted at 10:42 after the upgrade to version 3.11.4, and has been stable since.",
)
PERSONAL = "Write to ada.king@example.com or call (415) 555-0132. My card is 4111 1111 1111 1111."
WORST = [
    "a",
    "1",
    "1 ",
    "1111 ",
    "a@b.co ",
    "one ",
    "password=",
    "a dot ",
    "\u200b",
    "%41",
    "kill ",
    "ignore ",
    "日本語",
]


def texts(kind, data):
    """200 different texts of 1,000 characters."""
    draw = random.Random(0)
    if kind == "data":
        with open(data, encoding="utf-8") as file:  # noqa: PTH123
            whole = "\n".join(json.loads(line)["text"] for line in file)
        return [whole[at : at + 1000] for at in draw.sample(range(len(whole) - 1000), 200)]
    opening = [PERSONAL] if kind == "personal" else []
    return [" ".join([*draw.choices(PROSE), *opening, *draw.choices(PROSE, k=14)])[:1000] for _ in range(200)]


def presidio():
    from presidio_analyzer import predefined_recognizers as known
    from tldextract import tldextract

    tldextract.TLD_EXTRACTOR = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # or it downloads a list
    names = "Email", "Phone", "UsSsn", "CreditCard", "Iban", "Ip"
    recognizers = [getattr(known, f"{name}Recognizer")() for name in names]
    return lambda text: [each.analyze(text, each.supported_entities, None) for each in recognizers]


def milliseconds(check, batch):
    def once():
        began = time.process_time()
        for text in batch:
            check(text)
        return (time.process_time() - began) * 1000 / len(batch)

    once()
    return statistics.median(once() for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=os.path.abspath, help="a Python that has presidio-analyzer")
    parser.add_argument("--data", help="a JSON Lines file of your own, with `text`")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return print(milliseconds(presidio(), json.load(sys.stdin)))

    from assaykit.detect.injection import scan
    from assaykit.guard import Guard

    check = Guard().check_input
    print("| 1,000 characters | Whole check, ms | Of that, injection | Presidio, ms | Its time ÷ ours |")
    print("|---|---|---|---|---|")
    titles = {"prose": "Prose", "personal": "With an address, a phone and a card", "data": "From `--data`"}
    for kind in list(titles)[: 3 if options.data else 2]:
        batch, peer = texts(kind, options.data), " | "
        ours = milliseconds(check, batch)
        if options.peer_python:
            command = [options.peer_python, "-P", __file__, "--as-peer"]
            theirs = float(subprocess.check_output(command, input=json.dumps(batch), text=True))
            peer = f"{theirs:.2f} | {theirs / ours:.1f}×"
        print(f"| {titles[kind]} | {ours:.2f} | {milliseconds(scan, batch):.2f} | {peer} |", flush=True)

    def seconds(unit, size):
        text, began = (unit * (size // len(unit) + 1))[:size], time.process_time()
        check(text)
        return time.process_time() - began

    print("\n| Text | 100,000 characters, s | 1,000,000, s | 1,000,001 (refused), s |\n|---|---|---|---|")
    for title, units in {"Prose": [" ".join(PROSE)], f"The worst of {len(WORST)} made to be slow": WORST}.items():
        worst = (max(seconds(unit, size) for unit in units) for size in (100_000, 1_000_000, 1_000_001))
        print(f"| {title} | {' | '.join(f'{each:.3f}' for each in worst)} |", flush=True)
    return None


if __name__ == "__main__":
    main()
