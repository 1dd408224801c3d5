"""`akit completion`. The script holds every command and flag, so pressing Tab starts no Python."""

import argparse
import re

import shtab

from assaykit.cli.main import MENU as AKIT
from assaykit.cli.main import module_of
from assaykit.cli.menu import Menu
from assaykit.cli.parsing import Parser

_EXAMPLES = (
    "akit completion bash > ~/.local/share/bash-completion/completions/akit",
    "akit completion zsh > ~/.zfunc/_akit",
    "akit completion fish > ~/.config/fish/completions/akit.fish",
    "akit completion powershell > akit.ps1",
)
_PATHS = re.compile(r"PATH|FILE|DIR|CONFIG|DATA|DOCS|POLICY|SOURCE|STORE|TARGET|OLD|NEW")


def main(arguments: list[str]) -> int:
    shell = parser().parse(arguments).shell
    root = argparse.ArgumentParser("akit")
    root.add_argument("-v", "--version", action="store_true", help="Print the version")
    _describe(root, (), every_command())
    print(shtab.complete(root, shell))
    return 0


def parser() -> Parser:
    parser = Parser(
        "completion bash|zsh|fish|powershell",
        "Print a script that completes commands, flags and files. Save it where your shell looks for\n"
        "those, and again after an upgrade.",
        *_EXAMPLES,
    )
    parser.add("shell", choices=("bash", "zsh", "fish", "powershell"), metavar="SHELL", help="the one that you use")
    return parser


def every_command() -> dict[tuple[str, ...], Menu | Parser]:
    """By the words that follow `akit`."""
    found: dict[tuple[str, ...], Menu | Parser] = {(): AKIT}
    for name in AKIT.commands:
        module = module_of(name)
        menu = getattr(module, "MENU", None)
        found[name,] = menu or module.parser()
        found |= {(name, each): module.parser(each) for each in (menu.commands if menu else ())}
    return found


def _describe(
    node: argparse.ArgumentParser, words: tuple[str, ...], commands: dict[tuple[str, ...], Menu | Parser]
) -> None:
    menu, children = commands[words], node.add_subparsers()
    assert isinstance(menu, Menu)
    for name, purpose in menu.commands.items():
        if isinstance(command := commands[*words, name], Menu):
            _describe(children.add_parser(name, help=purpose, description=purpose), (*words, name), commands)
            continue
        for action in command.arguments:
            if _PATHS.search(str(action.metavar)):
                vars(action)["complete"] = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE
        children.add_parser(name, help=purpose, description=purpose, parents=[command], add_help=False)
