"""`{{name}}` placeholders and `${VAR}` references."""

import re
from collections.abc import Callable, Mapping

PLACEHOLDER = re.compile(r"\{\{([\w.-]+)\}\}")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-((?:[^}$]|\$(?!\{))*+))?\}")  # its name and its default


class Variables:
    """Fills placeholders in one pass, so a value is never read as a template."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self.seen: set[str] = set()

    def fill(self, text: str, escape: Callable[[str], str] = str) -> str:
        """An unknown name stays as it was typed."""

        def value(match: re.Match[str]) -> str:
            name = match[1]
            # Unless it is defined, {{user.name}} is taken for another template language's text.
            if name in self.values or not {".", "-"} & set(name):
                self.seen.add(name)
            return escape(self.values[name]) if name in self.values else match[0]

        return PLACEHOLDER.sub(value, text) if "{{" in text else text
