"""Ridge fits that share one matrix, against a singular value decomposition."""

import numpy as np
from numpy.testing import assert_allclose

from gdcore import LinearRegression, reference
from gdcore.model_selection import GridSearchCV
from support import MAIN_KINDS, each, make_table, make_weights

STRENGTHS = [0, *np.logspace(-6, 2, 9)]
SHAPES = {"tall": (900, 110), "square": (430, 380), "wide": (150, 700)}


def ridge_predictions(X, y, weights, new, model):
    center, spread = reference.scaling(X, model.scale, weights)
    center = np.average(X, axis=0, weights=weights) * model.fit_intercept
    level = np.average(y, weights=weights) * model.fit_intercept
    roots = np.sqrt(weights / weights.sum())
    left, values, right = np.linalg.svd(roots[:, None] * (X - center) / spread, False)
    basis = ((new - center) / spread) @ right.T
    return [
        level + basis @ (values / (values**2 + l2) * (left.T @ (roots * (y - level))))
        for l2 in STRENGTHS[1:]
    ]


def check(X, y, model, kind=np.asarray, weights=None, tolerance=1e-8):
    train, test = np.arange(20, len(y)), np.arange(20)
    fitted = []
    search = GridSearchCV(
        model,
        {"l2": STRENGTHS},
        cv=[(train, test)],
        scoring=lambda model, *_, sample_weight=None: fitted.append(model) or 0,
        refit=False,
    )
    search.fit(kind(X), y, sample_weight=weights)
    weights = np.ones(len(train)) if weights is None else weights[train]
    expected = ridge_predictions(X[train], y[train], weights, X[test], model)
    for own, best in zip(sorted(fitted, key=lambda model: model.l2)[1:], expected, strict=True):
        assert own.converged_
        assert_allclose(own.predict(X[test]), best, rtol=1e-13, atol=tolerance * y.std())
        loss = np.average((own.predict(X[train]) - y[train]) ** 2, weights=weights)
        assert_allclose(own.history_["loss"][-1], loss, rtol=1e-6, atol=1e-10 * y.var())


@each("shape", SHAPES)
@each("kind", MAIN_KINDS)
@each("settings", [{}, {"fit_intercept": False}, {"scale": None}, {"scale": "minmax"}])
@each("weighted", [False, True])
def test_every_penalty_is_exact(shape, kind, settings, weighted):
    X, y = make_table(*shape)
    weights = make_weights(len(y)) if weighted else None
    check(X, y, LinearRegression(**settings), kind, weights)


@each("shape", SHAPES)
@each("flaw", ["units", "twin rows", "twin columns", "timestamps", "constants", "low rank"])
def test_awkward_tables(shape, flaw):
    X, y = make_table(*shape)
    model = LinearRegression(scale=None if flaw == "units" else "auto", tol=1e-13)
    match flaw:
        case "units":
            X *= np.logspace(-4, 4, X.shape[1])
        case "twin rows":
            X[30:60] = X[60:90]
        case "twin columns":
            X[:, :20] = X[:, 20:40]
        case "timestamps":
            X[:, 0], y = 1.7e12 + np.round(1e7 * X[:, 0]), y + 1e5
        case "constants":
            X[:, :5] = [0, 0, 1, 1000, -3]
        case "low rank":
            X = X[:, :8] @ np.random.default_rng(0).normal(size=(8, X.shape[1]))
    check(X, y, model, tolerance=1e-6)


@each("shape", SHAPES)
def test_a_constant_target(shape):
    X, y = make_table(*shape)
    check(X, np.full_like(y, 3), LinearRegression())
