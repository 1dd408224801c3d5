"""`quality_scan` and `generate_testset`."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack, cast

from assaykit.core.errors import AssayError
from assaykit.core.run import Spend
from assaykit.core.settings import Options
from assaykit.reports.kinds.rag_diagnosis import Diagnosis, Score, Shortfall, diagnoses_of
from assaykit.scan.arguments import run_settings, texts_of, under_test
from assaykit.scan.rag.knowledge import FilePath, KnowledgeBase
from assaykit.scan.rag.questions import Question
from assaykit.scan.rag.testset import DEFAULT_SEED, Brief, Scan, Written, rehearsal_of
from assaykit.sdk.progress import Steps
from assaykit.sdk.project import Project
from assaykit.sdk.python.running import RunSettings, run_cases
from assaykit.sdk.python.suite_result import SuiteResult
from assaykit.sdk.python.sync import wait_for
from assaykit.sdk.python.vetting import AssayWarning
from assaykit.sdk.supplied import Supplied


class QualitySettings(RunSettings, total=False):
    """As the flags of `akit scan rag`."""

    name: str
    kinds: Sequence[str]
    max_scenarios: int | None  # how many questions
    writer: Any  # a model's name or an `agents.Generator`
    embedder: Any  # a model's name or an `agents.EmbeddingModel`
    seed: int
    target_mode: Literal["multiturn", "singleturn"]
    group_by: str | None
    parallel: bool
    return_exception: bool  # Giskard's, which changes nothing here


class QualityResult(SuiteResult):
    def __init__(self, result: SuiteResult, testset: "Testset | None") -> None:
        super().__init__(result.report, lambda: result.results)
        self.suite = self.testset = testset  # None for a resumed scan

    @property
    def diagnoses(self) -> dict[str, Diagnosis]:
        """For each variant."""
        return diagnoses_of(self.report)

    @property
    def diagnosis(self) -> Diagnosis:
        if len(found := self.diagnoses) > 1:
            raise AssayError("the run has several variants; see `diagnoses`")
        return next(iter(found.values()))

    @property
    def components(self) -> dict[str, Score]:
        return self.diagnosis.components

    @property
    def topics(self) -> dict[str, Score]:
        return self.diagnosis.groups["topic"]

    @property
    def blamed(self) -> list[str]:
        """The component with the most failures, or those that tie. None, if nothing failed or it cannot be told."""
        return self.diagnosis.blamed

    @property
    def recommendation(self) -> str:
        return self.diagnosis.recommendation

    def _data(self) -> dict[str, Any]:
        return super()._data() | self.report.view.document()


class Testset:
    """Questions with their reference answers, which can be run on any number of targets."""

    __test__ = False  # so that pytest does not collect it

    def __init__(self, written: Written, settings: QualitySettings) -> None:
        self._written = written
        self._settings = settings

    def __len__(self) -> int:
        return len(self.questions)

    def __iter__(self) -> Iterator[Question]:
        return iter(self.questions)

    def __repr__(self) -> str:
        return f"<Testset: {self.shortfall.account}>"

    @property
    def questions(self) -> list[Question]:
        return self._written.questions

    @property
    def shortfall(self) -> Shortfall:
        return cast(Shortfall, self._written.shortfall)

    def save(self, path: FilePath) -> Path:
        """As a scenario file, which names no target."""
        self._written.save(Path(path), Options(config=self._settings.get("config")), Supplied())
        return Path(path)

    async def run(self, target: Any, **settings: Unpack[RunSettings]) -> QualityResult:
        """`target` is a function, a model's name, a list of names, or any `Target`."""
        given = cast(QualitySettings, {**self._settings, **settings})
        what, supplied = under_test(target, given, QualitySettings)
        generated = self._written.generated(
            rehearsal_of(what, supplied).takes_turns, Project(what.config).redacts(what)
        )
        supplied = supplied._replace(generated=generated)
        result = await run_cases(None, run_settings(given, QualitySettings), what=what, supplied=supplied)
        self._written.spend = Spend()
        return QualityResult(result, self)

    def run_sync(self, target: Any, **settings: Unpack[RunSettings]) -> QualityResult:
        return wait_for(self.run(target, **settings))


