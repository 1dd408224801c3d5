"""What a YAML text's aliases expand to. The fast parser counts only their nodes, and dies of long or deep ones."""

import contextlib
import math
import re
from collections import Counter

MAX_CHARACTERS = 2**30
MAX_DEPTH = 1000
_NAME = r"([^\s,\[\]{}]+)"


def excess(text: str) -> tuple[int, str] | None:
    """The line at which a limit is passed, and which one."""
    uses = Counter(re.findall(rf"\*{_NAME}", text))
    factors = [1 + uses[name] for name in re.findall(f"&{_NAME}", text) if name in uses]
    # The second parser is slow, so it is spared where not even aliases within aliases could come near.
    return _walked(text) if factors[3:] or math.prod(factors) * len(text) > MAX_CHARACTERS else None


def _walked(text: str) -> tuple[int, str] | None:
    import yaml

    from assaykit.files.layout import events

    anchors: dict[str | None, tuple[int, int]] = {}  # each one's characters and depth
    opened: list[tuple[str | None, int]] = []  # each collection's anchor, and the characters before it
    depths, total = [0], 0  # of the deepest child so far, for the document and each open collection
    with contextlib.suppress(yaml.YAMLError):  # which the fast parser will explain
        for event in events(text):
            depth = 0
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
                depths.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                (name, before), depth = opened.pop(), depths.pop() + 1
                anchors[name] = total - before, depth
            elif isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = len(event.value), 0
                total += len(event.value)
            elif isinstance(event, yaml.AliasEvent):
                size, depth = anchors.get(event.anchor, (0, 0))
                total += size
            depths[-1] = max(depths[-1], depth)
            if total > MAX_CHARACTERS or len(opened) + depth > MAX_DEPTH:
                cause = f"its aliases expand to over {MAX_CHARACTERS >> 30} GiB; use fewer, or a variable"
                line = event.start_mark.line + 1 if event.start_mark else 1
                return line, cause if total > MAX_CHARACTERS else "the nesting is too deep"
    return None
