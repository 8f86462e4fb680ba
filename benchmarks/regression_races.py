"""Whole fits to the optimum, at gdcore's defaults, against each peer at its best settings."""

import atexit
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, sparse
from sklearn import linear_model

import datasets
import gdcore
from race import Race, ours, parameters


def normal_equations(X, y, settings):
    def run(_):
        n, p = X.shape
        mean = np.ones(n) @ X / n
        gram = X.T @ X / n - np.outer(mean, mean) + settings.get("l2", 0) * np.eye(p)
        coef = np.linalg.solve(gram, y @ X / n - mean * y.mean())
        return coef, y.mean() - mean @ coef

    return run


def dual_equations(X, y, settings):
    def run(_):
        kernel = X @ X.T
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1)[:, None]
        kernel[np.diag_indices(len(y))] += len(y) * settings["l2"]
        coef = linalg.solve(kernel, y - y.mean(), assume_a="pos") @ X
        return coef, y.mean() - (X @ coef).mean()

    return run


def ordinary(X, y, _):
    return lambda _: parameters(linear_model.LinearRegression().fit(X, y))


def ridge(solver):
    def contender(X, y, settings):
        alpha = len(y) * settings.get("l2", 0)
        return lambda tol: parameters(linear_model.Ridge(alpha, solver=solver, tol=tol).fit(X, y))

    return contender


def by_columns(X):
    """The layout that coordinate descent wants; the conversion is not timed."""
    return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)


def lasso(precompute):
    def contender(X, y, settings):
        X = by_columns(X)
        model = linear_model.Lasso(settings["l1"] / 2, precompute=precompute, max_iter=10**5)
        return lambda tol: parameters(model.set_params(tol=tol).fit(X, y))

    return contender


def skglm_lasso(X, y, settings):
    skglm = pytest.importorskip("skglm")
    X = by_columns(X)
    return lambda tol: parameters(skglm.Lasso(settings["l1"] / 2, tol=tol, max_iter=500).fit(X, y))


def scipy_huber(X, y, settings):
    delta = settings["delta"]

    def run(tol):
        mean, spread = X.mean(axis=0), X[:2000].std(axis=0)
        spread[spread == 0] = 1

        def value_and_gradient(v):
            coef = v[1:] / spread
            residual = X @ coef + (v[0] - mean @ coef) - y
            slope = np.clip(residual, -delta, delta)
            gradient = np.r_[slope.sum(), (slope @ X - mean * slope.sum()) / spread]
            return slope @ (residual - slope / 2) / len(y), gradient / len(y)

        options = {"ftol": tol, "gtol": 0, "maxcor": 30}
        start = np.zeros(X.shape[1] + 1)
        v = optimize.minimize(
            value_and_gradient, start, jac=True, method="L-BFGS-B", options=options
        ).x
        return v[1:] / spread, v[0] - mean @ (v[1:] / spread)

    return run


def statsmodels_quantile(X, y, settings):
    api = pytest.importorskip("statsmodels.api")
    design = np.c_[np.ones(len(y)), X]

    def run(tol):
        fit = api.QuantReg(y, design).fit(settings.get("quantile", 0.5), p_tol=tol, max_iter=5000)
        return fit.params[1:], fit.params[0]

    return run


