"""promptfoo's assertions, as checks that give the same verdicts."""

import re
from collections.abc import Callable
from typing import Any, get_args

import msgspec

from assaykit.checks.catalog import AnyCheck
from assaykit.core.text import as_regex, map_text
from assaykit.core.variables import Variables
from assaykit.files.issues import InvalidFile
from assaykit.promptfoo.javascript import as_inline
from assaykit.promptfoo.providers import Providers
from assaykit.promptfoo.schemas import as_fields
from assaykit.promptfoo.source import Lost, Node
from assaykit.promptfoo.templates import Scope, as_javascript, as_json
from assaykit.promptfoo.tests import Test

Check = dict[str, Any]
_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(AnyCheck)}  # msgspec reads a union anew each time
_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "config", "description")
_LISTED = re.compile(r'"((?:\\["\\]|""|[^"])*)"|([^,\s][^,]*)')
_NEVER_NEGATED = ("factuality", "model-graded-", "answer-relevance", "context-", "contains-json")
_GRADED = ("similar", "llm-rubric", "g-eval")  # whose scores lie between 0 and 1
_NEED_TEXT = ("javascript", "is-refusal", "answer-relevance", "context-faithfulness")  # others read data as its JSON
_READS_JSON = re.compile(r"(^|&& )json[.\[]")
_REMEDIES = {
    "javascript": "write it as an `inline` or a `custom` check",
    "python": "write it as a `custom` check",
    "moderation": "`toxicity` is the nearest",
}


