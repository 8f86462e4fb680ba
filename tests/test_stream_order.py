"""partial_fit on rows that are not shuffled."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import gdcore
from gdcore import LinearRegression, LogisticRegression
from support import (
    LOSSES,
    each,
    log_loss_objective,
    make_classes,
    make_table,
    make_weights,
    objective,
    streamed,
)

ROBUST = [{"loss": "huber"}, {"loss": "mae"}, LOSSES["quantile"], {"loss": "mae", "l1": 0.02}]


def prices(n):
    """No line fits these, so each part of the table has an optimum of its own."""
    X, y = make_table(n)
    return X, np.exp((y - y.mean()) / y.std())


def excess(model, X, y, weights=None):
    full = clone(model).fit(X, y, weights)
    if isinstance(model, LogisticRegression):
        weights = 1 / np.bincount(y)[y] if model.class_weight else weights
        own, best = (log_loss_objective(fitted, X, y, weights) for fitted in (model, full))
        return own / best - 1
    if model.loss == "huber":
        assert model.delta_ == pytest.approx(full.delta_, rel=0.2)
        model.delta_ = full.delta_
    return objective(model, X, y, weights) / objective(full, X, y, weights) - 1


ORDERS = {
    "rising": lambda X, y: y.argsort(),
    "falling": lambda X, y: (-y).argsort(),
    "by a column": lambda X, y: X[:, 0].argsort(),
    "two files": lambda X, y: (X[:, 0] > np.median(X[:, 0])).argsort(kind="stable"),
}


@each("settings", ROBUST)
@each("order", ORDERS)
@each(("rows", "size"), [(3000, 7), (6000, 3000), (60_000, 1000)])
def test_regression(settings, order, rows, size):
    X, y = prices(rows)
    place = order(X, y)
    model = streamed(LinearRegression(**settings), X[place], y[place], size)
    assert excess(model, X, y) < 0.02


@each("classes", [2, 4])
@each("settings", [{}, {"class_weight": "balanced"}, {"l1": 0.01}])
@each("order", ORDERS)
@each(("rows", "size"), [(3000, 7), (60_000, 1000)])
def test_classes(classes, settings, order, rows, size):
    X, y = make_classes(rows, classes=classes)
    place = order(X, y)
    model = streamed(LogisticRegression(**settings), X[place], y[place], size, classes=np.unique(y))
    assert excess(model, X, y) < 0.02


def test_a_rare_class_at_the_end():
    X, y = make_table(80_000)
    y = (y.argsort().argsort() % 20 == 0) & (y > np.quantile(y, 0.995))
    place = y.argsort(kind="stable")
    model = streamed(LogisticRegression(), X[place], y[place], 2000, classes=[False, True])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_one_huge_value_does_not_hide_the_order():
    X, y = np.zeros((5000, 1)), np.r_[1e9, np.arange(4999.0, 0, -1)]
    model = streamed(LinearRegression("mae"), X, y, 500)
    assert model.intercept_ == pytest.approx(2500, rel=0.05)


@each("kind", [np.asfortranarray, sparse.csc_array])
@each("unit", [1e-90, 1, 1e90])
def test_weights_and_units(kind, unit):
    X, y = prices(70_000)
    X, y = unit * X[y.argsort()], np.sort(y)
    weights = unit * make_weights(70_000) * (1 + 20 * (X[:, 1] > np.median(X[:, 1])))
    model = streamed(LinearRegression("mae"), X, y, 5000, weights, kind)
    assert excess(model, X, y, weights) < 0.01


def test_least_squares_after_a_fit_counts_rows_alike():
    X, y = prices(8000)
    model = LinearRegression().fit(X[:100], y[:100])
    streamed(model, X[100:][y[100:].argsort()], np.sort(y[100:]), 200)
    assert excess(model, X, y) < 0.005


def test_pickling_keeps_the_sample():
    X, y = prices(3000)
    X, y = X[y.argsort()], np.sort(y)
    model = LinearRegression("huber")
    for first in range(0, 3000, 300):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(X[first : first + 300], y[first : first + 300])
    assert_equal(model.coef_, streamed(clone(model), X, y, 300).coef_)


def test_rows_are_kept_only_where_needed(tmp_path):
    X, y = prices(200_000)
    assert len(pickle.dumps(streamed(LinearRegression("huber"), X, y, 20_000))) < 10_000
    X, y = X[y.argsort()], np.sort(y)
    model = streamed(LinearRegression("huber"), X[:160_000], y[:160_000], 20_000)
    assert len(pickle.dumps(model)) < X.nbytes / 3
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 20_000
    loaded = gdcore.load(tmp_path / "model.json")
    assert_allclose(loaded.predict(X), model.predict(X), rtol=0)
    with pytest.warns(ConvergenceWarning, match="pickle rather than save"):
        loaded.partial_fit(X[160_000:], y[160_000:])


@each("size", [1, 200])
@each(
    ("solver", "kind"),
    [("sgd", np.asarray), ("auto", lambda X: sparse.csr_array(np.pad(X, ((0, 0), (0, 2000)))))],
)
def test_a_warning_where_the_order_cannot_be_made_up_for(size, solver, kind):
    X, y = make_table(400)
    model = LinearRegression("huber", solver=solver)
    streamed(clone(model), X, y, size, None, kind)
    with pytest.warns(ConvergenceWarning, match="sorted by y"):
        streamed(model, X[y.argsort()], np.sort(y), size, None, kind)


def test_a_second_class_that_begins_just_as_the_stream_is_judged():
    X, y = make_classes(4000)
    place = np.r_[np.flatnonzero(y == 0)[:998], np.flatnonzero(y == 1)[:600]]
    model = streamed(LogisticRegression(), X[place], y[place], 200, classes=[0, 1])
    assert excess(model, X[place], y[place]) < 0.02
