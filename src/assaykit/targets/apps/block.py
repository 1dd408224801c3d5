"""What can be said of a `target` block without loading or calling anything."""

import os
import re
from collections.abc import Iterator

import msgspec

from assaykit.core.settings import TargetBlock
from assaykit.core.text import did_you_mean
from assaykit.core.usercode import REFERENCE
from assaykit.core.variables import VARIABLE
from assaykit.detect.masking import names_a_secret, secrets_sent
from assaykit.targets.apps.reading import PATH
from assaykit.targets.apps.template import PLACEHOLDER, placeholders, texts_in

NAMES = ("prompt", "messages", "system", "images", "tools", "conversation")
_KINDS = ("function", "url", "command")
_TEMPLATES = ("url", "headers", "body", "command", "input")
_HTTP_KEYS = ("method", "headers", "body", "stream", "event", "done", "conversation", "ca_file")
_SHORTEST_SECRET = 6
Fault = tuple[str, str]  # a key, and what is wrong with it


def used_names(block: TargetBlock) -> frozenset[str]:
    return placeholders([getattr(block, key) for key in _TEMPLATES])


def faults(block: TargetBlock) -> Iterator[Fault]:
    kinds = [kind for kind in _KINDS if getattr(block, kind)]
    if len(kinds) != 1:
        yield "", "a target needs exactly one of `function`, `url` and `command`"
        return
    for key in ("input",) if block.url else _HTTP_KEYS:
        if getattr(block, key) is not None:
            key = key.replace("_f", "F")
            yield key, f"`{key}` means nothing beside `{kinds[0]}`; remove it"
    for key in _TEMPLATES:
        try:
            msgspec.json.encode(getattr(block, key))
        except (TypeError, ValueError, RecursionError):
            yield key, f"`{key}` holds something that JSON cannot, such as an unquoted {{{{prompt}}}}; quote it"
            return
        for name in sorted(placeholders(getattr(block, key)) - set(NAMES)):
            yield key, f"a target has no `{{{{{name}}}}}`; {did_you_mean(name, NAMES)}"
    given = "body" if block.body is not None else "input" if block.input is not None else None
    if given and not used_names(block) & {"prompt", "messages"}:
        yield given, f'the target would never get the prompt; put "{{{{prompt}}}}" or "{{{{messages}}}}" in `{given}`'
    for key in ("reply", "context", "conversation"):
        if (path := getattr(block, key)) is not None and not PATH.fullmatch(path):
            yield key, f"write `{key}` as a path, such as choices[0].message.content"
    yield from context_faults(block)
    if block.url:
        yield from _http_faults(block, block.url)
    elif block.command:
        yield from _command_faults(block.command)
    elif not re.fullmatch(REFERENCE, block.function or ""):
        yield "function", "write the target as module:function, or as a URL that starts with http:// or https://"


def context_faults(block: TargetBlock) -> Iterator[Fault]:
    if block.context and block.stream == "text":
        yield "context", "plain chunks hold no JSON for `context` to look in; use `stream: sse` or `ndjson`"
    if block.context and not (block.reply or block.url):
        yield "context", "set `reply` to the answer's path too, or the context would be graded as part of the answer"


def _http_faults(block: TargetBlock, url: str) -> Iterator[Fault]:
    if not re.match(r"(?i)https?://[^/]|\$\{", url):
        yield "url", "`url` must start with http:// or https://"
    elif not re.search(r"[/?]", PLACEHOLDER.split(url)[0].split("://")[-1]) and placeholders(url):
        yield "url", "a placeholder may not be part of the host; put it after a / or a ?"
    if block.method == "GET" and (block.body is not None or not used_names(block) & {"prompt", "messages"}):
        yield "method", "a GET request has no `body`; put {{prompt}} in the `url`"
    if isinstance(block.body, str) and not content_type(block).startswith("text/"):
        yield "body", 'write `body` as a mapping, such as {question: "{{prompt}}"}, so that its values can be encoded'
    if "form-urlencoded" in content_type(block) and not isinstance(block.body, dict | None):
        yield "body", "write a form's `body` as a mapping"
    if block.conversation and "conversation" not in used_names(block):
        yield "conversation", "the id is never sent back; put {{conversation}} in the `body`, `url` or `headers`"
    if block.stream != "sse" and block.event:
        yield "event", "`event` needs `stream: sse`"
    if block.stream not in ("sse", "ndjson") and block.done:
        yield "done", "`done` needs `stream: sse` or `stream: ndjson`"
    if block.stream == "text" and block.reply:
        yield "reply", "plain chunks hold no JSON for `reply` to look in; remove it, or use `stream: sse` or `ndjson`"


def _command_faults(command: tuple[str, ...]) -> Iterator[Fault]:
    if placeholders(command[0]):
        yield "command", "a placeholder may not name the program"
    # Inside a longer argument, such as a script for `sh -c`, a prompt could be run.
    whole = re.compile(rf"(--?[\w-]+=)?{PLACEHOLDER.pattern}")
    if any(placeholders(argument) and not whole.fullmatch(argument) for argument in command[1:]):
        yield "command", 'a placeholder must be a whole argument, as in "{{prompt}}" or "--question={{prompt}}"'


def content_type(block: TargetBlock) -> str:
    given = (value for name, value in (block.headers or {}).items() if name.lower() == "content-type")
    return next(given, "application/json").lower()


def secrets_of(block: TargetBlock) -> set[str]:
    """All that the environment puts in a header or a query, and whatever else has a credential's name or place."""
    headers = block.headers or {}
    references = [reference for value in headers.values() for reference in VARIABLE.findall(value)]
    references += VARIABLE.findall((block.url or "").partition("?")[2])
    elsewhere = texts_in([getattr(block, key) for key in _TEMPLATES])
    references += [
        reference for text in elsewhere for reference in VARIABLE.findall(text) if names_a_secret(reference[0])
    ]
    found = [(os.environ.get(name) or default).strip() for name, default in references]
    url = VARIABLE.sub(lambda reference: os.environ.get(reference[1]) or reference[2] or "", block.url or "")
    found += secrets_sent(url, headers.items())
    return {each for each in found if len(each) >= _SHORTEST_SECRET and not each.startswith(("${", "{{"))}
