"""With learning_rate="auto", every loop gets close to the optimum on raw data."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gdcore import LinearRegression
from support import (
    LOOPS,
    LOSSES,
    PENALTIES,
    each,
    make_table,
    make_weights,
    real_table,
    relative_gap,
)

DEFAULT_LOSSES = LOSSES | {"huber": {"loss": "huber"}}


@each("solver", LOOPS)
@each("loss", DEFAULT_LOSSES)
@each("table", ["diabetes", "advertising", "prostate", "engel", "stackloss", "bike_day"])
def test_real_tables(solver, loss, table):
    X, y = real_table(table)
    model = LinearRegression(solver=solver, **loss).fit(X, y)
    assert model.converged_
    assert abs(relative_gap(model, X, y)) < 0.01


@each("solver", LOOPS)
@each("loss", DEFAULT_LOSSES)
def test_skewed_collinear_columns_with_outliers(solver, loss):
    rng = np.random.default_rng(0)
    size = rng.lognormal(size=(2000, 1))
    X = np.c_[size, size ** (1 / 3) * rng.normal(1, 0.02, (2000, 3)), rng.pareto(1.5, 2000)]
    y = 5000 * size[:, 0] ** 1.3 * rng.lognormal(0, 0.2, 2000)
    X[0, 2] *= 100
    model = LinearRegression(solver=solver, **loss).fit(X, y)
    assert abs(relative_gap(model, X, y)) < 0.01


@each("solver", LOOPS)
@each("loss", LOSSES)
@each("penalty", PENALTIES)
@each("kind", [np.asarray, sparse.csr_array])
def test_penalties_and_weights(solver, loss, penalty, kind):
    X, y = make_table()
    weights = make_weights(len(y))
    model = LinearRegression(solver=solver, **loss, **penalty).fit(kind(X), y, weights)
    assert abs(relative_gap(model, X, y, weights)) < 0.005


@each("solver", LOOPS)
@each("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "settings",
    [
        {"scale": None, "l2": 1.0},
        {"scale": "minmax", "l1": 0.5},
        {"momentum": 0.9},
        {"momentum": 0.5, "loss": "huber"},
        {"schedule": "constant"},
        {"schedule": "adaptive", "scale": None},
        {"schedule": "invscaling"},
        {"shuffle": False},
    ],
    ids=str,
)
def test_other_settings_keep_the_optimum(solver, kind, settings):
    X, y = make_table(400)
    order = np.argsort(y)
    X, y = X[order] * np.logspace(-2, 2, X.shape[1]), y[order]
    model = LinearRegression(solver=solver, **settings).fit(kind(X), y)
    assert abs(relative_gap(model, X, y)) < 0.005


@each("solver", LOOPS)
@each("loss", DEFAULT_LOSSES)
def test_longley_is_either_solved_or_flagged(solver, loss):
    X, y = real_table("longley")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = LinearRegression(solver=solver, batch_size=4, **loss).fit(X, y)
    assert model.converged_ != bool(caught)
    assert relative_gap(model, X, y) < (0.01 if model.converged_ else 20)