class Translator:
    """For one case."""

    def __init__(self, scope: Scope, test: Test, providers: Providers) -> None:
        self._scope = scope
        self._options = test.options
        self._recorded = test.fields.get("providerOutput")
        self._providers = providers
        self.losses: list[Lost] = []
        self.notes: list[Lost] = []

    def check(self, node: Node, is_scored: bool) -> Check:
        """`is_scored` says that a threshold reads its score, and not its verdict."""
        try:
            node = node.loaded()
            if node["$ref"]:
                raise Lost(node, f"`$ref: {node['$ref'].value}` leads nowhere")
            kind, weight = node["type"].text(), node["weight"].number(1)
            if not weight and kind != "assert-set":
                self.notes.append(Lost(node, f"`{kind}` has a weight of 0 and cannot fail, so it is skipped"))
                return {"type": "skip", "reason": f"promptfoo's {kind} had a weight of 0"}
            check = self._set(node, is_scored) if kind == "assert-set" else self._single(node, kind, is_scored)
            check |= {"weight": weight} if weight != 1 else {}
            return check | ({"name": self._scope.rendered(node["metric"])} if node["metric"] else {})
        except Lost as lost:
            self.losses.append(lost)
            return {"type": "todo", "reason": str(lost)} | _original(node)

    def _set(self, node: Node, is_scored: bool) -> Check:
        if not (parts := node["assert"].items()) or any(part["type"].value == "assert-set" for part in parts):
            raise Lost(node, "an `assert-set` holds assertions, and no other set")
        if is_scored or node["threshold"]:
            need_weight(node, parts)
        if not node["threshold"]:
            return {"type": "combined", "operator": "and", "expectations": [self.check(at, is_scored) for at in parts]}
        threshold = share(node["threshold"])
        return {"type": "weighted", "threshold": threshold, "checks": [self.check(part, True) for part in parts]}

    def _single(self, node: Node, kind: str, is_scored: bool) -> Check:
        base, is_negated = kind.removeprefix("not-"), kind.startswith("not-")
        for key, value in node.fields().items():
            if key not in _KEYS and value:
                raise Lost(value, f"`{kind}` depends on its `{key}`, which has no translation")
        if base not in _BUILDERS or (is_negated and base.startswith(_NEVER_NEGATED)):
            raise Lost(node, f"`{kind}` has no equivalent; {_REMEDIES.get(base, '`akit checks` lists the checks')}")
        if self._recorded is not None and not isinstance(self._recorded.undated().value, str) and base in _NEED_TEXT:
            raise Lost(node, f"`{kind}` gets `providerOutput` as data there, and as text here; write it as text")
        if base in ("answer-relevance", "context-relevance") and (is_scored or node["threshold"].value):
            raise Lost(node, f"a threshold reads the score of `{kind}`, which here is a judge's yes or no")
        check = _BUILDERS[base](self, node)
        node["value"].loaded().undated()
        for leaf in check.get("checks", [check]):
            self._vet(leaf, node)
        if is_negated:
            if base == "javascript" and _READS_JSON.search(check["expression"]):  # what throws fails, negated or not
                raise Lost(node, f"`{kind}` has no equivalent; {_REMEDIES[base]}")
            if "checkFormats" in check:
                raise Lost(node, f"a `format` is stricter here, so `{kind}` would pass more; write it as a `pattern`")
            if is_scored and base.startswith(_GRADED):
                raise Lost(node, f"under a threshold `{kind}` earns part of a point, where `not` would give all of it")
            return _negated(check, is_scored)
        # promptfoo gives no credit for a part, and `not` is what makes a score 0 or 1.
        gives_part = len(check.get("values", ())) > 1 or "&&" in check.get("expression", "")
        return {"type": "not", "check": {"type": "not", "check": check}} if is_scored and gives_part else check

    def _vet(self, check: Check, node: Node) -> None:
        try:
            msgspec.convert(check, _KINDS[check["type"]]).fill(Variables(self._scope.used)).validate()
        except ValueError as error:
            raise Lost(node, f"`{node['type'].value}` cannot be used as it is: {error}") from None

    def _text(self, node: Node, is_final: bool = False, may_be_empty: bool = False) -> str:
        """With `is_final`, its variables are written out."""
        value = node.loaded().value
        if isinstance(value, dict | list | None):
            raise Lost(node, "this assertion needs a `value` that is text")
        if node.names_a_file or not isinstance(value, str):
            text = as_javascript(value).strip()
        elif value.startswith("package:"):
            raise Lost(node, "this `value` is code, which is never run; put what it gives in its place")
        else:
            text = self._scope.rendered(node) if is_final else self._scope.template(node)
        if not (may_be_empty or Variables(self._scope.used).fill(text)):
            raise Lost(node, "this assertion's `value` is empty; give it some text")
        return text if is_final or not node.names_a_file else self._scope.literal(text)

    def _texts(self, node: Node) -> list[str]:
        """One text, or a list of them."""
        items = node.loaded().items() if isinstance(node.loaded().value, list) else [node]
        if not items:
            raise Lost(node, "this assertion's `value` is empty; give it some text")
        if node.names_a_file and items != [node]:  # which promptfoo does not fill
            return [self._scope.literal(as_javascript(item.value)) for item in items]
        return [self._text(item) for item in items]

    def _contains(self, node: Node) -> Check:
        kind, value = node["type"].value, node["value"]
        if not kind.endswith(("-any", "-all")):
            values = [self._text(value)]
        elif isinstance(value.loaded().value, list):
            values = self._texts(value)
        else:
            found = _LISTED.findall(self._text(value, is_final=True))
            values = [
                self._scope.literal(bare.strip() or re.sub(r'\\(["\\])|"(")', r"\1\2", body)) for body, bare in found
            ]
        check: Check = {"type": "contains", "values": values} | ({"mode": "any"} if kind.endswith("-any") else {})
        return check | ({} if "icontains" in kind else {"caseSensitive": True}) | {"verbatim": True}

    def _equals(self, node: Node) -> Check:
        if isinstance((value := node["value"].loaded()).value, dict | list):
            data = value.data()
            if isinstance(data, list) and not node["value"].names_a_file:
                data = [self._text(at, True, True) if isinstance(at.value, str) else at.data() for at in value.items()]
            return {"type": "json_valid", "schema": {"const": map_text(data, self._scope.literal)}}
        # `exact` overlooks white space at the ends, and `equals` reads numbers.
        return {"type": "inline", "expression": "response == expected", "value": self._text(node["value"], False, True)}

    def _regex(self, node: Node) -> Check:
        text = self._text(node["value"], is_final=True)
        is_start = node["type"].value.endswith("starts-with")
        return {"type": "regex", "pattern": "^" + as_regex(text) if is_start else self._scope.literal(text)}

    def _json(self, node: Node) -> Check:
        value, is_whole = node["value"].loaded(), node["type"].value.endswith("is-json")
        if isinstance(value.value, str) and value:
            try:
                value = value.holding(value.files.parsed(value.origin.path, self._scope.rendered(value)).value)
            except InvalidFile:
                raise Lost(node, "its schema is neither JSON nor YAML") from None
        schema = map_text(value.data(), self._scope.literal) if value else {}
        if not isinstance(schema, dict):
            raise Lost(node, "its `value` must be a JSON Schema")
        if is_whole:
            return {"type": "json_valid"} | (as_fields(schema, node) if schema else {})
        if schema.get("type", "object") != "object":
            raise Lost(node, "promptfoo's `contains-json` finds only objects; `json_schema` takes any JSON")
        self.notes.append(Lost(node, "`contains-json` now finds JSON alone or in a code fence, and not amid prose"))
        return {"type": "json_schema"} | as_fields({"type": "object"} | schema, node)

    def _word_count(self, node: Node) -> Check:
        value = node["value"]
        if isinstance(value.value, dict):
            bounds = [(sign, value[key]) for key, sign in (("min", ">="), ("max", "<=")) if key in value.value]
        else:
            text = self._text(value, is_final=True).strip()
            bounds = [("==", value.holding(int(text) if text.isdecimal() else text))]
        return {
            "type": "inline",
            "expression": " && ".join(f"words.length {sign} {at.number()}" for sign, at in bounds),
        }

    def _levenshtein(self, node: Node) -> Check:
        value, edits = self._text(node["value"], may_be_empty=True), int(node["threshold"].number(5))
        return {"type": "fuzzy", "value": value, "maxEdits": edits, "caseSensitive": True}

    def _javascript(self, node: Node) -> Check:
        if not (expression := None if node["value"].names_a_file else as_inline(self._text(node["value"], True))):
            raise Lost(node, f"JavaScript is never run; {_REMEDIES['javascript']}")
        return {"type": "inline", "expression": self._scope.literal(expression)}

    def _similar(self, node: Node) -> Check:
        shared: Check = {"threshold": share(node["threshold"], 0.75), "mode": "embedding"}
        shared["embeddingModel"] = self._grader(node, "embedding") or self._providers.usual_embedder(node)
        first, *others = [{"type": "similarity", "value": text} | shared for text in self._texts(node["value"])]
        return {"type": "any_of", "checks": [first, *others]} if others else first

    def _rubric(self, node: Node) -> Check:
        threshold = {"threshold": share(node["threshold"])} if node["threshold"].value else {}
        if isinstance(node["value"].loaded().value, list) and node["type"].value.endswith("g-eval"):
            parts = [self._judged(node, "llm_grader", rubric=text) for text in self._texts(node["value"])]
            return {"type": "weighted", "threshold": 0.7, **threshold, "checks": parts}
        if node["type"].value == "not-llm-rubric" and not threshold:  # a score just under 0.7 is not the judge's no
            return self._judged(node, "assertion", text=self._text(node["value"]))
        return self._judged(node, "llm_grader", rubric=self._text(node["value"]), **threshold)

    def _rag(self, node: Node) -> Check:
        kind, variables = node["type"].value, self._scope.variables
        fields: Check = {}
        if "query" in variables and kind.endswith("relevance"):
            fields["question"] = self._text(node.holding("{{query}}"))
        if kind != "answer-relevance":
            fields["context"] = self._text(node.holding("{{context}}"))
        if kind == "context-recall":
            fields["reference"] = self._text(node["value"])
        if node["threshold"].value and kind == "context-recall":
            fields["threshold"] = share(node["threshold"])
        elif node["threshold"].value:
            self.notes.append(Lost(node, f"`{kind}` now needs every fact to be backed, whatever its threshold"))
        names = {"context-faithfulness": "groundedness", "context-relevance": "context_precision"}
        return self._judged(node, names.get(kind, kind.replace("-", "_")), **fields)

    def _judged(self, node: Node, kind: str, **fields: Any) -> Check:
        for key in ("rubricPrompt", "factuality") if kind == "correctness" else ("rubricPrompt",):
            if self._options.get(key):
                raise Lost(self._options[key], f"`{key}` has no translation; `llm_judge` takes a prompt of your own")
        return {"type": kind, **fields} | ({"judge": name} if (name := self._grader(node, "text")) else {})

    def _grader(self, node: Node, kind: str) -> str | None:
        default = node.files.config["commandLineOptions"]["grader"]
        return self._providers.grader(node["provider"] or self._options.get("provider") or default, kind)

    def _factuality(self, node: Node) -> Check:
        return self._judged(node, "correctness", reference=self._text(node["value"]))


