"""The oracle itself, against finite differences, scikit-learn and published steps."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet
from sklearn.metrics import log_loss
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from gdcore import reference
from support import each, make_table, make_weights


@each("loss", [reference.mse(), reference.mae(), reference.huber(0.7), reference.quantile(0.8)])
def test_derivatives_match_finite_differences(loss):
    prediction, y = np.random.default_rng(0).normal(size=(2, 100))
    slope = (loss.value(prediction + 1e-6, y) - loss.value(prediction - 1e-6, y)) / 2e-6
    assert_allclose(loss.derivative(prediction, y), slope, atol=1e-7)


@each("classes", [2, 4])
def test_log_loss_matches_scikit_learn_and_finite_differences(classes):
    rng = np.random.default_rng(0)
    loss = reference.logistic() if classes == 2 else reference.softmax(classes)
    scores, nudge = rng.normal(size=(2, 100, *loss.outputs))
    y = rng.integers(0, classes, 100)
    odds = np.exp(np.c_[np.zeros(100), scores][:, -classes:])
    assert_allclose(loss.value(scores, y).mean(), log_loss(y, odds / odds.sum(axis=1)[:, None]))
    change = loss.value(scores + 1e-6 * nudge, y) - loss.value(scores - 1e-6 * nudge, y)
    assert_allclose((loss.derivative(scores, y) * nudge).sum(), change.sum() / 2e-6, rtol=1e-7)


def test_standard_and_minmax_scaling_match_scikit_learn():
    X, _ = make_table()
    weights = make_weights(len(X))
    center, spread = reference.scaling(X, "standard", weights)
    assert_allclose((X - center) / spread, StandardScaler().fit(X, None, weights).transform(X))
    center, spread = reference.scaling(X, "minmax")
    assert_allclose((X - center) / spread, MinMaxScaler().fit_transform(X), atol=1e-15)


def test_auto_scaling_leaves_a_rare_indicator_near_unit_size():
    X = (np.arange(10_000) < 10)[:, None].astype(float)
    assert_allclose(reference.scaling(X, "auto")[1], np.sqrt(0.999))


def test_batch_descent_reaches_scikit_learns_elastic_net():
    X, y = make_table()
    fit = reference.batch(X, y, reference.mse(), learning_rate=0.05, epochs=5000, l1=0.1, l2=0.05)
    expected = ElasticNet(alpha=0.1, l1_ratio=0.5, tol=1e-14).fit(X, y)
    assert_allclose(fit.coef, expected.coef_, atol=1e-9)
    assert_allclose(fit.intercept, expected.intercept_)
