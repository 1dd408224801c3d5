"""JavaScript regular expressions, with a time limit.

regress implements the ECMAScript standard but cannot be interrupted. A match that is sure to be
quick runs here; any other runs in a worker process, which ends itself at the limit.
"""

import asyncio
import functools
import re

import regress

from assaykit.core.errors import RunawayPattern

TIME_LIMIT_S = 1.0
MAX_ALTERNATIVES = 10_000  # regress recurses for each, and overflows its stack
MAX_NAMED_GROUPS = 1000  # it takes quadratic time and memory for nested ones
_QUICK_STEPS = 1e8
_ASTRAL = "[\U00010000-\U0010ffff]"
# Without the `u` flag JavaScript sees an emoji as two surrogates, which regress cannot be given.
# Both pattern and text have them moved up by this much, into the private use area.
_SURROGATE_SHIFT = 0x800
_built = functools.lru_cache(maxsize=4096)(regress.Regex)


def code_units(text: str) -> str:
    """`text` with one character for each UTF-16 unit, which is how JavaScript measures it."""

    def pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high + _SURROGATE_SHIFT) + chr(0xDC00 + low + _SURROGATE_SHIFT)

    return text if text.isascii() else re.sub(_ASTRAL, pair, text)


class Pattern:
    def __init__(self, source: str, flags: str = "") -> None:
        if set(flags) - set("dgimsuvy") or len(set(flags)) < len(flags) or {"u", "v"} <= set(flags):
            raise ValueError(f"`{flags}` are not JavaScript regex flags; use i, m, s, u, v or y, once each")
        if source.count("|") - source.count(r"\|") + source.count(r"\\|") >= MAX_ALTERNATIVES:
            raise ValueError(
                f"a regex may have {MAX_ALTERNATIVES:,} alternatives; split it, or list them in `contains`"
            )
        if len(re.findall(r"\(\?<[^=!]", source)) > MAX_NAMED_GROUPS:
            raise ValueError(f"a regex may have {MAX_NAMED_GROUPS:,} named groups; write the others as (?:…)")
        self.literal = f"/{source}/{flags}"
        self._flags = flags
        self._by_unit = not {"u", "v"} & set(flags)
        self._source = (
            re.sub(r"(?s)\\u[dD][89a-fA-F]\w\w|\\.", _shifted, code_units(source)) if self._by_unit else source
        )
        try:
            _built(self._source, flags)
        except regress.RegressError as error:
            hint = "; put flags in `flags`, not in the pattern" if re.match(r"\(\?[a-z]+\)", source) else ""
            raise ValueError(f"{self.literal} is not a valid JavaScript regex: {error}{hint}") from None
        self._quick_length = _quick_length(source, flags)

    async def test(self, text: str) -> bool:
        text = code_units(text) if self._by_unit else text
        if len(text) <= self._quick_length:
            found = _matches(self._source, self._flags, text, every=False)
        else:
            found = await asyncio.to_thread(self._in_worker, text, every=False)
        return bool(found) and ("y" not in self._flags or found[0][0] == 0)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Every match, as offsets into `text`. This may block up to the time limit."""
        subject = code_units(text) if self._by_unit else text
        if len(subject) <= self._quick_length:
            found = _matches(self._source, self._flags, subject, every=True)
        else:
            found = self._in_worker(subject, every=True)
        if not found or text.isascii():
            return found
        # For each byte of the subject, the character of `text` that it belongs to.
        owners = [at for at, char in enumerate(text) for _ in (code_units(char) if self._by_unit else char).encode()]
        return [(owners[start], owners[end - 1] + 1) for start, end in found if end > start]

    def _in_worker(self, text: str, every: bool) -> list[tuple[int, int]]:
        from assaykit.detect.isolation import Stopped, isolated

        try:
            return isolated(_matches, (str(self._source), self._flags, str(text), every), TIME_LIMIT_S)
        except Stopped:
            raise RunawayPattern(
                f"{self.literal} did not finish within {TIME_LIMIT_S:g} s; remove nested or adjacent repeats from it"
            ) from None


compiled = functools.lru_cache(maxsize=4096)(Pattern)


def _matches(source: str, flags: str, text: str, every: bool) -> list[tuple[int, int]]:
    """Where the pattern matches, in UTF-8 bytes."""
    regex = _built(source, flags)
    matches = (regex.find_iter(text) or ()) if every else filter(None, [regex.find(text)])
    return [(match.range().start, match.range().stop) for match in matches]


def _shifted(escaped: re.Match[str]) -> str:
    if re.fullmatch(r"\\u[0-9a-fA-F]{4}", escaped[0]):
        return chr(int(escaped[0][2:], 16) + _SURROGATE_SHIFT)
    return escaped[0]


def _quick_length(source: str, flags: str) -> float:
    """The longest text on which backtracking is sure to stay under `_QUICK_STEPS`.

    The start position, each repeat and each back-reference multiply the work by the text's length at
    most, and each `?` or `|` by two. A repeated group has no such bound. An opening `^` leaves
    one start position, and a closing repeat is never gone back into.
    """
    references = len(re.findall(r"\\[1-9k]", source))
    bare = re.sub(r"(?s)\\.|\[(?:\\.|[^\\\]])*\]", "x", source)
    if "v" in flags or re.search(r"\)[*+{]", bare):
        return -1
    is_anchored = re.match(r"\^(?![*+?{])", bare) and "m" not in flags and "|" not in bare
    repeats = len(re.findall(r"[*+](?!\Z)|\{\d+,\d*\}", bare))
    degree = max(1, (not is_anchored) + references + repeats)
    choices = min(64, bare.count("?") + bare.count("|"))
    width = len(bare) + sum(int(count) for count in re.findall(r"\{(\d{1,9})\}", bare)) + 1
    return float((_QUICK_STEPS / width / 2**choices) ** (1 / degree)) - 1
