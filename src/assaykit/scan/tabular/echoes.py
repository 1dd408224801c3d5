"""One fault shows in every column that goes with the faulty one. This tells the slice that leads from its echoes.

It sees only tests that failed, and changes no verdict.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from assaykit.core.measurement import ALPHA, Condition, Measurement
from assaykit.scan.tabular import inference
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.metrics import Metric
from assaykit.scan.tabular.subject import Subject

_MUCH_THE_SAME = 0.7  # of the rows that are in either slice are in both
_EXPLAINED = 1 / 3  # of a slice's gap; the leader of an independent fault explains none
Leaders = dict[str, str]  # for the id of each echo, that of its leader


@dataclass(eq=False)
class _Slice:
    found: Measurement
    picked: Array

    @property
    def id(self) -> str:
        return self.found.test.id


def among_weak(subject: Subject, weak: Sequence[tuple[Measurement, Metric]]) -> Leaders:
    """`weak` is in the order of its detectors. Of two detectors' leaders on much the same rows, the first leads."""
    leaders: list[_Slice] = []
    echoes: Leaders = {}
    for _, own in itertools.groupby(weak, key=lambda each: each[0].test.detector):
        metrics = {_Slice(found, subject.picks(found.test.slice)): metric for found, metric in own}
        kept = _needed(subject, metrics, echoes, ALPHA / len(weak))
        echoes |= {each.id: twin.id for each in kept if (twin := _twin(each, leaders))}
        leaders += [each for each in kept if each.id not in echoes]
    for echo in echoes:
        while echoes[echo] in echoes:
            echoes[echo] = echoes[echoes[echo]]
    return echoes


def among_spurious(subject: Subject, deciding: Sequence[Measurement]) -> Leaders:
    """The column that the model leans on most leads. A slice decides just what the rest of the rows do."""
    leaders: list[_Slice] = []
    echoes: Leaders = {}
    for found in sorted(deciding, key=lambda each: -subject.reliance(each.test.slice[0].column)):
        own = _Slice(found, subject.picks(found.test.slice))
        if leader := _twin(own, leaders) or _twin(_Slice(found, ~own.picked), leaders):
            echoes[own.id] = leader.id
        else:
            leaders.append(own)
    return echoes


def _needed(subject: Subject, metrics: dict[_Slice, Metric], echoes: Leaders, alpha: float) -> list[_Slice]:
    """The slices that no others explain, chosen from the sharpest on. The rest are added to `echoes`."""
    kept: list[_Slice] = []

    def is_echo(own: _Slice) -> bool:
        rivals = [each for each in kept if each is not own]
        if leader := _twin(own, rivals) or _explainer(subject, own, metrics[own], rivals, alpha):
            echoes[own.id] = leader.id
        return leader is not None

    for each in sorted(metrics, key=lambda each: -_sharpness(each, metrics[each])):
        if not is_echo(each):
            kept.append(each)
            # A slice of the faulty column may be less sharp than a slice of its stand-in, and yet explain that.
            for earlier in kept[-2::-1]:
                if is_echo(earlier):
                    kept.remove(earlier)
    return kept


def _sharpness(own: _Slice, metric: Metric) -> float:
    return float(np.corrcoef(metric.values[metric.counted], own.picked[metric.counted])[0, 1])


def _likeness(ours: Array, theirs: Array) -> float:
    """Of the slices or of the rest, whichever are less alike, since any two large slices share most of their rows."""
    apart = np.count_nonzero(ours != theirs)
    together = min(np.count_nonzero(ours & theirs), np.count_nonzero(~(ours | theirs)))
    return together / (together + apart)


def _twin(own: _Slice, others: Sequence[_Slice]) -> _Slice | None:
    return next((other for other in others if _likeness(own.picked, other.picked) >= _MUCH_THE_SAME), None)


def _explainer(subject: Subject, own: _Slice, metric: Metric, rivals: Sequence[_Slice], alpha: float) -> _Slice | None:
    """The closest rival, if the slice owes its gap to the rivals' rows and is no worse than rows that are like its own.

    Rows are alike if they are in the same rivals, and in the same bins of the closest one's ranges. Without the bins,
    a fault that fades out, or whose edge was missed, would be found again just outside the rival.
    """
    if not rivals:
        return None
    rows = np.concatenate(subject.halves)
    rows = rows[metric.counted[rows]]
    values, inside = metric.values[rows].astype(float), own.picked[rows]
    groups = _groups([rival.picked[rows] for rival in rivals])
    foretold = (np.bincount(groups, values) / np.bincount(groups))[groups]
    if foretold[inside].mean() - values.mean() < _EXPLAINED * (values[inside].mean() - values.mean()):
        return None
    closest = max(rivals, key=lambda rival: np.corrcoef(own.picked, rival.picked)[0, 1])
    # A column's own bins would explain any slice of that column alone.
    columns = {each.column for each in own.found.test.slice}
    conditions = [each for each in closest.found.test.slice if columns != {each.column}]
    codes = [each[rows] for condition in conditions for each in _bins_near(subject, condition)]
    gap, p_value = inference.gap_within(values, inside, _groups([groups, *codes]))
    return None if gap > subject.limit(own.found.test) * metric.scale(rows) and p_value <= alpha else closest


def _bins_near(subject: Subject, condition: Condition) -> Iterator[Array]:
    """Of a range. Far bins count as one, so that a fault at the column's other end is not explained away."""
    column = subject.columns[condition.column]
    if condition.at_least is not None or condition.below is not None:
        for bins in (each for each in column.bins if each.of == condition.of and each.edges):
            own, reach = bins.codes[column.picks(condition)], bins.size // 3
            is_near = (own.min() - reach <= bins.codes) & (bins.codes <= own.max() + reach)
            yield np.where(is_near, bins.codes, bins.size)


def _groups(codes: Sequence[Array]) -> Array:
    """A number for each row, from 0 and without gaps, that is the same where all of its `codes` are."""
    groups = np.zeros(len(codes[0]), int)
    for each in codes:
        groups = groups * (int(each.max()) + 1) + each
        groups = (np.bincount(groups) > 0).cumsum()[groups] - 1
    return groups
