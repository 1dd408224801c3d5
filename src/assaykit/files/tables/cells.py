"""Finds the cell that a name means, among a record's columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from assaykit.files.tables.records import BadData, column_key

NO_CELL: Any = object()


class Pick(NamedTuple):
    """Where records with the same columns have one name's cell."""

    at: int | None
    steps: tuple[str, ...] = ()  # further into a JSON object


def pick_of(name: str, columns: tuple[str, ...]) -> Pick:
    """The column that is spelt like `name`, else the one that reads like it, else the object that it leads into."""
    key = column_key(name)
    alike = [at for at, column in enumerate(columns) if column == name]
    alike = alike or [at for at, column in enumerate(columns) if column_key(column) == key]
    if len(alike) > 1:
        raise BadData(f"the columns `{columns[alike[0]]}` and `{columns[alike[1]]}` both read as `{name}`; rename one")
    if alike or "." not in name:
        return Pick(alike[0] if alike else None)
    head, *steps = name.split(".")
    return Pick(pick_of(head, columns).at, tuple(steps))


def picked(values: Sequence[Any], pick: Pick) -> Any:
    value = NO_CELL if pick.at is None else values[pick.at]
    for step in pick.steps:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step, NO_CELL) if isinstance(value, dict) else NO_CELL
    return value
