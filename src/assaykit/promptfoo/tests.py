"""A config's `tests` and `scenarios`, each with `defaultTest` applied and its lists of values multiplied out."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from assaykit.core.errors import AssayError
from assaykit.core.json import NOT_JSON, parse_json
from assaykit.promptfoo.source import DATA, FILE, Lost, Node
from assaykit.promptfoo.tables import as_test, rows_of

MOST_CASES = 100_000
_MERGED = ("vars", "options", "metadata")


class Test(NamedTuple):
    node: Node
    fields: dict[str, Node]
    assertions: list[Node]
    vars: dict[str, Node]
    options: dict[str, Node]
    metadata: dict[str, Node]
    telling: tuple[str, ...] = ()  # the variables that tell it from its neighbours


def refuse_too_many(count: int, node: Node) -> None:
    if count > MOST_CASES:
        raise AssayError(f"{node.place}: the config makes over {MOST_CASES:,} cases; split it, or use a `dataset`")


def read_tests(config: Node, columns: Sequence[str], losses: list[Lost]) -> Iterator[Test]:
    """`columns` are the variables that the prompts use. What cannot be read is added to `losses`."""
    default = _test(config["defaultTest"].loaded())
    for layers in list(_layers(config, columns, losses)) or [[config.holding({})]]:
        try:
            yield from _multiplied(_merged(default, [_test(layer) for layer in layers]))
        except Lost as lost:
            losses.append(lost)


def _layers(config: Node, columns: Sequence[str], losses: list[Lost]) -> Iterator[list[Node]]:
    yield from ([test] for test in _listed(config["tests"], columns, losses))
    for scenario in _listed(config["scenarios"], (), losses):
        tests = _listed(scenario["tests"], columns, losses) if scenario["tests"] else [scenario.holding({})]
        if not (settings := _listed(scenario["config"], columns, losses)):
            losses.append(Lost(scenario, "this scenario has no `config`, so it makes no tests"))
        yield from map(list, itertools.product(settings, tests))


def _listed(given: Node, columns: Sequence[str], losses: list[Lost]) -> list[Node]:
    """Entries that are written out, or in the files that are named."""
    found = []
    for entry in given.items():
        try:
            entry = entry["path"] if isinstance(entry.value, dict) and "path" in entry.value else entry
            found += _in_files(entry, columns) if isinstance(entry.value, str) else _spliced(entry)
        except Lost as lost:
            losses.append(lost)
    return found


def _spliced(entry: Node) -> list[Node]:
    return entry.items() if isinstance(entry.value, list) else [entry]


def _in_files(reference: Node, columns: Sequence[str]) -> list[Node]:
    files, found = reference.files, []
    name, _, sheet = reference.value.partition("#") if ".xlsx#" in reference.value else (reference.value, "", "")
    for path in files.matching(reference.holding(name)):
        if path.suffix.lower() in DATA:
            found += [test for entry in files.read(path, reference).items() for test in entry.loaded().items()]
        elif path.suffix.lower() == ".jsonl":
            for line in files.lines(path, reference):
                if (data := parse_json(line.value)) is NOT_JSON:
                    raise Lost(line, "this line is not JSON; write one test on each line")
                found.append(line.holding(data))
        elif path.suffix.lower() in (".csv", ".xlsx"):
            found += map(as_test, rows_of(path, reference, [*columns, "expected", "expected1"], sheet or None))
        else:
            raise Lost(reference, "tests are read from .yaml, .json, .jsonl, .csv and .xlsx files")
    if not found:
        raise Lost(reference, f"`{reference.value}` holds no tests")
    return found


def _test(node: Node) -> Test:
    fields = {key: value for key, value in node.fields().items() if key not in (*_MERGED, "assert") and value}
    if node["providerOutput"].value in ({}, []):  # which JavaScript does not take for nothing
        fields["providerOutput"] = node["providerOutput"]
    assertions = [each for entry in node["assert"].items() for each in _assertions(entry)]
    given = node["vars"]
    variables: dict[str, Node] = {}
    if isinstance(given.value, str | list):
        for name in given.items():
            for path in node.files.matching(name, None if name.names_a_file else node.origin.path.parent):
                variables |= node.files.read(path, name).fields()
    else:
        variables = given.fields()
    own = tuple(variables)
    return Test(node, fields, assertions, variables, node["options"].loaded().fields(), node["metadata"].fields(), own)


def _assertions(entry: Node) -> list[Node]:
    try:
        return _spliced(entry.loaded())
    except Lost:  # which is met again, and reported, when it is translated
        return [entry]


def _merged(default: Test, layers: list[Test]) -> Test:
    fields, variables, options, metadata = (
        {key: value for layer in (default, *layers) for key, value in getattr(layer, part).items()}
        for part in ("fields", *_MERGED)
    )
    shared = [] if options.get("disableDefaultAsserts") else default.assertions
    assertions = shared + [each for layer in layers for each in layer.assertions]
    telling = tuple(name for layer in layers[:-1] for name in layer.telling[:1])
    if not fields.get("description"):
        telling += layers[-1].telling
    return Test(layers[-1].node, fields, assertions, variables, options, metadata, telling)


def _multiplied(test: Test) -> Iterator[Test]:
    if test.options.get("disableVarExpansion"):
        yield test
        return
    choices = {name: _choices(node) for name, node in test.vars.items()}
    refuse_too_many(math.prod(map(len, choices.values())), test.node)
    telling = tuple(dict.fromkeys([*(name for name in choices if len(choices[name]) > 1), *test.telling]))
    for values in itertools.product(*choices.values()):
        yield test._replace(vars=dict(zip(choices, values, strict=True)), telling=telling)


def _choices(node: Node) -> list[Node]:
    if node.names_a_file and re.search(r"[*?{[]", node.value):
        return [node.holding(f"{FILE}{path.absolute()}") for path in node.files.matching(node)]
    return node.items() if isinstance(node.value, list) and node.value and isinstance(node.value[0], str) else [node]
