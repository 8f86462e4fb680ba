"""The order of the rows in time: taken from a column, or checked against the dates."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray
from scipy import sparse

from gdcore._numbers import Rows
from gdcore._text import listed
from gdcore.evaluation._columns import Column, read_table
from gdcore.evaluation._dates import USUAL_YEARS
from gdcore.evaluation._steps import is_table


def time_ranks(X: Any, key: Any, rows: Rows) -> Rows:
    """For each row of X, the rank of its value in a column. Only `rows` need to have one."""
    column = _find(X, key)
    column = Column(key, np.asarray(column.values[rows]))
    kind = column.kind()
    if kind in ("category", "empty"):
        raise ValueError(
            f"time_ordered={key!r} needs a column of dates or numbers, but it holds values such "
            f"as {column.values[:1].tolist()[0]!r}. Convert it to dates."
        )
    times = column.numbers(kind)
    if gaps := np.isnan(times).sum():
        raise ValueError(
            f"time_ordered={key!r} cannot place the {gaps:,} row(s) with no value in that column. "
            "Drop them, or give them a time."
        )
    # A float cannot hold every timestamp in nanoseconds.
    exact = column.values if column.values.dtype.kind in "iumM" else times
    ranks = np.zeros(np.shape(X)[0], np.int64)
    ranks[rows] = np.unique(exact, return_inverse=True)[1]
    if ranks.max() < 2:
        raise ValueError(
            f"time_ordered={key!r} needs three different times, one for each part, but the column "
            f"has {ranks.max() + 1}."
        )
    return ranks


def require_dates_in_order(X: Any, rows: Rows) -> None:
    """Raise if X has dates that vary, and none of its date columns ascends over these rows."""
    steps = {}
    for column in _columns(X) + _index(X):
        change = np.diff(_dates(column, rows))
        if change.any():
            if change.min() >= 0:
                return
            steps[column.name] = change
    if steps:
        name = min(steps, key=lambda name: steps[name].max() > 0)
        raise ValueError(
            f"time_ordered=True says that the rows are in time order, but {name!r} "
            f"{'is out of order' if steps[name].max() > 0 else 'runs backwards'}. Sort the rows, "
            f"or pass the column that tells their time, as in time_ordered={name!r}. If the rows "
            "are in order by something else, number them in a column and pass that."
        )


def _dates(column: Column, rows: Rows) -> NDArray[Any]:
    """The dates in these rows, as numbers, without gaps. A column of anything else has none."""
    if column.values.dtype.kind in "biuf" and not _are_compact_dates(column.values[rows[:1]]):
        return np.zeros(0)
    column = Column(column.name, column.values[rows])
    try:
        kind = column.kind()
        times = np.zeros(0) if kind in ("category", "empty") else column.numbers(kind)
    except ValueError:  # for the encoder to raise, unless the user's own steps read the column
        return np.zeros(0)
    return times[~np.isnan(times)] if kind == "date" or _are_compact_dates(times) else np.zeros(0)


def _are_compact_dates(values: NDArray[Any]) -> bool:
    """Whether all but the gaps are like 20190304, a date that a CSV reader takes for a number."""
    numbers = np.asarray(values, float)
    year, rest = np.divmod(numbers[np.isfinite(numbers)], 10_000)
    month, day = np.divmod(rest, 100)
    fields = ((year, USUAL_YEARS), (month, range(1, 13)), (day, range(1, 32)))
    return all(((f >= span.start) & (f < span.stop) & (f % 1 == 0)).all() for f, span in fields)


def _find(X: Any, key: Any) -> Column:
    if hasattr(X, "columns") or is_pandas_series(X):
        columns = _columns(X) + _index(X)
        for column in columns:
            if isinstance(key, Hashable) and column.name == key:
                return column
        choices = f"one of {listed([column.name for column in columns])}"
    else:
        count = np.shape(X)[1] if is_table(X) else 0
        if isinstance(key, Integral) and -count <= int(key) < count:
            if sparse.issparse(X):
                return Column(int(key), X[:, [key]].toarray().ravel())
            return _columns(X)[int(key)]
        choices = f"the position of one of the {count} columns"
    shown = repr(key) if isinstance(key, Hashable) else f"a {type(key).__name__}"
    raise ValueError(f"time_ordered must be True, False or {choices}; got {shown}.")


def _columns(X: Any) -> list[Column]:
    if sparse.issparse(X) or not is_table(X):
        return []
    columns = read_table(X).columns
    if is_pandas_dataframe(X):
        for j, dtype in enumerate(X.dtypes):
            if str(dtype).startswith("period"):
                columns[j] = Column(columns[j].name, X.iloc[:, j].dt.start_time.to_numpy())
    return columns


def _index(X: Any) -> list[Column]:
    """The levels of a pandas index, where time series keep their dates."""
    if not (is_pandas_dataframe(X) or is_pandas_series(X)):
        return []
    return [
        _columns(X.index.get_level_values(k).to_frame(index=False))[0]._replace(
            name="index" if name is None else name
        )
        for k, name in enumerate(X.index.names)
    ]
