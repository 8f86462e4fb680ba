"""partial_fit against the full fit."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse
from sklearn.base import clone

import gdcore
from gdcore import DivergenceError, LinearRegression, LogisticRegression
from support import (
    LOOPS,
    LOSSES,
    MAIN_KINDS,
    PENALTIES,
    each,
    log_loss_objective,
    make_classes,
    make_table,
    make_weights,
    objective,
    public_file,
    real_table,
    streamed,
)


@each("kind", MAIN_KINDS)
@each("penalty", PENALTIES)
@each("size", [1, 7, 100])
@each("settings", [{}, {"scale": "minmax", "fit_intercept": False}])
def test_least_squares_is_exact_in_any_order(kind, penalty, size, settings):
    X, y = make_table()
    X, y, weights = X[y.argsort()], np.sort(y), np.r_[1, make_weights(149)]
    model = streamed(LinearRegression(**penalty, **settings), X, y, size, weights, kind)
    full = clone(model).fit(X, y, weights)
    assert_allclose([*model.coef_, model.intercept_], [*full.coef_, full.intercept_], rtol=1e-9)
    assert model.converged_


@each("kind", [np.asarray, sparse.csr_array, pd.DataFrame])
@each("size", [1, 90, 400])
@each("penalty", [{}, {"l1": 0.02, "l2": 0.01}])
def test_wide_least_squares_is_exact_whenever_it_is_read(kind, size, penalty):
    X, y = make_table(1300, 140)
    weights = np.r_[1, make_weights(1299)]
    model = LinearRegression(**penalty)
    for first, last in [(0, 400), (400, 1300)]:
        streamed(model, X[first:last], y[first:last], size, weights[first:last], kind)
        full = clone(model).fit(X[:last], y[:last], weights[:last])
        assert_allclose(model.predict(X), full.predict(X), atol=1e-7)
    assert model.converged_
    assert_allclose(model.history_["loss"][1:], full.history_["loss"][-1:])


def test_a_solve_that_was_put_off_is_never_lost(tmp_path):
    X, y = make_table(400, 140)
    full = LinearRegression().fit(X, y)

    def unread():
        buffer = np.empty((50, 140))  # a reader may use one array for every chunk
        return streamed(LinearRegression(), X, y, 50, None, lambda X: np.add(X, 0, out=buffer))

    unread().save(tmp_path / "model.json")
    refused = unread()
    with pytest.raises(ValueError, match="Column 0 of X contains NaN"):
        refused.partial_fit(np.nan * X[:1], y[:1])
    for model in [
        gdcore.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(unread())),
        unread().set_params(l2=5),
        refused,
    ]:
        assert_allclose(model.coef_, full.coef_, rtol=1e-7)
    assert X[-1].tobytes() not in pickle.dumps(unread())
    shared = unread()
    with ThreadPoolExecutor(8) as pool:
        assert_allclose(list(pool.map(shared.predict, [X] * 8)), [full.predict(X)] * 8, atol=1e-7)
    changed = unread().set_params(learning_rate=1e-9).partial_fit(X[:1], y[:1])
    assert_allclose(changed.coef_, full.coef_, atol=1e-5)
    assert not hasattr(LinearRegression(), "coef_")


@each("size", [3, 41])
def test_hard_least_squares(size):
    filip = np.loadtxt(public_file("nist/Filip.dat"), skiprows=60)
    X, y = make_table()
    stamps = 1.7e12 + 1000 * np.arange(150)[:, None]
    for table in [
        real_table("longley"),
        (filip[:, 1:] ** np.arange(1, 11), filip[:, 0]),
        (np.c_[X, X[:, :2], np.ones(150)], y),
        (np.c_[X, stamps, stamps / 1000], y),
    ]:
        model = streamed(LinearRegression(), *table, size)
        assert_allclose(model.coef_, clone(model).fit(*table).coef_, rtol=1e-6)


@each("loss", LOSSES | {"auto delta": {"loss": "huber"}})
@each("solver", ["auto", *LOOPS])
@each("kind", [np.asarray, sparse.csr_array])
@each("penalty", [{}, {"l1": 0.02, "l2": 0.01}])
def test_one_pass_comes_close(loss, solver, kind, penalty):
    X, y = make_table(20_000)
    X *= np.logspace(-4, 4, 11)
    model = streamed(LinearRegression(solver=solver, **loss, **penalty), X, 1e3 * y, 50, None, kind)
    full = clone(model).set_params(solver="auto").fit(X, 1e3 * y)
    if "delta_" in vars(full):
        assert model.delta_ == pytest.approx(full.delta_, rel=0.1)
        model.delta_ = full.delta_
    assert objective(model, X, 1e3 * y) < (1.004 if solver == "auto" else 1.03) * objective(
        full, X, 1e3 * y
    )


@each("classes", [2, 4])
@each("settings", [{}, {"class_weight": "balanced"}, {"l1": 0.01}, {"solver": "sgd"}])
@each("size", [3, 500])
def test_classes(classes, settings, size):
    X, y = make_classes(6000, classes=classes)
    names = np.array(list("dcba"))[:classes]
    model = streamed(LogisticRegression(**settings), X, names[y], size, classes=names)
    full = clone(model).set_params(solver="auto").fit(X, names[y])
    weights = 1 / np.bincount(y)[y] if "class_weight" in settings else None
    own, best = (log_loss_objective(fitted, X, names[y], weights) for fitted in (model, full))
    assert own < (1.03 if "solver" in settings else 1.006) * best
    assert model.l2_ == pytest.approx(full.l2_)


@each("solver", LOOPS)
@each("schedule", ["constant", "invscaling"])
def test_each_call_is_a_textbook_epoch(solver, schedule):
    X, y = make_table()
    model = LinearRegression(
        solver=solver,
        learning_rate=0.01,
        schedule=schedule,
        momentum=0.5 * (solver == "batch"),
        l1=0.1,
        max_epochs=4,
        tol=None,
    )
    full = clone(model).fit(X, y)
    streamed(model, np.tile(X, (4, 1)), np.tile(y, 4), 150)
    if solver == "batch":
        assert_allclose(model.history_["loss"], full.history_["loss"])
        assert_allclose(model.coef_, full.coef_)
    model = clone(model).set_params(shuffle=False)
    assert_allclose(
        streamed(model, np.tile(X, (4, 1)), np.tile(y, 4), 150).coef_, clone(model).fit(X, y).coef_
    )
    assert model.n_iter_ == 4


def test_chunks_are_one_epoch_of_sgd():
    model = LinearRegression(
        solver="sgd", learning_rate=0.003, scale=None, shuffle=False, max_epochs=1, tol=None
    )
    assert_allclose(streamed(model, *make_table(), 7).coef_, clone(model).fit(*make_table()).coef_)


def test_single_rows_at_a_kink():
    X, y = make_table(1500)
    model = streamed(LinearRegression("mae"), X, y, 1)
    assert objective(model, X, y) < 1.02 * objective(clone(model).fit(X, y), X, y)


@each("loss", [LOSSES["quantile"], {"loss": "huber"}])
def test_a_target_that_starts_with_zeros_and_has_many(loss):
    X, y = make_table(8000)
    y = np.maximum(y - np.quantile(y, 0.6 if "quantile" in loss else 0.2), 0)
    y[:25] = 0
    model = streamed(LinearRegression(**loss), X, y, 25)
    full = clone(model).fit(X, y)
    model.delta_ = getattr(full, "delta_", None)
    assert objective(model, X, y) < 1.03 * objective(full, X, y)


def test_weights_count_across_chunks():
    X, y = np.zeros((2000, 1)), np.arange(2000) % 2
    for settings in ({"loss": "huber", "delta": 5}, {"solver": "sgd"}, {"learning_rate": 0.005}):
        model = streamed(LinearRegression(**settings), X, y, 1, 1 + 8 * y)
        assert model.intercept_ == pytest.approx(0.9, abs=0.02)


def hashed(n):
    rng = np.random.default_rng(0)
    words = rng.integers(0, 3000, (n, 12))
    X = sparse.csr_array(
        (np.ones(words.size), (np.arange(n).repeat(12), 347 * words.ravel())), (n, 2**20)
    )
    return X, rng.normal(size=3000)[words].sum(axis=1) + rng.logistic(size=n) > 0


def test_hashed_text():
    X, y = hashed(14_000)
    model = streamed(LogisticRegression(), X[:12_000], y[:12_000], 100)
    assert (
        model.score(X[12_000:], y[12_000:])
        > clone(model).fit(X[:12_000], y[:12_000]).score(X[12_000:], y[12_000:]) - 0.03
    )
    X.data[0] = np.nan
    with pytest.raises(ValueError, match=f"Column {X.indices[0]} of X contains NaN"):
        model.partial_fit(X[:1], y[:1])


@each(
    "model",
    [
        LinearRegression(l1=0.1),
        LinearRegression("huber"),
        LinearRegression("mae", solver="minibatch"),
        LinearRegression(solver="batch", learning_rate=0.1, momentum=0.5, schedule="adaptive"),
        LogisticRegression(class_weight="balanced"),
    ],
)
@each("saved_at", [200, 1200])
def test_a_stream_survives_saving(model, saved_at, tmp_path):
    X, y = make_classes(1500)
    expected, model = streamed(clone(model), X, y, 20), clone(model)
    streamed(model, X[:100], y[:100], 20)
    model = streamed(pickle.loads(pickle.dumps(model)), X[100:saved_at], y[100:saved_at], 20)
    model.save(tmp_path / "model.json")
    model = streamed(gdcore.load(tmp_path / "model.json"), X[saved_at:], y[saved_at:], 20)
    assert_equal(vars(model), vars(expected))


@each("model", [LinearRegression(l2=0.1), LinearRegression(solver="sgd"), LogisticRegression()])
def test_a_stream_goes_on_from_a_fit(model):
    X, y = make_classes(6000)
    full = clone(model).fit(X, y)
    model = clone(model).fit(X[:3000], y[:3000])
    before = model.coef_
    assert_allclose(model.partial_fit(X[3000:3001], y[3000:3001]).coef_, before, atol=0.01)
    streamed(model, X[3001:], y[3001:], 100)
    # SGD has noise of its own.
    assert np.linalg.norm(model.coef_ - full.coef_) < (
        0.7 if model.solver == "auto" else 1.2
    ) * np.linalg.norm(before - full.coef_)
    assert (model.fit(X, y).coef_ == full.coef_).all()


def test_a_rate_that_is_too_large():
    with pytest.raises(DivergenceError):
        streamed(LinearRegression(learning_rate=2.0), *make_table(2000), 32)


def test_a_bad_chunk_changes_nothing():
    X, y = make_classes()
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match="classes= in the first call"):
        LogisticRegression().partial_fit(frame[:3], [1, 1, 1])
    model = LogisticRegression().partial_fit(frame, y)
    before = pickle.dumps(model)
    for arguments, message in [
        ((frame.assign(x2=np.nan), y), "'x2' of X contains NaN"),
        ((frame.drop(columns="x1"), y), "missing: 'x1'"),
        ((frame, y + 1), "classes= in the first call"),
        ((frame, y, [0, 1, 2]), "not the same as before"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before


@each("model", [LinearRegression("huber"), LinearRegression("mae"), LogisticRegression()])
@each("flaw", ["a sentinel", "columns that all but cancel"])
def test_extreme_rows_are_fitted_whenever_they_come(model, flaw):
    X, y = make_table(4000)
    if flaw == "a sentinel":
        X[2500, :2] = 999_999_999
    else:
        X = np.c_[X, X[:, :3].sum(axis=1) + 1e-4 * np.random.default_rng(0).normal(size=4000)]
        X[[1500, 2500, 3500], -1] += 20
    measure = objective
    if isinstance(model, LogisticRegression):
        y, measure = y > np.median(y), log_loss_objective
    for labels in (y, ~y if y.dtype == bool else -y):
        full, stream = clone(model).fit(X, labels), streamed(clone(model), X, labels, 400)
        stream.delta_ = getattr(full, "delta_", None)
        assert measure(stream, X, labels) < 1.05 * measure(full, X, labels)
