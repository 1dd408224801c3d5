"""`akit skills`."""

import argparse
import re
import sys
from typing import Any

from msgspec import to_builtins

from assaykit.cli.console import complain, confirmed, write_json, write_lines
from assaykit.cli.flags import REPEATED
from assaykit.cli.menu import Menu
from assaykit.cli.parsing import Parser
from assaykit.core.errors import AssayError
from assaykit.core.text import counted
from assaykit.reports.style import Style, one_line, printable
from assaykit.reports.units import timestamp
from assaykit.sdk.progress import working
from assaykit.sdk.project import Project
from assaykit.skills.library import Imported, Library
from assaykit.skills.listing import SkillListing, SuiteListing, listing
from assaykit.skills.sources import Placed, Stored, is_name, open_reference, resolve
from assaykit.skills.versions import History, Version

_ACTIONS = {
    "list": ("[SOURCE]", "List the skills and evals files in a place.", "skills/ --json"),
    "lint": ("[SOURCE]", "Hold skills to the Agent Skills specification, and check their evals.", "skills/pdf"),
    "import": ("SOURCE", "Keep a version of each skill in a place, or sync an imported one.", "git@host:team/skills"),
    "history": ("[SOURCE]", "List a skill's versions or commits.", "pdf"),
    "diff": ("SOURCE [OLD [NEW]]", "Show what changed between two versions or Git refs.", "pdf v1 v2"),
    "restore": ("NAME VERSION", "Make an old or held version the current one.", "pdf v1"),
    "remove": ("NAME", "Delete an imported skill and all its versions. Its runs stay.", "pdf --yes"),
}
MENU = Menu(
    "akit skills",
    "Test whether an agent skill helps, and keep its versions.",
    {
        "commands": {"run": "Run a skill's evals, with it and without it"}
        | {name: purpose.removesuffix(".") for name, (_, purpose, _) in _ACTIONS.items()}
    },
    "akit skills run skills/pdf -m gpt-4o-mini",
)
_SOURCE = "a folder, a Git URL, or an imported skill as NAME or NAME@VERSION"
_READING = "fetching and reading the skills"
_DIFF_LOOKS = {"+": "pass", "-": "fail", "@": "dim"}


def main(arguments: list[str]) -> int:
    try:
        action = MENU.choose(arguments)
        if action == "run":
            from assaykit.cli import skills_run

            return skills_run.main(arguments[1:])
        flags = parser(action).parse(arguments[1:])
        actions = (_list, _lint, _import, _history, _diff, _restore, _remove)
        return {each.__name__[1:]: each for each in actions}[action](flags, Library(Project(flags.config)))
    except AssayError as error:  # which may quote an argument
        message = str(error)
        for url in filter(re.compile(r"(?i)https?://.*[@?]").search, arguments):
            message = message.replace(url, "[a URL that may hold a token]")
        raise AssayError(message) from None


def parser(action: str) -> Parser:
    if action == "run":
        from assaykit.cli import skills_run

        return skills_run.parser()
    takes, purpose, example = _ACTIONS[action]
    parser = Parser(f"skills {action} {takes} [options]", purpose, f"akit skills {action} {example}")
    add, share = parser.add, parser.share
    if takes.startswith("NAME"):
        add("name", metavar="NAME", help="an imported skill")
    else:
        add("source", nargs="?" if takes.startswith("[") else None, metavar="SOURCE", help=_SOURCE)
        share("--ref")
    if action in ("history", "diff"):
        share("--skill")
    if action == "lint":
        share("--strict")
    elif action == "import":
        share("--skill", help="this one, by name or folder; repeat for several (default: all)", **REPEATED)
        share("--name", help="what to call it here")
        add("--move", action="store_true", help="the imported skill of that name now comes from SOURCE")
    elif action == "diff":
        add("old", nargs="?", metavar="OLD", help="a version or a Git ref (default: the one before)")
        add("new", nargs="?", metavar="NEW", help="default: SOURCE as it is")
    elif action == "restore":
        add("version", metavar="VERSION", help="such as v2")
    share("--yes" if action == "remove" else "--json", "--config")
    return parser


