"""The tests of performance that have no slice: a model that is bad everywhere is worse nowhere."""

import numpy as np
from msgspec.structs import replace

from assaykit.core.measurement import Measurement, Test
from assaykit.core.text import counted
from assaykit.scan.tabular import inference
from assaykit.scan.tabular.brief import CLASSES, OVERALL
from assaykit.scan.tabular.columns import Array
from assaykit.scan.tabular.metrics import error_of, examples, shown
from assaykit.scan.tabular.subject import Subject

_LEAST_OF_A_CLASS = 10
_MOST_BARS = 8
_WORSE = 1.1  # times the error of guessing
_CLEARLY_USEFUL = 0.85  # of the limit; the ratio must be significantly over that, so that few rows are not enough


def tests(subject: Subject) -> list[Test]:
    """With two classes, missing one is the same as guessing."""
    return [OVERALL, CLASSES] if len(_classes(subject)) > 2 else [OVERALL]


def measure(subject: Subject, test: Test) -> Measurement:
    """Raises ValueError if the data cannot show it."""
    if test.id == OVERALL.id and np.ptp(subject.truth):
        return _against_guessing(subject, test)
    if not subject.predict.is_classifier:
        raise ValueError(f"`{subject.brief.target}` has no classes, or is the same in every row")
    return _worst_class(subject, test)


def _against_guessing(subject: Subject, test: Test) -> Measurement:
    metric, limit = error_of(subject), subject.limit(test)
    guesses: Array
    if subject.predict.is_classifier:
        shares = np.bincount(subject.predicted, minlength=len(subject.predict.classes)) / subject.size
        guesses, guess = 1 - shares[subject.truth], "its own predictions in random order"
    else:  # not the median, which on a skewed target beats a sound model of the mean
        guesses, guess = np.abs(subject.truth - subject.truth.mean()), "always predicting the mean"
    are_rates = subject.predict.is_classifier
    ours, theirs = shown(metric.values, are_rates), shown(guesses, are_rates)
    effect = inference.ratio_over(metric.values, guesses, _CLEARLY_USEFUL * limit)
    outcome = f"{metric.name} is {ours}, which is {effect.size:.0%} of the {theirs} for {guess}"
    found = Measurement(test, outcome, subject="all rows", rows=subject.size, effect=effect)
    if not found.exceeds(limit):
        return found
    if not are_rates and effect.interval[0] <= _WORSE and inference.go_together(subject.predicted, subject.truth):
        # Most of a noisy target's absolute error is beyond any model.
        return Measurement(test, f"{outcome}, but its predictions rise with the target")
    bars = inference.bar("the model", metric.values, marked=True), inference.bar(guess, guesses)
    rows = examples(subject, metric, subject.order, [])
    return replace(found, chart=metric.name, bars=bars, are_rates=are_rates, examples=rows)


def _worst_class(subject: Subject, test: Test) -> Measurement:
    if not (misses := {code: subject.errors[subject.truth == code] for code in _classes(subject)}):
        raise ValueError(f"no class has {_LEAST_OF_A_CLASS} rows")
    worst = sorted(misses, key=lambda code: -misses[code].mean())[:_MOST_BARS]
    missed, limit, text = misses[worst[0]], subject.limit(test), subject.predict.text
    words = f"{subject.brief.target} = {text(worst[0])}"
    outcome = f"the model misses {missed.sum():,} of the {counted(len(missed), 'row')} where {words}"
    found = Measurement(test, outcome, subject=words, rows=len(missed), effect=inference.share_over(missed, limit))
    if not found.exceeds(limit):
        return found
    bars = tuple(inference.bar(text(code), misses[code], marked=code == worst[0]) for code in worst)
    rows = examples(subject, error_of(subject), subject.order[subject.truth[subject.order] == worst[0]], [])
    return replace(found, share=len(missed) / subject.size, chart="miss rate", bars=bars, examples=rows)


def _classes(subject: Subject) -> list[int]:
    counts = np.bincount(subject.truth) if subject.predict.is_classifier else np.zeros(0)
    return [code for code, count in enumerate(counts) if count >= _LEAST_OF_A_CLASS]
