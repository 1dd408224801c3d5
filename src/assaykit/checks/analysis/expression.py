"""The language of `inline` checks. An expression is parsed into a tree of tests and never executed.

either := both ("||" both)*
both   := unary ("&&" unary)*
unary  := "!" unary | "(" either ")" | test
"""

import functools
import operator
import re
import unicodedata
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from assaykit.checks.analysis.reading import SPACE
from assaykit.core.json import NOT_JSON, parse_json
from assaykit.core.text import as_regex, as_string_body, did_you_mean, well_formed
from assaykit.core.variables import Variables
from assaykit.detect.jsregex import Pattern, code_units, compiled

MAX_DEPTH = 50
_NUMBER = r"-?(?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"""(?sx)
      (?P<string>"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')
    | (?P<regex>/(?:\\.|\[(?:\\.|[^\]\\])*+\]|[^/\\\[])++/[a-z]*)
    | (?P<variable>\{{\{{[\w.-]+\}}\}})
    | (?P<member>\.[\w$-]+)
    | (?P<number>{_NUMBER})
    | (?P<word>[\w$]+)
    | (?P<unclosed>["'/].*)  # all the rest, or each later quote would be searched to the end again
    | (?P<symbol>&&|\|\||[=!]==?|[<>]=?|\S)
    """
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDERINGS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
_SEARCHES: dict[str, Callable[[str, str], bool]] = {
    "includes": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}
_TRANSFORMS: dict[str, Callable[[str], str]] = {
    "trim": lambda text: text.strip(SPACE),
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
}
_COUNTS: dict[str, Callable[[str], int]] = {
    "length": lambda text: len(code_units(text)),
    "words": lambda text: len(re.findall(f"[^{SPACE}]+", text)),
    "lines": lambda text: sum(1 for line in text.split("\n") if line.strip(SPACE)),
}
_MISSING = object()


class Outcome(NamedTuple):
    holds: bool | None  # None: a `json` test on an answer that is not JSON, which `!` cannot turn into a pass
    score: float
    unmet: list[str]


class Test(NamedTuple):
    source: str
    subject: Callable[[str], Any]
    condition: Pattern | Callable[[Any], bool]


class Branch(NamedTuple):
    source: str
    operator: Literal["&&", "||", "!"]
    operands: "list[Test | Branch]"


async def evaluate(node: Test | Branch, answer: str) -> Outcome:
    if isinstance(node, Test):
        value = node.subject(answer)
        if value is NOT_JSON:
            return Outcome(None, 0.0, [f"{node.source} (the answer is not JSON)"])
        holds = await node.condition.test(value) if isinstance(node.condition, Pattern) else node.condition(value)
        seen = " (it is missing)" if value is _MISSING else f" (it is {value})" if _is_number(value) else ""
        return Outcome(holds, float(holds), [] if holds else [node.source + seen])
    outcomes = [await evaluate(operand, answer) for operand in node.operands]
    truths, scores = [outcome.holds for outcome in outcomes], [outcome.score for outcome in outcomes]
    unmet = [source for outcome in outcomes for source in outcome.unmet]
    if node.operator == "!":
        if truths[0] is None:
            return Outcome(None, 0.0, unmet)
        return Outcome(not truths[0], float(not truths[0]), [node.source] if truths[0] else [])
    if node.operator == "&&":
        return Outcome(False if False in truths else None if None in truths else True, sum(scores) / len(scores), unmet)
    return Outcome(True, 1.0, []) if True in truths else Outcome(None if None in truths else False, max(scores), unmet)


def fill(source: str, variables: Variables) -> str:
    """Fill placeholders so that a value is one literal, or part of one, and never syntax."""

    def bare(value: str) -> str:
        return value if value in _CONSTANTS or re.fullmatch(_NUMBER, value) else f'"{as_string_body(value)}"'

    escapes = {"string": as_string_body, "regex": as_regex, "variable": bare, "unclosed": lambda _: ""}
    return _TOKEN.sub(lambda token: variables.fill(token[0], escapes.get(token.lastgroup or "", bare)), source)


@functools.lru_cache(maxsize=4096)
def parse(source: str, expected: str | None) -> Test | Branch:
    """Raises ValueError, naming the place, if `source` is not in the language."""
    parser = _Parser(source, expected)
    tree = parser.chain("||", depth=0)
    if parser.peek():
        raise parser.error("`&&`, `||` or the end")
    return tree


class _Parser:
    def __init__(self, source: str, expected: str | None) -> None:
        self._source = source
        self._expected = expected
        self._tokens = list(_TOKEN.finditer(source))
        self._at = 0

    def peek(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def error(self, wanted: str) -> ValueError:
        if self.peek() and (token := self._tokens[self._at]).lastgroup == "unclosed":
            return ValueError(
                f"cannot read the expression: the `{token[0][0]}` at column {token.start() + 1} is not closed"
            )
        found = f"`{self.peek()}` at column {self._tokens[self._at].start() + 1}" if self.peek() else "the end"
        return ValueError(f"cannot read the expression: expected {wanted}, found {found}")

    def chain(self, joiner: Literal["&&", "||"], depth: int) -> Test | Branch:
        start, operands = self._at, []
        while True:
            operands.append(self.chain("&&", depth) if joiner == "||" else self._unary(depth))
            if not self._accept(joiner):
                return operands[0] if len(operands) == 1 else Branch(self._since(start), joiner, operands)

    def _unary(self, depth: int) -> Test | Branch:
        if depth > MAX_DEPTH:
            raise ValueError(f"the expression nests more than {MAX_DEPTH} deep; split it into several checks")
        start = self._at
        if self._accept("!"):
            operand = self._unary(depth + 1)
            return Branch(self._since(start), "!", [operand])
        if self._accept("("):
            inner = self.chain("||", depth + 1)
            self._expect(")")
            return inner
        subject, condition = self._test()
        return Test(self._since(start), subject, condition)

    def _test(self) -> tuple[Callable[[str], Any], Pattern | Callable[[Any], bool]]:
        if self._accept("response"):
            return self._response_test()
        if self._accept("json"):
            path = self._path()
            return (lambda answer: _lookup(parse_json(answer), path)), self._comparison(None)
        count = self._expect(*_COUNTS, wanted="response, json, length, words.length or lines.length")
        if count != "length":
            self._expect(".length")
        return _COUNTS[count], self._comparison(float)

    def _response_test(self) -> tuple[Callable[[str], Any], Pattern | Callable[[Any], bool]]:
        steps: list[str] = []
        while (method := (self._take("member") or "")[1:]) in _TRANSFORMS:
            self._expect("(")
            self._expect(")")
            steps.append(method)

        def subject(text: str) -> str:
            return functools.reduce(lambda done, step: _TRANSFORMS[step](done), steps, text)

        if not method:
            return subject, self._comparison(str)
        if method == "length":
            return (lambda answer: _COUNTS["length"](subject(answer))), self._comparison(float)
        if method != "match" and method not in _SEARCHES:
            known = [*_SEARCHES, *_TRANSFORMS, "match", "length"]
            raise ValueError(f"`response.{method}` is unknown; {did_you_mean(method, known)}")
        self._expect("(")
        condition = self._regex() if method == "match" else self._search(method, steps)
        self._expect(")")
        return subject, condition

    def _regex(self) -> Pattern:
        if not (literal := self._take("regex")):
            raise self.error("a /regex/")
        source, _, flags = literal[1:].rpartition("/")
        return compiled(source, flags)

    def _search(self, method: str, steps: list[str]) -> Callable[[Any], bool]:
        needle = self._literal(str)
        if not needle:
            raise ValueError(f"`{method}` of empty text holds for every answer; give it some text")
        for step in steps:
            needle = needle if step == "trim" else _TRANSFORMS[step](needle)
        needle = unicodedata.normalize("NFC", needle)
        return lambda text: _SEARCHES[method](unicodedata.normalize("NFC", text), needle)

    def _path(self) -> list[str]:
        path = []
        while True:
            if member := self._take("member"):
                path.append(member[1:])
            elif self._accept("["):
                path.append(self._take("number") or self._literal(str))
                self._expect("]")
            else:
                return path

    def _comparison(self, kind: type[str | float] | None) -> Callable[[Any], bool]:
        sign = self._expect("==", "===", "!=", "!==", *(() if kind is str else _ORDERINGS))
        wanted = self._literal(float if sign in _ORDERINGS else kind)
        if sign in _ORDERINGS:
            return lambda value: _is_number(value) and _ORDERINGS[sign](value, wanted)
        if sign.startswith("="):
            return lambda value: _same(value, wanted)
        # `!= null` asks whether there is a value, so a missing key must not satisfy it.
        return lambda value: not _same(value, wanted) and not (wanted is None and value is _MISSING)

    def _literal(self, kind: type[str | float] | None) -> Any:
        if kind is not float and self._accept("expected"):
            if self._expected is None:
                raise ValueError("the expression uses `expected`, so the check needs a `value`")
            return self._expected
        if kind is not float and (string := self._take("string")):
            return _unescaped(string[1:-1])
        if kind is not str and (number := self._take("number")):
            return int(number) if re.fullmatch(r"-?\d{1,100}", number) else float(number)
        if kind is None and (constant := self._accept(*_CONSTANTS)):
            return _CONSTANTS[constant]
        raise self.error(
            {str: "quoted text", float: "a number", None: "quoted text, a number, true, false or null"}[kind]
        )

    def _take(self, kind: str) -> str | None:
        return self._accept(self.peek()) if self.peek() and self._tokens[self._at].lastgroup == kind else None

    def _accept(self, *texts: str) -> str | None:
        if (text := self.peek()) not in texts:
            return None
        self._at += 1
        return text

    def _expect(self, *texts: str, wanted: str = "") -> str:
        if not (text := self._accept(*texts)):
            raise self.error(wanted or " or ".join(f"`{text}`" for text in texts))
        return text

    def _since(self, start: int) -> str:
        return self._source[self._tokens[start].start() : self._tokens[self._at - 1].end()]


def _unescaped(body: str) -> str:
    def char(escaped: re.Match[str]) -> str:
        code = escaped[1] or escaped[2] or escaped[3]
        return chr(int(code, 16)) if code else _ESCAPES.get(escaped[4], escaped[4])

    return well_formed(re.sub(r"(?s)\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,5})\}|(.))", char, body))


def _lookup(value: Any, path: list[str]) -> Any:
    for key in path:
        if value is NOT_JSON:
            break
        if isinstance(value, dict):
            value = value.get(key, _MISSING)
        elif key == "length" and isinstance(value, list | str):
            value = len(code_units(value) if isinstance(value, str) else value)
        elif isinstance(value, list) and key.isdecimal() and len(key) < 19 and int(key) < len(value):
            value = value[int(key)]
        else:
            return _MISSING
    return value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _same(value: Any, wanted: Any) -> bool:
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
