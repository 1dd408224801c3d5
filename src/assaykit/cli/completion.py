"""`akit completion`. The script holds every command and flag, so pressing Tab starts no Python."""

import argparse
import contextlib
import io
import re
from pathlib import Path
from unittest import mock

import shtab

from assaykit.cli.console import Parser
from assaykit.cli.main import dispatch

_EXAMPLES = (
    "akit completion bash > ~/.local/share/bash-completion/completions/akit",
    "akit completion zsh > ~/.zfunc/_akit",
    "akit completion fish > ~/.config/fish/completions/akit.fish",
    "akit completion powershell > akit.ps1",
)
_LISTING = re.compile(r"(?m)^[a-z]+s:\n((?:  [a-z].*\n)+)")  # the part of a help text that lists commands
_NO_PATH = re.compile(r"N|ID|NAME|TAG|MODEL|MS|USD|RATE|VERSION|ADDRESS|AGE|CODE|KIND|ORIGIN|PATTERN|REF|VALUE|RUN")


def main(arguments: list[str]) -> int:
    parser = Parser(
        "completion bash|zsh|fish|powershell",
        "Print a script that completes commands, flags and files. Save it where your shell looks for\n"
        "those, and again after an upgrade.",
        "\n  ".join(_EXAMPLES),
    )
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"), help="the shell that you use")
    shell = parser.parse_args(arguments).shell
    root = argparse.ArgumentParser("akit", add_help=False)
    root.add_argument("-v", "--version", action="store_true", help="Print the version")
    _describe(root, [])
    print(shtab.complete(root, shell))
    return 0


def _describe(node: argparse.ArgumentParser, words: list[str]) -> None:
    """Commands build their parsers only when they run, so each is asked for its help."""
    shown = io.StringIO()
    with (
        mock.patch.object(Parser, "print_help", autospec=True) as asked,
        contextlib.redirect_stdout(shown),
        contextlib.suppress(SystemExit, ImportError),  # a command whose extra is missing has only its name
    ):
        dispatch([*words, "--help"])
    if asked.called:
        for action in asked.call_args.args[0]._actions:
            takes_text = action.nargs != 0 and not action.choices and action.type in (None, str, Path)
            if takes_text and not _NO_PATH.fullmatch(str(action.metavar)):
                action.complete = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE
            node._add_action(action)
        return
    node.add_argument("-h", "--help", action="help", help="show this help message and exit")
    if not (listing := _LISTING.search(shown.getvalue())):
        return
    commands = node.add_subparsers()
    for line in listing[1].splitlines():
        name, purpose = re.findall(r"([a-z][\w-]*).*? ([A-Z][a-z].*)", line)[0]
        _describe(commands.add_parser(name, help=purpose, description=purpose, add_help=False), [*words, name])
