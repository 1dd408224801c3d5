"""Named patterns for personal data and secrets.

Every pattern either is bounded or starts only where a run of its characters starts, so matching
takes linear time. A group, where there is one, is the part to mask.
"""

import functools
import re
from collections.abc import Callable, Iterable

from assaykit.core.text import did_you_mean, near_miss

Span = tuple[int, int]
Finder = Callable[[str], Iterable[Span]]

_NAMED = {
    "email": r"(?<![\w.%+'-])[\w.%+'-]++@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}",
    "phone": (
        r"(?<![0-9A-Za-z])(?:"
        r"\+\d(?:[ .()-]{0,2}\d){7,14}"  # international
        r"|(?:1[ .-]?)?(?:\(\d{3}\)|\d{3})[ .-]?\d{3}[ .-]?\d{4}"  # North American
        r"|\(?0\d(?:[ .)-]{0,2}\d){7,9}"  # national, with a trunk prefix
        r"|\d{3}-\d{4}"
        r")(?!\d)"
    ),
    "credit_card": r"(?<!\d)\d(?:[ -]?\d){12,18}(?!\d)",
    "ssn": r"(?<!\d)\d{3}[ -]?\d{2}[ -]?\d{4}(?!\d)",
    "api_key": (
        r"(?a)(?<![\w-])(?:(?:[spr]k|api|key)[-_](?=[\w-]{0,200}[\dA-Z])|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza)"
        r"[\w-]{16,}"
    ),
    "aws_key": r"(?<![A-Z0-9])(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "secrets": (
        r"(?i)(?:password|passwd|pwd|secret|token|api[ _-]?key|access[ _-]?key)[\"'*`]{0,3}[ \t]{0,8}"
        r"[:=]\*{0,2}+[ \t]{0,8}"
        r"(\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|\S+)"
        r"|\bbearer ([\w.~+/=-]{12,})"
        r"|(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=:,\\-]*)"
    ),
    "ipv4": r"(?<![\d.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\.?\d)",
    "jwt": r"(?a)(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*",
}
_LIKE_A_NAME = r"[a-z]+(_[a-z]+)+|ip|ipv6|iban|card|name|address|url|dob|passport|pii|all"
# What any match holds, and what is far quicker to look for.
_CLUES = {
    **dict.fromkeys(("phone", "credit_card", "ssn", "ipv4"), r"\d(?:[ .()-]{0,2}\d){3}"),
    "email": "@",
    "api_key": "[-_I]",
    "aws_key": "A[KSBC][IC]A",
    "secrets": "[:=]|-----|(?i:bearer)",
    "jwt": "eyJ",
}
DEFAULT_PATTERNS = ("email", "phone", "credit_card", "ssn", "api_key", "aws_key", "secrets")


@functools.cache
def finder(pattern: str) -> Finder:
    """The finder for a pattern's name or a JavaScript regex. Raises ValueError if it is neither."""
    if source := _NAMED.get(pattern.lower()):
        return functools.partial(_spans, re.compile(_CLUES[pattern.lower()]), re.compile(source))
    # As a regex, a mistaken name would mask nothing.
    if re.fullmatch(r"[\w -]+", pattern) and (near_miss(pattern, _NAMED) or re.fullmatch(_LIKE_A_NAME, pattern)):
        raise ValueError(
            f"unknown pattern `{pattern}`; {did_you_mean(pattern, _NAMED)} (or for that text, (?:{pattern}))"
        )
    from assaykit.detect.jsregex import compiled

    return compiled(pattern).spans


def _spans(clue: re.Pattern[str], regex: re.Pattern[str], text: str) -> Iterable[Span]:
    return [match.span(match.lastindex or 0) for match in regex.finditer(text)] if clue.search(text) else ()
