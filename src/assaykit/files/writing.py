"""Data as YAML that is pleasant to edit: short things on one line, and what repeats behind an anchor."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from assaykit.core.values import as_text

_WIDTH = 100  # of what goes on one line
_PLAIN = re.compile(r"[^\W\d_][^\n]*")  # YAML 1.1 and 1.2 disagree on text that starts in another way


class Shared:
    """A value that several cases have, and its anchor."""

    def __init__(self, value: Any, name: str) -> None:
        self.value = value
        self.name = name


class _Dumper(yaml.SafeDumper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._names: dict[yaml.Node, str] = {}

    def ignore_aliases(self, data: Any) -> bool:
        return not isinstance(data, Shared)

    def generate_anchor(self, node: yaml.Node) -> str:
        return self._names[node]

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_shared(self, shared: Shared) -> yaml.Node:
        node = self.represented_objects[id(shared)] = self.represent_data(shared.value)
        self._names[node] = shared.name
        return node

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style: str | None = None if _PLAIN.fullmatch(data) else "'" if "\\" in data or '"' in data else '"'
        if not data.replace("\n", "").isprintable() or data.endswith("\n\n"):
            style = '"'
        elif "\n" in data:
            style = "|" if data.strip() and not data[0].isspace() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_collection(self, data: dict[str, Any] | Sequence[Any]) -> yaml.Node:
        self.alias_key = None
        node = self.represent_dict(data) if isinstance(data, dict) else self.represent_list(data)
        items = list(data.values()) if isinstance(data, dict) else data
        is_small = not any(
            isinstance(item, Shared) or (isinstance(item, dict) and not isinstance(data, dict)) for item in items
        )
        is_small = is_small and not (
            isinstance(data, dict) and data.keys() & {"expected", "cases"} and "type" not in data
        )
        node.flow_style = is_small and len(text := as_text(data)) <= _WIDTH - 5 * len(items) and "\\n" not in text
        return node


_Dumper.add_representer(Shared, _Dumper.represent_shared)
_Dumper.add_representer(str, _Dumper.represent_str)
for _kind in (dict, list, tuple):
    _Dumper.add_representer(_kind, _Dumper.represent_collection)


def yaml_of(data: dict[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
