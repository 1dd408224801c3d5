"""A run's trials as data inside the page: a short row for each, and its whole conversation while there is room."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup
from msgspec.structs import replace

from assaykit.core.json import as_json
from assaykit.core.results import Trial
from assaykit.core.text import map_text
from assaykit.core.trace import Turn
from assaykit.core.values import as_text, plain
from assaykit.reports.report import Report, clipped, reasons, reply_of

# What a browser opens without a wait. Failures and errors take the room first.
MOST_ROWS = 200_000
ROOM_FOR_BODIES = 30_000_000  # characters
ROOM_FOR_IMAGES = 10_000_000
LONGEST_TEXT = 50_000
_LONGEST_GIST = 160
_BLOCK = 500  # trials; a script parses a block's conversations only when it needs one of them
_RASTER = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")


def pack(report: Report) -> Iterator[Markup]:
    packer = _Packer()
    trials = itertools.chain(report.trials(["fail", "error"]), report.trials(["pass", "skip"]))
    listed = itertools.islice(trials, MOST_ROWS)
    while block := [packer.add(trial) for trial in itertools.islice(listed, _BLOCK)]:
        rows, bodies = zip(*block, strict=True)
        yield _data("rows", as_json(rows))
        yield _data("bodies", "\n".join(bodies))
    run = report.run
    about = {
        "run": run.id,
        "total": report.summary.listed.total,
        "variants": run.setup.variants,
        "repeats": run.setup.options.repeat or 1,
        "names": list(packer.names),
        "images": list(packer.images),
        "longest": LONGEST_TEXT,
        "shortened": packer.shortened,
        "bodiless": packer.bodiless,
    }
    yield _data("about", as_text(about))


def pack_one(trial: Trial) -> Markup:
    """For a page that shows just this trial. Its `body` is null if there is no room for it."""
    packer = _Packer()
    _, body = packer.add(trial)
    return _data("trial", f'{{"body":{body or "null"},"images":{as_text(list(packer.images))}}}')


def gists(trial: Trial) -> tuple[str, str]:
    """The start of its reply, and of why it did not pass."""
    return _gist(reply_of(trial)), "" if trial.status == "pass" else _gist(" · ".join(reasons(trial)))


class _Packer:
    def __init__(self) -> None:
        self.names: dict[str, int] = {}  # of suites, variants, tags and checks, which rows give by number
        self.images: dict[str, int] = {}
        self.shortened = self.bodiless = 0
        self._room, self._room_for_images = ROOM_FOR_BODIES, ROOM_FOR_IMAGES

    def add(self, trial: Trial) -> tuple[tuple[object, ...], str]:
        """The row, in the order that `static/trials.js` reads it, and the body."""
        body = self._body(trial)
        self.bodiless += not body
        row = (
            trial.seq,
            self._number(trial.suite),
            trial.case,
            self._number(trial.variant),
            trial.repeat,
            trial.status,
            trial.score and round(trial.score, 4),
            trial.latency_ms and round(trial.latency_ms, 1),
            trial.cost_usd and round(trial.cost_usd, 9),
            [self._number(tag) for tag in trial.info.tags],
            [(self._number(verdict.check), verdict.status) for verdict in trial.verdicts],
            trial.info.name,
            *gists(trial),
        )
        return row, body

    def _number(self, name: str) -> int:
        return self.names.setdefault(name, len(self.names))

    def _body(self, trial: Trial) -> str:
        if self._room <= 0:
            return ""
        body = {
            "turns": list(map(self._turn, trial.trace.turns)),
            "verdicts": trial.verdicts,
            "expected": trial.info.checks,
            "metadata": trial.info.metadata,
            "error": trial.error,
            "redacted": trial.redacted,
        }
        text = whole = as_json(body)
        if len(text) > LONGEST_TEXT:
            text = as_text(map_text(plain(body), lambda each: clipped(each, LONGEST_TEXT)))
        if len(text) > ROOM_FOR_BODIES // 10:  # one trial must not crowd out the rest
            return ""
        self.shortened += text != whole
        self._room -= len(text)
        return text

    def _turn(self, turn: Turn) -> Turn:
        """Without what no person reads: sealed reasoning and vectors."""
        messages = tuple(
            replace(message, images=tuple(map(self._image, message.images)), sealed=None) for message in turn.messages
        )
        return Turn(messages, turn.reply and replace(turn.reply, sealed=None, vectors=()), turn.values)

    def _image(self, url: str) -> Any:
        """Its number among the images, or else why it is not shown."""
        if url not in self.images:
            if not url.startswith("data:"):
                return f"An image that this report does not load: {url}"
            if not _RASTER.fullmatch(url):
                return "An image that is left out, since it is no PNG, JPEG, GIF or WebP."
            if len(url) > self._room_for_images:
                return "An image that is left out for lack of room. The JSON export has it."
            self._room_for_images -= len(url)
        return self.images.setdefault(url, len(self.images))


def _gist(text: str) -> str:
    return text if len(text) <= _LONGEST_GIST else text[:_LONGEST_GIST] + "…"


def _data(kind: str, json: str) -> Markup:
    """With no `<` in it, nothing can end the element or start a comment."""
    escaped = json.replace("<", "\\u003c")
    return Markup(f'<script type="text/plain" data-holds="{kind}">{escaped}</script>\n')
