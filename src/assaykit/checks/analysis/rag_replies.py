"""Tells a RAG application's own words from what it retrieved: the right passage must not pass for an answer."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from assaykit.core.documents import listed, retrieved
from assaykit.core.errors import CallError
from assaykit.core.json import parse_json
from assaykit.core.values import as_text, plain

# Keys are matched without their case and underscores. Of the answer's, the earlier wins.
_ANSWERS = "answer finalanswer result response reply output outputtext generation completion data message content text"
_CONTEXT = re.compile(r"(retrieved|source)?(contexts?|documents|docs|chunks|passages|nodes)|sources")
_LABEL = re.compile(r"(doc(ument)?|file)?(id|title|name|path|url)|source|uri|link|file|metadata")
_ADDRESS = re.compile(r"(?i)\w+://\S+|.{1,150}\.(md|txt|rst|html?|pdf|docx?|pptx?|xlsx|csv|json)([#:]\S*)?")
_LONGEST_CITATION = 1500  # characters of whole passages, beyond which they no longer answer anything in particular


def parted(reply: str) -> tuple[str, Any]:
    """The answer, and the context if the reply is data that holds one. Raises `CallError` if it cannot be told."""
    data = parse_json(reply) if reply.lstrip().startswith(("{", "[")) else None
    if not isinstance(data, dict | list):
        return reply, None
    contexts: list[Any] = []
    answer = _answer_in(data, contexts)
    return as_text(answer) if answer or answer == 0 else "", [*map(listed, contexts)] or None


def texts_in(context: Any, labels: bool = True) -> list[str]:
    """Each text in it, at any depth; with its documents' `labels`, such as titles and addresses, or without."""
    return list(_texts(plain(retrieved(listed(context))), labels))


def prose_in(context: Any) -> list[str]:
    """Its texts that could say something, as an id, a title or an address cannot."""
    return [
        text
        for text in texts_in(context, labels=False)
        if (len(text.split()) > 3 or not text.isascii()) and not _ADDRESS.fullmatch(text)
    ]


def own_words(answer: str, passages: Sequence[str]) -> str:
    """Without the passages that it pastes, if there is more of those than a citation needs."""
    rest = answer
    for passage in sorted(passages, key=len, reverse=True):
        rest = rest.replace(passage, "…")
    return rest if len(answer) - len(rest) > _LONGEST_CITATION else answer


def _answer_in(data: Any, contexts: list[Any], is_named: bool = False) -> Any:
    """Adds to `contexts` those that it comes across. Data that `is_named` the answer may have any form."""
    match data:
        case [str(answer), list(context)] if not is_named:
            contexts.append(context)
            return answer
        case dict():
            contexts += [value for key, value in data.items() if _CONTEXT.fullmatch(_key(key)) and value is not None]
            data = {key: value for key, value in data.items() if not _CONTEXT.fullmatch(_key(key))}
            fields = {_key(key): value for key, value in data.items()}
            for key in filter(fields.__contains__, () if is_named else _ANSWERS.split()):
                if key.endswith("answer") or not isinstance(fields[key], list):
                    return _answer_in(fields[key], contexts, key.endswith("answer"))
    if not is_named and len(texts_in(data, labels=False)) > 1 and prose_in(data):
        raise CallError(
            "the target gave several texts, and which is its answer cannot be told; set `reply` in its target "
            'block, or return {"answer": …, "context": …}'
        )
    return data


def _texts(value: Any, labels: bool) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for key, each in value.items() if labels or not _LABEL.fullmatch(_key(key))]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each, labels)
    elif value is not None and (labels or isinstance(value, str)) and (text := str(value).strip()):
        yield text


def _key(name: str) -> str:
    return name.replace("_", "").lower()
