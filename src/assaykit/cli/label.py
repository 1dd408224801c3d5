"""`akit label`."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from assaykit.cli.console import write_lines
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import counted, well_formed
from assaykit.reports.style import Style, one_line
from assaykit.reports.terminal import field
from assaykit.sdk.labels.labelling import USUAL_SIZE, Answer, Item, Population, save
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project
from assaykit.store.store import Store

_PROMPT = "[p]ass, [f]ail, [s]kip, [b]ack or [q]uit: "
_COMMANDS = {word: name for name in ("pass", "fail", "skip", "back", "quit") for word in (name, name[0])}
_COMMANDS |= {"yes": "pass", "y": "pass", "no": "fail", "n": "fail"}


def main(arguments: list[str]) -> int:
    flags = _flags(arguments)
    with Project(flags.config).existing_store() as store:
        if flags.import_labels is not None:
            from assaykit.sdk.labels.sheet import read_sheet

            answers, blank = read_sheet(Path(flags.import_labels))
            save(store, answers)
            passes = sum(answer.passed for answer in answers)
            counts = f"{passes:,} pass, {len(answers) - passes:,} fail; {counted(blank, 'row')} left unlabelled"
            print(f"imported {counted(len(answers), 'label')}: {counts}")
            return 0
        with working("reading the verdicts"):
            population, check = Population(store, flags.run), flags.check
            items = population.pick(flags.case, check) if flags.case else population.draw(flags.sample, check)
        if flags.export_labels is not None:
            from assaykit.sdk.labels.sheet import export_sheet

            export_sheet(items, Path(flags.export_labels))
            print(one_line(f"wrote {counted(len(items), 'verdict')} to {flags.export_labels}"))
            then = f"akit label --import-labels {flags.export_labels}"
            print(one_line(f"put pass or fail in its `label` column, and then: {then}"))
            return 0
        labelled = _ask(store, items, again=bool(flags.case))
    more = "the same command continues" if labelled < len(items) else "a larger --sample draws more"
    print(f"\n{labelled:,} of {counted(len(items), 'verdict')} labelled" + ("" if flags.case else f"; {more}"))
    print(f"see how the judge did with: akit calibrate {population.run.id}")
    return 0


def parser() -> Parser:
    parser = Parser(
        "label [RUN] [options]",
        "Give the true pass or fail for a random sample of a run's judged verdicts, which stay hidden.",
        "akit label latest --sample 50",
    )
    add = parser.add
    parser.add_run()
    parser.share("--sample", short="-n", help=f"how many trials to draw (default: {USUAL_SIZE})")
    add("--check", metavar="NAME", help="only the check with this name, or if it has none, this type")
    add("--case", action="append", metavar="ID", help="label this case, in place of a sample; repeat for several")
    add("--export-labels", metavar="FILE", help="write the verdicts to a CSV file, to label in a spreadsheet")
    add("--import-labels", metavar="FILE", help="read the labels from that file, as CSV or xlsx")
    parser.share("--config")
    return parser


def _flags(arguments: list[str]) -> argparse.Namespace:
    flags = parser().parse(arguments)
    if flags.import_labels is not None and (flags.export_labels or flags.sample or flags.check or flags.case):
        raise AssayError("--import-labels takes everything from its file; leave out the other flags")
    if flags.case and flags.sample:
        raise AssayError("--sample draws at random and --case picks; choose one")
    return flags


def _ask(store: Store, items: list[Item], again: bool) -> int:
    """Saves each answer at once. Returns how many of `items` then have a label."""
    style = Style(sys.stdout)
    done = {item.key for item in items if item.label is not None}
    queue = [(number, item) for number, item in enumerate(items, 1) if again or item.key not in done]
    at = 0
    while at < len(queue):
        number, item = queue[at]
        write_lines(_shown(item, f"{number}/{len(items)}", style), sys.stdout)
        command, note = _answer()
        if command == "quit":
            break
        if command in ("pass", "fail"):
            save(store, [Answer(item.key, command == "pass", note)])
            done.add(item.key)
        at = max(0, at - 1) if command == "back" else at + 1
    return len(done)


def _shown(item: Item, place: str, style: Style) -> Iterator[str]:
    yield ""
    yield f"{style(place, 'bold')} {one_line(item.title)}" + style(one_line(f"  {item.check}"), "dim")
    for speaker, text in item.conversation:
        yield from field(speaker, [text], style)
    for title, text in item.criterion:
        yield style(one_line(f"  {title}"), "bold")
        yield from field("", [text], style)
    yield style(item.question, "bold")


def _answer() -> tuple[str, str]:
    """A command, and the note that follows it."""
    while True:
        print(_PROMPT, end="", flush=True)
        line = sys.stdin.readline()
        word, _, note = " ".join(well_formed(line).split()).partition(" ")
        command = _COMMANDS.get(word.lower().removeprefix("\ufeff")) if line else "quit"
        if not sys.stdin.isatty():
            print(command or "")
            if word and not command:  # the answers after it would go to the wrong verdicts
                raise AssayError(
                    f"`{word}` is none of pass, fail, skip, back and quit; the answers before it are saved"
                )
        if command:
            return command, note
