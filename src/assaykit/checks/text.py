"""Checks that compare the answer with given text."""

import re
import unicodedata
from typing import Annotated, ClassVar, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.analysis.folding import occurs, spellings
from assaykit.checks.analysis.reading import SPACE
from assaykit.checks.fields import Many, about
from assaykit.checks.selecting import ANSWER, Selecting
from assaykit.core.check import Context, Threshold
from assaykit.core.results import Verdict
from assaykit.core.text import as_regex, counted, quoted
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables


class TextCheck(Selecting, frozen=True, kw_only=True):
    ignore_case: Annotated[bool, about("Whether letter case is ignored.")] | None = None
    case_sensitive: Annotated[bool, about("The opposite of `ignoreCase`.")] | None = None
    normalize: (
        Annotated[bool, about("Applies this Unicode form (true is NFKC), and makes each run of white space one space.")]
        | Literal["NFC", "NFKC"]
    ) = False

    def validate(self) -> str | None:
        if self.ignore_case is not None and self.ignore_case == self.case_sensitive:
            raise ValueError("`ignoreCase` and `caseSensitive` contradict each other; keep one")
        return None if self.target_key == ANSWER else super().validate()

    def ignores_case(self, by_default: bool) -> bool:
        if self.ignore_case is not None:
            return self.ignore_case
        return by_default if self.case_sensitive is None else not self.case_sensitive

    def comparable(self, text: str) -> str:
        if self.normalize:
            text = unicodedata.normalize("NFKC" if self.normalize is True else self.normalize, text)
            text = re.sub(f"[{SPACE}]+", " ", text)
        return text


class Exact(TextCheck, frozen=True, kw_only=True, tag="exact"):
    """The answer equals `value`, apart from white space at the ends. Case matters by default."""

    value: Annotated[str, about("The right answer.")]

    def fill(self, variables: Variables) -> Self:
        return replace(self, value=variables.fill(self.value))

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        answer = self.comparable(self.selected_text(trace, context).strip(SPACE))
        value = self.comparable(self.value.strip(SPACE))
        same = answer == value or (
            self.ignores_case(by_default=False) and any(one == other for one, other in spellings(value, answer))
        )
        return self.verdict(same, f"{'equals' if same else 'expected'} {quoted(self.value)}")


class Fuzzy(TextCheck, frozen=True, kw_only=True, tag="fuzzy"):
    """The answer is within a few edits of `value`. Case is ignored by default."""

    value: Annotated[str, about("The right answer.")]
    threshold: Threshold = 0.8
    max_edits: (
        Annotated[int, Meta(ge=0, description="In place of `threshold`. White space at the ends then counts.")] | None
    ) = None

    def fill(self, variables: Variables) -> Self:
        return replace(self, value=variables.fill(self.value))

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        from rapidfuzz.distance import Levenshtein

        from assaykit.detect.jsregex import code_units

        value, answer = (
            unicodedata.normalize("NFC", self.comparable(text.strip(SPACE) if self.max_edits is None else text))
            for text in (self.value, self.selected_text(trace, context))
        )
        pairs = spellings(value, answer) if self.ignores_case(by_default=True) else [(value, answer)]
        if self.max_edits is not None:
            edits = min(Levenshtein.distance(*map(code_units, pair)) for pair in pairs)
            reason = f"{counted(edits, 'edit')} from {quoted(self.value)}, of {self.max_edits} allowed"
            return self.verdict(edits <= self.max_edits, reason)
        score = max(Levenshtein.normalized_similarity(*map(code_units, pair)) for pair in pairs)
        return self.scored(score, self.threshold, f"likeness to {quoted(self.value)}")