_BUILDERS: dict[str, Callable[[Translator, Node], Check]] = {
    **{f"{case}contains{which}": Translator._contains for case in ("", "i") for which in ("", "-any", "-all")},
    **dict.fromkeys(("regex", "starts-with"), Translator._regex),
    **dict.fromkeys(("is-json", "contains-json"), Translator._json),
    **dict.fromkeys(("similar", "similar:cosine"), Translator._similar),
    **dict.fromkeys(("llm-rubric", "g-eval"), Translator._rubric),
    **dict.fromkeys(("factuality", "model-graded-factuality"), Translator._factuality),
    **dict.fromkeys(
        ("answer-relevance", "context-faithfulness", "context-recall", "context-relevance"), Translator._rag
    ),
    "equals": Translator._equals,
    "word-count": Translator._word_count,
    "levenshtein": Translator._levenshtein,
    "javascript": Translator._javascript,
    "latency": lambda _, node: {"type": "latency", "maxMs": node["threshold"].number()},
    "cost": lambda _, node: {"type": "cost", "maxUsd": node["threshold"].number()},
    "is-refusal": lambda self, node: self._judged(node, "refusal"),
    "model-graded-closedqa": lambda self, node: self._judged(node, "assertion", text=self._text(node["value"])),
}


def share(node: Node, default: float | None = None) -> float:
    if (value := node.number(default)) > 1:
        raise Lost(node, "a `threshold` on a score is from 0 to 1")
    return value


def need_weight(owner: Node, assertions: list[Node]) -> None:
    """promptfoo scores a mean of nothing as 0, where a `skip` would leave it out."""
    if assertions and all(isinstance(each.value, dict) and each["weight"].value == 0 for each in assertions):
        raise Lost(owner, "every `weight` is 0, so there is no score for the threshold; raise one")


def _negated(check: Check, is_scored: bool) -> Check:
    if check["type"] == "contains" and (len(check["values"]) == 1 or ("mode" in check and not is_scored)):
        return {key: value for key, value in check.items() if key != "mode"} | {"type": "not_contains"}
    if check.get("expression") == "response == expected":
        return check | {"expression": "response != expected"}
    return check | {"expected": False} if check["type"] == "refusal" else {"type": "not", "check": check}


def _original(node: Node) -> Check:
    """What the assertion said, to write its replacement by. Its settings may hold credentials, and stay behind."""
    given = node.value if isinstance(node.value, dict) else {}
    value = given.get("value")
    if not value or "webhook" in str(given.get("type")):
        return {}
    return {"description": f"{given.get('type')}: {value.strip() if isinstance(value, str) else as_json(value)}"}
