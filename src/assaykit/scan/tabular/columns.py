"""A column as the detectors see it: what kind it is, the bins that it falls into, and the rows a condition picks."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from assaykit.core.measurement import Aspect, Condition
from assaykit.core.text import well_formed

Array = NDArray[Any]
Kind = Literal["number", "date", "category", "text"]
Bound = int | float | str

FEW = 10  # a number with no more distinct values is taken for a category too
_MOST_CATEGORIES = 200
_MOST_SHORT_TEXTS = 50
_MOST_WORDS = 300
_QUANTILES = np.array([0.01, *np.arange(1, 40) / 40, 0.99])
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DAY = 86_400
_LIKE_A_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([T ]\d\d?:\d\d.*)?")
_WITH_A_MONTH = re.compile(r"(\d\d?[ -][A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?),?[ -]\d{4}")
_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")
_AMOUNT = re.compile(r"([-+]?)[$€£¥₹]? ?((?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?) ?[%€£]?")
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")


class Bins(NamedTuple):
    """Each row's bin. Missing values have the one after the last."""

    of: Aspect
    codes: Array
    names: Sequence[str] = ()  # of categories, which have no order
    edges: Sequence[Bound] = ()  # between bins that have one

    @property
    def size(self) -> int:
        return len(self.names) or len(self.edges) + 1


