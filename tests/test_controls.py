"""Parameters, history, warm starts and early stopping."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from gdcore import LinearRegression
from support import KINDS, LOOPS, LOSSES, SOLVERS, each, make_table, objective


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "hinge"),
        ("delta", 0),
        ("quantile", 1),
        ("l1", -1),
        ("l2", np.nan),
        ("l2", "auto"),
        ("scale", True),
        ("fit_intercept", "no"),
        ("solver", "adam"),
        ("batch_size", 0),
        ("batch_size", 2.5),
        ("learning_rate", 0),
        ("learning_rate", "optimal"),
        ("schedule", "cosine"),
        ("momentum", 1),
        ("max_epochs", 0),
        ("tol", -1),
        ("shuffle", None),
        ("early_stopping", 1.5),
        ("n_iter_no_change", 0),
        ("history", "step"),
        ("warm_start", "yes"),
        ("random_state", -1),
        ("n_threads", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*; got {value!r}"):
        LinearRegression(**{name: value}).fit(*make_table())


@pytest.mark.parametrize(
    "setting",
    [
        {"learning_rate": 0.01},
        {"schedule": "invscaling"},
        {"momentum": 0.5},
        {"early_stopping": True},
        {"history": "update"},
        {"batch_size": 8},
    ],
    ids=str,
)
def test_loop_settings_make_auto_mean_minibatch(setting):
    auto, minibatch = (
        LinearRegression(solver=solver, max_epochs=4, tol=None, **setting).fit(*make_table())
        for solver in ("auto", "minibatch")
    )
    assert_array_equal(auto.coef_, minibatch.coef_)


@each("solver", SOLVERS)
@each("loss", list(LOSSES))
@each("epochs", [1, 7, 150])
def test_no_tolerance_runs_exactly_max_epochs(solver, loss, epochs):
    model = LinearRegression(loss, solver=solver, max_epochs=epochs, tol=None).fit(*make_table())
    assert model.n_iter_ == len(model.history_["loss"]) == epochs


@each("solver", LOOPS)
def test_running_out_of_epochs_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_epochs"):
        model = LinearRegression(solver=solver, max_epochs=2).fit(*make_table())
    assert not model.converged_


@each("solver", SOLVERS)
@each("loss", list(LOSSES))
def test_history_ends_near_the_models_loss(solver, loss):
    X, y = make_table()
    model = LinearRegression(loss, solver=solver).fit(X, y)
    assert_allclose(model.history_["loss"][-1], objective(model, X, y), rtol=0.02)


@pytest.mark.parametrize(("solver", "steps"), [("sgd", 150), ("minibatch", 5), ("batch", 1)])
def test_history_per_update(solver, steps):
    model = LinearRegression(solver=solver, history="update", max_epochs=3, tol=None)
    assert len(model.fit(*make_table()).history_["loss"]) == 3 * steps


@each("solver", LOOPS)
def test_a_warm_start_continues_the_steps(solver):
    X, y = make_table()
    settings = {"solver": solver, "learning_rate": 0.01, "shuffle": False, "tol": None, "l1": 0.1}
    resumed = LinearRegression(max_epochs=2, warm_start=True, **settings).fit(X, y).fit(X, y)
    assert_allclose(resumed.coef_, LinearRegression(max_epochs=4, **settings).fit(X, y).coef_)


@each("solver", LOOPS)
def test_single_warm_epochs_converge_at_the_automatic_rate(solver):
    X, y = make_table()
    model = LinearRegression(solver=solver, max_epochs=1, tol=None, warm_start=True)
    for _ in range(400):
        model.fit(X, y)
    assert objective(model, X, y) < 1.001 * objective(LinearRegression().fit(X, y), X, y)


def test_the_seed_decides_the_order():
    first, again, other = (
        LinearRegression(solver="sgd", random_state=seed).fit(*make_table()).coef_
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@each("solver", LOOPS)
@each("rate", ["auto", 0.01])
def test_early_stopping_restores_the_best_weights(solver, rate):
    X, y = make_table(160, 55)
    y = X[:, 0] + 3 * np.random.default_rng(1).normal(size=160)
    model = LinearRegression(solver=solver, learning_rate=rate, early_stopping=True)
    model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    watched = model.history_["val_loss"]
    assert model.converged_
    assert watched.argmin() == len(watched) - 1 - model.n_iter_no_change
    assert_allclose(np.mean((model.predict(X[60:]) - y[60:]) ** 2), watched.min())


@each("kind", KINDS)
def test_held_out_rows_play_no_part_in_training(kind):
    # Each row has a column of its own, which the model can use only if it trains on that row.
    y = np.random.default_rng(0).normal(size=50)
    model = LinearRegression(early_stopping=0.3).fit(kind(np.eye(50)), y)
    assert (model.coef_ == 0).sum() == 15


def test_validation_rows_alone_only_record():
    X, y = make_table()
    model = LinearRegression().fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    assert_array_equal(model.coef_, LinearRegression().fit(X[:100], y[:100]).coef_)
    assert_allclose(model.history_["val_loss"][-1], objective(model, X[100:], y[100:]))


def test_verbose_shows_a_progress_bar(capsys):
    LinearRegression(solver="sgd", max_epochs=7, tol=None, verbose=True).fit(*make_table())
    assert "7/7" in capsys.readouterr().err
    LinearRegression(solver="sgd").fit(*make_table())
    assert capsys.readouterr() == ("", "")
