"""`Scenario`, the fluent builder of a case, and `TestCase`, which checks a recorded trace."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, Unpack, cast

from msgspec import UNSET

from assaykit.core.check import Check
from assaykit.core.conversation import Message, Reply, Request
from assaykit.core.errors import AssayError
from assaykit.core.script import Move, Script, Stage
from assaykit.core.suite import Case, Suite
from assaykit.core.text import well_formed
from assaykit.core.trace import Interaction, Trace, Turn
from assaykit.sdk.python.callables import Answering
from assaykit.sdk.python.interact import Interact, InteractionSpec, WithSpy, as_target
from assaykit.sdk.python.results import CheckResult
from assaykit.sdk.python.running import CallSettings, RunSettings, run_cases
from assaykit.sdk.python.scenario_result import ScenarioResult, TestCaseResult
from assaykit.sdk.python.sync import wait_for
from assaykit.sdk.python.vetting import checked

Turns = Interact | InteractionSpec | WithSpy | Interaction
_NO_OPENING = Request(())


@dataclass(slots=True)
class Step:
    """Some turns and the checks after them."""

    interacts: list[Interact | InteractionSpec | WithSpy] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)


class Scenario:
    """A conversation, with checks after any turn. Each method changes the scenario and returns it.

    All the checks of a step run. If one fails or breaks, the later steps are skipped.
    """

    __slots__ = ("annotations", "multiple_runs", "name", "steps", "system_prompt", "tags", "target", "trace_type")

    def __init__(
        self,
        name: str = "scenario",
        *,
        target: Any = None,
        multiple_runs: int = 1,
        tags: Iterable[str] = (),
        annotations: Mapping[str, Any] | None = None,
        trace_type: type[Trace] | None = None,
        system_prompt: str | None = None,
        steps: Iterable[Step] = (),
    ) -> None:
        """`multiple_runs` times in a row must pass, each from an empty trace. `system_prompt` is for a model."""
        self.name = name
        self.target = target
        self.multiple_runs = _at_least_one(multiple_runs)
        self.tags = [tags] if isinstance(tags, str) else list(tags)
        self.annotations = dict(annotations or ())
        self.trace_type = trace_type
        self.system_prompt = system_prompt
        self.steps: list[Step] = []
        for step in steps:
            self.extend(*step.interacts, *step.checks)

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    def __repr__(self) -> str:
        return f"Scenario({self.name!r})"

    def interact(self, inputs: Any, outputs: Any = UNSET, metadata: Mapping[str, Any] | None = None) -> Self:
        """Add a turn. See `Interact`."""
        return self.add_interaction(Interact(inputs, outputs, metadata))

    def add_interaction(self, turn: Turns) -> Self:
        if not self.steps or self.steps[-1].checks:
            self.steps.append(Step())
        self.steps[-1].interacts.append(Interact(turn.inputs, turn) if isinstance(turn, Interaction) else turn)
        return self

    def add_interactions(self, *turns: Turns) -> Self:
        return self.extend(*turns)

    def check(self, check: Check) -> Self:
        if not self.steps:
            self.steps.append(Step())
        self.steps[-1].checks.append(checked(check))
        return self

    def checks(self, *checks: Check) -> Self:
        for check in checks:
            self.check(check)
        return self

    def append(self, part: Turns | Check) -> Self:
        return self.add_interaction(part) if isinstance(part, Turns) else self.check(part)

    def extend(self, *parts: Turns | Check) -> Self:
        for part in parts:
            self.append(part)
        return self

    def with_target(self, target: Any) -> Self:
        self.target = target
        return self

    def with_tags(self, tags: Iterable[str]) -> Self:
        self.tags = [tags] if isinstance(tags, str) else list(tags)
        return self

    def with_annotations(self, annotations: Mapping[str, Any]) -> Self:
        self.annotations = dict(annotations)
        return self

    async def run(
        self,
        target: Any = None,
        return_exception: bool = True,
        multiple_runs: int | None = None,
        **settings: Unpack[CallSettings],
    ) -> ScenarioResult:
        """Nothing is stored. What a target or a check raises is an `error` result, whatever `return_exception` says."""
        return await _run_alone(case_of(self, self.name, as_target(target), multiple_runs), settings)

    def run_sync(
        self, target: Any = None, multiple_runs: int | None = None, **settings: Unpack[CallSettings]
    ) -> ScenarioResult:
        """`run`, for code that is not async. It also works inside a running loop, as in a notebook."""
        return wait_for(self.run(target, multiple_runs=multiple_runs, **settings))


class TestCase:
    """Checks on a trace that was recorded earlier. Nothing is asked of a target."""

    __test__ = False  # for pytest

    def __init__(self, trace: Trace, checks: Iterable[Check], name: str | None = None) -> None:
        self.trace = trace
        self.checks = [checked(check) for check in checks]
        self.name = name

    def __class_getitem__(cls, _: Any) -> type[Self]:
        return cls

    async def run(self, return_exception: bool = True, **settings: Unpack[CallSettings]) -> TestCaseResult:
        stage = Stage(tuple(map(_recorded, self.trace.turns)), tuple(self.checks))
        script = Script((stage,), trace_type=type(self.trace))
        case = Case(self.name or "test case", _NO_OPENING, stage.checks, metadata=self.trace.annotations, script=script)
        return (await _run_alone(case, settings)).steps[0]

    def run_sync(self, **settings: Unpack[CallSettings]) -> TestCaseResult:
        return wait_for(self.run(**settings))

    async def assert_passed(self) -> None:
        __tracebackhide__ = True
        (await self.run()).assert_passed()


def case_of(scenario: Scenario, case_id: str, target: Any, runs: int | None = None) -> Case:
    """`target`, which has been through `as_target`, beats the scenario's own."""
    target = as_target(scenario.target) if target is None else target
    name, tags = None if case_id == scenario.name else scenario.name, tuple(scenario.tags)
    opening = (Message("system", well_formed(scenario.system_prompt)),) if scenario.system_prompt else ()
    if type(target) is str and runs is None and (prompt := _lone_prompt(scenario)):
        request = Request((*opening, Message("user", well_formed(prompt))))
        return Case(case_id, request, tuple(scenario.steps[0].checks), name, tags, model=target)
    stages = [
        Stage(tuple([each.move(target) for each in step.interacts]), tuple(step.checks)) for step in scenario.steps
    ]
    moves = [move for stage in stages for move in stage.moves]
    if target is None and any(move.calls_target for move in moves):
        raise AssayError(f"nothing answers in the scenario `{scenario.name}`; give it `outputs`, or a `target`")
    if scenario.system_prompt and not any(move.calls_target for move in moves):
        raise AssayError(
            f"the scenario `{scenario.name}` has a `system_prompt`, but no model as its `target`; give it one"
        )
    trace_type = scenario.trace_type
    for move in moves:
        trace_type = trace_type or getattr(move.answerer, "trace_type", None)
    runs = scenario.multiple_runs if runs is None else _at_least_one(runs)
    script = Script(tuple(stages) or (Stage(()),), runs=runs, trace_type=trace_type)
    return Case(
        id=case_id,
        request=Request(opening),
        checks=script.checks,
        name=name,
        tags=tags,
        metadata=scenario.annotations or None,
        model=target if isinstance(target, str) else None,
        script=script,
        target=None if isinstance(target, str | Answering) else target,
    )


