"""`akit scan`: each kind of scan is a module, imported only when it is the one asked for."""

import importlib
from types import ModuleType

from assaykit.cli.menu import Menu
from assaykit.cli.parsing import Parser

MENU = Menu(
    "akit scan",
    "Find where an application or a model is weak. For attacks, see `akit redteam`.",
    {
        "commands": {
            "rag": "Write questions from your documents, and find which part of a RAG application fails them",
            "tabular": "Find the weak spots of a classifier or a regressor",
        }
    },
    "akit scan rag docs/ --target app.py:answer",
)


def main(arguments: list[str]) -> int:
    status: int = _module(MENU.choose(arguments)).main(arguments[1:])
    return status


def parser(kind: str) -> Parser:
    found: Parser = _module(kind).parser()
    return found


def _module(kind: str) -> ModuleType:
    return importlib.import_module(f"assaykit.cli.scan_{kind}")
