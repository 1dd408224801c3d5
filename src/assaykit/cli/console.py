"""How the commands print and ask."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import msgspec

from assaykit.core.errors import AssayError
from assaykit.reports.style import Style, printable
from assaykit.sdk.progress import Steps, working


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Sends whatever users' code or its subprocesses print to standard error, to keep machine output clean."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextlib.contextmanager
def preparing(step: str) -> Iterator[Steps]:
    """For the work before a run, which may take long and may load users' code."""
    with stdout_reserved(), working(step) as steps:
        yield steps


def write_lines(lines: Iterable[str], stream: TextIO) -> None:
    stream.writelines(line + "\n" for line in lines)
    stream.flush()


def write_json(document: Any) -> None:
    print(msgspec.json.format(msgspec.json.encode(document)).decode())


def complain(message: str, kind: str = "error") -> None:
    label = Style(sys.stderr)(f"{kind}:", "fail" if kind == "error" else "warning", "bold")
    write_lines([f"{label} " + printable(message).replace("\n", "\n" + " " * (len(kind) + 2))], sys.stderr)


def confirmed(question: str) -> bool:
    print(f"{question} [y/N]: ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        print(file=sys.stderr)
        raise AssayError("there is no one to ask; give --yes")
    return answer.strip().lower() in ("y", "yes")


def ask(question: str, default: str) -> str:
    print(f"{question} [{default}]: ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise AssayError("there is no one to ask; leave out --interactive, or pipe the answers in")
    return answer.strip() or default
