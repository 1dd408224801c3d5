"""Where each value stands in a YAML text, and how it was typed.

The fast parser keeps neither, so this second one runs only when one of them is needed.
"""

import re
from collections.abc import Iterable
from typing import Any

import yaml
from msgspec import Struct

from assaykit.files.issues import Address

_NARROWEST_WRAP = 70  # columns; a line that could have taken the next word within them was not wrapped


class Node(Struct, gc=False):
    line: int
    content: "str | list[Node] | dict[str, Node]"


class Layout:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self.repeated_keys: list[tuple[int, str]] = []
        self.custom_tags: list[tuple[int, str]] = []
        self.cut_by_comments: list[int] = []  # lines such as `prompt: order #12`
        self.lacking_dashes: list[int] = []  # lines that YAML joins to a short list item above them
        self._documents: list[Node] = []
        # This parser is the stricter of the two; where it gives up, what it has read so far still serves.
        try:
            self._read(text)
        except yaml.YAMLError as error:
            line = getattr(getattr(error, "problem_mark", None), "line", 0)
            if tag := re.search(r"^[^\"'#]*[:-] +(![^\s!]+)", "".join(self._lines[line : line + 1])):
                self.custom_tags.append((line + 1, tag[1]))

    def line(self, address: Address) -> int:
        """Of the value, or of the nearest thing around it."""
        nodes = self._along(address)
        return nodes[-1].line if nodes else 1

    def typed(self, address: Address) -> str | None:
        nodes = self._along(address)
        return nodes[-1].content if len(nodes) > len(address) and isinstance(nodes[-1].content, str) else None

    def _along(self, address: Address) -> list[Node]:
        nodes = self._documents[:1]
        for step in address:
            if not nodes or not (child := _child(nodes[-1], step)):
                break
            nodes.append(child)
        return nodes

    def _read(self, text: str) -> None:
        anchors: dict[str, Any] = {}
        parents: list[Any] = [self._documents]
        keys: list[Node | None] = [None]  # for each parent, the key that awaits its value
        for event in events(text):
            if isinstance(event, yaml.CollectionEndEvent):
                parents.pop()
                keys.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            line = event.start_mark.line + 1 if event.start_mark else 1
            content: Any
            if isinstance(event, yaml.AliasEvent):
                content = anchors.get(event.anchor or "", "")
            else:
                content = {} if isinstance(event, yaml.MappingStartEvent) else getattr(event, "value", [])
                if event.anchor:
                    anchors[event.anchor] = content
                if (tag := getattr(event, "tag", None)) and tag.startswith("!"):
                    self.custom_tags.append((line, tag))
                if isinstance(event, yaml.ScalarEvent) and not event.style and (end := event.end_mark):
                    rest = self._lines[end.line][end.column :] if end.line < len(self._lines) else ""
                    self.cut_by_comments += [end.line + 1] if re.match(r" #\d", rest) else []
                    if isinstance(parents[-1], list) and len(parents) > 1 and end.line >= line:
                        self._note_joined(line, end.line + 1)
            parent, key = parents[-1], keys[-1]
            if isinstance(parent, list):
                parent.append(Node(line, content))
            elif key is None:
                keys[-1] = Node(line, content if isinstance(content, str) else "")
            else:
                if key.content in parent:
                    self.repeated_keys.append((key.line, str(key.content)))
                parent[key.content], keys[-1] = Node(key.line, content), None
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append(content)
                keys.append(None)

    def _note_joined(self, first: int, last: int) -> None:
        above, *below = self._lines[first - 1 : last] or [""]
        for number, text in enumerate(below, first + 1):
            if words := text.split():
                if len(above.rstrip()) + len(words[0]) < _NARROWEST_WRAP:
                    self.lacking_dashes.append(number)
                above = text


def events(text: str) -> Iterable[yaml.Event]:
    """This parser refuses an escape for half a character, so those are changed for others of the same length."""
    text = text.replace("\\ud", "\\u0").replace("\\uD", "\\u0")
    found: Iterable[yaml.Event] = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return found


def _child(node: Node, step: str | int) -> Node | None:
    if isinstance(node.content, list):
        return node.content[step] if isinstance(step, int) and step < len(node.content) else None
    if not isinstance(node.content, dict):
        return None
    if own := node.content.get(str(step)):
        return own
    if not (merged := node.content.get("<<")):
        return None
    sources = merged.content if isinstance(merged.content, list) else [merged]
    for source in sources:
        if child := _child(source, step):
            return child
    return None
