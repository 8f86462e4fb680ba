"""What a raw column holds, and its values as numbers or as levels."""

import datetime
import math
import re
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gdcore._features import check_shape
from gdcore._numbers import Floats, as_array, as_floats

Kind = Literal["number", "number as text", "date", "duration", "category", "empty"]

_KINDS: dict[str, Kind] = {"M": "date", "m": "duration"}
_MISSING_WORDS = {"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}
_PLAIN_NUMBER = re.compile(
    r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE
)
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d.,' ]*[%$€£¥)]?")
_DIGIT = re.compile(r"\d")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class Column(NamedTuple):
    """One column as the user holds it."""

    name: Hashable
    values: NDArray[Any]
    declared_category: bool = False

    def kind(self) -> Kind:
        """Raises for numbers in text that only the user can say how to read."""
        letter = self.values.dtype.kind
        if self.declared_category:
            return "category"
        if letter not in "OSUT":
            empty = _is_missing(self.values[0]) and np.isnan(self.values).all()
            return "empty" if empty else _KINDS.get(letter, "number")
        distinct = [value for value in self._distinct()[1] if not _is_missing(value)]
        if distinct and all(isinstance(value, Real | Decimal | np.bool_) for value in distinct):
            return "number"
        texts = [str(value).strip() for value in distinct]
        texts = [text for text in texts if text.lower() not in _MISSING_WORDS]
        if all(_days(text) is not None for text in texts):
            return "date" if texts else "empty"
        return self._kind_of_text(texts)

    def _kind_of_text(self, texts: list[str]) -> Kind:
        others = [text for text in texts if not _PLAIN_NUMBER.fullmatch(text)]
        if len(texts) <= 20:  # a few whole numbers held as text are likely to be codes
            return "category" if others or all(map(str.isdigit, texts)) else "number as text"
        if len(others) <= 3 and not any(map(_DIGIT.search, others)):
            return "number as text"  # words such as "unknown" stand for missing values
        # Codes with leading zeros are names, not amounts.
        odd = [text for text in others if not text.isdigit()]
        amounts = (
            len(texts)
            - len(odd)
            + sum(
                _FORMATTED_NUMBER.fullmatch(text) is not None and text.count(".") < 3
                for text in odd
            )
        )
        if odd and len(odd) == len(others) and amounts >= 0.97 * len(texts):
            raise self._unreadable(odd[0], "numbers")
        return "category"

    def numbers(self, kind: Kind) -> Floats:
        """NaN where a value is missing. Dates and durations are in days."""
        letter = self.values.dtype.kind
        if letter in "mM":
            span = self.values - np.datetime64(0, "s") if letter == "M" else self.values
            return np.asarray(span / np.timedelta64(1, "D"))
        if letter not in "OSUT":
            return as_floats(self.values, f"Column {self.name!r} of X")
        values, distinct = self._distinct()
        read = {value: self._number(value, kind) for value in distinct}
        return np.fromiter(map(read.__getitem__, values), float, len(values))

    def levels(self) -> tuple[list[str | None], NDArray[np.intp]]:
        """The distinct levels, with None for a gap, and each row's position among them."""
        values, distinct = self._distinct()
        positions: dict[str | None, int] = {}
        position_of = {
            value: positions.setdefault(_level(value), len(positions)) for value in distinct
        }
        return list(positions), np.fromiter(
            map(position_of.__getitem__, values), np.intp, len(values)
        )

    def _distinct(self) -> tuple[list[Any], dict[Any, None]]:
        values = self.values.tolist()
        try:
            return values, dict.fromkeys(values)
        except TypeError as error:
            raise ValueError(
                f"Column {self.name!r} of X holds collections ({error}). Give each row one value."
            ) from None

    def _number(self, value: Any, kind: Kind) -> float:
        if _is_missing(value):
            return math.nan
        if isinstance(value, Real | Decimal | np.bool_):
            return float(value)
        text = str(value).strip()
        if not _DIGIT.search(text) and (kind == "number as text" or text.lower() in _MISSING_WORDS):
            return math.nan
        if kind == "date" and (days := _days(text)) is not None:
            return days
        if kind != "date" and _PLAIN_NUMBER.fullmatch(text.lstrip("0") or "0"):
            return float(text)
        raise self._unreadable(text, "dates" if kind == "date" else "numbers")

    def _unreadable(self, text: str, expected: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} of X holds {expected}, but {text!r} cannot be read as one "
            f"without guessing. Convert the column to {expected}, or to a category if it holds "
            "codes."
        )


class RawTable(NamedTuple):
    """X as columns. Without names, they go by their positions."""

    columns: list[Column]
    shape: tuple[int, int]
    labels: list[Hashable] | None


def read_table(X: Any) -> RawTable:
    """Accept a DataFrame, an array or nested lists."""
    if nw.dependencies.is_pandas_dataframe(X):
        check_shape(X.shape, "X")
        columns = [
            Column(name, _from_pandas(series), series.dtype == "category")
            for name, series in X.items()
        ]
        return RawTable(columns, X.shape, X.columns.tolist())
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        check_shape(frame.shape, "X")
        columns = [
            Column(series.name, series.to_numpy(), series.dtype in (nw.Categorical, nw.Enum))
            for series in frame.iter_columns()
        ]
        return RawTable(columns, frame.shape, list(frame.columns))
    if sparse.issparse(X):
        raise TypeError("A sparse X is numeric already, and is not supported here.")
    array = as_array(X)
    array = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    check_shape(array.shape, "X")
    return RawTable([Column(j, values) for j, values in enumerate(array.T)], array.shape, None)


def _from_pandas(series: Any) -> Any:
    if series.dtype.kind in "biuf" and not isinstance(series.dtype, np.dtype):
        return series.to_numpy(float, na_value=np.nan)
    return series.to_numpy("datetime64[us]" if series.dtype.kind == "M" else None)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)  # noqa: PLR0124


def _level(value: Any) -> str | None:
    if _is_missing(value):
        return None
    # Whole numbers turn into floats wherever a column has a gap.
    return (
        str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        or None
    )


def _days(text: str) -> float | None:
    """Since 1970, if this is a date in ISO 8601's form. One with no time zone is taken as UTC."""
    try:
        moment = datetime.datetime.fromisoformat(text if text[4:5] == "-" else "")
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) / datetime.timedelta(1)
