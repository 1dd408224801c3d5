"""Small text helpers that several layers share."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")
_FIXED_WORDS = ("status", "role", "stop", "kind")  # fields that hold assaykit's own words, never a user's


def map_text(value: T, change: Callable[[str], str]) -> T:
    """Copy `value` with `change` applied to every string in it, at any depth."""

    def visit(item: Any) -> Any:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, msgspec.Struct):
            fields = {name: visit(getattr(item, name)) for name in item.__struct_fields__ if name not in _FIXED_WORDS}
            return msgspec.structs.replace(item, **fields)
        if isinstance(item, dict):
            return {visit(key): visit(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(map(visit, item))
        return item

    return cast(T, visit(value))


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no file or terminal can hold, with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def file_text(content: bytes, most: int, size: int | None = None) -> str:
    """A file as a model is shown it. `size` is its own, if `content` is only its start."""
    size = len(content) if size is None else size
    if b"\0" in content[:8192] or content.startswith(b"%PDF-"):
        return f"(a binary file of {size:,} bytes, which cannot be shown)"
    text = content.decode("utf-8-sig", "replace")
    return text if len(text) <= most and size == len(content) else f"{text[:most]}\n(cut off: it has {size:,} bytes)"


def quoted(text: str) -> str:
    return '"' + text + '"'


def as_regex(text: str) -> str:
    """A JavaScript pattern that matches `text` literally, under any flags."""
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text).replace("\n", r"\n")


def as_string_body(text: str) -> str:
    """`text` as it stands between either kind of quotes in an expression."""
    return re.sub(r"""[\\"']""", r"\\\g<0>", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is most likely a misspelling of."""
    from rapidfuzz.distance import OSA

    def bare(name: str) -> str:
        return re.sub(r"[-_ ]", "", name).lower()

    distance, closest = min(((OSA.distance(bare(word), bare(name)), name) for name in known), default=(99, ""))
    allowed = 0 if len(closest) < 4 else 1 if len(closest) < 7 else 2
    return closest if distance <= allowed else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """What to append to an "unknown name" message: the likely name, or else all of them."""
    names = list(known)
    guess = near_miss(word, names)
    return f"did you mean `{guess}`?" if guess else f"use one of {', '.join(names)}"
