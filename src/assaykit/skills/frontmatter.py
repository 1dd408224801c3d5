"""SKILL.md as people type it. What the specification forbids but a reader can understand is only a warning here."""

import json
import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from assaykit.core.text import well_formed
from assaykit.files.document import Document, decoded
from assaykit.files.issues import InvalidFile, Issue

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^---[ \t]*$\n?", re.MULTILINE)
_ENTRY = re.compile(r"^([\w-]+):[ \t]*(\S.*(?:\n+[ \t]+.*)*)", re.MULTILINE)
_MAX_CHARACTERS = 100_000


class Page(Struct, frozen=True):
    name: str
    description: str
    instructions: str
    head: str  # all that stands before the instructions
    fields: dict[Any, Any]
    warnings: tuple[Issue, ...]

    def line(self, key: object) -> int:
        found = re.search(rf"(?m)^[\"']?{re.escape(str(key))}[\"']?[ \t]*:", self.head)
        return self.head.count("\n", 0, found.start()) + 1 if found else 1


def read_page(text: str, file: str, folder_name: str) -> Page:
    """Raises `InvalidFile` if the front matter cannot be understood."""
    warnings: list[Issue] = []

    def warn(message: str, rule: str) -> None:
        warnings.append(Issue(file, 1, message, rule, "warning"))

    if not text.strip():
        message = "the file is empty; start it with a `name` and a `description` between `---` lines"
        raise InvalidFile([Issue(file, 1, message, "front-matter")])
    if not (opening := _OPENING.match(text)):
        warn("there is no front matter; start with `name` and `description` between `---` lines", "front-matter")
        return Page(folder_name, "", text.strip(), "", {}, tuple(warnings))
    if not text.startswith("---"):
        warn("agents look for `---` on the very first line; remove what is above it", "front-matter")
    if not (closing := _CLOSING.search(text, opening.end())) or closing.start() > _MAX_CHARACTERS:
        fault = f"does not end within {_MAX_CHARACTERS:,} characters" if closing else "never ends"
        raise InvalidFile([Issue(file, 1, f"the front matter {fault}; close it with a `---` line", "front-matter")])
    document = _parsed("\n" * opening[0].count("\n") + text[opening.end() : closing.start()], file, warnings)
    fields = {} if document.data is None else document.data
    if not isinstance(fields, dict):
        raise InvalidFile([Issue(file, 2, "the front matter must be lines of `key: value`", "front-matter")])
    name, description = _text(document, fields, "name"), _text(document, fields, "description")
    if not name:
        warn(f"`name` is missing; add `name: {folder_name}`", "name")
    if not description:
        warn("`description` is missing or is not text; agents choose a skill by it", "description")
    head = text[: closing.end()]
    return Page(name or folder_name, description, text[len(head) :].strip(), head, fields, tuple(warnings))


def with_instructions(content: bytes, instructions: str) -> bytes:
    """SKILL.md with another text after its front matter."""
    page = read_page(decoded(content, Path("SKILL.md")), "SKILL.md", "")
    text = well_formed(instructions).replace("\r\n", "\n").strip()
    return content if text == page.instructions else f"{page.head.rstrip()}\n\n{text}\n".lstrip().encode()


def _parsed(block: str, file: str, warnings: list[Issue]) -> Document:
    def quoted_if_need_be(entry: re.Match[str]) -> str:
        key, value = entry.groups()
        try:
            if value[0] in "|>#" or isinstance(Document(Path(file), text=entry[0]).data, dict):
                return entry[0]
        except InvalidFile:
            pass
        line = block.count("\n", 0, entry.start()) + 1
        message = f"`{key}` is not valid YAML, so it was read as plain text; put a space after the colon and quote it"
        warnings.append(Issue(file, line, message, "yaml-syntax", "warning"))
        return f"{key}: {json.dumps(' '.join(value.split()), ensure_ascii=False)}" + "\n" * value.count("\n")

    try:
        return Document(Path(file), text=block)
    except InvalidFile:
        return Document(Path(file), text=_ENTRY.sub(quoted_if_need_be, block))


def _text(document: Document, fields: dict[Any, Any], key: str) -> str:
    value = fields.get(key)
    if isinstance(value, int | float):
        value = document.as_typed((key,), value)
    return well_formed(value).strip() if isinstance(value, str) else ""
