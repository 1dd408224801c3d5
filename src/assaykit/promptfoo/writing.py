"""A converted scenario as a file, in which whatever long thing repeats is written once."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from assaykit.files.writing import Shared, yaml_of
from assaykit.reports.style import one_line

_SHARED_FROM = 60  # characters


def as_yaml(data: dict[str, Any], comments: Iterable[str]) -> str:
    head, _, body = yaml_of(data | {"cases": _with_anchors(data["cases"])}).partition("\ncases:\n")
    remarks = "".join(f"# {one_line(comment)}".rstrip() + "\n" for comment in comments)
    return remarks + head + "\n\ncases:\n" + body.replace("\n  - id: ", "\n\n  - id: ")


def _with_anchors(cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def parts(case: dict[str, Any]) -> list[Any]:
        return [case.get("prompt"), *case["expected"], *case.get("variables", {}).values()]

    uses = Counter(repr(part) for case in cases for part in parts(case))
    shared: dict[str, Shared] = {}
    names: Counter[str] = Counter()

    def once(value: Any, name: str) -> Any:
        if uses[key := repr(value)] < 2 or len(key) < (_SHARED_FROM if name != "prompt" else _SHARED_FROM / 2):
            return value
        if key not in shared:
            names[name := re.sub(r"[^A-Za-z_]+", "_", name)] += 1
            shared[key] = Shared(value, name if names[name] == 1 else f"{name}-{names[name]}")
        return shared[key]

    def tidied(case: dict[str, Any]) -> dict[str, Any]:
        case = {key: once(value, "prompt") if key == "prompt" else value for key, value in case.items()}
        if "variables" in case:
            case["variables"] = {name: once(value, name) for name, value in case["variables"].items()}
        checks = [once(check, check["type"]) for check in case["expected"]]
        return case | {"expected": checks[0] if len(checks) == 1 and "threshold" not in case else checks}

    return list(map(tidied, cases))