def r_quantreg(X, y, settings):
    """R stays running with the data loaded, so a call costs one line through a pipe."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R with the quantreg package")
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    np.c_[y, np.ones(len(y)), X].T.tofile(folder / "data")
    script = Path(__file__).with_name("quantreg.R")
    arguments = [folder / "data", str(len(y)), str(settings.get("quantile", 0.5))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    r = subprocess.Popen(["Rscript", script, *arguments], **pipes)

    def run(tol):
        # Any looser, and its preprocessing keeps starting over.
        print(min(tol, 1e-4), file=r.stdin, flush=True)
        values = np.array(r.stdout.readline().split(), float)
        return values[1:], values[0]

    return run


def one_row(make_model):
    def contender(X, y, _):
        model, row = make_model().fit(X, y), X[:1]

        def run(_):
            model.predict(row)

        return run

    return contender


def l1_at(share):
    """That share of the least penalty that leaves no column."""
    return lambda X, y: {"l1": share * 2 * abs((y - y.mean()) @ X).max() / len(y)}


LAYOUTS = {
    "gdcore, column-major": ours(convert=np.asfortranarray),
    "gdcore, DataFrame": ours(convert=lambda X: pd.DataFrame(dict(enumerate(X.T)))),
}
LEAST_SQUARES = {"NumPy normal equations": normal_equations, "Ridge cholesky": ridge("cholesky")}
ITERATIVE_RIDGE = {"Ridge lsqr": ridge("lsqr"), "Ridge sparse_cg": ridge("sparse_cg")}
WIDE_LASSO = {"skglm": skglm_lasso, "Lasso": lasso(False)}
HUBER = {"SciPy L-BFGS": scipy_huber, "gdcore, automatic delta": ours(delta="auto")}
QUANTILE = {"R quantreg pfn": r_quantreg, "statsmodels": statsmodels_quantile}


def race(name, data, settings, rivals, target=None):
    beside = tuple(contender for contender in rivals if contender.startswith("gdcore"))
    return Race(
        "Regression", name, data, settings, {"gdcore": ours()} | rivals, target, beside=beside
    )


def mixed(n, p):
    return partial(datasets.mixed, n, p)


TEXT = partial(datasets.text, 120_000, 50_000, 70)
HASHED = partial(datasets.text, 1000, 1_000_000, 70)
RACES = [
    race("OLS, 500k×100", mixed(500_000, 100), {}, LEAST_SQUARES | LAYOUTS, 2),
    race("Ridge, 500k×100", mixed(500_000, 100), {"l2": 0.01}, LEAST_SQUARES | ITERATIVE_RIDGE, 2),
    race("OLS, flights", datasets.flights, {}, LEAST_SQUARES, 2),
    race("OLS, 2M×10", mixed(2_000_000, 10), {}, LEAST_SQUARES),
    race("Ridge, 50k×1,000", mixed(50_000, 1000), {"l2": 0.01}, LEAST_SQUARES | ITERATIVE_RIDGE),
    race(
        "Ridge, 1k×10k",
        mixed(1000, 10_000),
        {"l2": 0.1},
        {"NumPy dual equations": dual_equations} | ITERATIVE_RIDGE,
    ),
    race("Ridge, text 120k×50k", TEXT, {"l2": 1e-5}, ITERATIVE_RIDGE),
    race(
        "Lasso, 100k×200",
        mixed(100_000, 200),
        l1_at(0.01),
        {"Lasso precompute": lasso(True)} | WIDE_LASSO | LAYOUTS,
        3,
    ),
    race("Lasso, 1k×10k", mixed(1000, 10_000), l1_at(0.05), WIDE_LASSO | LAYOUTS, 2),
    race("Lasso, 1k×10k, weak penalty", mixed(1000, 10_000), l1_at(0.005), WIDE_LASSO, 2),
    race("Lasso, text 120k×50k", TEXT, l1_at(0.01), WIDE_LASSO),
    race("Lasso, text 1k×1M", HASHED, l1_at(0.1), WIDE_LASSO),
    race(
        "Huber, 300k×60", mixed(300_000, 60), {"loss": "huber", "delta": 0.5}, HUBER | LAYOUTS, 15
    ),
    race("Huber, flights", datasets.flights, {"loss": "huber", "delta": 15.0}, HUBER, 15),
    race("MAE, 100k×25", mixed(100_000, 25), {"loss": "mae"}, QUANTILE | LAYOUTS, 3),
    race(
        "Quantile 0.9, 100k×25",
        mixed(100_000, 25),
        {"loss": "quantile", "quantile": 0.9},
        QUANTILE,
        3,
    ),
    race("MAE, flights", datasets.flights, {"loss": "mae"}, QUANTILE, 3),
    race("OLS, 200×3", mixed(200, 3), {}, {"LinearRegression": ordinary}, 3),
    Race(
        "Regression",
        "One-row predict",
        mixed(200, 3),
        {},
        {
            "gdcore": one_row(gdcore.LinearRegression),
            "LinearRegression": one_row(linear_model.LinearRegression),
        },
        10,
        exact=False,
    ),
]
