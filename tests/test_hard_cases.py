"""Inputs on which linear models are known to go wrong without a word."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Lasso

from gdcore import LinearRegression, reference
from support import LOSSES, SOLVERS, each, make_table, make_weights, real_table

EVERY_LOSS = list(LOSSES)
SPARSE_OR_NOT = [np.asarray, sparse.csr_array]


def fitted(X, y, solver, loss="mse", weights=None, **settings):
    return LinearRegression(loss, solver=solver, **settings).fit(X, y, weights)


def assert_same_predictions(actual, expected, solver, loss="mse"):
    noisy = solver in ("sgd", "minibatch") or (solver == "batch" and loss in ("mae", "quantile"))
    error = np.sqrt(np.mean((actual - expected) ** 2)) / expected.std()
    assert error < (0.03 if noisy else 1e-3 if solver == "batch" else 1e-7)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
def test_three_points_on_a_line(solver, loss):
    model = fitted([[0], [0.5], [1]], [0, 0.5, 1], solver, loss)
    assert_allclose([model.coef_[0], model.intercept_], [1, 0], atol=1e-5)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "y_origin"),
    [(30, 1, 0), (0.01, 1e-6, 0), (np.logspace(-8, 8, 11), 1e9, 0), (1, 1, 1e7)],
)
def test_units_do_not_matter(solver, loss, x_unit, y_unit, y_origin):
    X, y = make_table()
    rescaled = fitted(X * x_unit, y * y_unit + y_origin, solver, loss).predict(X * x_unit)
    expected = fitted(X, y, solver, loss).predict(X)
    assert_same_predictions((rescaled - y_origin) / y_unit, expected, solver, loss)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@each("kind", [*SPARSE_OR_NOT, sparse.csc_array])
def test_millisecond_timestamps(solver, loss, kind):
    elapsed = np.sort(np.random.default_rng(0).integers(0, 20_000, 24))
    model = fitted(kind(1.7e12 + elapsed[:, None]), 5 + 0.002 * elapsed, solver, loss)
    assert_allclose(model.coef_, [0.002], rtol=1e-5)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@each("kind", SPARSE_OR_NOT)
def test_redundant_columns_change_nothing(solver, loss, kind):
    X, y = make_table(p=4)
    levels = np.eye(3)[np.arange(len(y)) % 3]
    needed = np.c_[X, levels[:, :2]]
    redundant = np.c_[needed, levels[:, 2], np.full(len(y), 1000), X[:, 1]]
    model = fitted(kind(redundant), y, solver, loss)
    expected = fitted(needed, y, solver, loss).predict(needed)
    assert_same_predictions(model.predict(redundant), expected, solver, loss)
    assert model.coef_[-2] == 0
    assert abs(model.coef_).max() < 10
    if loss == "mse":
        assert_allclose(model.coef_[-1], model.coef_[1], rtol=1e-6)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
def test_a_timestamp_in_two_units_is_a_duplicate(solver, loss):
    rng = np.random.default_rng(0)
    elapsed = rng.integers(0, 20_000, 200)
    y = 0.002 * elapsed + rng.normal(size=200)
    once = 1.7e12 + elapsed[:, None]
    twice = np.c_[once / 1000, once]
    model = fitted(twice, y, solver, loss)
    assert abs(model.coef_ * [1e-3, 1]).max() < 0.0021
    assert_allclose(model.predict(twice), fitted(once, y, solver, loss).predict(once), atol=0.05)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@each("shape", [(12, 40), (40, 400)])
def test_more_columns_than_rows_fit_exactly(solver, loss, shape):
    X, y = make_table(*shape)
    model = fitted(X, y, solver, loss)
    assert_allclose(model.predict(X), y, atol=1e-4)
    if loss == "mse":
        center, spread = reference.scaling(X, "auto")
        least_norm = np.linalg.pinv((X - center) / spread, rcond=1e-10) @ (y - y.mean())
        assert_allclose(model.coef_ * spread, least_norm, atol=1e-5)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@each("n", [1, 50])
@each("value", [0, 0.1, 7e9])
def test_one_row_or_constant_target(solver, loss, n, value):
    model = fitted(make_table(n)[0], np.full(n, value), solver, loss)
    assert_allclose(model.coef_, 0, atol=1e-12)
    assert_allclose(model.intercept_, value)
    assert getattr(model, "delta_", 1) == 1


@each("solver", SOLVERS)
def test_huber_delta_follows_the_data(solver):
    X, y = real_table("stackloss")
    model = fitted(X, y * 1e5, solver, "huber")
    rlm = np.array([-41.02653, 0.82937, 0.92611, -0.12785])
    assert_allclose(model.delta_, 3.2825e5, rtol=1e-4)
    assert_allclose([model.intercept_, *model.coef_], rlm * 1e5, rtol=0.02)


@each("solver", SOLVERS)
def test_huber_delta_has_a_floor_when_most_rows_fit_exactly(solver):
    x = np.arange(60.0)
    y = 2 * x + 50 * (x % 10 == 0)
    model = fitted(x[:, None], y, solver, "huber")
    assert_allclose(model.delta_, 1e-6 * abs(y - y.mean()).mean())
    assert_allclose(model.coef_, [2], rtol=1e-3)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
def test_sparse_data_with_a_large_intercept(solver, loss):
    X, y = make_table(300, density=0.1)
    from_sparse = fitted(sparse.csr_array(X), y + 120, solver, loss).predict(X)
    assert_same_predictions(from_sparse, fitted(X, y + 120, solver, loss).predict(X), solver, loss)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
@each("unit", [1, 1000, 1e-6])
def test_weights_act_as_repeats(solver, loss, unit):
    X, y = make_table()
    counts = (2 * make_weights(len(y))).astype(int)
    X[counts == 0], y[counts == 0] = 1e12, -1e12
    weighted = fitted(X, y, solver, loss, unit * counts, l1=0.01)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    repeated = fitted(X, y, solver, loss, l1=0.01)
    assert_same_predictions(weighted.predict(X), repeated.predict(X), solver, loss)


@each("solver", SOLVERS)
@each("kind", SPARSE_OR_NOT)
@each("l1", [0.1, 0.5, 2.0])
def test_l1_gives_exact_zeros(solver, kind, l1):
    X, y = make_table(p=25)
    zeros = fitted(kind(X), y, solver, l1=l1, scale=None).coef_ == 0
    expected = Lasso(alpha=l1 / 2, tol=1e-14, max_iter=100_000).fit(X, y).coef_ == 0
    assert expected.any()
    assert (zeros != expected).sum() <= (0 if solver in ("auto", "batch") else 1)


@each("solver", SOLVERS)
@each("loss", EVERY_LOSS)
def test_sorted_rows(solver, loss):
    X, y = make_table(3000)
    order = np.argsort(y)
    from_sorted = fitted(X[order], y[order], solver, loss).predict(X)
    assert_same_predictions(from_sorted, fitted(X, y, solver, loss).predict(X), solver, loss)


@each("solver", SOLVERS)
@each("kind", SPARSE_OR_NOT)
@each("codes", [(1, 0), (1, 2), (-1, 1), (0, -3)])
def test_the_coding_of_two_values_does_not_matter(solver, kind, codes):
    X, y = make_table(p=3)
    rare = np.arange(len(y)) % 9 == 0
    y, weights = y + 10 * rare, make_weights(len(y))
    plain, recoded = np.c_[X, rare], np.c_[X, np.take(codes, rare.astype(int))]
    expected = fitted(plain, y, "auto", weights=weights, l1=0.2, l2=0.1).predict(plain)
    model = fitted(kind(recoded), y, solver, weights=weights, l1=0.2, l2=0.1)
    assert_same_predictions(model.predict(recoded), expected, solver)


@each("seed", [6, 57])
def test_huber_delta_does_not_depend_on_the_start(seed):
    """With nearly as many columns as rows, the rule for δ has several fixed points."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 36))
    y = X[:, 0] + rng.standard_t(2, 60)
    cold = LinearRegression("huber", l2=1e-3).fit(X, y)
    warm = LinearRegression("huber", l2=0.01, warm_start=True).fit(X, y)
    assert warm.set_params(l2=1e-3).fit(X, y).delta_ == pytest.approx(cold.delta_, rel=1e-6)
    given = LinearRegression("huber", l2=1e-3).fit(X, y, coef_init=rng.normal(size=36))
    assert given.delta_ == pytest.approx(cold.delta_, rel=1e-6)
