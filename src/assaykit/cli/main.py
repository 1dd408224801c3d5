"""The entry point. Each command is a module, imported only when it is the one asked for.

A module has `main(arguments)`, and either `parser()`, or a `MENU` of further commands and `parser(command)`.
"""

import gc
import importlib
import os
import sys
from types import ModuleType
from typing import NoReturn

from assaykit.cli.menu import Menu
from assaykit.core.errors import AssayError, remedy_for
from assaykit.core.interface import addressing
from assaykit.core.version import VERSION

MENU = Menu(
    "akit",
    "Test LLM applications with verdicts you can gate a release on. `akit --version` prints the version.",
    {
        "start here": {
            "init": "Start a project with a config file and an example",
            "run": "Run scenario files and store the results",
            "show": "Show a stored run",
            "serve": "Serve the web app and its API",
        },
        "write tests": {
            "validate": "Check scenario and config files without calling a model",
            "checks": "List the checks, or show the fields of one",
            "providers": "List the providers, or check that a model answers",
            "import": "Convert a promptfoo config into a scenario file",
        },
        "find weak spots": {
            "redteam": "Attack your own model or application, and report each breach",
            "scan": "Find where a RAG application or a tabular model is weak",
            "stress": "Measure latency, throughput and quality under load",
            "skills": "Test whether an agent skill helps, and keep its versions",
            "guard": "Check text for injections, personal data and secrets",
        },
        "use the results": {
            "history": "List stored runs",
            "report": "Write a stored run as an HTML report, or as data",
            "compare": "Compare two runs or variants, case by case",
            "baseline": "Choose the runs that later ones are held to",
        },
        "check the judges": {
            "label": "Give the true verdicts for a random sample of a judge's",
            "calibrate": "Measure judges against labels, and correct the pass rate",
            "rescore": "Grade a stored run again, with edited checks or another judge",
        },
        "set up and maintain": {
            "completion": "Print a script that completes commands and flags in your shell",
            "schema": "Print the JSON Schema of scenario or config files, for editors",
            "runs": "Delete, prune or copy stored runs",
            "vault": "Change the master key of the web app's saved credentials",
        },
    },
    "akit init && akit run",
)
_MODULES = {"import": "importing"}  # which is no name for a Python module


def main() -> NoReturn:
    gc.disable()  # start-up only allocates; `run` turns collection back on
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    try:
        status = dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # which means that a reader such as `head` has seen enough
            what = error.filename or "cannot write the output"
            print(f"error: {what}: {error.strerror}; {remedy_for(error)}", file=sys.stderr)
        status = 1
    gc.freeze()  # spares the interpreter a last collection
    sys.exit(status)


def dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in ("-v", "--version", "-V", "--version-check"):
        print(f"assaykit {VERSION}" + (" (it never checks for updates)" if name in ("-V", "--version-check") else ""))
        return 0
    if name == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        with addressing("cli"):
            status: int = module_of(MENU.choose(arguments)).main(arguments[1:])
    except AssayError as error:
        from assaykit.cli.console import complain

        complain(str(error))
        return 2
    return status


def module_of(command: str) -> ModuleType:
    return importlib.import_module(f"assaykit.cli.{_MODULES.get(command, command)}")
