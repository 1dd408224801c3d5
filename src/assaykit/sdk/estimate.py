"""What a run would call and about what it would cost, found without a call or a key."""

from collections.abc import Iterator

from assaykit.core.check import Check, Need
from assaykit.core.conversation import Usage
from assaykit.core.dialogue import turns_of
from assaykit.core.model import Model, cost_of
from assaykit.core.plan import Cast
from assaykit.core.script import Driver, Move, Script, Stage
from assaykit.core.settings import Options
from assaykit.core.suite import Case
from assaykit.core.values import as_text
from assaykit.reports.estimate import Calls, Estimate
from assaykit.sdk.opening import resolved
from assaykit.sdk.planning.casting import RECORDED
from assaykit.sdk.planning.planner import Planner
from assaykit.sdk.project import Project
from assaykit.sdk.supplied import Supplied

REPLY_TOKENS = 300  # what an answer is taken to be, unless `maxTokens` is lower
_SHORT_REPLY_TOKENS = 80  # of a judge, a simulated user or a tool call
_INSTRUCTION_TOKENS = 250  # of a judge's or a simulated user's own prompt
_BYTES_A_TOKEN = 4
_MESSAGE_TOKENS = 4
_IMAGE_TOKENS = 1000
Call = tuple[str, Model, int, int]  # a role, its model, and the tokens in and out


def estimate(options: Options, supplied: Supplied | None = None) -> Estimate:
    project = Project(options.config)
    supplied = supplied or Supplied()
    planner = Planner(project, resolved(options, supplied, project), supplied, keyless=True)
    plan, lines = planner.plan, dict[tuple[str, str], Calls]()
    for part in plan.parts:
        for case in part.cases:
            times = plan.repeat * (case.script.runs if case.script else 1)
            for role, model, sent, written in _calls(case, part.cast):
                if not (line := lines.get((role, model.label))):
                    line = lines[role, model.label] = Calls(role, model.label, cost_usd=0.0 if model.price else None)
                line.calls += times
                line.input_tokens += sent * times
                line.output_tokens += written * times
                if model.price and line.cost_usd is not None:
                    line.cost_usd += cost_of(Usage(sent, written), model.price) * times
    return Estimate(plan, list(lines.values()), REPLY_TOKENS, planner.notices)


def _calls(case: Case, cast: Cast) -> Iterator[Call]:
    """As if every check passed, a simulated user took all its turns, and each turn had one round of tool calls."""
    if case.is_skipped:
        return
    request = case.request
    script = case.script or Script((Stage((Move(),), case.checks),))
    answer = min(REPLY_TOKENS, request.max_tokens or REPLY_TOKENS)
    tools = tokens_in(as_text(request.tools)) if request.tools else 0
    said = _in_move(Move(request.messages))
    if cast.model.app and cast.model.app.stateful and not case.script:  # which is sent each turn by itself
        yield from (("target", cast.model, _in_move(Move(turn.messages)), answer) for turn in turns_of(request)[:-1])
    for stage in script.stages:
        for move in stage.moves:
            driver = move.inputs if isinstance(move.inputs, Driver) else None
            for _ in range(driver.most_turns if driver else 1):
                for need in driver.needs() if driver else ():
                    yield need.role, cast.helpers[need], _INSTRUCTION_TOKENS + said, _SHORT_REPLY_TOKENS
                said += _SHORT_REPLY_TOKENS if driver else _in_move(move)
                if not move.calls_target or cast.model.provider == RECORDED:
                    said += tokens_in(as_text(move.outputs))
                    continue
                if script.tool_results or script.shelves:
                    yield "target", cast.model, said + tools, _SHORT_REPLY_TOKENS
                    said += _SHORT_REPLY_TOKENS + _first_result(script)
                yield "target", cast.model, said + tools, answer
                said += answer
        for check in stage.checks:
            yield from _calls_of(check, cast, said, answer)


def _calls_of(check: Check, cast: Cast, said: int, answer: int) -> Iterator[Call]:
    needs: list[Need] = [need for need in check.needs() if need in cast.helpers]
    # Where embeddings are optional and at hand, the judge beside them is only a fallback.
    spare = sum(need.optional for need in needs)
    for need in needs:
        if need.role == "embedder":
            yield need.role, cast.helpers[need], 2 * answer, 0
        elif (spare := spare - 1) < 0:
            sent = _INSTRUCTION_TOKENS + said + tokens_in(as_text(check)) // len(needs)
            yield need.role, cast.helpers[need], sent, _SHORT_REPLY_TOKENS


def _first_result(script: Script) -> int:
    if script.tool_results:
        return tokens_in(script.tool_results[0].text)
    return tokens_in(next(iter(script.shelves[0].files.values())))


def _in_move(move: Move) -> int:
    return sum(_MESSAGE_TOKENS + tokens_in(each.content) + _IMAGE_TOKENS * len(each.images) for each in move.messages)


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)
