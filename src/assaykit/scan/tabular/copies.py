"""Rows that repeat others, as after a join or oversampling. Each would count as further evidence for a slice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from assaykit.scan.tabular.columns import Array, Column

_BY_CHANCE = 0.1  # as many repeats once each column is shuffled, at which rows may well be alike and yet distinct
_AGREEING = 0.99


def copies(columns: Sequence[Column], truth: Array) -> Array:
    """Rows that are alike but for an id are copies if chance does not explain it, and they share their labels too."""
    none = np.zeros(len(truth), bool)
    codes = []
    for column in columns:
        own = pd.factorize(column.series)[0] if not column.holds_objects else column.distinct[0]
        if own.max() + 1 < len(own):
            codes.append(own)
        elif column.series.dtype.kind == "f":  # a measure that differs in every row, and no id
            return none
    if not codes:
        return none
    random = np.random.default_rng(0)
    alike, repeated = _repeats(codes), _repeats([*codes, truth])
    if not alike.any() or repeated.sum() < _AGREEING * alike.sum():
        return none
    return none if _repeats([random.permutation(each) for each in codes]).sum() > _BY_CHANCE * alike.sum() else repeated


def _repeats(columns: Sequence[Array]) -> Array:
    return np.asarray(pd.DataFrame(dict(enumerate(columns))).duplicated())
