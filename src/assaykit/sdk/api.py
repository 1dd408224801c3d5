"""Everything that the package's root exports, beside `agents` and `llm`."""

from assaykit.checks import catalog as _checks
from assaykit.checks.catalog import *  # noqa: F403
from assaykit.checks.prompted import BaseLLMCheck, LLMCheckResult
from assaykit.core.check import Check
from assaykit.core.conversation import Message, Reply, Request, Target
from assaykit.core.errors import AssayError
from assaykit.core.trace import Interaction, Trace
from assaykit.drivers import catalog as _drivers
from assaykit.drivers.catalog import *  # noqa: F403
from assaykit.sdk.classifier import SOMJudge
from assaykit.sdk.python.calibration import calibrate
from assaykit.sdk.python.comparison import ComparisonResult, compare
from assaykit.sdk.python.defaults import (
    get_default_embedding_model,
    get_default_generator,
    get_default_judge,
    set_default_embedding_model,
    set_default_generator,
    set_default_judge,
)
from assaykit.sdk.python.events import CaseStart, RunProgress
from assaykit.sdk.python.interact import Interact, InteractionSpec, WithSpy
from assaykit.sdk.python.results import CheckResult, CheckStatus, Metric
from assaykit.sdk.python.scenario import Scenario, Step, TestCase
from assaykit.sdk.python.scenario_result import ScenarioResult, TestCaseResult
from assaykit.sdk.python.suite import ScenarioFiles, Suite, load
from assaykit.sdk.python.suite_result import GroupedSuiteResult, GroupStats, SuiteResult, open_run
from assaykit.sdk.python.validation import Validation, validate
from assaykit.sdk.python.vetting import AssayWarning
from assaykit.targets.apps import CommandTarget, FunctionTarget, HttpTarget, LangChainTarget

ScenarioStatus = TestCaseStatus = CheckStatus

__all__ = [
    "AssayError",
    "AssayWarning",
    "BaseLLMCheck",
    "CaseStart",
    "Check",
    "CheckResult",
    "CheckStatus",
    "CommandTarget",
    "ComparisonResult",
    "FunctionTarget",
    "GroupStats",
    "GroupedSuiteResult",
    "HttpTarget",
    "Interact",
    "Interaction",
    "InteractionSpec",
    "LLMCheckResult",
    "LangChainTarget",
    "Message",
    "Metric",
    "Reply",
    "Request",
    "RunProgress",
    "SOMJudge",
    "Scenario",
    "ScenarioFiles",
    "ScenarioResult",
    "ScenarioStatus",
    "Step",
    "Suite",
    "SuiteResult",
    "Target",
    "TestCase",
    "TestCaseResult",
    "TestCaseStatus",
    "Trace",
    "Validation",
    "WithSpy",
    "calibrate",
    "compare",
    "get_default_embedding_model",
    "get_default_generator",
    "get_default_judge",
    "load",
    "open_run",
    "set_default_embedding_model",
    "set_default_generator",
    "set_default_judge",
    "validate",
]
__all__ += _checks.__all__
__all__ += _drivers.__all__
