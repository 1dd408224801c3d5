"""A config's `prompts`."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml_rs

from assaykit.core.json import NOT_JSON, parse_json
from assaykit.core.text import map_text
from assaykit.promptfoo.source import DATA, Lost, Node, is_code, is_file
from assaykit.promptfoo.tables import rows_of
from assaykit.promptfoo.templates import Scope, as_json

_TEXTS = (".txt", ".md", ".j2", ".csv", ".jsonl", *DATA)
_ELSEWHERE = ("file://", "exec:", "portkey://", "langfuse://", "helicone://")


class Prompt(NamedTuple):
    text: Node
    label: str | None = None
    id: str | None = None
    lost: Lost | None = None

    def answers_to(self, reference: str) -> bool:
        start = reference[:-1] if reference.endswith("*") else f"{reference}:"
        return any(name == reference or name.startswith(start) for name in (self.label, self.id) if name)


def read_prompts(config: Node) -> list[Prompt]:
    given = config["prompts"]
    if given and isinstance(given.value, dict):
        entries = [label.holding({"raw": raw, "label": label.value}) for raw, label in given.fields().items()]
    else:
        entries = given.items() if given else [given.holding("{{prompt}}")]
    return [prompt for entry in entries for prompt in _prompts(entry)]


def _prompts(entry: Node) -> list[Prompt]:
    text, label, name, lost = entry, None, None, None
    try:
        if isinstance(entry.value, dict):
            text = entry["raw"] or entry["id"]
            label, name = (str(entry[key].value) if entry[key] else None for key in ("label", "id"))
            if entry["config"]:
                lost = Lost(entry["config"], "a prompt's own `config` is not applied; move it to a variant")
        if not _names_a_file(text):
            return [Prompt(text, label, name, lost)]
        found = [(each, path) for path in text.files.matching(text) for each in _in_file(path, text)]
        if not found:
            raise Lost(text, f"`{text.value}` holds no prompt")
        return [Prompt(each, label or path.stem, name, lost) for each, path in found]
    except Lost as unread:
        return [Prompt(entry.holding("TODO"), label, name, unread)]


def _names_a_file(prompt: Node) -> bool:
    text = prompt.text()
    is_name = not re.search(r"\s|\{\{", text) and (text.endswith(_TEXTS) or is_code(text) or "/*" in text)
    return is_name or ("\n" not in text and text.startswith(_ELSEWHERE)) or is_file(prompt.files.folder / text)


def _in_file(path: Path, reference: Node) -> list[Node]:
    files = reference.files
    if path.suffix.lower() not in _TEXTS:
        raise Lost(reference, f"a prompt's file ends in one of {', '.join(_TEXTS)}")
    if path.suffix.lower() == ".jsonl":
        return list(files.lines(path, reference))
    if path.suffix.lower() == ".csv":
        return [row["prompt"] for row in rows_of(path, reference, ["prompt"]) if row["prompt"]]
    if path.suffix.lower() in DATA:
        try:
            whole = files.read(path, reference)
            if path.suffix.lower() == ".json":
                json.loads(files.text(path))
        except (Lost, ValueError):  # it becomes data only once its variables are filled
            return [files.plain(path, reference)]
        return [whole.holding(as_json(whole.data(with_files=True)))]
    whole = files.plain(path, reference)
    if path.suffix.lower() != ".txt":
        return [whole]
    prompts, line = [], 1
    for part in re.split(r"(?m)^[ \t]*---[ \t]*$", whole.value):
        if part.strip():
            start = line + part[: len(part) - len(part.lstrip())].count("\n")
            prompts.append(Node(part.strip(), whole.origin._replace(line=start)))
        line += part.count("\n")
    return prompts


def as_sent(prompt: Node, scope: Scope) -> tuple[str, str | list[dict[str, str]]]:
    """Its text, which is what `echo` answers, and what a model gets: that text, or the messages that it spells."""
    if isinstance(data := parse_json(prompt.value), list | dict):
        filled = map_text(data, lambda text: scope.template(prompt.holding(text)))
        try:
            rendered = map_text(data, lambda text: scope.rendered(prompt.holding(text)))
        except Lost:  # for an environment variable alone, since `template` took the rest
            rendered = filled
        text = json.dumps(rendered, indent=2, ensure_ascii=False)
        return text, _messages(filled, prompt) or scope.literal(text)
    template = scope.template(prompt)
    try:
        text = scope.rendered(prompt)
    except Lost:
        text = template
    is_yaml = text.lstrip().startswith("- role:")
    try:
        data = yaml_rs.loads(text, parse_datetime=False) if is_yaml else parse_json(text)
    except (ValueError, TypeError):
        data = NOT_JSON
    if data is NOT_JSON and (is_yaml or re.match(r'\s*\[\s*\{\s*"role"', text)):
        raise Lost(prompt, "with its variables filled, this list of messages is not valid; write it as messages")
    messages = _messages(data, prompt)
    return text, template if not messages else messages if text is template else map_text(messages, scope.literal)


def _messages(data: Any, prompt: Node) -> list[dict[str, str]] | None:
    if not (isinstance(data, list) and any(isinstance(each, dict) and "role" in each for each in data)):
        return None
    for each in data:
        is_text = isinstance(each, dict) and each.keys() == {"role", "content"} and isinstance(each["content"], str)
        if not is_text or each["role"] not in ("system", "developer", "user", "assistant"):
            raise Lost(prompt, "a message holds more than a role and text; see `images` and `tools` for the rest")
    return [{"role": each["role"].replace("developer", "system"), "content": each["content"]} for each in data]
