"""Reads the suites of a run from its files."""

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.generated import Generated
from assaykit.core.settings import Options
from assaykit.core.suite import Suite
from assaykit.files.document import Document
from assaykit.files.issues import InvalidFile, Issue
from assaykit.files.scenario import read_scenario
from assaykit.files.target import is_target_file
from assaykit.sdk.project import Project, shortest

_STYLE_RULES = ("missing-description", "performance-hint")  # for `validate` to mention, not every run


def load_suites(
    project: Project, options: Options, has_target: bool = False, generated: Generated | None = None
) -> tuple[list[Suite], list[str]]:
    """The suites in `generated` or else in `options.paths`, and the warnings about them. Paths start at the project."""
    suites: list[Suite] = []
    errors: list[Issue] = []
    notices: list[str] = []
    for path, data in (generated.documents if generated else dict.fromkeys(options.paths)).items():
        try:
            document = Document(shortest(project.root / path), data)
        except InvalidFile as invalid:
            errors += invalid.issues
            continue
        if is_target_file(document) and len(options.paths) > 1:  # kept in a folder of scenarios
            continue
        if found := read_scenario(document, project.environment, has_target or options.target is not None):
            suites += found
            notices += [str(issue) for issue in document.issues if issue.rule not in _STYLE_RULES]
        errors += document.errors
    if errors := errors or clashes(suites):
        raise InvalidFile(errors)
    if not suites:
        raise AssayError("these files hold only targets; name a scenario file too")
    return suites, notices


def tagged(suites: list[Suite], tags: tuple[str, ...]) -> tuple[list[Suite], list[str]]:
    """Only the cases with one of `tags`, and a warning for each tag that no case has."""
    wanted = set(tags)
    known = {tag for suite in suites for each in (*suite.cases, *suite.series) for tag in each.tags}  # type: ignore[attr-defined]
    if not wanted & known:
        have = f"the tags are {', '.join(sorted(known)[:50])}" if known else "no case has tags"
        raise AssayError(f"no case is tagged {' or '.join(tags)}; {have}")
    chosen = [
        replace(
            suite,
            cases=tuple(case for case in suite.cases if wanted.intersection(case.tags)),
            series=tuple(series.tagged(wanted) for series in suite.series if wanted.intersection(series.tags)),
        )
        for suite in suites
    ]
    return [suite for suite in chosen if suite.size], [f"no case is tagged {tag}" for tag in sorted(wanted - known)]


def clashes(suites: list[Suite]) -> list[Issue]:
    """A case is known by its suite's name and its id, so two files may not share both."""
    found = []
    earlier: dict[str, list[Suite]] = {}
    for suite in {suite.file: suite for suite in suites}.values():  # a file's variants have the same ids
        for other in earlier.setdefault(suite.name, []):
            if shared := _ids(suite) & _ids(other):
                message = f"{other.file} is also named `{suite.name}` and has a case `{min(shared)}`; rename one"
                found.append(Issue(suite.file, 1, message, "duplicate-case-id"))
        earlier[suite.name].append(suite)
    return found


def _ids(suite: Suite) -> set[str]:
    return {case.id for case in suite.cases} | {case.id for series in suite.series for case in series}