def _list(flags: argparse.Namespace, library: Library) -> int:
    with working(_READING):
        found = listing(open_reference(flags.source or ".", library, ref=flags.ref))
    imported = [] if flags.source else library.histories()
    if flags.json:
        write_json(to_builtins(found) | {"imported": [_about(history) for history in imported]})
        return 0
    rows = [(each.skill or "(none)", each.evals_file, f"{each.cases:,}", _checks(each)) for each in found.suites]
    tested = {suite.skill for suite in found.suites}
    rows += [(each.name, "", f"{each.cases or ''}", "") for each in found.skills if each.name not in tested]
    if rows:
        _table([("Skill", "Evals file", "Cases", "Checks"), *sorted(rows)], left=2)
        print(f"\n{counted(len(found.skills), 'skill')}, {counted(len(found.suites), 'evals file')}", flush=True)
    elif not imported:
        print("There is no SKILL.md or evals.json here.", flush=True)
    if imported:
        print("\nImported:" if rows else "Imported:")
        _imported(imported)
    parts: list[SkillListing | SuiteListing] = [*found.skills, *found.suites]
    for part in parts:
        for message in dict.fromkeys([*part.errors, *part.warnings]):
            complain(one_line(message), "error" if message in part.errors else "warning")
    for message in found.warnings:
        complain(one_line(message), "warning")
    return 0


def _checks(suite: SuiteListing) -> str:
    return f"{suite.checks:,}" + (f" + {suite.derived_checks:,} derived" if suite.derived_checks else "")


def _lint(flags: argparse.Namespace, library: Library) -> int:
    from assaykit.skills.linting import lint

    with working(_READING):
        linted, style = lint(flags.source or ".", library.project, ref=flags.ref), Style(sys.stdout)
    errors = sum(issue.severity == "error" for issue in linted.issues)
    passed = not (errors or (flags.strict and linted.issues))
    if flags.json:
        write_json({"passed": passed, **to_builtins(linted)})
        return 0 if passed else 1
    for issue in linted.issues:
        severity = style(issue.severity, "fail" if issue.severity == "error" else "warning")
        rule = style(f"[{issue.rule}]", "dim")
        print(f"{one_line(issue.file)}:{issue.line}: {severity}: {one_line(issue.message)} {rule}")
    totals = f"{counted(errors, 'error')}, {counted(len(linted.issues) - errors, 'warning')}"
    print(f"{counted(len(linted.skills), 'skill')}: {totals}")
    return 0 if passed else 1


def _import(flags: argparse.Namespace, library: Library) -> int:
    if is_name(flags.source):
        if flags.skill or flags.name or flags.move:
            raise AssayError(
                f"there is no folder `{flags.source}`; to sync a skill, leave out --skill, --name and --move"
            )
        with working(_READING):
            results = [library.sync(flags.source, ref=flags.ref)]
    else:
        options = {"ref": flags.ref, "name": flags.name, "move": flags.move}
        with working(_READING):
            results = library.import_from(flags.source, flags.skill, **options, allow_paths=True)
    if flags.json:
        write_json(
            {"skills": [to_builtins(each) | {"version": each.version and _row(each.version)} for each in results]}
        )
    for result in results:
        if not flags.json:
            print(one_line(f"{result.name}: {_outcome(result)}"), flush=True)
        for issue in result.warnings:
            complain(one_line(str(issue)), "warning")
        if result.error:
            complain(result.error)
    return 1 if any(result.error for result in results) else 0


def _outcome(result: Imported) -> str:
    if not result.version:
        return "not imported"
    label = result.version.label
    if result.outcome == "held":
        return f"stored as {label}, but your change stays current; `akit skills restore {result.name} {label}` takes it"
    return f"unchanged since {label}" if result.outcome == "unchanged" else f"imported as {label}"


