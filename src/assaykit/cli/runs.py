"""`akit runs`."""

import argparse
import re
import sys
from collections import Counter

from assaykit.cli.console import complain, confirmed, write_lines
from assaykit.cli.flags import whole
from assaykit.cli.menu import Menu
from assaykit.cli.parsing import A_RUN, Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.detect.masking import Scrubber
from assaykit.reports.history import table
from assaykit.reports.style import Style, one_line
from assaykit.sdk import housekeeping
from assaykit.sdk.housekeeping import Deletion
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project, passwords_in

MENU = Menu(
    "akit runs",
    "Delete or copy the stored runs that `akit history` lists.",
    {
        "commands": {
            "delete": "Delete the runs that you name",
            "prune": "Delete old runs",
            "copy": "Copy runs to or from another store",
        }
    },
    "akit runs prune --older-than 30d --dry-run",
)
_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400}
_MOST_LISTED = 20
_NOT_COPIED = {
    "under way": f"{housekeeping.UNDER_WAY}; copy it when it has ended",
    "differs": "is there already, with other results; to replace it, delete it there first",
}


def main(arguments: list[str]) -> int:
    try:
        command = MENU.choose(arguments)
        return {"delete": _delete, "prune": _prune, "copy": _copy}[command](parser(command).parse(arguments[1:]))
    except AssayError as error:  # which may quote an argument
        raise AssayError(Scrubber(set().union(*map(passwords_in, arguments)))(str(error))) from None


def parser(command: str) -> Parser:
    if command == "delete":
        parser = Parser("runs delete RUN... [options]", "Delete runs. Their labels stay.", "akit runs delete 1a2b3c")
        parser.add("runs", nargs="+", metavar="RUN", help=A_RUN)
    elif command == "prune":
        parser = Parser(
            "runs prune (--keep N | --older-than AGE) [options]",
            "Delete old runs, but no baseline and no label. Given both limits, a run must be past both.",
            "akit runs prune --older-than 30d --dry-run",
        )
        parser.add("--keep", type=whole, metavar="N", help="keep the project's N newest runs")
        parser.add("--older-than", type=_age, metavar="AGE", help="such as 12h, 30d or 8w")
    else:
        parser = Parser(
            "runs copy [RUN...] [--from STORE] [--to STORE]",
            "Copy runs, with their baselines and comparisons, and all labels; without RUN, imported skills too.\n"
            "A STORE is a folder, a config file, or env:NAME for the database URL in that variable.\n"
            "A URL itself works too, but others can see arguments.",
            "akit runs copy --to env:DATABASE_URL",
        )
        parser.add("runs", nargs="*", metavar="RUN", help=f"{A_RUN} (default: all)")
        parser.add("--from", dest="source", metavar="STORE", help="default: this project's store")
        parser.add("--to", dest="target", metavar="STORE", help="default: this project's store")
    if command != "copy":
        parser.add("--include-baselines", action="store_true", help="delete runs that are baselines too")
        parser.share("--dry-run", help="only list what would be deleted")
        parser.share("--yes")
    parser.share("--config")
    return parser


def _delete(flags: argparse.Namespace) -> int:
    project = Project(flags.config)
    with project.existing_store() as store:
        deletion = Deletion(project, store, housekeeping.named(store, flags.runs), flags.include_baselines)
        if deletion.spared:
            raise AssayError("\n".join([*_spared(deletion), "nothing was deleted"]))
        return _carry_out(deletion, store.name, flags)


def _prune(flags: argparse.Namespace) -> int:
    if flags.keep is None and flags.older_than is None:
        parser("prune").error("say which runs go, with --keep or --older-than")
    project = Project(flags.config)
    with project.existing_store() as store:
        chosen = housekeeping.outdated(store, flags.keep, flags.older_than)
        deletion = Deletion(project, store, chosen, flags.include_baselines)
        write_lines((f"Kept: {line}" for line in _spared(deletion)), sys.stdout)
        return _carry_out(deletion, store.name, flags)


def _copy(flags: argparse.Namespace) -> int:
    if flags.source is None and flags.target is None:
        parser("copy").error("name the other store, with --from or --to")
    project = Project(flags.config)
    start, end = (None if text is None else housekeeping.place_of(text) for text in (flags.source, flags.target))
    with working("copying") as steps, project.existing_store(start) as source:
        runs = housekeeping.named(source, flags.runs) if flags.runs else housekeeping.every_run(source)[::-1]
        with project.open_store(end) as target:
            results = {run.id: target.copy_from(source, run.id) for run in steps.each("copying run", runs)}
            missed = {run_id: _NOT_COPIED[result] for run_id, result in results.items() if result in _NOT_COPIED}
            overruled = list(housekeeping.copy_decisions(source, target, results.keys() - missed.keys()))
            skills, unlike = (0, []) if flags.runs else target.copy_skills_from(source, source.project)
    for baseline in overruled:
        complain(f"`{baseline.suite}` keeps the baseline that it has there, not run {baseline.run_id}", "note")
    for name in unlike:
        complain(f"the skill `{name}` was not copied: it is there already, with other versions; remove it there first")
    for run_id, reason in missed.items():
        complain(f"run {run_id} was not copied: it {reason}")
    totals = Counter(results.values())
    whose = f" of the project {source.project}" if source.project and not flags.runs else ""
    present = f"; {totals['present']:,} already there" if totals["present"] else ""
    copied = counted(totals["copied"] + totals["updated"], "run") + (
        f" and {counted(skills, 'skill')}" if skills else ""
    )
    print(one_line(f"Copied {copied}{whose} from {source.name} to {target.name}{present}."))
    return 1 if missed or unlike else 0


def _spared(deletion: Deletion) -> list[str]:
    remedies = {housekeeping.BASELINE: " (--include-baselines deletes it)"}
    return [f"run {run_id} {reason}{remedies.get(reason, '')}" for run_id, reason in deletion.spared.items()]


def _carry_out(deletion: Deletion, place: str, flags: argparse.Namespace) -> int:
    if not deletion.runs:
        print("There is nothing to delete.")
        return 0
    listed = deletion.runs if flags.dry_run else deletion.runs[:_MOST_LISTED]
    write_lines(table(listed, deletion.baselines, Style(sys.stdout)), sys.stdout)
    if older := len(deletion.runs) - len(listed):
        print(f"and {older:,} more, which --dry-run lists", flush=True)
    what = one_line(f"{counted(len(deletion.runs), 'run')} from {place}")
    if flags.dry_run:
        print(f"Would delete {what}.")
        return 0
    if not (flags.yes or confirmed(f"Delete {what}?")):
        print("Nothing was deleted.")
        return 1
    with working("freeing the space") as steps:
        deletion.carry_out(steps)
    print(f"Deleted {what}.")
    return 0


def _age(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdw])", text.lower())):
        raise argparse.ArgumentTypeError(f"`{text}` is not an age in hours, days or weeks, such as 12h, 30d or 8w")
    return float(found[1]) * _SECONDS[found[2]]
