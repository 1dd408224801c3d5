"""Nunjucks text that only prints variables. Whatever else it may hold is code."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from assaykit.detect.masking import names_a_secret
from assaykit.promptfoo.source import Lost, Node

_TAG = re.compile(
    r"(?s)\{%\s*raw\s*%\}(?P<raw>.*?)\{%\s*endraw\s*%\}|\{#[^-].*?(?<!-)#\}"
    r"|\{\{(?P<printed>.{0,500}?)\}\}|(?P<code>\{[%#{][^\n]{0,60})"
)
_PRINTED = re.compile(r"\s*(?P<name>[^\W\d]\w*)(?P<path>(?:\.\w+|\[\d+\])*)(?P<filters>(?:\s*\|\s*\w+)*)\s*")
_LOOKS_FILLABLE = re.compile(r"\{\{(?= *[\w.-]+ *\}\})")
_MEDIA = re.compile(r"(?i)\.(pdf|jpe?g|png|gif|bmp|webp|svg|tiff?|avif|heic|mp[34]|webm|ogg|mov|avi|wav|flac|m4a)$")
_MOST_DEPTH = 5
_MOST_CHARACTERS = 10_000_000
_BRACES = "open_braces"


def as_javascript(value: Any) -> str:
    """What `String(value)` gives. Nunjucks prints null as nothing."""
    if isinstance(value, list):
        return ",".join(map(as_javascript, value))
    if isinstance(value, float):
        is_plain = not value or 1e-6 <= abs(value) < 1e21
        return f"{Decimal(repr(value)).normalize():f}" if is_plain else repr(value).replace("e-0", "e-")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


_FILTERS: dict[str, Callable[[Any], Any]] = {
    "dump": as_json,
    "lower": lambda value: as_javascript(value).lower(),
    "safe": lambda value: value,
    "trim": lambda value: as_javascript(value).strip(),
    "upper": lambda value: as_javascript(value).upper(),
}


class _Piece(NamedTuple):
    text: str
    name: str | None = None  # of a variable that can stand for it
    is_known: bool = True  # or else it comes from the environment


class Scope:
    """One case's variables."""

    def __init__(self, variables: dict[str, Node]) -> None:
        self.variables = variables
        self.used: dict[str, str] = {}  # by the templates that it has given

    def template(self, node: Node) -> str:
        """The same text as a scenario file has it, with `{{placeholders}}` where they mean the same."""
        if "{" not in node.text():
            return node.text()
        parts, plain = [], ""
        for text, name, _ in self._pieces(node, 0):
            if name:
                self.used[name] = text
                parts += [self.literal(plain), "{{" + name + "}}"]
            plain = "" if name else plain + text
        return "".join([*parts, self.literal(plain)])

    def rendered(self, node: Node, depth: int = 0) -> str:
        if "{" not in node.text():
            return node.text()
        pieces = list(self._pieces(node, depth))
        if not all(piece.is_known for piece in pieces):
            raise Lost(node, "an environment variable cannot be used here; write its value out")
        if sum(len(piece.text) for piece in pieces) > _MOST_CHARACTERS:
            raise Lost(node, f"its variables make a text of over {_MOST_CHARACTERS:,} characters")
        return "".join(piece.text for piece in pieces)

    def literal(self, text: str) -> str:
        """Text in which nothing will be filled."""
        if not _LOOKS_FILLABLE.search(text):
            return text
        self.used[_BRACES] = "{{"
        return _LOOKS_FILLABLE.sub("{{" + _BRACES + "}}", text)

    def keep_all(self) -> None:
        """For whoever must write out a prompt that could not be translated."""
        for name in self.variables:
            with contextlib.suppress(Lost):
                text = value if isinstance(value := self.value(name), str) else as_json(value)
                if not (names_a_secret(name) or "${" in text):
                    self.used.setdefault(name, text)

    def value(self, name: str, depth: int = 0) -> Any:
        node = self.variables[name].undated()
        if not isinstance(node.value, str):
            return node.data()
        if node.names_a_file or node.value.startswith("package:"):
            path = node.files.matching(node)[0]
            if _MEDIA.search(path.name):
                raise Lost(node, f"`{name}` is not text; an image can go under a message's `images`")
            if path.suffix.lower() in (".yaml", ".yml"):
                return as_json(node.files.read(path, node).undated().data())
            node = node.files.plain(path, node)
            node = node.holding(node.value.strip())
        node = node.holding(node.value.removesuffix("\n"))
        names = {*re.findall(r"\{\{\s*([^\W\d]\w*)", node.value)}
        if names and not names & {*self.variables, "env"} and not node.files.mention("storeOutputAs"):
            return node.value  # another template's text, which promptfoo leaves too
        if depth > _MOST_DEPTH:
            raise Lost(node, f"`{name}` refers to itself")
        return self.rendered(node, depth + 1)

    def _pieces(self, node: Node, depth: int) -> Iterator[_Piece]:
        text, done = node.text(), 0
        for tag in _TAG.finditer(text):
            yield _Piece(text[done : tag.start()] + (tag["raw"] or ""))
            done = tag.end()
            if tag["code"] or tag["printed"] is not None:
                line = node.origin.line + text.count("\n", 0, tag.start())  # which counts in a file of plain text
                yield self._printed(Node(text, node.origin._replace(line=line), node.address), tag, depth)
        yield _Piece(text[done:])

    def _printed(self, node: Node, tag: re.Match[str], depth: int) -> _Piece:
        printed = _PRINTED.fullmatch(tag["printed"] or "")
        filters = re.findall(r"\w+", printed["filters"]) if printed else []
        if not printed or any(each not in _FILTERS or node.files.config["nunjucksFilters"][each] for each in filters):
            raise Lost(node, f"`{tag[0]}` is Nunjucks code, which is never run; write out what it gives")
        name, steps = printed["name"], re.findall(r"\w+", printed["path"])
        if name == "env" and name not in self.variables and len(steps) == 1 and not filters:
            return _Piece("${" + steps[0] + "}", f"env_{steps[0]}", is_known=False)
        try:
            value = self.value(name, depth)
            for step in steps:
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            raise Lost(node, f"`{name}{printed['path']}` is not among the test's `vars`; give it a value") from None
        for each in filters:
            value = _FILTERS[each](value)
        if any(isinstance(each, dict) for each in (value if isinstance(value, list) else [value])):
            raise Lost(node, f"promptfoo prints `{name}` as [object Object]; add `| dump` to have it as JSON")
        text = as_javascript(value)
        # A scenario's variable would expand ${HOME}.
        is_plain = not filters and "${" not in text and name != _BRACES
        return _Piece(text, ".".join([name, *steps]) if is_plain else None)
