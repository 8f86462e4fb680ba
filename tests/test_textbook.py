"""A numeric learning rate gives exactly the steps of the NumPy reference."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gdcore import DivergenceError, LinearRegression, reference
from support import (
    KINDS,
    LOOPS,
    LOSSES,
    MAIN_KINDS,
    PENALTIES,
    each,
    make_table,
    make_weights,
    real_table,
    reference_loss,
    relative_gap,
)


def assert_follows_reference(X, y, kind, solver, weights=None, **settings):
    settings = {"learning_rate": 0.01, "max_epochs": 3, "scale": None} | settings
    model = LinearRegression(solver=solver, shuffle=False, tol=None, history="update", **settings)
    model.fit(kind(X), y, weights)
    shared = {k: v for k, v in settings.items() if k not in ("loss", "delta", "quantile")}
    shared["epochs"] = shared.pop("max_epochs")
    expected = getattr(reference, solver)(
        X, y, reference_loss(model), sample_weight=weights, **shared
    )
    assert_allclose(model.coef_, expected.coef, rtol=1e-9, atol=1e-11)
    assert_allclose(model.intercept_, expected.intercept, rtol=1e-9, atol=1e-11)
    assert_allclose(model.history_["loss"], expected.losses, rtol=1e-9, atol=1e-11)
    assert not (model.l1 and model.coef_[expected.coef == 0].any())


@each("solver", LOOPS)
@each("loss", LOSSES)
@each("penalty", PENALTIES)
@each("kind", KINDS)
def test_every_combination(solver, loss, penalty, kind):
    assert_follows_reference(*make_table(), kind, solver, **loss, **penalty)


@each("solver", LOOPS)
@each("scale", ["auto", "standard", "minmax"])
@each("penalty", PENALTIES)
@each("fit_intercept", [True, False])
@each("kind", MAIN_KINDS)
def test_scaling_and_weights(solver, scale, penalty, fit_intercept, kind):
    X, y = make_table()
    X[:, 0] = np.float32(X[:, 0] + 100 * fit_intercept)
    X[:, 4] = 3
    settings = {"scale": scale, "fit_intercept": fit_intercept, **penalty}
    assert_follows_reference(X, y, kind, solver, make_weights(len(y)), **settings)


@each("solver", LOOPS)
@each("kind", MAIN_KINDS)
@each("settings", [{"momentum": 0.6}, {"schedule": "invscaling"}, {"schedule": "adaptive"}])
def test_momentum_and_schedules(solver, kind, settings):
    rate = {"sgd": 0.02, "minibatch": 0.3, "batch": 1.0}[solver]
    settings |= {"loss": "mae", "l1": 0.01, "l2": 0.01, "max_epochs": 15, "learning_rate": rate}
    assert_follows_reference(*make_table(), kind, solver, **settings)


@each("solver", LOOPS)
@each("kind", MAIN_KINDS)
@each("shape", [(700, 1), (33, 8), (520, 37), (70, 300), (9000, 40)])
def test_shapes_across_vector_block_and_chunk_edges(solver, kind, shape):
    X, y = make_table(*shape)
    assert_follows_reference(X, y, kind, solver, learning_rate=1e-3, max_epochs=1, scale="auto")


@each("l2", [20, 49.9, 50, 60])
def test_lazy_sparse_steps_survive_extreme_shrinking(l2):
    assert_follows_reference(*make_table(), sparse.csr_array, "sgd", loss="mae", l1=0.1, l2=l2)


@each("solver", LOOPS)
def test_one_step_by_hand(solver):
    def after(epochs):
        model = LinearRegression(
            solver=solver, learning_rate=0.01, scale=None, max_epochs=epochs, tol=None
        )
        return model.fit([[6.7]], [9.1], coef_init=[-0.34], intercept_init=0.04)

    assert_allclose([after(1).coef_[0], after(1).intercept_], [1.179292, 0.26676])
    assert_allclose(after(2).history_["loss"], [128.550244, 0.868593], atol=5e-7)


@pytest.mark.parametrize(
    ("solver", "expected"),
    [
        ("sgd", [0.0113412772, 0.0489107916, 0.2271782940, 0.0213911741]),
        ("minibatch", [0.0013449977, 0.0724214965, 0.0510913544, 0.0399462835]),
        ("batch", [0.0005611265, 0.0780292157, 0.0167898008, 0.0185318168]),
    ],
)
def test_advertising_table(solver, expected):
    model = LinearRegression(
        solver=solver, learning_rate=1e-5, max_epochs=5, scale=None, shuffle=False, tol=None
    ).fit(*real_table("advertising"))
    assert_allclose([model.intercept_, *model.coef_], expected, rtol=0, atol=1e-10)


@each("n", [2, 3, 64, 65, 257, 5000])
def test_a_shuffled_epoch_visits_each_row_once(n):
    # Row i alone moves coefficient i, and each visit halves its distance to y.
    X, y = sparse.eye_array(n, format="csr"), np.arange(1.0, n + 1)
    model = LinearRegression(
        solver="sgd", learning_rate=0.25, max_epochs=2, tol=None, scale=None, fit_intercept=False
    )
    assert_allclose(model.fit(X, y).coef_, 0.75 * y)


def test_shuffled_orders_look_random_and_differ_between_epochs():
    n = 4000
    model = LinearRegression(
        "mae", solver="sgd", learning_rate=1e-12, max_epochs=2, tol=None, history="update"
    )
    first, second = model.fit(np.zeros((n, 1)), np.arange(n)).history_["loss"].reshape(2, n)
    for a, b in [(first, second), (first, np.arange(n)), (first[1:], first[:-1])]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.06


@each("solver", LOOPS)
@each("kind", [np.asarray, sparse.csr_array])
@each("limits", [{}, {"max_epochs": 1, "tol": None}, {"max_epochs": 3, "tol": None}])
def test_divergence_names_a_rate_that_works(solver, kind, limits):
    X, y = make_table()
    model = LinearRegression(solver=solver, learning_rate=10, **limits)
    with pytest.raises(DivergenceError) as caught:
        model.fit(kind(X), y)
    assert not hasattr(model, "coef_")
    rate = float(re.search(r"learning_rate=(\S+)", str(caught.value))[1])
    assert rate == caught.value.stable_rate
    model.set_params(learning_rate=rate, max_epochs=300, tol=None).fit(kind(X), y)
    assert relative_gap(model, X, y) < 0.5


def test_slow_divergence_is_caught_long_before_overflow():
    X, y = make_table(p=1)
    with pytest.raises(DivergenceError):
        LinearRegression(solver="batch", learning_rate=1.02, max_epochs=60, tol=None).fit(X, y)


@each("settings", [{}, {"momentum": 0.8, "l1": 0.1}])
def test_batch_descent_stops_at_the_tolerance(settings):
    X, y = make_table()
    model = LinearRegression(solver="batch", learning_rate=0.1, **settings).fit(X, y)
    assert model.converged_
    assert relative_gap(model, X, y) <= 1e-6


@each("solver", LOOPS)
def test_a_tiny_rate_is_not_mistaken_for_convergence(solver):
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        model = LinearRegression(solver=solver, learning_rate=1e-12).fit(*make_table())
    assert not model.converged_
