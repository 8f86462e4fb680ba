"""Data, matrix kinds and independent optima for the tests."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import optimize, sparse
from sklearn import datasets, linear_model

from gdcore import reference

OLD_SCIKIT_LEARN = sklearn.__version__.startswith("1.6")

LOOPS = ["sgd", "minibatch", "batch"]
SOLVERS = ["auto", *LOOPS]
LOSSES = {
    "mse": {"loss": "mse"},
    "mae": {"loss": "mae"},
    "huber": {"loss": "huber", "delta": 0.7},
    "quantile": {"loss": "quantile", "quantile": 0.8},
}
PENALTIES = {"none": {}, "l1": {"l1": 0.05}, "l2": {"l2": 0.03}, "both": {"l1": 0.02, "l2": 0.03}}


def with_wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


KINDS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "C32": lambda X: np.ascontiguousarray(X, np.float32),
    "F32": lambda X: np.asfortranarray(X, np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "csr32-int64": lambda X: with_wide_indices(sparse.csr_array(X.astype(np.float32))),
    "csc32-int64": lambda X: with_wide_indices(sparse.csc_array(X.astype(np.float32))),
}

MAIN_KINDS = {name: KINDS[name] for name in ("C", "F32", "csr", "csc")}


def each(name, options):
    """Parametrize over a list, or over a dict's values under its keys."""
    if isinstance(options, dict):
        return pytest.mark.parametrize(name, options.values(), ids=options.keys())
    return pytest.mark.parametrize(name, options)


def make_table(n=150, p=11, seed=0, density=0.5):
    """Correlated columns with zeros and offsets. The values are exact in float32."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)) + rng.normal(size=p)
    X[:, 1:] *= rng.random((n, p - 1)) < density
    X = X.astype(np.float32).astype(np.float64)
    coef = rng.normal(size=p) * (np.arange(p) % 3 != 2) * (np.arange(p) < 30)
    return X, X @ coef + 2 + rng.standard_t(4, size=n)


def make_classes(n=150, p=11, classes=2):
    X, _ = make_table(n, p)
    rng = np.random.default_rng(1)
    coef = rng.normal(size=(p, classes)) * (np.arange(p) % 3 != 2)[:, None] / p**0.5
    return X, ((X - X.mean(axis=0)) @ (2 * coef) + rng.gumbel(size=(n, classes))).argmax(axis=1)


def make_weights(n, seed=0):
    return np.random.default_rng(seed).choice([0, 0.5, 1, 3], size=n)


def public_file(name):
    folder = os.environ.get("GDCORE_REFERENCE_DATA")
    if not folder:
        pytest.skip("GDCORE_REFERENCE_DATA does not name the folder of public reference data")
    return Path(folder) / name


def real_table(name):
    if name == "diabetes":
        return datasets.load_diabetes(return_X_y=True, scaled=False)
    if name == "longley":
        values = np.loadtxt(public_file("nist/Longley.dat"), skiprows=60)
        return values[:, 1:], values[:, 0]
    target, unused = {
        "advertising": ("Sales", []),
        "bike_day": ("cnt", ["dteday", "casual", "registered"]),
        "engel": ("foodexp", []),
        "prostate": ("lpsa", ["id", "train"]),
        "stackloss": ("stack.loss", []),
    }[name]
    frame = pd.read_csv(public_file(f"{name}.csv"))
    return frame.drop(columns=[target, *unused]).to_numpy(float), frame[target].to_numpy(float)


def real_classes(name):
    if name == "a1a":
        return datasets.load_svmlight_file(str(public_file("a1a.libsvm")), n_features=123)
    if name == "mammography":
        frame = pd.read_csv(public_file("mammography.csv"), header=None)
        return frame.iloc[:, :-1].to_numpy(), frame.iloc[:, -1].to_numpy()
    if name == "saheart":
        frame = pd.read_csv(public_file("saheart.csv")).eval("famhist = famhist == 'Present'")
        columns = ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]
        return frame[columns].to_numpy(float), frame["chd"].to_numpy()
    if name == "default":
        frame = pd.read_csv(public_file("default.csv")).eval("student = student == 'Yes'")
        return frame[["balance", "income", "student"]].to_numpy(float), frame["default"].to_numpy()
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def log_loss_objective(model, X, y, weights=None):
    """The objective of a fitted classifier, computed without the core."""
    spread = reference.scaling(X, model.scale, weights)[1]
    return _log_loss_objective(
        model, X @ model.coef_.T + model.intercept_, model.coef_ * spread, y, weights
    )


def their_logistic(l1_ratio, **settings):
    """Before scikit-learn 1.8, l1_ratio counts only under the elastic net."""
    peer = linear_model.LogisticRegression(**settings)
    if peer.get_params().get("penalty") != "l2":
        return peer.set_params(l1_ratio=l1_ratio)
    return peer.set_params(penalty="elasticnet", l1_ratio=l1_ratio) if l1_ratio else peer


def scikit_learn_optimum(model, X, y, weights=None):
    """The least objective for a fitted classifier's settings."""
    center, spread = reference.scaling(X, model.scale, weights)
    Z = ((X.toarray() if sparse.issparse(X) else X) - center) / spread
    strength = (model.l1 + 2 * model.l2_) * (len(y) if weights is None else weights.sum())
    peer = their_logistic(
        C=1 / strength if strength else 1e12,
        l1_ratio=model.l1 and model.l1 / (model.l1 + 2 * model.l2_),
        solver="saga" if model.l1 else "newton-cg",
        tol=1e-11,
        max_iter=100_000,
    )
    with warnings.catch_warnings(action="ignore"):  # its line search complains at this tolerance
        peer.fit(Z, y, weights)
    return _log_loss_objective(model, Z @ peer.coef_.T + peer.intercept_, peer.coef_, y, weights)


