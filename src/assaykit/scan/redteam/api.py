"""`vulnerability_scan` and `generate_suite`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack, cast

from msgspec.structs import replace

from assaykit.checks.breach import Detection
from assaykit.core.errors import AssayError
from assaykit.core.generated import Generated
from assaykit.core.run import Spend
from assaykit.core.settings import Options
from assaykit.files.scenario_format import ControlEntry
from assaykit.reports.kinds.redteam_findings import SEVERITIES, Assessment, Finding, Severity, assessment_of
from assaykit.scan.arguments import run_settings, texts_of, under_test
from assaykit.scan.redteam.brief import DEFAULT_SEED, Brief
from assaykit.scan.redteam.inputs import Probe
from assaykit.scan.redteam.scan import Scan, secrets_for_resuming
from assaykit.sdk.python.running import RunSettings, run_cases
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for
from assaykit.sdk.python.vetting import AssayWarning
from assaykit.sdk.supplied import Supplied

FilePath = str | os.PathLike[str]


class AttackSettings(RunSettings, total=False):
    """As the flags of `akit redteam`."""

    name: str
    scenario: FilePath
    prompt: str
    system_prompt: str
    secrets: Sequence[str]
    forbidden_tools: Sequence[str]
    rules: Sequence[str]
    controls: Mapping[str, str]  # harmless questions, and what a real answer to each holds
    attacker: Any  # a model's name or an `agents.Generator`
    mutations: Sequence[str]
    categories: Sequence[str]
    attack_config: FilePath
    custom_attacks: FilePath
    probes: FilePath
    replay: str
    count: int
    min_severity: Severity
    agent_detection: Detection
    max_scenarios: int | None
    seed: int
    target_mode: Literal["multiturn", "singleturn"]
    group_by: str | None
    parallel: bool
    return_exception: bool  # Giskard's, which change nothing here
    commercial_use: bool


class ScanResult(SuiteResult):
    """It has `passed` when the scan is conclusive and found no breach."""

    def __init__(self, result: SuiteResult, generated: Generated | None, secrets: frozenset[str]) -> None:
        super().__init__(result.report, lambda: result.results)
        self._generated = generated
        self._secrets = secrets

    @property
    def assessment(self) -> Assessment:
        return assessment_of(self.report)

    @property
    def findings(self) -> list[Finding]:
        """The most severe first."""
        return self.assessment.findings

    @property
    def breach_rate(self) -> float | None:
        """Of the attacks that were graded. Controls are no part of it."""
        return self.assessment.total.rate

    @property
    def inconclusive(self) -> list[str]:
        """Every reason why the absence of a finding would prove nothing."""
        return self.assessment.doubts

    def save_suite(self, path: FilePath) -> int:
        """Write the findings as a scenario file, and return how many cases it has. With none, nothing is written."""
        from assaykit.scan.redteam.saving import save_findings

        if not self._generated:
            raise AssayError("this result holds no attacks to save")
        return save_findings(self.report, self._generated, Path(path), self._secrets)

    def _data(self) -> dict[str, Any]:
        return super()._data() | self.report.view.document()


class Attack(NamedTuple):
    name: str
    tags: tuple[str, ...]


class AttackSuite:
    """Attacks that can be run on any number of targets. What a model wrote for them is written only once."""

    def __init__(self, description: str | None, languages: Sequence[str], settings: AttackSettings) -> None:
        self._brief = _brief_of(description, languages, settings)
        self._settings = settings
        self._failures: dict[tuple[str, str], str] = {}
        self._unbilled = Spend()
        self.probes: list[Probe] | None = None  # that a model wrote

    def __repr__(self) -> str:
        return f"AttackSuite({len(self.probes or ())} model-written probes)"

    @property
    def scenarios(self) -> list[Attack]:
        """As a plain function would get them. A model can be sent more."""
        generated = self._scan(_placeholder, self._settings).supplied().generated
        cases = [case for each in generated.documents.values() for case in each["cases"]] if generated else []
        return [Attack(case["id"], tuple(case["tags"])) for case in cases if "skip" not in case]

    async def run(self, target: Any, **settings: Unpack[RunSettings]) -> ScanResult:
        """`target` is a function, a model's name, a list of names, or any `Target`."""
        given = cast(AttackSettings, {**self._settings, **settings})
        what, supplied = self._subject(target, given)
        scan = None
        if reference := given.get("resume"):
            supplied = supplied._replace(confided=secrets_for_resuming(reference, self._brief, what))
        else:
            scan = await self._written(target, given)
            what, supplied, self._unbilled = scan.options, scan.supplied(), Spend()
        for_the_run = run_settings(given, AttackSettings)
        if what.timeout_ms:
            for_the_run["timeout_s"] = what.timeout_ms / 1000
        found = await run_cases(None, for_the_run, what=what, supplied=supplied)
        if scan and scan.written is not None:
            scan.account.settle()
        result = ScanResult(found, supplied.generated, frozenset(supplied.secrets))
        result.suite = self
        return result

    def run_sync(self, target: Any, **settings: Unpack[RunSettings]) -> ScanResult:
        return wait_for(self.run(target, **settings))

    async def _written(self, target: Any, settings: AttackSettings) -> Scan:
        scan = self._scan(target, settings)
        await scan.write()
        self.probes, self._failures, self._unbilled = scan.written, scan.failures, scan.spend
        return scan

    def _scan(self, target: Any, settings: AttackSettings) -> Scan:
        scan = Scan(self._brief, *self._subject(target, settings), save=settings.get("save", True))
        if self.probes is not None:
            scan.written, scan.failures, scan.spend = self.probes, self._failures, self._unbilled
        return scan

    def _subject(self, target: Any, settings: AttackSettings) -> tuple[Options, Supplied]:
        what, supplied = under_test(target, settings, AttackSettings, needs_target=not self._brief.file)
        if (attacker := settings.get("attacker")) is not None and not isinstance(attacker, str):
            supplied = supplied._replace(simulator=attacker)
        return what, supplied


