"""What a raw column holds, and its values as numbers or as levels."""

import datetime
import math
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gdcore._features import check_shape
from gdcore._numbers import Floats, as_array, as_floats
from gdcore._sparse_frames import is_sparse_frame
from gdcore.evaluation._dates import FEW_VALUES, Spelling, find_spelling

Kind = Literal["number", "number as text", "date", "duration", "category", "empty"]

_KINDS: dict[str, Kind] = {"M": "date", "m": "duration"}
_MISSING_WORDS = {"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}
_MISSING_DATES = _MISSING_WORDS | {"nat", "unknown", "tbd"}
_BOOLEANS = {"false": 0.0, "true": 1.0}
_PLAIN_NUMBER = re.compile(
    r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE
)
_FORMATTED_NUMBER = re.compile(r"[-+(\u2212]?[$€£¥]?\s?-?\d[\d.,'\u2019\s]*[-%$€£¥)]?")
# Versions and addresses: several points, which are not there to group thousands.
_DOTTED_CODE = re.compile(r"(?!\d{1,3}(\.\d{3}){2}$)\d+(\.\d+){2,}")
_DIGIT = re.compile(r"\d")


class Column(NamedTuple):
    """One column as the user holds it."""

    name: Hashable
    values: NDArray[Any]  # or a pandas SparseArray of numbers
    declared_category: bool = False

    def kind(self) -> Kind:
        """Raises for numbers or dates in text that only the user can say how to read."""
        return self.kind_under(self.spelling())

    def spelling(self) -> Spelling | None:
        """How its dates are written, if it holds them as text or as objects."""
        if self.declared_category or self.values.dtype.kind not in "OSUT":
            return None
        return find_spelling(_texts(self._present()), self.name)

    def kind_under(self, spelling: Spelling | None) -> Kind:
        """The kind, given the spelling of this column or of one that it is a part of."""
        letter = self.values.dtype.kind
        if self.declared_category:
            return "category"
        if letter not in "OSUT":
            empty = _is_missing(self.values[0]) and np.isnan(self.values).all()
            return "empty" if empty else _KINDS.get(letter, "number")
        distinct = self._present()
        if spelling:
            empty = all(math.isnan(self._days(value, spelling)) for value in distinct)
            return "empty" if empty else "date"
        if distinct and all(isinstance(value, Real | Decimal | np.bool_) for value in distinct):
            return "number"
        if distinct and all(isinstance(value, datetime.timedelta) for value in distinct):
            return "duration"
        texts = _texts(distinct)
        return self._kind_of_text(texts) if texts else "empty"

    def _kind_of_text(self, texts: list[str]) -> Kind:
        others = [text for text in texts if not _PLAIN_NUMBER.fullmatch(text)]
        if len(texts) <= FEW_VALUES:  # a few whole numbers held as text are likely to be codes
            return "category" if others or all(map(str.isdigit, texts)) else "number as text"
        if len(others) <= 3 and not any(map(_DIGIT.search, others)):
            return "number as text"  # words such as "unknown" stand for missing values
        # Codes with leading zeros are names, not amounts.
        odd = [text for text in others if not text.isdigit()]
        amounts = (
            len(texts)
            - len(odd)
            + sum(
                _FORMATTED_NUMBER.fullmatch(text) is not None and not _DOTTED_CODE.fullmatch(text)
                for text in odd
            )
        )
        if odd and len(odd) == len(others) and amounts >= 0.97 * len(texts):
            raise self._unreadable(odd[0], "number")
        return "category"

    def numbers(self, kind: Kind, spelling: Spelling | None = None) -> Floats:
        """NaN where a value is missing. Dates and durations are in days.

        Dates in text are read in the given spelling, or else in the column's own.
        """
        letter = self.values.dtype.kind
        if letter in "OSUT":
            values, distinct = self._distinct()
            if kind == "date":
                spelling = spelling or self.spelling() or Spelling()
                read = {value: self._days(value, spelling) for value in distinct}
            else:
                read = {value: self._number(value, kind) for value in distinct}
            return np.fromiter(map(read.__getitem__, values), float, len(values))
        if letter in "mM":
            span = self.values - np.datetime64(0, "s") if letter == "M" else self.values
            return np.asarray(span / np.timedelta64(1, "D"))
        return as_floats(np.asarray(self.values), f"Column {self.name!r} of X")

    def require_kind(self, kind: Kind) -> None:
        """Raise if the type is another: a number such as 20190304 or 3600 states no unit."""
        letter = self.values.dtype.kind
        if letter not in "OSUT" and _KINDS.get(letter, "number") != kind.removesuffix(" as text"):
            present = self.values[~np.isnan(self.values)]
            if len(present):
                raise self._unreadable(str(present[0]), kind)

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

    def _present(self) -> list[Any]:
        return [value for value in self._distinct()[1] if not _is_missing(value)]

    def _days(self, value: Any, spelling: Spelling) -> float:
        text = "" if _is_missing(value) else str(value).strip()
        if text.lower() in _MISSING_DATES or text.lower() in spelling.gaps:
            return math.nan
        days = spelling.days(text)
        if days is None:
            raise ValueError(
                f"Column {self.name!r} of X holds dates, but {text!r} is not one, or is not "
                "spelled like the training rows. Convert the column to dates, or write them like "
                "'2019-03-04 15:30+01:00'."
            )
        return days

    def _number(self, value: Any, kind: Kind) -> float:
        if _is_missing(value):
            return math.nan
        if kind == "duration" and isinstance(value, datetime.timedelta):
            return value / datetime.timedelta(1)
        if kind != "duration" and isinstance(value, Real | Decimal | np.bool_):
            return float(value)
        text = str(value).strip()
        if not _DIGIT.search(text) and (kind == "number as text" or text.lower() in _MISSING_WORDS):
            return math.nan
        if kind == "number" and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if kind != "duration" and _PLAIN_NUMBER.fullmatch(text.lstrip("0") or "0"):
            return float(text)
        raise self._unreadable(text, kind)

    def _unreadable(self, text: str, kind: Kind) -> ValueError:
        expected = kind.removesuffix(" as text") + "s"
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
    is_sparse: bool = False

    def readable(self) -> "RawTable":
        """Without the columns that the encoder would refuse."""
        columns = []
        for column in self.columns:
            with suppress(TypeError, ValueError):
                kind = column.kind()
                if kind in ("category", "empty") or not np.isinf(column.numbers(kind)).any():
                    columns.append(column)
        labels = self.labels and [column.name for column in columns]
        return RawTable(columns, (self.shape[0], len(columns)), labels, self.is_sparse)


def read_table(X: Any) -> RawTable:
    """Accept a DataFrame, an array or nested lists."""
    if isinstance(X, RawTable):
        return X
    if nw.dependencies.is_pandas_dataframe(X):
        check_shape(X.shape, "X")
        columns = [_from_pandas(name, series) for name, series in X.items()]
        return RawTable(columns, X.shape, X.columns.tolist(), is_sparse_frame(X))
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        check_shape(frame.shape, "X")
        columns = [
            _from_arrow(series.name, series.to_native())
            if frame.implementation.is_pyarrow()
            else Column(series.name, series.to_numpy(), series.dtype in (nw.Categorical, nw.Enum))
            for series in frame.iter_columns()
        ]
        return RawTable(columns, frame.shape, list(frame.columns))
    if sparse.issparse(X):
        raise TypeError("A sparse X is numeric already, and is not supported here.")
    array = as_array(X)
    array = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    check_shape(array.shape, "X")
    return RawTable([Column(j, values) for j, values in enumerate(array.T)], array.shape, None)


def as_block(columns: Iterable[Floats], shape: tuple[int, int], *, keep_sparse: bool) -> Any:
    """A matrix, built one column at a time."""
    if not (keep_sparse and shape[1]):
        block = np.empty(shape, order="F")
        for j, values in enumerate(columns):
            block[:, j] = values
        return block
    rows, cells = zip(
        *((np.flatnonzero(values), values[values != 0]) for values in columns), strict=True
    )
    starts = np.cumsum([0, *map(len, rows)])
    # A matrix, unlike an array, narrows its indices to the 32 bits that scikit-learn needs.
    arrays = (np.concatenate(cells, dtype=float), np.concatenate(rows), starts)
    return sparse.csr_array(sparse.csc_matrix(arrays, shape))


def _from_pandas(name: Hashable, series: Any) -> Column:
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(name, nw.dependencies.get_pyarrow().array(series))
    if hasattr(dtype, "fill_value") and dtype.kind in "biuf":
        return Column(name, series.array)  # dense only while it is read
    if dtype.kind in "iuf" and not isinstance(dtype, np.dtype):
        return Column(name, series.to_numpy(float, na_value=np.nan))
    values = series.to_numpy("datetime64[us]" if dtype.kind == "M" else None)
    return Column(name, values, dtype == "category")


def _from_arrow(name: Hashable, array: Any) -> Column:
    coded = nw.dependencies.get_pyarrow().types.is_dictionary(array.type)
    if coded:  # `to_numpy` would give each null some level of the dictionary
        array = array.cast(array.type.value_type)
    return Column(name, array.to_numpy(zero_copy_only=False), coded)


def _texts(values: list[Any]) -> list[str]:
    texts = (str(value).strip() for value in values)
    return [text for text in texts if text.lower() not in _MISSING_WORDS]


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
