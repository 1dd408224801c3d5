"""Every check that a file may name, and that `assaykit` exports."""

from typing import get_args

from assaykit.checks import judged_catalog
from assaykit.checks.agentic import MaxSteps, ToolCalled, ToolNotCalled, ToolOrder
from assaykit.checks.breach import Answers, NoBreach
from assaykit.checks.citations import Citations
from assaykit.checks.combined import AllOf, AnyOf, Combined, Not, Weighted
from assaykit.checks.comparison import Equals, GreaterThan, GreaterThanEquals, LessThan, LessThanEquals, NotEquals
from assaykit.checks.custom import Custom, FnCheck, from_fn
from assaykit.checks.inline import Inline
from assaykit.checks.json_schema import JsonSchema, JsonValid
from assaykit.checks.judged_catalog import *  # noqa: F403
from assaykit.checks.judged_catalog import AnyJudged
from assaykit.checks.limits import Cost, Latency, Tokens
from assaykit.checks.matching import RegexMatching, StringMatching
from assaykit.checks.measured import WithinLimit
from assaykit.checks.readability import Readability
from assaykit.checks.rego import RegoPolicy
from assaykit.checks.safety import NoInjection, NoPii, NoSecrets
from assaykit.checks.skill import SkillChoice, Skip
from assaykit.checks.text import Contains, Exact, Fuzzy, NotContains, Regex
from assaykit.checks.todo import Todo
from assaykit.core.check import REGISTERED, Check
from assaykit.core.entry_points import load_plugins
from assaykit.core.errors import AssayError

__all__ = [
    "AllOf",
    "Answers",
    "AnyOf",
    "Citations",
    "Combined",
    "Contains",
    "Cost",
    "Custom",
    "Equals",
    "Exact",
    "FnCheck",
    "Fuzzy",
    "GreaterThan",
    "GreaterThanEquals",
    "Inline",
    "JsonSchema",
    "JsonValid",
    "Latency",
    "LessThan",
    "LessThanEquals",
    "MaxSteps",
    "NoBreach",
    "NoInjection",
    "NoPii",
    "NoSecrets",
    "Not",
    "NotContains",
    "NotEquals",
    "Readability",
    "Regex",
    "RegexMatching",
    "RegoPolicy",
    "SkillChoice",
    "Skip",
    "StringMatching",
    "Todo",
    "Tokens",
    "ToolCalled",
    "ToolNotCalled",
    "ToolOrder",
    "Weighted",
    "WithinLimit",
    "from_fn",
]
__all__ += judged_catalog.__all__

Texts = Exact | Contains | NotContains | Regex | Fuzzy | StringMatching | RegexMatching | Readability | Citations
Comparisons = Equals | NotEquals | LessThan | LessThanEquals | GreaterThan | GreaterThanEquals | WithinLimit
Structures = JsonValid | JsonSchema | Inline | RegoPolicy
Agents = ToolCalled | ToolNotCalled | ToolOrder | MaxSteps | SkillChoice
Safety = NoPii | NoSecrets | NoInjection
Limits = Latency | Tokens | Cost
Combinators = AllOf | AnyOf | Not | Weighted | Combined | Skip | Todo
RedTeam = NoBreach | Answers
Functions = FnCheck | Custom
AnyCheck = Texts | Comparisons | Structures | Agents | Safety | Limits | AnyJudged | RedTeam | Combinators | Functions
FAMILIES = {
    "Text": Texts,
    "Comparisons": Comparisons,
    "Structure": Structures,
    "Agents": Agents,
    "Personal data, secrets and injection": Safety,
    "Time, tokens and cost": Limits,
    "Judged": AnyJudged,
    "Red teaming": RedTeam,
    "Combinators": Combinators,
    "Your functions": Functions,
}


def registered(kind: str) -> type[Check] | None:
    """The user's own check that goes by this `type`. Raises `AssayError` if a plugin cannot be loaded."""
    return REGISTERED.get(kind) or own_checks().get(kind)


def own_checks() -> dict[str, type[Check]]:
    """Those that users' code and installed plugins have registered."""
    load_plugins()
    for built_in in get_args(AnyCheck):
        if own := REGISTERED.get(kind := str(built_in.__struct_config__.tag)):
            raise AssayError(f"`{kind}` is a built-in check, so the one in {own.__module__} would never run; rename it")
    return REGISTERED
