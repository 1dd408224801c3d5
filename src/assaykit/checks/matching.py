"""Checks that look for one keyword or pattern, which the trace may hold."""

import re
import unicodedata
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from assaykit.checks.analysis.folding import occurs
from assaykit.checks.analysis.reading import SPACE, shown
from assaykit.checks.fields import NormalizationForm, about, one_of
from assaykit.checks.selecting import Selecting, found_at
from assaykit.checks.text import pattern_warning
from assaykit.core.check import Context
from assaykit.core.errors import CallError
from assaykit.core.results import Verdict
from assaykit.core.text import quoted
from assaykit.core.trace import Trace
from assaykit.core.variables import Variables


class Matching(Selecting, frozen=True, kw_only=True):
    text: Annotated[str, about("The text to search, in place of the answer.")] | None = None

    def searched(self, trace: Trace, context: Context) -> str:
        return self.selected_text(trace, context) if self.text is None else self.text

    def sought(self, literal: str | None, key: str | None, trace: Trace, context: Context) -> str:
        value = literal if key is None else found_at(trace, context, key)
        if not isinstance(value, str) or not value:
            raise CallError(f"there is no text to look for: `{key or self.kind}` gives {shown(value)}")
        return value


class StringMatching(Matching, frozen=True, kw_only=True, tag="string_matching"):
    """The answer holds `keyword`. Any run of white space matches any other."""

    keyword: Annotated[str, about("The text to look for.")] | None = None
    keyword_key: Annotated[str, about("Or its key path.")] | None = None
    case_sensitive: Annotated[bool, about("Whether letter case matters.")] = True
    normalization_form: NormalizationForm = "NFKC"

    def fill(self, variables: Variables) -> Self:
        keyword, text = (each and variables.fill(each) for each in (self.keyword, self.text))
        return replace(self, keyword=keyword, text=text)

    def validate(self) -> str | None:
        one_of(self.keyword is not None, self.keyword_key, "keyword")
        if self.keyword == "":
            raise ValueError("`keyword` is empty, so every answer holds it; give it some text")
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        keyword = self.sought(self.keyword, self.keyword_key, trace, context)
        value, text = map(self._comparable, (keyword, self.searched(trace, context)))
        if self.normalization_form in ("NFC", "NFKC"):
            found = occurs(value, text, any_case=not self.case_sensitive)
        else:
            found = value in text if self.case_sensitive else value.casefold() in text.casefold()
        return self.verdict(found, f"{'found' if found else 'missing'} {quoted(keyword)}")

    def _comparable(self, text: str) -> str:
        text = unicodedata.normalize(self.normalization_form, text) if self.normalization_form else text
        return re.sub(f"[{SPACE}]+", " ", text)


class RegexMatching(Matching, frozen=True, kw_only=True, tag="regex_matching"):
    """A Python regular expression matches somewhere in the answer."""

    pattern: Annotated[str, about("As for `re`, with \\p{L} too and flags inline.")] | None = None
    pattern_key: Annotated[str, about("Or its key path.")] | None = None
    match_timeout_seconds: Annotated[float, Meta(gt=0, le=3600, description="A slower match is an error.")] = 2.0

    @property
    def forbids(self) -> bool:
        return "!" in (self.pattern or "")

    def fill(self, variables: Variables) -> Self:
        pattern = self.pattern and variables.fill(self.pattern, re.escape)
        return replace(self, pattern=pattern, text=self.text and variables.fill(self.text))

    def validate(self) -> str | None:
        from assaykit.detect.pyregex import compiled

        one_of(self.pattern is not None, self.pattern_key, "pattern")
        if self.pattern is not None:
            compiled(self.pattern)
            if fault := pattern_warning(self.pattern):
                raise ValueError(fault)
        return super().validate()

    async def grade(self, trace: Trace, context: Context) -> Verdict:
        from assaykit.detect.pyregex import is_found

        pattern = self.sought(self.pattern, self.pattern_key, trace, context)
        try:
            matched = await is_found(pattern, self.searched(trace, context), self.match_timeout_seconds)
        except ValueError as error:
            return self.error(str(error))
        return self.verdict(matched, f"{'matches' if matched else 'does not match'} `{pattern}`")