def _lone_prompt(scenario: Scenario) -> str | None:
    """Its text, if the scenario is one message and its checks, which need no script."""
    if len(scenario.steps) != 1 or scenario.multiple_runs > 1 or scenario.annotations or scenario.trace_type:
        return None
    step = scenario.steps[0]
    if len(step.interacts) != 1 or not step.checks or type(turn := step.interacts[0]) is not Interact:
        return None
    return turn.inputs if type(turn.inputs) is str and turn.outputs is UNSET and not turn.metadata else None


async def _run_alone(case: Case, settings: CallSettings) -> ScenarioResult:
    unknown = settings.keys() - CallSettings.__annotations__.keys()
    if unknown:
        raise TypeError(f"run() got an unexpected keyword argument `{min(unknown)}`")
    whole = cast(RunSettings, {**settings, "save": False, "verbose": False})
    result = await run_cases([Suite("", (case,), "the scenario")], whole)
    return result.results[0]


async def _run_check(check: Check, trace: Trace) -> CheckResult:
    if type(check).run is not Check.run:  # `super().run(trace)`, which means the check that it extends
        base = next(each for each in type(check).__mro__ if issubclass(each, Check) and each.run is Check.run)
        check = base(**{name: getattr(check, name) for name in base.__struct_fields__})
    step = await TestCase(trace, [check]).run()
    return CheckResult.error(step.error.message) if step.error else step.results[0]


def _recorded(turn: Turn) -> Move:
    if turn.values and turn.reply and turn.reply == Reply(turn.reply.text):  # only values, whose meaning is yet to read
        return Move(turn.messages, turn.values.inputs, turn.values)
    return Move(outputs=turn)


def _at_least_one(runs: int) -> int:
    if type(runs) is not int or runs < 1:
        raise ValueError(f"`multiple_runs` must be a whole number of 1 or more, not {runs!r}")
    return runs


Check.run_alone = _run_check
