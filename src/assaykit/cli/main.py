"""The entry point. Each command is a module, imported only when it is the one asked for."""

import gc
import importlib
import os
import sys
from typing import NoReturn

from assaykit.core.version import VERSION

COMMANDS = {
    "run": "Run scenario files and store the results",
    "validate": "Check scenario and config files without calling a model",
    "redteam": "Attack your own model or application, and report each breach with its evidence",
    "scan": "Find where a RAG application or a tabular model is weak",
    "stress": "Measure latency, throughput and quality under load",
    "show": "Show a stored run",
    "history": "List stored runs",
    "report": "Write a stored run as an HTML report, or as data",
    "compare": "Compare two runs or variants, case by case",
    "baseline": "Choose the runs that later ones are held to",
    "rescore": "Grade a stored run again, with edited checks or another judge",
    "label": "Give the true verdicts for a random sample of a judge's",
    "calibrate": "Measure judges against labels, and correct the pass rate",
    "guard": "Check text for injections, personal data and secrets, or measure a guard",
    "runs": "Delete, prune or copy stored runs",
    "skills": "Test whether an agent skill helps; import, lint and compare its versions",
    "serve": "Serve the web app and its API",
    "vault": "Change the master key of the web app's saved credentials",
    "checks": "List the checks, or show the fields of one",
    "providers": "List the providers, or check that a model answers",
    "init": "Start a project with a config file and an example",
    "import": "Convert a promptfoo config into a scenario file",
    "schema": "Print the JSON Schema of scenario or config files, for editors",
    "completion": "Print a script that completes commands and flags in your shell",
}
_MODULES = {"import": "importing"}  # which is no name for a Python module
USAGE = "\n".join(
    [
        "usage: akit COMMAND [options]\n\nTest LLM applications with verdicts you can gate a release on.\n\ncommands:",
        *(f"  {name:<11}{purpose}" for name, purpose in COMMANDS.items()),
        "\noptions:\n  -v, --version  Print the version\n\nexample:\n  akit init && akit run",
        "\n`akit COMMAND --help` describes a command.",
    ]
)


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
            print(f"error: {error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr)
        status = 1
    gc.freeze()  # spares the interpreter a last collection
    sys.exit(status)


def dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in ("-v", "--version", "-V", "--version-check"):
        print(f"assaykit {VERSION}" + (" (it never checks for updates)" if name in ("-V", "--version-check") else ""))
        return 0
    if name in ("", "-h", "--help", "help"):
        print(USAGE)
        return 0 if name else 2

    from assaykit.cli.console import complain
    from assaykit.core.errors import AssayError
    from assaykit.core.text import did_you_mean

    try:
        if name not in COMMANDS:
            raise AssayError(f"this version has no command `{name}`; {did_you_mean(name, COMMANDS)}")
        status: int = importlib.import_module(f"assaykit.cli.{_MODULES.get(name, name)}").main(arguments[1:])
    except AssayError as error:
        complain(str(error))
        return 2
    return status
