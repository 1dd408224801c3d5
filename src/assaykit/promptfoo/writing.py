"""A scenario's data as YAML that is pleasant to edit: short things on one line, and long ones written once."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

from assaykit.core.values import as_text
from assaykit.reports.style import one_line

_WIDTH = 100  # of what goes on one line
_SHARED_FROM = 60  # characters
_PLAIN = re.compile(r"[^\W\d_][^\n]*")  # YAML 1.1 and 1.2 disagree on text that starts in another way


class _Shared:
    """A value that several cases have, and its anchor."""

    def __init__(self, value: Any, name: str) -> None:
        self.value = value
        self.name = name


class _Dumper(yaml.SafeDumper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._names: dict[yaml.Node, str] = {}

    def ignore_aliases(self, data: Any) -> bool:
        return not isinstance(data, _Shared)

    def generate_anchor(self, node: yaml.Node) -> str:
        return self._names[node]

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_shared(self, shared: _Shared) -> yaml.Node:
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

    def represent_collection(self, data: dict[str, Any] | list[Any]) -> yaml.Node:
        self.alias_key = None
        node = self.represent_dict(data) if isinstance(data, dict) else self.represent_list(data)
        items = list(data.values()) if isinstance(data, dict) else data
        is_small = not any(
            isinstance(item, _Shared) or (isinstance(item, dict) and isinstance(data, list)) for item in items
        )
        is_small = is_small and not (
            isinstance(data, dict) and data.keys() & {"expected", "cases"} and "type" not in data
        )
        node.flow_style = is_small and len(text := as_text(data)) <= _WIDTH - 5 * len(items) and "\\n" not in text
        return node


_Dumper.add_representer(_Shared, _Dumper.represent_shared)
_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(dict, _Dumper.represent_collection)
_Dumper.add_representer(list, _Dumper.represent_collection)


def as_yaml(data: dict[str, Any], comments: Iterable[str]) -> str:
    cases = _with_anchors(data["cases"])
    text = yaml.dump(data | {"cases": cases}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    head, _, body = text.partition("\ncases:\n")
    remarks = "".join(f"# {one_line(comment)}".rstrip() + "\n" for comment in comments)
    return remarks + head + "\n\ncases:\n" + body.replace("\n  - id: ", "\n\n  - id: ")


def _with_anchors(cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def parts(case: dict[str, Any]) -> list[Any]:
        return [case.get("prompt"), *case["expected"], *case.get("variables", {}).values()]

    uses = Counter(repr(part) for case in cases for part in parts(case))
    shared: dict[str, _Shared] = {}
    names: Counter[str] = Counter()

    def once(value: Any, name: str) -> Any:
        if uses[key := repr(value)] < 2 or len(key) < (_SHARED_FROM if name != "prompt" else _SHARED_FROM / 2):
            return value
        if key not in shared:
            names[name := re.sub(r"[^A-Za-z_]+", "_", name)] += 1
            shared[key] = _Shared(value, name if names[name] == 1 else f"{name}-{names[name]}")
        return shared[key]

    def tidied(case: dict[str, Any]) -> dict[str, Any]:
        case = {key: once(value, "prompt") if key == "prompt" else value for key, value in case.items()}
        if "variables" in case:
            case["variables"] = {name: once(value, name) for name, value in case["variables"].items()}
        checks = [once(check, check["type"]) for check in case["expected"]]
        return case | {"expected": checks[0] if len(checks) == 1 and "threshold" not in case else checks}

    return list(map(tidied, cases))
