"""The groups of rows that a slice's chart sets it beside."""

import itertools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from assaykit.core.measurement import Bar, Condition
from assaykit.scan.tabular.columns import Array, Column
from assaykit.scan.tabular.inference import bar
from assaykit.scan.tabular.subject import Subject

_GROUPS = 6


def bars_around(subject: Subject, conditions: Sequence[Condition], values: Array, rows: Array) -> tuple[Bar, ...]:
    inside = subject.picks(conditions)
    if conditions[1:]:
        groups = [(" and ".join(map(str, conditions)), inside)]
        groups += [(f"only {each}", subject.picks([each]) & ~inside) for each in conditions]
    else:
        column = subject.columns[conditions[0].column]
        groups = [(str(each), column.picks(each)) for each in _neighbours(column, conditions[0])]
    groups.append(("other rows", ~np.logical_or.reduce([picked for _, picked in groups])))
    members = [(name, rows[picked[rows]]) for name, picked in groups]
    return tuple(bar(name, values[own], bool(inside[own].all())) for name, own in members if len(own))


def _neighbours(column: Column, condition: Condition) -> list[Condition]:
    """Conditions that do not overlap, and of which some make up `condition`."""
    bins = next(
        (each for each in column.bins if each.of == condition.of and bool(each.names) == bool(condition.among)), None
    )
    if bins is None or condition.missing or condition.contains is not None:
        return [condition]
    if condition.among:
        counts = np.bincount(bins.codes, minlength=bins.size)[: bins.size - 1]
        common = [bins.names[at] for at in np.argsort(-counts, kind="stable")[: _GROUPS + 1]]
        return [replace(condition, among=(name,)) for name in dict.fromkeys([*condition.among, *common])]
    step = -(-len(bins.edges) // _GROUPS) or 1
    own = {condition.at_least, condition.below} - {None}
    near = [at for at, edge in enumerate(bins.edges) if edge in own]
    apart = {
        bins.edges[at]
        for at in range(step - 1, len(bins.edges) - step // 2, step)
        if all(abs(at - each) > step // 2 for each in near)
    }
    edges = [None, *sorted(own | apart), None]  # type: ignore[type-var]
    ranges = [replace(condition, at_least=low, below=high) for low, high in itertools.pairwise(edges)]
    return [*ranges, Condition(column=column.name, missing=True)]