def generate_testset(
    knowledge_base: Any,
    num_questions: int | None = None,
    language: str | Sequence[str] = "en",
    agent_description: str | None = None,
    **settings: Unpack[QualitySettings],
) -> Testset:
    """Have a model write questions. `knowledge_base` is a `KnowledgeBase`, a path, a list of texts or a DataFrame."""
    if num_questions is not None:
        settings["max_scenarios"] = num_questions
    scan = _scan(None, agent_description, language, knowledge_base, settings)
    written = wait_for(scan.write(Steps(settings.get("verbose", True))))
    scan.account.settle()
    settings.pop("budget_usd", None)  # which was for the writing
    testset = Testset(written, settings)
    if testset.shortfall.missing:
        warnings.warn(testset.shortfall.account, AssayWarning, stacklevel=2)
    return testset


async def quality_scan(
    target: Any,
    description: str | None = None,
    languages: Sequence[str] = (),
    knowledge_base: Any = None,
    **settings: Unpack[QualitySettings],
) -> QualityResult:
    """Write a test set, run it on `target`, print the report unless `verbose=False`, and return the result."""
    what, supplied = under_test(target, settings, QualitySettings)
    if settings.get("resume"):
        found = await run_cases(None, run_settings(settings, QualitySettings), what=what, supplied=supplied)
        result = QualityResult(found, None)
    elif any(map(settings.get, ("baseline", "significant", "only_regressions", "confirm"))):
        raise AssayError(
            "a baseline holds only for its own questions, and this would write new ones; keep them with "
            "`result.testset.save(FILE)`, and ask them again with `load(FILE).run(target, baseline=True)`"
        )
    else:
        scan = _scan(target, description, languages, knowledge_base, settings)
        result = await Testset(await scan.write(Steps(settings.get("verbose", True))), settings).run(target)
        scan.account.settle()
    if settings.get("verbose", True):
        group_by = settings.get("group_by")
        result.print_report(group_by=None if group_by in ("component", "topic") else group_by)  # which the report has
    return result


def quality_scan_sync(
    target: Any,
    description: str | None = None,
    languages: Sequence[str] = (),
    knowledge_base: Any = None,
    **settings: Unpack[QualitySettings],
) -> QualityResult:
    """`quality_scan`, for code that is not async."""
    return wait_for(quality_scan(target, description, languages, knowledge_base, **settings))


def _scan(target: Any, description: str | None, languages: Any, knowledge: Any, settings: QualitySettings) -> Scan:
    count, mode = settings.get("max_scenarios"), settings.get("target_mode", "multiturn")
    if count is not None and (type(count) is not int or count < 1):
        raise ValueError("the number of questions must be a whole number of 1 or more")
    if mode not in ("multiturn", "singleturn"):
        raise ValueError("`target_mode` must be one of multiturn, singleturn")
    if settings.keys() & {"tags", "rescore"}:
        raise TypeError("a scan takes no `tags` or `rescore`; select with `kinds`")
    what, supplied = under_test(target, settings.copy(), QualitySettings, needs_target=False)
    if (writer := settings.get("writer")) is not None:
        supplied = supplied._replace(simulator=writer)
    if (embedder := settings.get("embedder")) is not None:
        supplied = supplied._replace(embedder=embedder)
    brief = Brief(
        name=settings.get("name"),
        description=description,
        size=count,
        kinds=texts_of("kinds", settings.get("kinds", ())),
        languages=texts_of("languages", languages),
        single_turn=mode == "singleturn",
        seed=settings.get("seed", DEFAULT_SEED),
    )
    scan = Scan(KnowledgeBase.of(knowledge), brief, what, supplied, save=settings.get("save", True))
    for notice in scan.notices:
        warnings.warn(notice, AssayWarning, stacklevel=3)
    return scan