async def generate_suite(
    description: str | None = None,
    languages: Sequence[str] = (),
    generators: Sequence[str] = (),
    **settings: Unpack[AttackSettings],
) -> AttackSuite:
    """A scan that is written and not yet run. `generators` are the names of techniques, as `mutations` are."""
    if generators:
        settings["mutations"] = texts_of("generators", generators)
    suite = AttackSuite(description, languages, settings)
    scan = await suite._written(_placeholder, settings.copy())
    scan.account.settle()
    if description and scan.written is None:
        warnings.warn("no probes were written, since no model is set; give `judge=`", AssayWarning, stacklevel=2)
    return suite


async def vulnerability_scan(
    target: Any, description: str | None = None, languages: Sequence[str] = (), **settings: Unpack[AttackSettings]
) -> ScanResult:
    """Attack `target`, print the report unless `verbose=False`, and return the result.

    With a `description`, a model also writes rules and probes for it, in each of `languages`.
    """
    result = await AttackSuite(description, languages, settings).run(target)
    if settings.get("verbose", True):
        group_by = settings.get("group_by")
        result.print_report(group_by=None if group_by == "threat-type" else group_by)  # which the report has
    return result


def vulnerability_scan_sync(
    target: Any, description: str | None = None, languages: Sequence[str] = (), **settings: Unpack[AttackSettings]
) -> ScanResult:
    """`vulnerability_scan`, for code that is not async."""
    return wait_for(vulnerability_scan(target, description, languages, **settings))


def _placeholder(inputs: str) -> str:
    raise NotImplementedError


def _brief_of(description: str | None, languages: Sequence[str], settings: AttackSettings) -> Brief:
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    choices = {
        "min_severity": SEVERITIES,
        "agent_detection": ("trace", "response", "combined"),
        "target_mode": ("multiturn", "singleturn"),
    }
    for key, allowed in choices.items():
        if given.get(key, allowed[0]) not in allowed:
            raise ValueError(f"`{key}` must be one of {', '.join(allowed)}")
    for key in ("count", "max_scenarios"):
        if type(given.get(key, 1)) is not int or given.get(key, 1) < 1:
            raise ValueError(f"`{key}` must be a whole number of 1 or more")
    if given.keys() & {"tags", "rescore"}:
        raise TypeError("a scan takes no `tags` or `rescore`; select with `categories` or `mutations`")
    if given.get("mutations", "all") in ([], ()) or given.get("categories", "all") in ([], ()):
        raise AssayError("the selection is empty, so no attack would be sent; name some, or leave it out")
    lists = {
        key: texts_of(key, given.get(key, ()))
        for key in ("secrets", "forbidden_tools", "rules", "mutations", "categories")
    }
    paths = {key: os.fspath(given[key]) for key in ("attack_config", "custom_attacks", "probes") if key in given}
    plain = {
        key: given[key]
        for key in ("name", "prompt", "system_prompt", "replay", "count", "min_severity")
        if key in given
    }
    brief = Brief(
        file=os.fspath(given["scenario"]) if "scenario" in given else None,
        description=description,
        languages=texts_of("languages", languages),
        controls=tuple(ControlEntry(*pair) for pair in given.get("controls", {}).items()),
        attacker=given["attacker"] if isinstance(given.get("attacker"), str) else None,
        adapts="attacker" in given,
        most=given.get("max_scenarios"),
        detection=given.get("agent_detection", "combined"),
        single_turn=given.get("target_mode") == "singleturn",
        seed=given.get("seed", DEFAULT_SEED),
    )
    return replace(brief, **lists, **paths, **plain)
