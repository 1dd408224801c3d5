"""A command's parser, whose help has an example and whose errors say what to type."""

import argparse
import itertools
from typing import Any, NoReturn

from assaykit.cli.flags import SHARED
from assaykit.core.errors import AssayError
from assaykit.core.text import near_miss

A_RUN = "an id, its prefix, or `latest`"
_MISSING = "the following arguments are required: "
_ELSEWHERE = {
    "--resume": "a stored run of any command is continued with `akit run --resume RUN`",
    "--retry-errors": "the errors of any command's run are redone with `akit run --retry-errors RUN`",
    "--version": "`akit --version` prints assaykit's",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, usage: str, description: str, *examples: str) -> None:
        def formatter(prog: str) -> argparse.HelpFormatter:
            # A fixed width spares argparse importing shutil to measure the terminal.
            return argparse.RawDescriptionHelpFormatter(prog, max_help_position=34, width=100)

        super().__init__(
            " ".join(itertools.takewhile(lambda word: word.isalpha() and word.islower(), f"akit {usage}".split())),
            usage=f"akit {usage}",
            description=description,
            epilog="\n  ".join(["example:", *examples]),
            formatter_class=formatter,
            allow_abbrev=False,
        )
        self.arguments: list[argparse.Action] = []
        self._example = examples[0]
        self._lacking: dict[str, str] = {}
        self._add = self.add_argument

    def section(self, title: str) -> None:
        """The help lists the flags that are added next under this title."""
        self._add = self.add_argument_group(title).add_argument

    def add(self, *names: str, **settings: Any) -> None:
        self.arguments.append(self._add(*names, **settings))

    def share(self, *names: str, **changes: Any) -> None:
        """Add flags that other commands have too."""
        for name in names:
            settings = SHARED[name] | changes
            short = settings.pop("short", None)
            self.add(*filter(None, [short, name]), **settings)

    def lack(self, *names: str, because: str) -> None:
        """What to tell a user who tries flags that other commands have."""
        self._lacking |= dict.fromkeys(names, because)

    def add_run(self) -> None:
        self.add("run", nargs="?", default="latest", metavar="RUN", help=f"{A_RUN} (the default)")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        flags, rest = self.parse_known_intermixed_args(arguments)
        if unknown := next((word.partition("=")[0] for word in rest if word.startswith("-")), None):
            raise AssayError(f"`{self.prog}` has no flag {unknown}; {self._in_place_of(unknown)}")
        if rest:
            self.error(f"`{rest[0]}` is one argument too many")
        return flags

    def error(self, message: str) -> NoReturn:
        if message.startswith(_MISSING):
            raise AssayError(f"give {message.removeprefix(_MISSING).replace(', ', ' and ')}, as in: {self._example}")
        raise AssayError(f"{message.removeprefix('argument ')}; see `{self.prog} --help`")

    def _in_place_of(self, flag: str) -> str:
        known = [name for each in self.arguments for name in each.option_strings if name.startswith("--")]
        flag = next((name for name, settings in SHARED.items() if settings.get("short") == flag), flag)
        if flag in self._lacking:
            return self._lacking[flag]
        begun = [name for name in known if name.startswith("--" + flag.lstrip("-"))]
        if guess := begun[0] if len(begun) == 1 and len(flag) > 2 else near_miss(flag, known):
            return f"did you mean {guess}?"
        return _ELSEWHERE.get(flag, f"see `{self.prog} --help`")
