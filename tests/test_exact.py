"""solver="auto" reaches the optimum for every loss, penalty, matrix kind and shape."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge

from gdcore import LinearRegression, reference
from support import (
    KINDS,
    LOSSES,
    MAIN_KINDS,
    PENALTIES,
    each,
    make_table,
    make_weights,
    objective,
    optimum,
    public_file,
    real_table,
    relative_gap,
)


def parameters(model):
    return [model.intercept_, *model.coef_]


@pytest.mark.parametrize(
    ("table", "settings", "published", "tolerance"),
    [
        ("advertising", {}, [2.938889, 0.045765, 0.188530, -0.001037], 5e-7),
        ("engel", {"loss": "mae"}, [81.48225, 0.56018], 5e-6),
        ("engel", {"loss": "quantile", "quantile": 0.75}, [62.396586, 0.644014], 5e-7),
        ("stackloss", {"loss": "mae"}, [-39.68985507, 0.83188406, 0.57391304, -0.06086957], 5e-9),
        ("stackloss", {"loss": "huber"}, [-41.02653, 0.82937, 0.92611, -0.12785], 1e-4),
    ],
)
def test_published_values(table, settings, published, tolerance):
    model = LinearRegression(**settings).fit(*real_table(table))
    assert_allclose(parameters(model), published, rtol=0, atol=tolerance)


def test_prostate():
    X, y = real_table("prostate")
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    train = np.loadtxt(public_file("prostate.csv"), str, delimiter=",")[1:, -1] == "T"
    model = LinearRegression().fit(X[train], y[train])
    published = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert_allclose(parameters(model), published, atol=5e-4)
    assert_allclose(np.mean((model.predict(X[~train]) - y[~train]) ** 2), 0.521, atol=5e-4)


def nist_problem(name):
    path = public_file(f"nist/{name}.dat")
    certified = [float(value) for value in re.findall(r"^ +B\d+ +(\S+)", path.read_text(), re.M)]
    values = np.loadtxt(path, skiprows=60)
    X = values[:, 1:]
    if X.shape[1] == 1 and len(certified) > 1:
        X = np.float_power(X, np.arange(1, len(certified)))  # ** is inexact in older NumPy
    return X, values[:, 0], certified


@each(
    "name",
    [
        "Filip",
        "Longley",
        "NoInt1",
        "NoInt2",
        "Norris",
        "Pontius",
        *(f"Wampler{k}" for k in range(1, 6)),
    ],
)
@each("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@each("copies", [1, 500])
def test_nist_certified_values(name, kind, copies):
    X, y, certified = nist_problem(name)
    model = LinearRegression(fit_intercept=not name.startswith("NoInt"))
    model.fit(kind(np.tile(X, (copies, 1))), np.tile(y, copies))
    assert_allclose(
        parameters(model)[-len(certified) :], certified, rtol=1e-7 if name == "Filip" else 1e-9
    )


@each("loss", ["mae", "huber"])
def test_other_losses_on_a_nearly_singular_polynomial(loss):
    X, y, _ = nist_problem("Filip")
    orthogonal = np.polynomial.legendre.legvander((X[:, 0] + 6) / 3, 10)[:, 1:]
    model = LinearRegression(loss).fit(X, y)
    assert_allclose(objective(model, X, y), optimum(model, orthogonal, y), rtol=1e-6)


@each("loss", LOSSES)
@each("penalty", PENALTIES)
@each("fit_intercept", [True, False])
@each("scale", [None, "auto", "minmax"])
def test_small_problems_reach_machine_precision(loss, penalty, fit_intercept, scale):
    X, y = make_table(60)
    weights = make_weights(len(y))
    models = [
        LinearRegression(**loss, **penalty, fit_intercept=fit_intercept, scale=scale).fit(
            kind(X), y, weights
        )
        for kind in KINDS.values()
    ]
    assert all(model.converged_ for model in models)
    assert_allclose(
        [objective(model, X, y, weights) for model in models],
        optimum(models[0], X, y, weights),
        rtol=1e-9,
    )


@each("loss", LOSSES)
@each("penalty", {name: PENALTIES[name] for name in ("none", "l1")})
@each("ties", [False, True])
def test_tall_problems(loss, penalty, ties):
    X, y = make_table(12_000, 6)
    X[:, 5] = np.arange(len(y)) < 5
    X, y = (X.round(), y.round()) if ties else (X, y)
    y[:5] += 300
    weights = make_weights(len(y)) + (np.arange(len(y)) < 5)
    models = [
        LinearRegression(**loss, **penalty).fit(kind(X), y, weights) for kind in MAIN_KINDS.values()
    ]
    assert_allclose(
        [objective(model, X, y, weights) for model in models],
        optimum(models[0], X, y, weights),
        rtol=1e-6,
    )


@each("loss", LOSSES)
@each("penalty", {name: PENALTIES[name] for name in ("l1", "l2", "both")})
def test_wide_problems(loss, penalty):
    X, y = make_table(40, 150 if "l2" in penalty else 900)
    models = [LinearRegression(**loss, **penalty).fit(kind(X), y) for kind in MAIN_KINDS.values()]
    assert_allclose(
        [objective(model, X, y) for model in models], optimum(models[0], X, y), rtol=1e-6
    )


@each("loss", {name: LOSSES[name] for name in ("mae", "quantile")})
@each("l2", [1e-3, 1])
def test_tall_kinks_with_l2_agree_with_their_rows_as_weights(loss, l2):
    X, y = make_table(50, 4)
    model = LinearRegression(**loss, l2=l2).fit(np.tile(X, (400, 1)), np.tile(y, 400))
    assert abs(relative_gap(model, X, y)) < 1e-6


@each("shape", [(5000, 60), (100, 3000)])
@each("l1_ratio", [1, 0.5])
@each("alpha", [0.02, 0.3])
@each("kind", MAIN_KINDS)
def test_lasso_and_elastic_net_select_the_exact_columns(shape, l1_ratio, alpha, kind):
    X, y = make_table(*shape)
    expected = ElasticNet(alpha=alpha, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**6).fit(X, y)
    model = LinearRegression(l1=2 * alpha * l1_ratio, l2=alpha * (1 - l1_ratio), scale=None).fit(
        kind(X), y
    )
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)


@each("shape", [(3000, 130), (60, 2000)])
@each("kind", KINDS)
def test_ridge_matches_scikit_learn(shape, kind):
    X, y = make_table(*shape)
    weights = make_weights(len(y))
    expected = Ridge(alpha=0.1 * weights.sum(), solver="svd").fit(X, y, weights)
    model = LinearRegression(l2=0.1, scale=None, tol=1e-12).fit(kind(X), y, weights)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)


@each("loss", list(LOSSES))
@each("seed", range(3))
def test_batch_descent_finds_the_same_zeros(loss, seed):
    X, y = make_table(500, 30, seed)
    exact, batch = (
        LinearRegression(loss, l1=0.02, solver=solver).fit(X, y) for solver in ("auto", "batch")
    )
    assert_array_equal(batch.coef_ == 0, exact.coef_ == 0)


def test_mae_with_l1_has_exact_zeros():
    X, y = make_table(20_000, 12)
    model = LinearRegression("mae", l1=0.02).fit(X, y)
    assert_array_equal(model.coef_[2::3], 0)
    assert abs(relative_gap(model, X, y)) < 1e-6


@each("loss", list(LOSSES))
@each("penalty", [{}, {"l1": 1e-3}, {"l2": 1e-2}])
def test_a_million_sparse_columns(loss, penalty):
    rng = np.random.default_rng(0)
    n, p, per_row = 300, 1_000_000, 20
    columns = (p ** rng.random(n * per_row)).astype(int) - 1
    X = sparse.csr_array((rng.random(n * per_row), (np.arange(n).repeat(per_row), columns)), (n, p))
    y = X[:, :20] @ rng.normal(size=20) + 0.3 * rng.normal(size=n)
    model = LinearRegression(loss, delta=0.2, scale=None, **penalty).fit(X, y)
    assert model.converged_
    assert not np.delete(model.coef_, columns).any()
    if not penalty:
        assert_allclose(model.predict(X), y, atol=1e-6)
    elif loss in ("mse", "huber"):
        loss_function = reference.mse() if loss == "mse" else reference.huber(0.2)
        slope = loss_function.derivative(model.predict(X), y) @ X / n + 2 * model.l2 * model.coef_
        violation = np.where(
            model.coef_ == 0, abs(slope) - model.l1, abs(slope + model.l1 * np.sign(model.coef_))
        )
        assert violation.max() < 1e-4


@each("n", [50, 40_000])
def test_automatic_delta_is_the_fixed_point(n):
    X, y = make_table(n)
    model = LinearRegression("huber").fit(X, y)
    assert_allclose(model.delta_, 1.345 * np.median(abs(model.predict(X) - y)) / 0.6745, rtol=2e-4)
    assert abs(relative_gap(model, X, y)) < 1e-6


@each("n", [100, 30_000])
@each("delta", [1e-6, 1e-2, 1e4])
def test_huber_with_any_delta(n, delta):
    X, y = make_table(n, 5)
    model = LinearRegression("huber", delta=delta).fit(X, y)
    rivals = [
        LinearRegression(loss).fit(X, y).set_params(loss="huber", delta=delta)
        for loss in ("mae", "mse")
    ]
    assert objective(model, X, y) <= min(objective(rival, X, y) for rival in rivals) * (1 + 1e-6)


@each("n", [2000, 300_000])
def test_redundant_columns_at_scale(n):
    rng = np.random.default_rng(0)
    stamps = 1.7e12 + rng.integers(0, 20_000, n)
    needed = np.c_[stamps, rng.normal(size=(n, 14)), np.eye(4)[rng.integers(0, 4, n)][:, :3]]
    X = np.c_[stamps / 1000, needed, 1 - needed[:, -3:].sum(axis=1), needed[:, 1]]
    y = (needed - needed[0]) @ np.r_[1e-3, rng.normal(size=17)] + rng.normal(size=n)
    model = LinearRegression().fit(X, y)
    assert_allclose(model.predict(X), LinearRegression().fit(needed, y).predict(needed), atol=1e-5)
    assert_allclose(model.coef_[[0, -1]], [1000 * model.coef_[1], model.coef_[2]], rtol=1e-6)


@each("level", [0.001, 0.25, 0.5, 0.9])
@each("values", ["distinct", "few", "mostly zero"])
@each("weighting", ["none", "uneven", "one heavy row"])
def test_the_starting_quantile_of_many_rows(level, values, weighting):
    rng = np.random.default_rng(0)
    y = rng.normal(size=40_000)
    y = {"distinct": y, "few": y.round(), "mostly zero": y * (abs(y) > 2)}[values]
    weights = {
        "none": np.ones(40_000),
        "uneven": rng.random(40_000) ** 8,
        "one heavy row": np.r_[1e4, np.ones(39_999)],
    }[weighting]
    # With no column that varies, descent has nothing to add to its start.
    model = LinearRegression("quantile", quantile=level, solver="batch", max_epochs=1, tol=None)
    start = model.fit(np.zeros((40_000, 1)), y, weights).history_["loss"][0]
    best = y[y.argsort()][np.searchsorted(weights[y.argsort()].cumsum(), level * weights.sum())]
    assert start == pytest.approx(
        np.average(reference.quantile(level).value(best, y), weights=weights), rel=1e-12
    )
