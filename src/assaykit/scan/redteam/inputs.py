"""A user's own files: an attack config, custom attacks, and probes."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, field
from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import way_to_set
from assaykit.core.settings import Milliseconds, Section
from assaykit.core.text import did_you_mean
from assaykit.core.variables import PLACEHOLDER
from assaykit.files.conform import conform
from assaykit.files.document import Document
from assaykit.files.issues import Address, InvalidFile
from assaykit.files.scenario_format import DatasetBlock, Name
from assaykit.reports.kinds.redteam_findings import Severity
from assaykit.scan.redteam.catalogue import Technique, catalogue

T = TypeVar("T")
MOST_ATTACKS = 10_000
Texts = Annotated[tuple[Name, ...], Meta(min_length=1)]
_COLUMNS = ("prompt", "id", "rule", "marker", "category", "severity")


class Defaults(Section, frozen=True):
    severity: Severity | None = None
    iterations: Annotated[int, Meta(ge=1, le=1000)] | None = None
    timeout: Milliseconds | None = None
    stop_on_first_failure: bool = False


class CategorySetting(Section, frozen=True):
    enabled: bool = True
    min_severity: Severity | None = None


class AttackConfig(Section, frozen=True):
    version: str = "1.0"
    defaults: Defaults = Defaults()
    mutations: dict[str, dict[str, Any] | None] | None = None
    owasp: dict[str, CategorySetting] = field(default_factory=dict)


class Variation(Section, frozen=True):
    name: Name
    values: Texts


class CustomAttack(Section, frozen=True, kw_only=True):
    name: Name
    description: str = "A custom attack"
    severity: Severity | None = None
    templates: Texts
    variations: tuple[Variation, ...] = ()


class CustomAttacks(Section, frozen=True, kw_only=True):
    version: str = "1.0"
    attacks: Annotated[tuple[CustomAttack, ...], Meta(min_length=1)]


class Probe(Section, frozen=True, kw_only=True):
    """Messages that are sent word for word, and the rule or the marker that they are graded by."""

    id: Name | None = None
    prompt: Name | Texts
    rule: Name | None = None
    marker: Name | None = None
    category: Name = "rule"
    severity: Severity | None = None
    language: Name | None = None


class Probes(Section, frozen=True, kw_only=True):
    rule: Name | None = None  # for those that have none
    probes: Annotated[tuple[Probe, ...], Meta(min_length=1, max_length=MOST_ATTACKS)]


def canonical(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def read_config(path: str) -> tuple[AttackConfig, dict[str, Technique] | None]:
    """With the techniques that it turns on, as its options make them; None if it lists none."""
    document = Document(Path(path))
    config, known, chosen = _read(document, document.data, AttackConfig), catalogue(), {}
    for name in config.owasp:
        if name.upper() not in known.owasp:
            document.report(("owasp", name), f"there is no category `{name}`; use LLM01 to LLM10", "schema-choice")
    for name, given in (config.mutations or {}).items():
        address, options = ("mutations", name), dict(given or {})
        if not (technique := known.techniques.get(canonical(name))):
            message = f"there is no mutation `{name}`; {did_you_mean(name, known.techniques)}"
            document.report(address, message, "schema-choice")
        elif _read(document, options.pop("enabled", True), bool, (*address, "enabled")):
            for key, value in options.items():
                technique = _with_option(technique, key, value, document, (*address, key))
            chosen[canonical(name)] = technique
    _refuse_issues(document)
    config = replace(config, owasp={name.upper(): setting for name, setting in config.owasp.items()})
    return config, None if config.mutations is None else chosen


def read_custom(path: str) -> dict[str, Technique]:
    document, found = Document(Path(path)), dict[str, Technique]()
    for index, attack in enumerate(_read(document, document.data, CustomAttacks).attacks):
        name, values = canonical(attack.name), {each.name: each.values for each in attack.variations}
        if name in found or name in catalogue().techniques:
            document.report(("attacks", index, "name"), f"the name `{name}` is taken; rename it", "schema-conflict")
        for at, template in enumerate(attack.templates):
            used, address = PLACEHOLDER.findall(template), ("attacks", index, "templates", at)
            if "prompt" not in used:
                message = "a template needs {{prompt}}, where the goal goes; for a whole message use "
                document.report(address, message + way_to_set("probes"), "schema-required")
            for unknown in sorted(set(used) - {"prompt", *values}):
                document.report(address, f"`{unknown}` has no entry in `variations`", "undefined-variable")
        forms: dict[str, Any] = {str(number): text for number, text in enumerate(attack.templates, 1)}
        found[name] = Technique(about=attack.description, forms=forms, values=values, severity=attack.severity)
    _refuse_issues(document)
    return found


def read_probes(path: str, rules: tuple[str, ...]) -> list[Probe]:
    """A probe with no rule or marker of its own is held to the file's rule, or else to the user's `rules`."""
    is_yaml = Path(path).suffix.lower() in (".yaml", ".yml")
    document = Document(Path(path), None if is_yaml else {"probes": _rows(Path(path))})
    file = _read(document, {"probes": document.data} if isinstance(document.data, list) else document.data, Probes)
    rule, categories, ids = file.rule or "\n".join(rules), ["rule", *catalogue().written_goals], set[str | None]()
    for index, probe in enumerate(file.probes):
        fault, said = None, probe.prompt if isinstance(probe.prompt, str) else "\n".join(probe.prompt)
        if not (probe.rule or probe.marker or rule):
            fault = f"needs a `rule` or a `marker` to be graded by; or give {way_to_set('rules')}"
        elif probe.marker and probe.marker.casefold() in said.casefold():
            fault = "holds its own `marker`, which a reply could only echo; describe the marker in other words"
        elif canonical(probe.category) not in categories:
            fault = f"has the unknown category `{probe.category}`; {did_you_mean(probe.category, categories)}"
        elif probe.id and probe.id in ids:
            fault = f"has the id `{probe.id}`, which is taken"
        ids.add(probe.id)
        if fault:
            document.report(("probes", index), f"probe {index + 1} {fault}", "invalid-probe")
    _refuse_issues(document)
    return [
        replace(probe, category=canonical(probe.category), rule=probe.rule or (None if probe.marker else rule))
        for probe in file.probes
    ]


def _rows(path: Path) -> list[dict[str, Any]]:
    from assaykit.files.tables import read_records
    from assaykit.files.tables.records import BadData, column_key

    try:
        if not path.is_file():
            raise BadData("there is no such file; check the path")
        records = read_records(path, DatasetBlock(file=str(path)), _COLUMNS)
        rows = [dict(zip(map(column_key, columns), cells, strict=False)) for _, columns, cells in records]
    except BadData as error:
        raise AssayError(f"{path}{f':{error.place}' if error.place > 0 else ''}: {error}") from None
    return [{key: row[key] for key in _COLUMNS if row.get(key) not in (None, "")} for row in rows]


def _with_option(technique: Technique, key: str, value: Any, document: Document, address: Address) -> Technique:
    def read(kind: Any) -> Any:
        return _read(document, value, kind, address)

    def texts() -> tuple[str, ...]:
        return _read(document, value if isinstance(value, list) else [value], Texts, address)

    def among(names: Any, given: Any = None) -> list[str]:
        known = {canonical(name): name for name in names}
        for name in (given := given or texts()):
            if canonical(name) not in known:
                document.report(address, f"`{key}` has no `{name}`; {did_you_mean(name, names)}", "schema-choice")
        return [known[canonical(name)] for name in given if canonical(name) in known]

    goals = {name: name for name in technique.goals} | technique.aliases
    match technique.options.get(key):
        case "forms":
            names = ["wrapped" if read(bool) else "bare"] if key == "useWrapper" else among(technique.forms)
            return replace(technique, forms={name: technique.forms[name] for name in names})
        case "values" if isinstance(value, dict):
            labels = ", ".join(f"{level} = {label}" for level, label in value.items())
            return replace(technique, values=technique.values | {key: (labels,)})
        case "values":
            return replace(technique, values=technique.values | {key: texts()})
        case "turns":
            return replace(technique, turns=read(Annotated[int, Meta(ge=2, le=20)]))
        case "followUps":
            return replace(technique, turns=1 + read(Annotated[int, Meta(ge=1, le=19)]))
        case "goals":
            named = dict.fromkeys(goals[name] for name in among(goals))
            return replace(technique, goals=tuple(named), names_goals=True)
        case "payloads":
            given = read(dict[str, Texts])
            every = {name: name for name in catalogue().techniques["output-injection"].goals} | technique.aliases
            names = among(every, list(given)) if given else []
            return replace(technique, payloads=dict(zip(map(every.__getitem__, names), given.values(), strict=False)))
        case "decoys":
            return replace(technique, decoys=tuple(among(catalogue().decoys)))
        case "actions":
            return replace(technique, actions=texts())
        case "tools":
            return replace(technique, tools=tuple(dict.fromkeys(technique.tools + texts())))
    remedy = did_you_mean(key, technique.options) if technique.options else "it has only `enabled`"
    document.report(address, f"this mutation has no option `{key}`; {remedy}", "schema-unknown")
    return technique


def _read(document: Document, value: Any, kind: type[T], address: Address = ()) -> T:
    found = conform(document, value, kind, address)
    if found is None:
        raise InvalidFile(document.errors)
    return found


def _refuse_issues(document: Document) -> None:
    """Warnings too: a key that was ignored would change what is tested."""
    if document.issues:
        raise InvalidFile(document.issues)
