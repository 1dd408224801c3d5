"""`akit scan`: each kind of scan is a module, imported only when it is the one asked for."""

import importlib

from assaykit.core.errors import AssayError
from assaykit.core.text import did_you_mean

SCANS = {
    "rag": "Write questions from your documents, and find which part of a RAG application fails them",
    "tabular": "Find the weak spots of a classifier or a regressor",
}
USAGE = "\n".join(
    [
        "usage: akit scan KIND [options]\n\nFind where an application or a model is weak.\n\nkinds:",
        *(f"  {name:<9}{purpose}" for name, purpose in SCANS.items()),
        "\nexample:\n  akit scan rag docs/ --target app.py:answer",
        "\n`akit scan KIND --help` describes a scan. For attacks, see `akit redteam`.",
    ]
)


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in ("", "-h", "--help"):
        print(USAGE)
        return 0 if name else 2
    if name not in SCANS:
        raise AssayError(f"`akit scan` has no kind `{name}`; {did_you_mean(name, SCANS)}")
    status: int = importlib.import_module(f"assaykit.cli.scan_{name}").main(arguments[1:])
    return status