def label(value: Any) -> str:
    """The same for 1 and 1.0, since one missing value turns a column of whole numbers into floats."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() and abs(float(value)) < 1e15 else str(value)
    return well_formed(str(value))


class Column:
    def __init__(self, name: str, series: pd.Series, is_text: bool | None) -> None:
        self.name = name
        self.series = series
        self.missing: Array = series.isna().to_numpy()
        self.holds_objects = series.dtype == object and not all(map(pd.api.types.is_scalar, series))
        self.has_ambiguous_dates = False
        self._is_text = is_text

    @functools.cached_property
    def kind(self) -> Kind:
        if self._is_text:
            return "text"
        if self.dates is not None:
            return "date"
        if self.numbers is not None:
            return "number"
        if self._is_text is False or isinstance(self.series.dtype, pd.CategoricalDtype) or self.holds_objects:
            return "category"
        values = self.distinct[1]
        words = np.mean([len(value.split()) for value in values[:1000]] or [0])
        is_prose = words >= (2 if len(values) > _MOST_SHORT_TEXTS else 3)
        return "text" if is_prose and not self.has_ambiguous_dates else "category"

    @functools.cached_property
    def distinct(self) -> tuple[Array, list[str]]:
        """Each row's place among the column's labels, or -1 if it is missing; and those labels."""
        series = self.series.map(str, na_action="ignore") if self.holds_objects else self.series
        codes, values = pd.factorize(series)
        return codes, list(map(label, values.to_numpy() if series.dtype.kind == "f" else values.tolist()))

    @functools.cached_property
    def dates(self) -> pd.Series | None:
        """Text counts if all of it is dates, and it is clear which number is the day."""
        series = self.series
        if series.dtype.kind == "M":
            return series.dt.tz_localize(None)
        if series.dtype.kind != "O":
            return None
        codes, values = self.distinct
        if not values or not any(all(map(form.fullmatch, values)) for form in (_LIKE_A_DATE, _WITH_A_MONTH)):
            return None
        values = [_ZONE.sub("", value) for value in values]  # its own clock's time, as for a column with a time zone
        orders = (False,) if values[0][:4].isdigit() else (False, True)
        readings = [
            pd.to_datetime(values, dayfirst=each, utc=True, format=_form(values[0], each), errors="coerce")
            for each in orders
        ]
        whole = [each for each in readings if not each.hasnans]
        self.has_ambiguous_dates = len(whole) > 1 and not whole[0].equals(whole[1])
        if not whole or self.has_ambiguous_dates:
            return None
        return pd.Series(whole[0].tz_localize(None).take(codes, allow_fill=True, fill_value=pd.NaT))

    @functools.cached_property
    def numbers(self) -> Array | None:
        """With NaN where one is missing. A date is its seconds since 1970."""
        series = self.series if self.dates is None else self.dates - pd.Timestamp(0).as_unit("s")
        if series.dtype.kind == "m":
            series = series.dt.total_seconds()
        is_numeric = series.dtype == object and pd.api.types.infer_dtype(series) in _NUMERIC
        if series.dtype.kind not in "iuf" and not is_numeric:
            return self._amounts()
        return np.asarray(series.to_numpy(float, na_value=np.nan))

    def _amounts(self) -> Array | None:
        """Text such as $5 or 5%, which the model gets as it is."""
        codes, values = self.distinct
        found = list(itertools.takewhile(bool, map(_AMOUNT.fullmatch, values)))
        if len(found) < len(values) or not any(re.search("[$€£¥₹%]", value) for value in values):  # else, codes
            return None
        amounts = [float(each[1] + each[2].replace(",", "")) for each in found if each]
        return np.asarray(np.array([*amounts, np.nan])[codes])

    @property
    def divides(self) -> bool:
        return bool(self.bins or (self.kind == "text" and self.distinct[1][1:] and self.words[0]))

    @functools.cached_property
    def has_few_values(self) -> bool:
        return bool(self.series.iloc[:1000].nunique() <= FEW and self.series.nunique() <= FEW)

    @functools.cached_property
    def bins(self) -> list[Bins]:
        """Every way to group its rows."""
        aspects: tuple[Aspect, ...] = ("value", "weekday", "month") if self.kind == "date" else ("value",)
        named = aspects[1:] if self.kind == "date" or (self.kind == "number" and not self.has_few_values) else aspects
        found = [self._categories(of) for of in named]
        if self.kind != "category":
            found.append(self._ranges("length" if self.kind == "text" else "value"))
        if self.kind == "date":
            found.append(self._ranges("hour"))
        return [bins for bins in found if len(bins.codes) and bins.codes.min() < bins.codes.max()]

    @functools.cached_property
    def words(self) -> tuple[list[str], Any]:
        """The commonest, and a sparse matrix of which of the column's labels hold each."""
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(binary=True, token_pattern=r"\w+", max_features=_MOST_WORDS)
        try:
            matrix = counter.fit_transform([*self.distinct[1], ""])  # the last is for missing values
        except ValueError:  # it has no words
            return [], None
        return list(counter.get_feature_names_out()), matrix

    def picks(self, condition: Condition) -> Array:
        """Raises ValueError if the condition is not one for this kind of column."""
        if condition.missing:
            return self.missing
        if condition.contains is not None:
            word = re.compile(rf"(?<!\w){re.escape(condition.contains.lower())}(?!\w)")
            codes, values = self.distinct
            return np.asarray(np.array([*(bool(word.search(value.lower())) for value in values), False])[codes])
        if condition.among:
            codes, names = self._labels(condition.of)
            return np.isin(codes, [code for code, name in enumerate(names) if name in condition.among])
        numbers = self._scale(condition.of)
        low = -math.inf if condition.at_least is None else self._place(condition.at_least, condition.of)
        picked: Array = numbers >= low
        return picked if condition.below is None else picked & (numbers < self._place(condition.below, condition.of))

    @property
    def _calendar(self) -> Any:
        if self.dates is None:
            raise ValueError(f"`{self.name}` holds no dates")
        return self.dates.dt

    def _labels(self, of: Aspect) -> tuple[Array, Sequence[str]]:
        if of == "value":
            return self.distinct
        calendar = self._calendar
        codes, names = (calendar.day_of_week, _WEEKDAYS) if of == "weekday" else (calendar.month - 1, _MONTHS)
        return codes.fillna(-1).to_numpy(int), names

    def _scale(self, of: Aspect) -> Array:
        if of == "length":
            codes, values = self.distinct
            return np.asarray(np.array([*map(len, values), np.nan])[codes])
        if of == "hour":
            return np.asarray(self._calendar.hour.to_numpy(float, na_value=np.nan))
        if self.numbers is None:
            raise ValueError(f"`{self.name}` holds no numbers or dates")
        return self.numbers

    def _place(self, bound: Bound, of: Aspect) -> float:
        if isinstance(bound, str) != (self.kind == "date" and of == "value"):
            raise ValueError(f"`{self.name}` cannot be compared with {bound}")
        return pd.Timestamp(bound).timestamp() if isinstance(bound, str) else bound

    def _categories(self, of: Aspect) -> Bins:
        """Those too rare to be a slice share a bin with no name."""
        codes, values = self._labels(of)
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])
        kept = kept[counts[kept] >= FEW]
        places = np.full(len(values) + 1, len(kept))
        places[kept], places[-1] = np.arange(len(kept)), len(kept) + 1
        return Bins(of, places[codes], names=[*(values[code] for code in kept), ""])

    def _ranges(self, of: Aspect) -> Bins:
        numbers = self._scale(of)
        ordered = np.sort(numbers[np.isfinite(numbers)])
        cuts = np.unique(ordered)
        if len(cuts) > len(_QUANTILES):
            cuts = np.unique(np.quantile(ordered, [0, *_QUANTILES], method="inverted_cdf"))
        pairs = zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)
        edges = [_day(*pair) if self.kind == "date" and of == "value" else _round(*pair) for pair in pairs]
        edges = list(dict.fromkeys(edges))
        codes = np.searchsorted([self._place(edge, of) for edge in edges], numbers, side="right")
        return Bins(of, np.where(np.isnan(numbers), len(edges) + 1, codes), edges=edges)


def _form(first: str, day_first: bool) -> str:
    if _WITH_A_MONTH.fullmatch(first):
        return "mixed"
    if re.match(r"\d{4}-", first):
        return "ISO8601"
    mark: str = re.findall(r"[-/.]", first)[0]
    parts = "Ymd" if first[:4].isdigit() else "dmY" if day_first else "mdY"
    return mark.join(f"%{part}" for part in parts) + ("", " %H:%M", " %H:%M:%S")[min(2, first.count(":"))]


def _round(before: float, value: float) -> Bound:
    """The number with the fewest digits that is a little under `value`, and nearer to it than to `before`."""
    for digits in range(-math.floor(math.log10(max(abs(value), abs(before)))) - 1, 330):
        for edge in (round(value, digits), round(value - 0.5 * 10.0**-digits, digits)):
            if value - (value - before) / 3 < edge <= value:
                return int(edge) if edge.is_integer() and abs(edge) < 1e15 else edge
    return value


def _day(before: float, value: float) -> Bound:
    moment = pd.Timestamp(math.floor(value), unit="s")
    return str(moment.date() if value - value % _DAY > before else moment)