def _history(flags: argparse.Namespace, library: Library) -> int:
    if not flags.source:
        histories = library.histories()
        if flags.json:
            write_json({"imported": [_about(history) for history in histories]})
        elif histories:
            _imported(histories)
        else:
            print("No skill is imported. `akit skills import SOURCE` adds one.")
        return 0
    with working(_READING):
        source = resolve(flags.source, library.project, ref=flags.ref, skill=flags.skill)
    if isinstance(source, Placed) and (history := source.imported()):
        source = Stored(library, history, None)
    if isinstance(source, Stored):
        history = source.history
        versions: list[dict[str, Any]] = [
            _row(each) | {"current": each == history.current} for each in reversed(history.versions)
        ]
        document = _about(history) | {"versions": versions}
    else:
        assert isinstance(source, Placed)
        with working(_READING):
            commits = list(source.commits())
        versions = [
            {"version": each.commit[:10], "kind": "commit", "created_at": timestamp(each.created_at), "note": each.note}
            for each in commits
        ]
        document = {"name": source.skill.name, "versions": versions}
    if flags.json:
        write_json(document)
        return 0
    rows = [("Version", "When (UTC)", "Kind", "Note")]
    for each in versions:
        state = " (current)" if each.get("current") else " (held)" if each.get("held") else ""
        note = each["note"] or ((each["origin"]["commit"] or "")[:10] if each["kind"] == "import" else "")
        rows.append((each["version"] + state, each["created_at"][:16].replace("T", " "), each["kind"], note))
    _table(rows, left=4)
    return 0


def _diff(flags: argparse.Namespace, library: Library) -> int:
    from assaykit.skills.diffs import diff

    with working(_READING):
        source = resolve(flags.source, library.project, ref=flags.ref, skill=flags.skill)
        before = source.snapshot_at(flags.old or source.previous())
        after = source.snapshot_at(flags.new) if flags.new else source.snapshot
    changes, old, new, style = diff(before, after), before.skill.version, after.skill.version, Style(sys.stdout)
    if flags.json:
        write_json({"skill": after.skill.name, "old": old, "new": new, "files": changes})
        return 0
    for change in changes:
        for line in printable(change.patch or "").split("\n")[:-1]:
            print(style(line, look) if (look := _DIFF_LOOKS.get(line[:1])) else line)
        if not change.patch:
            print(style(one_line(f"{change.path} was {change.change}"), "bold"))
    print(one_line(f"{counted(len(changes), 'file')} changed from {old} to {new}"))
    return 0


def _restore(flags: argparse.Namespace, library: Library) -> int:
    version = library.restore(flags.name, flags.version)
    if flags.json:
        write_json(_row(version))
    else:
        print(one_line(f"{version.name}: {version.label} is current, with the files of {flags.version}"))
    return 0


def _remove(flags: argparse.Namespace, library: Library) -> int:
    what = one_line(f"{flags.name} and its {counted(len(library.history(flags.name).versions), 'version')}")
    if not (flags.yes or confirmed(f"Delete {what}?")):
        return 1
    library.remove(flags.name)
    print(f"Deleted {what}.")
    return 0


def _about(history: History) -> dict[str, Any]:
    return {"name": history.name, "current": history.current.label, "origin": history.origin}


def _row(version: Version) -> dict[str, Any]:
    fields = {key: value for key, value in to_builtins(version).items() if key != "layout"}
    return {"version": version.label} | fields | {"created_at": timestamp(version.created_at)}


def _imported(histories: list[History]) -> None:
    rows = [(each.name, each.current.label, each.origin.location, each.origin.path) for each in histories]
    _table([("Skill", "Current", "From", "Folder"), *rows], left=4)


def _table(rows: list[tuple[str, str, str, str]], left: int) -> None:
    from assaykit.reports.terminal import columns

    write_lines(columns(rows, Style(sys.stdout), left), sys.stdout)
