"""A fuzz target for each of assaykit's own parsers. Each takes any text, and lets out only its declared errors."""

import asyncio
import contextlib
import functools
import itertools
import random
import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

from assaykit.checks import judge, keypath
from assaykit.checks.analysis import expression
from assaykit.core.conversation import Message, Reply
from assaykit.core.errors import AssayError, CallError, RunawayPattern
from assaykit.core.load import stage_in
from assaykit.core.objectives import objectives_in
from assaykit.core.settings import TargetBlock
from assaykit.core.trace import Trace, Turn
from assaykit.core.variables import Variables
from assaykit.detect import jsregex
from assaykit.targets import framing
from assaykit.targets.apps import streaming, template

DOCUMENT = '{"a": [{"b": 1, "a": "[2]"}, {"b": "x"}, null], "b": {"a": true}, "0": 1.5}'
TRACE = Trace((Turn((Message("user", "hi"),), Reply(DOCUMENT)),))
ODD = "é|😀|٣|İ|\u200b|\ufeff|\n|\\"
FUZZERS = {}


class Fuzzer(NamedTuple):
    check: Callable[[str], None]
    words: list[str]
    samples: tuple[str, ...]

    def __call__(self, data):
        """A byte is itself if it is ASCII, and otherwise one of the language's words."""
        self.check("".join(chr(byte) if byte < 128 else self.words[byte % len(self.words)] for byte in data))

    def mutants(self, count):
        """Samples, with some of their characters changed for words."""
        chance = random.Random(0)
        for _ in range(count):
            text = chance.choice(self.samples)
            for _ in range(chance.randrange(4)):
                at = chance.randrange(len(text) + 1)
                text = text[:at] + chance.choice(["", *self.words]) + text[at + chance.randrange(3) :]
            yield text


def fuzzer(words, *samples):
    def register(check):
        FUZZERS[check.__name__] = Fuzzer(check, [*words.split("¦"), *ODD.split("|")], samples)
        return check

    return register


