"""pandas objects whose labels contradict their positions are refused, with remedies that work."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from gdcore import LinearRegression, LogisticRegression
from gdcore.preprocessing import MinMaxScaler, StandardScaler
from support import each

N = 12
SHUFFLED = np.random.default_rng(0).permutation(N)
UNIQUE = {
    "range": pd.RangeIndex(N),
    "text": pd.Index([f"r{k}" for k in range(N)]),
    "NaN": pd.Index([np.nan, *range(N - 1)]),
    "mixed": pd.Index([None, "a", *range(N - 2)]),
    "dates": pd.DatetimeIndex([None, *pd.date_range("2020", periods=N - 1)], tz="UTC"),
    "categories": pd.CategoricalIndex(range(N)),
    "levels": pd.MultiIndex.from_product([["a", "b", "c"], [1, 2, 3, np.nan]]),
}


def line(index):
    X = pd.DataFrame({"x": np.arange(N) - 4.5}, index)
    return X, 2 * X["x"]


@each("index", UNIQUE)
def test_both_remedies_work(index):
    X, y = line(index)
    X = X.iloc[SHUFFLED]
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        LinearRegression().fit(X, y)
    assert_allclose(LinearRegression().fit(X, y.loc[X.index]).coef_, 2)
    assert_allclose(LinearRegression().fit(X, y.to_numpy()).coef_, np.polyfit(X["x"], y, 1)[0])


def test_repeated_labels_are_not_sent_to_loc():
    X, y = line(np.arange(N) % 3)
    with pytest.raises(ValueError, match="unique index"):
        LinearRegression().fit(X.iloc[SHUFFLED], y)


@each(
    "indexes",
    {
        "one reset": (SHUFFLED + 5, range(N)),
        "other counts": (np.arange(N) % 2, np.arange(N) // 9),
        "other types": (pd.Index(SHUFFLED, "Int64"), pd.CategoricalIndex(SHUFFLED, SHUFFLED)),
        "other levels": (UNIQUE["levels"], UNIQUE["text"]),
        "dates and text": (UNIQUE["dates"], UNIQUE["text"]),
    },
)
def test_labels_that_do_not_contradict_the_positions(indexes):
    assert_allclose(LinearRegression().fit(line(indexes[0])[0], line(indexes[1])[1]).coef_, 2)


@each(
    "call",
    {
        "weights": lambda X, y, odd: LinearRegression().fit(X, y, odd),
        "y and weights": lambda X, y, odd: LinearRegression().fit(X.to_numpy(), y, odd),
        "validation": lambda X, y, odd: LinearRegression().fit(X, y, X_val=X, y_val=odd),
        "stream": lambda X, y, odd: LinearRegression().partial_fit(X, odd),
        "classes": lambda X, y, odd: LogisticRegression().partial_fit(X, y > 0, sample_weight=odd),
        "scaler": lambda X, y, odd: StandardScaler().fit_transform(X, sample_weight=odd),
    },
)
def test_every_pair_is_checked(call):
    X, y = line(range(N))
    with pytest.raises(ValueError, match="different orders"):
        call(X, y, y.abs().iloc[SHUFFLED])


@each("scaler", [StandardScaler(), MinMaxScaler()])
def test_a_scaler_checks_for_the_model_after_it(scaler):
    y = pd.Series(np.arange(float(N)))
    with pytest.raises(ValueError, match="different orders"):
        make_pipeline(scaler, LinearRegression()).fit(y.to_frame(), y.iloc[SHUFFLED])


@each("index", [UNIQUE["text"], UNIQUE["dates"], SHUFFLED + 1, [1, 1, 1, *range(3, N)]])
def test_other_labels_beside_a_default_index(index):
    x = np.arange(float(N))
    assert_allclose(LinearRegression().fit(pd.DataFrame(x, index), pd.Series(2 * x)).coef_, 2)