class SubstringCheck(TextCheck, frozen=True, kw_only=True):
    values: Annotated[Many[str], Meta(min_length=1, description="The texts to look for.")]
    mode: Annotated[Literal["all", "any"], about("Whether every value counts, or one is enough.")] = "all"
    verbatim: Annotated[bool, about("Finds nothing that only reads the same, such as a no-break space.")] = False

    forbids: ClassVar[bool] = False

    def fill(self, variables: Variables) -> Self:
        return replace(self, values=tuple(map(variables.fill, self.values)))

    def validate(self) -> str | None:
        super().validate()
        if self.verbatim and self.normalize:
            raise ValueError("`verbatim` and `normalize` contradict each other; keep one")
        before = ""
        for value in self.values:
            if not value and not self.forbids:
                return "every answer contains an empty value; remove it"
            first, last = value[:1], value[-1:]
            if first in ("“", "‘") and last in ("”", "’"):
                return f"YAML takes the curly quotes in {value} as part of the value; use straight ones"
            if last == "\n" and value.strip():
                return "a value ends with a line break, which must match too; write `|-` in place of `|`"
            if first == "0" and len(value) == 3 and before and (before + value).isdecimal():
                return f"YAML reads {before},{value} as two values; quote it"
            before = value
        return None

    def split(self, trace: Trace, context: Context) -> tuple[list[str], list[str]]:
        """The values that the answer holds, and those that it does not."""
        any_case = self.ignores_case(by_default=True)
        answer = self.comparable(self.selected_text(trace, context))
        found: list[str] = []
        absent: list[str] = []
        simple = (answer.lower() if any_case else answer) if self.verbatim or answer.isascii() else None
        for value in self.values:
            if simple is not None and (self.verbatim or (value.isascii() and not self.normalize)):
                is_there = (value.lower() if any_case else value) in simple
            else:
                is_there = occurs(self.comparable(value), answer, any_case, self.forbids)
            (found if is_there else absent).append(value)
        return found, absent


class Contains(SubstringCheck, frozen=True, kw_only=True, tag="contains"):
    """The answer holds all of `values`, or with `mode: any` one of them. Case is ignored by default."""

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        found, absent = self.split(trace, context)
        passed = bool(found) if self.mode == "any" else not absent
        reason = f"found {_listed(found)}" if passed else f"missing {_listed(absent)}"
        return self.verdict(passed, reason, len(found) / len(self.values))


class NotContains(SubstringCheck, frozen=True, kw_only=True, tag="not_contains"):
    """The answer holds none of `values`, or with `mode: any` lacks one of them. Case is ignored by default."""

    forbids: ClassVar[bool] = True

    def validate(self) -> str | None:
        warning = super().validate()
        if self.mode == "any" and len(self.values) > 1:
            return "with `mode: any` this passes when just one value is absent; use `mode: all` to forbid each"
        return warning

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        found, absent = self.split(trace, context)
        passed = bool(absent) if self.mode == "any" else not found
        reason = f"free of {_listed(absent)}" if passed else f"holds {_listed(found)}"
        return self.verdict(passed, reason, len(absent) / len(self.values))


class Regex(TextCheck, frozen=True, kw_only=True, tag="regex"):
    """A JavaScript regular expression matches somewhere in the answer."""

    pattern: Annotated[str, about("The regular expression, without slashes.")]
    flags: Annotated[str, about("Any of i, m, s, u, v and y.")] = ""

    @property
    def forbids(self) -> bool:
        return "!" in self.pattern

    def fill(self, variables: Variables) -> Self:
        return replace(self, pattern=variables.fill(self.pattern, as_regex))

    def validate(self) -> str | None:
        from assaykit.detect.jsregex import compiled

        super().validate()
        compiled(self.pattern, self._flags())
        return pattern_warning(self.pattern)

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        from assaykit.detect.jsregex import compiled

        pattern = compiled(self.pattern, self._flags())
        matched = await pattern.test(self.comparable(self.selected_text(trace, context)))
        return self.verdict(matched, f"{'matches' if matched else 'does not match'} {pattern.literal}")

    def _flags(self) -> str:
        return self.flags + "i" if "i" not in self.flags and self.ignores_case(by_default=False) else self.flags


def pattern_warning(pattern: str) -> str | None:
    if "\b" in pattern:
        raise ValueError("in double quotes \\b is a backspace; use single quotes in YAML, and r'...' in Python")
    return None if pattern else "an empty pattern matches every answer"


def _listed(values: list[str]) -> str:
    return '"' + '", "'.join(values) + '"'
