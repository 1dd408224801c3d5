"""Measures a run's judges against labels, and corrects its pass rate for their errors."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from assaykit.core.errors import AssayError
from assaykit.core.run import STRESS
from assaykit.reports.calibration import Calibration, Correction, Disagreement
from assaykit.reports.report import title_of
from assaykit.sdk.labels.criteria import Key, all_true, judged_in, truly_passes
from assaykit.sdk.labels.labelling import Mark, Member, Population
from assaykit.stats.calibration import FEWEST_LABELS, Agreement, Estimate, agreement, corrected_rate
from assaykit.store.store import Store

_MOST_SIDE_BY_SIDE = 6


def lineage(store: Store, reference: str) -> list[str]:
    """A run's id, after those of the runs that it was rescored from."""
    runs = [store.run(reference)]
    with contextlib.suppress(AssayError):  # an original may have been deleted
        while (parent := runs[0].setup.options.rescores) and len(runs) < _MOST_SIDE_BY_SIDE:
            runs.insert(0, store.run(parent))
    return [run.id for run in runs]


def calibration_of(store: Store, reference: str) -> Calibration:
    population = Population(store, reference)
    labels = population.labels
    # Repeats that gave the same trace share a label, which must not count as several.
    firsts: dict[Key, tuple[Member, Mark]] = {}
    for member in population.members:
        for mark in member.marks:
            if mark.key in labels:
                firsts.setdefault(mark.key, (member, mark))
    drawn = [(mark, labels[key].passed) for key, (_, mark) in firsts.items() if labels[key].draw]
    scopes = [None, *population.checks]
    own = {mark.key for mark, _ in drawn if any(population.sizes(labels[mark.key], check) for check in scopes)}
    marks = [mark for member in population.members for mark in member.marks]
    corrections = [_correction(population, check) for check in scopes if check is None or population.size_drawn(check)]
    if population.run.kind == STRESS:  # its stored trials are mostly its failures, so they have no rate to correct
        corrections = []
    return Calibration(
        run_id=population.run.id,
        verdicts=len(marks),
        overall=_agreement(drawn),
        judges={
            name: _agreement(pair for pair in drawn if pair[0].judge == name)
            for name in sorted({mark.judge for mark in marks})
        },
        kinds={
            name: _agreement(pair for pair in drawn if pair[0].kind == name)
            for name in sorted({mark.kind for mark in marks})
        },
        corrections=tuple(corrections),
        disagreements=tuple(_disagreements(population, firsts.values())),
        picked=len(firsts) - len(drawn),
        drawn_elsewhere=len(drawn) - len(own),
        voided=population.voided,
    )


def _agreement(pairs: Iterable[tuple[Mark, bool]]) -> Agreement:
    counts = Counter((mark.passed, truth) for mark, truth in pairs)
    return agreement(counts[True, True], counts[True, False], counts[False, True], counts[False, False])


def _disagreements(population: Population, marks: Iterable[tuple[Member, Mark]]) -> Iterator[Disagreement]:
    """False passes come first."""
    wrong = [(member, mark) for member, mark in marks if mark.passed != population.labels[mark.key].passed]
    trials = population.trials(member for member, _ in wrong)
    for member, mark in sorted(wrong, key=lambda pair: (not pair[1].passed, pair[0].seq)):
        trial, label = trials[member.seq], population.labels[mark.key]
        judged = next(each for each in judged_in(trial) if each.key == mark.key and each.is_graded)
        yield Disagreement(
            suite=trial.suite,
            case=trial.case,
            title=title_of(trial, population.run),
            seq=trial.seq,
            check=mark.check,
            judge=mark.judge,
            error="false pass" if mark.passed else "false fail",
            reason=judged.verdict.reason,
            output=judged.trace.output,
            note=label.note,
            picked=not label.draw,
        )


def _correction(population: Population, check: str | None) -> Correction:
    """Of the trials' own pass rate, or of the share of trials that pass `check`."""
    members = population.eligible(check)
    judged = [member for member in members if member.marks_of(check)]
    drawn = judged[: population.size_drawn(check)]
    reached = drawn[: _reach(population, drawn, check)]

    def label(key: Key) -> bool | None:
        found = population.labels.get(key)
        return found.passed if found and found.draw else None

    def passed(member: Member) -> bool:
        return member.status == "pass" if check is None else all(mark.passed for mark in member.marks_of(check))

    if check is None:
        truths = {seq: truly_passes(trial, label) for seq, trial in population.trials(reached).items()}
    else:
        truths = {each.seq: all_true([label(mark.key) for mark in each.marks_of(check)]) for each in reached}
    undecided = sum(truth is None for truth in truths.values())
    # A trial that no judge had a say in is its own label, wherever the order of drawing has passed over it.
    last = max(members).rank if members and len(reached) == len(judged) else reached[-1].rank if reached else ""
    truths |= {each.seq: passed(each) for each in members if each.rank <= last and not each.marks_of(check)}

    def rate(instead: bool | None) -> Estimate | None:
        known = {seq: instead if truth is None else truth for seq, truth in truths.items()}
        return corrected_rate((member.case, passed(member), known.get(member.seq)) for member in members)

    estimate = rate(None) if len(reached) - undecided >= min(FEWEST_LABELS, len(judged)) else None
    if estimate and undecided:  # what was skipped may be just what is hard, so it is allowed to go either way
        ends = [end for each in (estimate, rate(False), rate(True)) if each for end in each.interval]
        estimate = Estimate(estimate.value, (min(ends), max(ends)))
    return Correction(
        check=check,
        trials=len(members),
        judged_rate=sum(map(passed, members)) / len(members) if members else None,
        corrected=estimate,
        drawn=len(drawn),
        labelled=len(reached) - undecided,
        undecided=undecided,
    )


def _reach(population: Population, drawn: Sequence[Member], check: str | None) -> int:
    """How far down the sample the labeller got. A repeat of an earlier trace shows nothing of that."""
    reach, seen = 0, set[Key]()
    for count, member in enumerate(drawn, 1):
        keys = {mark.key for mark in member.marks_of(check)}
        labelled = {key for key in keys if population.sizes(population.labels.get(key), check)}
        if labelled - seen or (labelled == keys and reach == count - 1):
            reach = count
        seen |= keys
    return reach
