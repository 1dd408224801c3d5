"""A choice among commands, as `akit` and `akit skills` offer."""

import sys


class Menu:
    def __init__(self, name: str, purpose: str, groups: dict[str, dict[str, str]], *examples: str) -> None:
        """Each group has a title, and its commands with what they do."""
        self._name, self._purpose, self._groups, self._examples = name, purpose, groups, examples
        self.commands = {command: about for group in groups.values() for command, about in group.items()}

    def choose(self, arguments: list[str]) -> str:
        """The command that the first argument names. Exits if there is none, or if it asks for help."""
        if not arguments or arguments[0] in ("-h", "--help", "help"):
            print(self.format_help(), file=sys.stdout if arguments else sys.stderr, flush=True)
            sys.exit(0 if arguments else 2)
        if (word := arguments[0]) not in self.commands:
            from assaykit.core.errors import AssayError
            from assaykit.core.text import did_you_mean

            if word.startswith("-"):
                raise AssayError(f"a command comes before {word.partition('=')[0]}; `{self._name} --help` lists them")
            raise AssayError(f"`{self._name}` has no command `{word}`; {did_you_mean(word, self.commands)}")
        return word

    def format_help(self) -> str:
        width = max(map(len, self.commands)) + 2
        groups = [
            "\n  ".join([f"{title}:", *(f"{command:<{width}}{about}" for command, about in group.items())])
            for title, group in self._groups.items()
        ]
        example = "\n  ".join(["example:", *self._examples])
        more = f"`{self._name.replace('akit', 'akit help')} COMMAND` describes a command."
        return "\n\n".join([f"usage: {self._name} COMMAND [options]", self._purpose, *groups, example, more])