def finished(coroutine):
    """None of these waits for anything."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("it waited")


@fuzzer(
    "response¦json¦length¦words.length¦.length¦.trim()¦.includes(¦.match(¦expected¦.a¦[0]¦[¦]¦(¦)¦!¦&&¦||¦==¦!=¦<¦"
    '"a"¦"¦\'¦\\"¦/a/i¦/¦1¦-1.5e3¦null¦true¦{{x}}¦\\u{d800}¦ ',
    'response.trim().includes("a") && !(length < 10 || json.a[0].b == {{x}})',
    "response.match(/a[/]b/i) || json['b'].a != null",
    "json.a[1] == 1",
)
def expressions(text):
    with contextlib.suppress(ValueError):
        tree = expression.parse.__wrapped__("response == " + expression.fill("{{x}}", Variables({"x": text})), None)
        assert isinstance(tree, expression.Test), "a value became syntax"
    try:
        tree = expression.parse.__wrapped__(expression.fill(text, Variables({"x": "1"})), "a")
    except ValueError:
        return
    for answer in (DOCUMENT, "no JSON"):
        with contextlib.suppress(RunawayPattern):
            outcome = asyncio.run(expression.evaluate(tree, answer))
            assert 0 <= outcome.score <= 1
            assert bool(outcome.holds) != bool(outcome.unmet)


@fuzzer(
    ".last¦.outputs¦.interactions¦.a¦.b¦..a¦.*¦[*]¦[0]¦[-1]¦[¦]¦[?(¦)]¦@¦==¦<¦&&¦'a'¦'¦\"¦\\'¦:¦,¦1¦true¦.¦ ¦"
    ".__class__",
    ".last.outputs.a[?(@.b == 1 && @['a'])].a[0]",
    ".interactions[-1:]..b",
    ".last.outputs['a', 'b'][*]",
)
def key_paths(text):
    with contextlib.suppress(CallError):
        keypath.value_at(TRACE, "trace" + text)


def cuttings(content):
    yield [content]
    yield [*(content[at : at + 1] for at in range(300)), content[300:]]
    cuts = sorted(random.Random(content).choices(range(len(content) + 1), k=3))
    yield [content[start:end] for start, end in itertools.pairwise([0, *cuts, len(content)])]


def outcome_of(read, chunks):
    try:
        return read(chunks)
    except CallError as error:
        return type(error)


def aws_frame(headers, payload):
    prelude = (16 + len(headers) + len(payload)).to_bytes(4) + len(headers).to_bytes(4)
    frame = prelude + zlib.crc32(prelude).to_bytes(4) + headers + payload
    return frame + zlib.crc32(frame).to_bytes(4)


@fuzzer(
    "data:¦data¦event:¦: ¦\r¦\r\n¦\n\n¦ ¦\0¦\x0b:event-type\x07\0\x01x¦\x01a\x09¦|",
    "event: a\r\ndata: 1\r\ndata: é\r\n\r\n: idle\n\ndata: 2\r\r",
    "\x0b:event-type\x07\0\x01x|{}",
)
def framings(text):
    def events(kind, chunks):
        reader = kind()
        return [event for chunk in chunks for event in reader.feed(chunk)], reader.end()

    content = text.encode()
    frames = aws_frame(*content.partition(b"|")[::2]) * 2
    aws = framing.AwsEventStream
    for kind, given in (framing.Lines, content), (framing.ServerSentEvents, content), (aws, content), (aws, frames):
        whole, *cut = [outcome_of(functools.partial(events, kind), chunks) for chunks in cuttings(given)]
        assert all(each == whole for each in cut)


@fuzzer(
    'data: ¦event: ¦\n\n¦\r¦[DONE]¦done¦error¦{¦}¦[¦]¦,¦"text":¦"sources":¦"done":¦"type":¦"error":¦"choices":¦'
    '"delta":¦"finish_reason":¦"length"¦"a"¦"\\ud83d"¦1¦1e999¦true¦null¦{}¦[]¦<think>¦</think>',
    'data: {"text": "é", "sources": [1, {}]}\n\nevent: done\ndata: {"choices": [{"finish_reason": "length"}]}\n\n',
    '{"text": "a", "sources": "b"}\n{"text": "😀", "done": true}\n',
)
def streams(text):
    def reply(block, chunks):
        async def arriving():
            for chunk in chunks:
                yield chunk

        stream = streaming.Stream(block, block.reply and (block.reply,), ("id",), None, 0)
        found = finished(stream.read(arriving()))
        return found.text, found.reasoning, found.stop, stream.context

    for form, path in ("sse", "text"), ("sse", None), ("ndjson", "text"), ("text", None):
        block = TargetBlock(url="http://127.0.0.1", stream=form, reply=path, context="sources")
        whole, *cut = [outcome_of(functools.partial(reply, block), chunks) for chunks in cuttings(text.encode())]
        assert all(each == whole for each in cut)
        if form != "text" and not re.search("DONE|done|end|message_stop|completed|\\\\u", text):
            assert isinstance(whole, type), "a stream with no end was taken for whole"


@fuzzer(
    '{¦}¦[¦]¦,¦:¦"¦"passed":¦"Passed":¦"pass":¦"score":¦"reason":¦"verdicts":¦"a":¦true¦false¦null¦"maybe"¦1¦0¦0.9¦NaN¦'
    '{"passed":true}¦{"passed":false}¦{"a":{"passed":false}}¦"passed":false,¦"passed":"maybe",¦YES¦NO¦. ¦```json¦ ',
    '{"reason": "It is right.", "passed": true}',
    '```json\n{"verdicts": [{"reason": "a", "passed": true}]}\n```',
    'I think so. {"score": 1,}',
    "YES. It says so.",
)
def judge_replies(text):
    def passes(read, graded):
        try:
            grade = read(text, graded)
        except ValueError:
            return False
        assert 0 <= grade.score <= 1
        return grade.score > 0 and grade.passed is not False

    for read in judge.read_grade, judge.read_yes_or_no, lambda *given: judge.read_each(*given, 1)[0]:
        if passes(read, ""):
            assert re.search(r"(?i)true|yes|\d|\\u", re.sub(r"[^\w\\]", "", text)), "nothing in it says so"
            assert not re.search(r'[{,]"passed": ?false[,}]', text), "it also says otherwise"
            assert "\\" in text or not text.isascii() or not passes(read, text), "it only repeats the material"


@fuzzer("{{¦}}¦{{a}}¦{{ a }}¦{{b.c}}¦a¦${¦${AKIT_UNSET:-¦${AKIT_UNSET}¦}¦{¦ ", "Hi {{a}}, ${AKIT_UNSET:-you} {{ b }}")
def templates(text):
    assert Variables({"a": text}).fill("<{{a}}>") == f"<{text}>"
    assert Variables({"a": "{{a}}"}).fill(text) == text
    assert template.data_template({"k": "<{{a}}>"})({"a": text}) == {"k": f"<{text}>"}
    with contextlib.suppress(AssayError):
        template.text_template(text)(dict.fromkeys(template.placeholders(text), "x"))


@fuzzer(
    "a¦.¦*¦+¦?¦|¦(¦)¦(?:¦(?=¦(?<!¦(?<n>¦\\k<n>¦\\1¦[¦]¦[^¦-¦{2}¦{1,}¦^¦$¦\\b¦\\d¦\\ud83d¦\\ude00¦\\u{1f600}¦\\p{L}¦/¦/u¦/iv¦/y",
    "^(?<n>a+)[😀-]\\k<n>?|\\ud83d./i",
    "\\p{L}{2}(?=é)/u",
)
def regexes(text):
    source, _, flags = text.partition("/")
    try:
        pattern = jsregex.Pattern(source, flags)
    except ValueError:
        return
    subject = "aaé😀a1\n"
    with contextlib.suppress(RunawayPattern):
        assert all(0 <= start < end <= len(subject) for start, end in pattern.spans(subject))


@fuzzer("p95¦ttft_¦mean¦errors¦rps¦<¦>¦=¦≤¦1¦0¦.¦ms¦s¦%¦/s¦,¦:¦ ", "p99.9<2s, errors<=1%", "rps>10/s", "5/s:2m")
def objectives(text):
    with contextlib.suppress(ValueError):
        assert stage_in(text).seconds > 0
    with contextlib.suppress(ValueError):
        for objective in objectives_in(text):
            assert objective.holds(objective.limit) == objective.test.endswith("=")
            assert str(objective).startswith(objective.name)
