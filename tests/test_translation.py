"""The formulas in docs/from-scikit-learn.md."""

import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

from gdcore import LinearRegression, LogisticRegression
from support import each, make_classes, make_table, their_logistic

N = 150
TIGHT = {"tol": 1e-13, "max_iter": 100_000}
SLOW_SGD = {
    "learning_rate": "constant",
    "eta0": 2e-4,
    "max_iter": 20_000,
    "tol": None,
    "random_state": 0,
}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (linear_model.LinearRegression(), {}),
        (linear_model.Ridge(alpha=7), {"l2": 7 / N}),
        (linear_model.Lasso(alpha=0.1, **TIGHT), {"l1": 2 * 0.1}),
        (
            linear_model.ElasticNet(alpha=0.1, l1_ratio=0.3, **TIGHT),
            {"l1": 2 * 0.1 * 0.3, "l2": 0.1 * 0.7},
        ),
        (
            linear_model.QuantileRegressor(quantile=0.7, alpha=0.02),
            {"loss": "quantile", "quantile": 0.7, "l1": 0.02},
        ),
    ],
)
def test_regression(theirs, ours):
    X, y = make_table(N)
    assert_allclose(
        LinearRegression(scale=None, **ours).fit(X, y).coef_, theirs.fit(X, y).coef_, atol=1e-7
    )


@each("l1_ratio", [0, 0.4, 1])
@each("classes", [2, 3])
def test_logistic_regression(l1_ratio, classes):
    X, y = make_classes(N, 5, classes)
    C = 0.2
    theirs = their_logistic(l1_ratio, C=C, solver="saga", **TIGHT)
    ours = LogisticRegression(l1=l1_ratio / (C * N), l2=(1 - l1_ratio) / (2 * C * N), scale=None)
    assert_allclose(ours.fit(X, y).coef_, theirs.fit(X, y).coef_, atol=1e-7)


def test_sgd_estimators():
    penalty = {"penalty": "elasticnet", "alpha": 0.05, "l1_ratio": 0.4}
    X, y = make_table(N, 4)
    theirs = linear_model.SGDRegressor(**penalty, **SLOW_SGD).fit(X, y)
    ours = LinearRegression(l1=2 * 0.05 * 0.4, l2=0.05 * 0.6, scale=None).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=3e-3)
    X, y = make_classes(N, 4)
    theirs = linear_model.SGDClassifier("log_loss", **penalty, **SLOW_SGD).fit(X, y)
    ours = LogisticRegression(l1=0.05 * 0.4, l2=0.05 * 0.6 / 2, scale=None).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=3e-3)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("C", "l2 = 1 /"), ("alpha", "l1 = 2"), ("penalty", "l1 and l2"), ("max_iter", "max_epochs")],
)
def test_scikit_learns_names_get_their_translation(name, advice):
    with pytest.raises(ValueError, match=f"no parameter '{name}'.*{advice}"):
        GridSearchCV(LogisticRegression(), {name: [1]}).fit(*make_classes())


@each("loss", ["mse", "mae", "huber"])
def test_a_quantile_level_needs_its_loss(loss):
    model = LinearRegression(loss, quantile=0.2)
    for learn in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="Set loss='quantile'"):
            learn(*make_table())
