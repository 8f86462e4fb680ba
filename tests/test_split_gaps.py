"""A gap is an error where a split depends on it, and harmless in a row that no split uses."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn import model_selection as theirs

from gdcore import LinearRegression, LogisticRegression
from gdcore import model_selection as ours
from support import each

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = X[:, 0] + RNG.normal(size=60)
SHOPS = ["a", "b", "c", None] * 15


@each(
    "values",
    {
        "None": SHOPS,
        "NaN among text": ["a", "b", "c", np.nan] * 15,
        "NaN": np.tile([0.5, 1, 2, np.nan], 15),
        "NA": pd.array(SHOPS, "string"),
        "NaT": pd.to_datetime(["2020", "2021", "2022", None] * 15),
        "dictionary": pa.chunked_array([SHOPS]).dictionary_encode(),
    },
)
def test_gaps_in_groups_and_strata(values):
    for cv in (3, theirs.LeaveOneGroupOut()):
        with pytest.raises(ValueError, match="groups contains NaN"):
            ours.cross_val_score(LinearRegression(), X, Y, groups=values, cv=cv)
    with pytest.raises(ValueError, match="groups contains NaN"):
        ours.train_val_test_split(X, Y, groups=values)
    with pytest.raises(ValueError, match="stratify contains NaN"):
        ours.train_test_split(X, stratify=values)


@each("gap_in", ["y", "weights"])
@each("classifies", [False, True])
def test_a_gap_matters_only_in_rows_that_are_used(classifies, gap_in):
    model, peer = LinearRegression(), linear_model.LinearRegression()
    y, weights = Y.copy(), np.ones(60)
    if classifies:
        model, peer = LogisticRegression(scale=None), linear_model.LogisticRegression(tol=1e-9)
        y = np.sign(y)
    (y if gap_in == "y" else weights)[0] = np.nan
    cv = [(np.arange(1, end), np.arange(end, 60)) for end in (30, 40)]
    expected = [peer.fit(X[a], y[a]).score(X[b], y[b]) for a, b in cv]
    params = {"sample_weight": weights}
    assert_allclose(ours.cross_val_score(model, X, y, cv=cv, params=params), expected)
    curve = ours.learning_curve(model, X, y, cv=cv[:1], train_sizes=[1.0], params=params)
    assert_allclose(curve[2], expected[0])
    with pytest.raises(ValueError, match="NaN"):
        ours.cross_val_score(model, X, y, cv=[(np.arange(30), np.arange(30, 60))], params=params)
