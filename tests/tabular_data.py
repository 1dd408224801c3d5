"""Data for the tests and the benchmark of tabular scans."""

import numpy as np
import pandas as pd

NULLS = ("labels", "predictions", "classes", "regression", "rare class")
_OPENINGS = ["The parcel came late", "He asked about the bill", "She wants a refund", "Nothing to add, thanks"]


def customers(size, seed=0):
    """Numbers, missing values, categories, text and dates, none of which goes with another."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, size),
            "income": np.where(random.random(size) < 0.15, np.nan, random.lognormal(10, 0.5, size).round(2)),
            "a": random.normal(size=size).round(4),
            "b": random.normal(size=size).round(4),
            "c": random.normal(size=size).round(4),
            "plan": random.choice(["basic", "plus", "pro", "team", None], size),
            "note": [f"{random.choice(_OPENINGS)} on order {random.integers(500)}." for _ in range(size)],
            "joined": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 900, size), unit="D"),
        }
    )


def score(rows):
    return (rows["a"] + rows["b"] + rows["c"]).to_numpy()


def rule(rows):
    return (score(rows) > 0).astype(int)


def with_random_errors(kind, size, seed):
    """A model, and data on which its errors have nothing to do with any column."""
    data, random = customers(size, seed), np.random.default_rng([seed, 7])
    flips = pd.Series(random.random(size) < 0.15)
    if kind == "regression":  # with heavy tails
        return score, data.assign(y=score(data) + random.standard_t(3, size))
    if kind == "labels":
        return (lambda rows: np.where(rule(rows), 0.85, 0.15)), data.assign(y=rule(data) ^ flips)
    if kind == "classes":
        shifts = flips * random.integers(1, 3, size)
        return (lambda rows: np.digitize(score(rows), [-1, 1])), data.assign(
            y=(np.digitize(score(data), [-1, 1]) + shifts) % 3
        )
    cut = 2.5 if kind == "rare class" else 0
    return (lambda rows: (score(rows) > cut) ^ flips[rows.index].to_numpy()), data.assign(y=score(data) > cut)