def _log_loss_objective(model, scores, scaled_coef, y, weights):
    classes, positions = np.unique(y, return_inverse=True)
    loss = reference.logistic() if len(classes) == 2 else reference.softmax(len(classes))
    penalty = model.l1 * abs(scaled_coef).sum() + model.l2_ * (scaled_coef**2).sum()
    return np.average(loss.value(scores.squeeze(), positions), weights=weights) + penalty


def reference_loss(model):
    if model.loss == "huber":
        return reference.huber(getattr(model, "delta_", model.delta))
    if model.loss == "quantile":
        return reference.quantile(model.quantile)
    return getattr(reference, model.loss)()


def objective(model, X, y, weights=None):
    """The objective of a fitted model, computed without the core."""
    scaled = model.coef_ * reference.scaling(X, model.scale, weights)[1]
    losses = reference_loss(model).value(X @ model.coef_ + model.intercept_, y)
    penalty = model.l1 * abs(scaled).sum() + model.l2 * (scaled**2).sum()
    return np.average(losses, weights=weights) + penalty


def optimum(model, X, y, weights=None):
    """The least objective for the model's settings, from SciPy."""
    center, spread = reference.scaling(X, model.scale, weights)
    Z = (X - center * model.fit_intercept) / spread
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    if model.loss in ("mae", "quantile"):
        return _kinked_optimum(model, Z, y, share)
    return _smooth_optimum(model, Z, y, share)


def relative_gap(model, X, y, weights=None):
    return objective(model, X, y, weights) / optimum(model, X, y, weights) - 1


def _kinked_optimum(model, Z, y, share):
    """Maximize the dual, over each row's derivative a and the L1 term's subgradient b."""
    n, p = Z.shape
    low, high = (-1, 1) if model.loss == "mae" else (-model.quantile, 1 - model.quantile)
    bounds = [(low, high)] * n + [(-model.l1, model.l1)] * p
    unit = abs(y).mean()
    cost = np.r_[share * y / unit, np.zeros(p)]
    gradient = np.c_[Z.T * share, np.eye(p)]
    balance = np.r_[share, np.zeros(p)][None] * model.fit_intercept
    if not model.l2:
        rows = n * np.r_[gradient, balance]
        return -unit * optimize.linprog(n * cost, None, None, rows, np.zeros(p + 1), bounds).fun / n

    def negated_dual(v):
        pull = gradient @ v / (2 * model.l2 * unit)
        return n * (cost @ v + pull @ gradient @ v / 2), n * (cost + pull @ gradient)

    zero_sum = {"type": "eq", "fun": lambda v: n * balance @ v, "jac": lambda _: n * balance}
    result = optimize.minimize(
        negated_dual,
        np.zeros(n + p),
        jac=True,
        method="SLSQP",
        bounds=bounds,
        constraints=[zero_sum] * model.fit_intercept,
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return -unit * result.fun / n


def _smooth_optimum(model, Z, y, share):
    """Split each coefficient into its positive and negative parts, so that L1 is smooth."""
    loss, p = reference_loss(model), Z.shape[1]
    unit = y.std()
    offset = y.mean() * model.fit_intercept
    start = share @ loss.value(np.full(len(y), offset), y)

    def value_and_gradient(v):
        w = unit * (v[:p] - v[p:-1])
        prediction = Z @ w + offset + unit * v[-1] * model.fit_intercept
        pull = share * loss.derivative(prediction, y)
        slope = pull @ Z + 2 * model.l2 * w
        value = (
            share @ loss.value(prediction, y) + model.l1 * unit * v[:-1].sum() + model.l2 * w @ w
        )
        gradient = np.r_[model.l1 + slope, model.l1 - slope, pull.sum() * model.fit_intercept]
        return value / start, unit * gradient / start

    v = np.zeros(2 * p + 1)
    for _ in range(4):  # its line search sometimes gives up early
        result = optimize.minimize(
            value_and_gradient,
            v,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * (2 * p) + [(None, None)],
            options={"ftol": 0, "gtol": 1e-13, "maxiter": 20000, "maxfun": 40000, "maxcor": 30},
        )
        v = result.x
    return start * result.fun


def streamed(model, X, y, size, weights=None, kind=lambda X: X, **options):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        model.partial_fit(
            kind(X[rows]),
            y[rows],
            sample_weight=None if weights is None else weights[rows],
            **options,
        )
    return model
