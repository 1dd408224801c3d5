"""A config as the data of a scenario file."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.text import map_text, near_miss
from assaykit.detect.masking import MASK, names_a_secret
from assaykit.promptfoo.assertions import Translator, need_weight, share
from assaykit.promptfoo.prompts import Prompt, as_sent, read_prompts
from assaykit.promptfoo.providers import Providers
from assaykit.promptfoo.secrets import Masker
from assaykit.promptfoo.source import Lost, Node
from assaykit.promptfoo.templates import Scope, as_javascript
from assaykit.promptfoo.tests import Test, read_tests, refuse_too_many

_READ = ("description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest", "tags", "extensions")
_OF_NO_EFFECT = ("$schema", "assertionTemplates", "nunjucksFilters", "sharing", "writeLatestResults", "metadata")
_FLAGS = {  # settings that change no verdict, and what does their job
    "outputPath": "--export",
    "output": "--export",
    "repeat": "--repeat",
    "maxConcurrency": "--concurrency",
    "timeoutMs": "--timeout",
    "cache": "--cache",
}
_IDLE = ("showProgressBar", "progressBar", "delay", "verbose", "share", "table", "write", "grader", "maxEvalTimeMs")
_TEST_KEYS = ("description", "threshold", "providerOutput", "prompts")
_OPTIONS = (
    *("prefix", "suffix", "provider", "rubricPrompt", "factuality", "runSerially", "disableVarExpansion"),
    *("disableConversationVar", "disableDefaultAsserts"),
)
_MISPLACED = re.compile(r"assert|_+expected\d*")  # assertions that promptfoo takes for variables
_LONGEST_ID = 48


class Conversion(NamedTuple):
    data: dict[str, Any]
    losses: list[str]  # each is also a `todo` in `data`
    notes: list[str]


def convert(config: Node, name: str) -> Conversion:
    if not isinstance(config.value, dict) or not config.value.keys() & {"prompts", "providers", "targets", "tests"}:
        raise AssayError(f"{config.place}: this is no promptfoo config, which has `prompts`, `providers` and `tests`")
    masker = Masker(config)
    try:
        return _Converter(config, masker).conversion(name)
    except Lost as lost:  # in something that every case depends on
        raise AssayError(masker.text(str(lost))) from None


def slug(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower().replace("'", "")
    words = "-".join("".join(map(_letter_or_space, text)).split())
    return words if len(words) <= _LONGEST_ID else words[:_LONGEST_ID].rsplit("-", 1)[0]


@functools.cache
def _letter_or_space(char: str) -> str:
    return char if unicodedata.category(char)[0] in "LMN" else " "


class _Converter:
    def __init__(self, config: Node, masker: Masker) -> None:
        self._config = config
        self._mask = masker.text
        self._providers = Providers(config)
        self._losses: list[Lost] = []
        self._notes: list[Lost] = []
        self._ids: Counter[str] = Counter()

    def conversion(self, name: str) -> Conversion:
        config, providers = self._config, self._providers
        subject = providers.settings()
        apart = providers.losses + self._other_keys()  # losses that belong to no case
        prompts = read_prompts(config)
        labels = [slug(self._mask(prompt.label or "")) or "prompt" for prompt in prompts]
        labels = [label if labels.count(label) == 1 else f"{label}-{at}" for at, label in enumerate(labels, 1)]
        columns = [name for prompt in prompts for name in re.findall(r"\{\{\s*(\w+)", prompt.text.value)]
        tests, size = [], 0
        for test in read_tests(config, columns, apart):
            wanted = test.fields["prompts"].items() if "prompts" in test.fields else None
            chosen = [at for at, each in enumerate(prompts) if wanted is None or _is_among(each, wanted)]
            if not chosen:
                apart.append(Lost(test.fields["prompts"], "no prompt has this label, so the test is left out"))
            tests.append((test, chosen))
            refuse_too_many(size := size + len(chosen), test.node)
        cases = []
        for test, chosen in tests:
            case_id = self._id(test)
            cases += [self._case(test, prompts[at], case_id, labels[at] if len(prompts) > 1 else "") for at in chosen]
        if not cases:
            raise apart[-1]

        description = config["description"].value or f"Imported from {config.origin.path.name}."
        head = {"name": name, "description": str(description).strip(), **subject}
        if tags := [f"{key}:{as_javascript(value.value)}" for key, value in config["tags"].fields().items()]:
            head["tags"] = tags
        head = self._masked(head, config, apart)
        head |= {"todo": self._told(apart)} if apart else {}
        losses, notes = self._told(apart + self._losses), self._told(providers.notes + self._notes)
        return Conversion(head | {"cases": cases}, losses, notes)

    def _other_keys(self) -> list[Lost]:
        losses = []
        if hooks := self._config["extensions"]:
            losses.append(Lost(hooks, "`extensions` are code, which may change any test or result"))
        for key, node in self._config.fields().items():
            if key in _READ or key in _OF_NO_EFFECT or not node:
                continue
            if key in ("redteam", "plugins", "strategies"):
                losses.append(Lost(node, "red-team settings are not imported; see `akit redteam --help`"))
            elif key in ("evaluateOptions", "commandLineOptions"):
                losses += [lost for name, value in node.fields().items() for lost in self._flag(name, value)]
            elif key in _FLAGS:
                self._flag(key, node)
            elif key == "env":
                self._notes.append(Lost(node, f"`env` is not copied; set {', '.join(node.fields())} in .env"))
            elif guess := near_miss(key, (*_READ, "assert", "vars")):
                losses.append(Lost(node, f"promptfoo does not read `{key}` here; is it a misplaced `{guess}`?"))
            else:
                self._notes.append(Lost(node, f"`{key}` is left out"))
        return losses

    def _flag(self, key: str, node: Node) -> list[Lost]:
        if key in _FLAGS:
            self._notes.append(Lost(node, f"`{key}` is left out; `akit run {_FLAGS[key]}` does its job"))
        return [] if key in _FLAGS or key in _IDLE else [Lost(node, f"the option `{key}` is not applied")]

    def _id(self, test: Test) -> str:
        nodes = [
            test.fields.get("description"),
            *(test.vars[name] for name in test.telling if not names_a_secret(name)),
        ]
        words = [
            Path(node.value).stem if node.names_a_file else as_javascript(node.value)[:500]
            for node in nodes
            if node and not isinstance(node.value, dict | list)
        ]
        name = slug(self._mask(" ".join(words))) or "test"
        self._ids[name] += 1
        return name if self._ids[name] == 1 else f"{name}.{self._ids[name]}"

    def _case(self, test: Test, prompt: Prompt, case_id: str, label: str) -> dict[str, Any]:
        scope, losses = Scope(test.vars), self._unapplied(test)
        case: dict[str, Any] = {"id": f"{case_id}/{label}" if label else case_id}
        if description := test.fields.get("description"):
            case["name"] = scope.literal(as_javascript(description.value).strip())
        case |= {"tags": [label]} if label else {}
        prefix, suffix = (
            as_javascript(test.options[key].value) if key in test.options else "" for key in ("prefix", "suffix")
        )
        text = prefix + prompt.text.value + suffix
        losses += [prompt.lost] if prompt.lost else []
        try:
            text, case["prompt"] = as_sent(prompt.text.holding(text), scope)
            if not (case["prompt"] and text.strip()):
                raise Lost(test.node, "the prompt is empty")
        except Lost as lost:
            losses.append(lost)
            case["prompt"] = re.sub(r"\{\{ *([\w.]+) *\}\}", r"{{\1}}", text) if text.strip() else "TODO"
            scope.keep_all()
        case["variables"] = scope.used
        if (recorded := test.fields.get("providerOutput")) is not None:
            case["output"] = map_text(recorded.data(), scope.literal)
        elif self._providers.echoes:
            case["output"] = case["prompt"] if isinstance(case["prompt"], str) else scope.literal(text)
        if test.metadata:
            case["metadata"] = map_text({key: node.data() for key, node in test.metadata.items()}, scope.literal)
        if threshold := test.fields.get("threshold"):
            try:
                case["threshold"] = share(threshold)
                need_weight(threshold, test.assertions)
            except Lost as lost:
                losses.append(lost)

        translator = Translator(scope, test, self._providers)
        checks = [translator.check(node, "threshold" in case) for node in test.assertions]
        if not scope.used:
            del case["variables"]
        case = self._masked(case | {"expected": checks}, test.node, losses)
        if losses:
            case = {"id": case["id"], "todo": self._told(losses)} | case
        if not case["expected"]:
            self._notes.append(Lost(self._config["tests"], "a test with no assertions is a `skip`, and not a pass"))
            case["expected"] = [{"type": "skip", "reason": "There is nothing to check yet."}]
        self._losses += losses + translator.losses
        self._notes += translator.notes
        return case

    def _unapplied(self, test: Test) -> list[Lost]:
        given = {key: node for key, node in test.fields.items() if key not in _TEST_KEYS and node}
        given |= {key: node for key, node in test.options.items() if key not in _OPTIONS and node}
        given |= {f"vars.{key}": node for key, node in test.vars.items() if _MISPLACED.fullmatch(key) and node}
        losses = []
        for key, node in given.items():
            if key in ("transform", "postprocess", "transformVars", "assertScoringFunction"):
                losses.append(Lost(node, f"`{key}` is code, so the checks no longer mean what they did"))
            elif key == "repeat":
                self._flag(key, node)
            else:
                losses.append(Lost(node, f"the test's `{key}` is not applied"))
        return losses

    def _masked(self, data: dict[str, Any], node: Node, losses: list[Lost]) -> dict[str, Any]:
        if (masked := map_text(data, self._mask)) != data:
            losses.append(Lost(node, f"a secret became {MASK}; give it as a variable whose value is ${{NAME}}"))
        return masked

    def _told(self, found: Iterable[Lost]) -> list[str]:
        return [self._mask(text) for text in dict.fromkeys(map(str, found))]


def _is_among(prompt: Prompt, references: list[Node]) -> bool:
    return any(prompt.answers_to(str(reference.value)) for reference in references)
