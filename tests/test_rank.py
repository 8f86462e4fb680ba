"""A column is redundant if the others give it to within the rounding of all that combine in it."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import gdcore
from gdcore import LinearRegression, LogisticRegression
from gdcore.diagnostics import coefficient_table
from support import LOSSES, each, public_file

MODELS = {name: LinearRegression(**loss) for name, loss in LOSSES.items()}
MODELS["logistic"] = LogisticRegression(l2=0)


def invoices(n, dtype="f8"):
    """The total is the price plus postage, but for its last bit."""
    rng = np.random.default_rng(1)
    price, postage = rng.lognormal(8, 1, n).round(2), rng.uniform(1, 9, n).round(2)
    other = rng.normal(size=n)
    X = np.c_[price, (price + postage).round(2), postage, other].astype(dtype)
    return X, postage / 2 + other + rng.normal(size=n)


def scores(model, X):
    return X.astype(float) @ model.coef_.ravel() + model.intercept_


@each("model", MODELS)
@each("dtype", ["f8", "f4"])
@each("kind", [np.asarray, sparse.csr_array])
@each("n", [200, 20_000])
def test_a_total_beside_its_parts(model, dtype, kind, n):
    X, y = invoices(n, dtype)
    y = y > 2.5 if isinstance(model, LogisticRegression) else y
    parts = X[:, [0, 2, 3]]
    expected = scores(model.fit(parts, y), parts)
    model.fit(kind(X), y)
    assert abs(model.coef_).max() < 5
    assert_allclose(scores(model, X), expected, atol=0.02)


@each("dtypes", [["f4"] * 3, ["f8", "f4", "f8"], ["f2", "f8", "f4"], ["Float32"] * 3])
def test_each_column_of_a_frame_has_its_own_rounding(dtypes):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 2, 2], 400)
    y = shares @ [3, 0, 1] + rng.normal(0, 0.1, 400)
    frame = pd.DataFrame(shares).astype(dict(enumerate(dtypes)))
    expected = LinearRegression().fit(shares, y)
    assert_allclose(LinearRegression().fit(frame, y).coef_, expected.coef_, atol=0.01)


def test_a_float32_column_does_not_blur_the_others():
    rng = np.random.default_rng(0)
    start, wait = 1.7e9 + rng.uniform(0, 3e7, 500), rng.exponential(5, 500)
    frame = pd.DataFrame({"start": start, "end": start + wait, "size": rng.random(500, "f4")})
    model = LinearRegression().fit(frame, wait + frame["size"])
    assert_allclose(model.coef_, [-1, 1, 1], rtol=1e-5)


def test_whole_numbers_in_float32_keep_small_differences():
    rng = np.random.default_rng(0)
    born = rng.integers(1940, 2000, 500)
    late = rng.random(500) < 0.3
    X = np.c_[born, born + 6 + late].astype("f4")
    assert_allclose(LinearRegression().fit(X, 1.0 * late).coef_, [-1, 1], rtol=1e-9)


def test_the_rounding_survives_a_stream_and_its_file(tmp_path):
    X, y = invoices(600, "f4")
    LinearRegression().partial_fit(X[:300], y[:300]).save(tmp_path / "model.json")
    model = gdcore.load(tmp_path / "model.json").partial_fit(X[300:], y[300:])
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), atol=0.02)
    assert abs(model.coef_).max() < 5


@each("dtype", ["f8", "f4"])
def test_the_table_blanks_what_the_fit_found_redundant(dtype):
    X, y = invoices(300, dtype)
    table = coefficient_table(LinearRegression().fit(X, y), X, y)
    peer = sm.OLS(y, sm.add_constant(X[:, [0, 2, 3]].astype(float))).fit()
    assert np.isnan(table["std_error"][1:4]).all()
    assert np.isinf(table["vif"][1:4]).all()
    assert_allclose(table["std_error"][[0, 4]], peer.bse[[0, 3]], rtol=1e-3)


def test_the_table_keeps_what_the_fit_told_apart():
    rng = np.random.default_rng(0)
    start, wait = 1.7e9 + rng.uniform(0, 3e7, 500).round(), rng.integers(0, 5, 500)
    X, y = np.c_[start, start + wait], wait + rng.normal(size=500)
    table = coefficient_table(LinearRegression().fit(X, y), X, y)
    peer = sm.OLS(y, sm.add_constant(np.c_[(start - 1.7e9) / 1e7, wait])).fit()
    assert table["std_error"][2] == pytest.approx(peer.bse[2], rel=1e-5)


def test_filip_has_its_certified_standard_errors():
    path = public_file("nist/Filip.dat")
    lines = [line.split() for line in path.read_text().splitlines()]
    certified = [float(words[2]) for words in lines if len(words) == 3 and words[0][0] == "B"]
    values = np.loadtxt(path, skiprows=60)
    X, y = np.float_power(values[:, 1:], np.arange(1, 11)), values[:, 0]
    table = coefficient_table(LinearRegression().fit(X, y), X, y)
    assert_allclose(table["std_error"], certified, rtol=1e-4)


def test_float16_keeps_a_signal_just_above_its_rounding():
    rng = np.random.default_rng(0)
    level, difference = 176 + rng.normal(0, 0.4, 300), rng.normal(0, 0.2, 300)
    X = np.c_[level, level + difference].astype("f2")
    expected = LinearRegression().fit(X.astype(float), difference)
    assert_allclose(LinearRegression().fit(X, difference).coef_, expected.coef_)


def test_the_table_blanks_all_of_a_set_whose_parts_are_nearly_equal():
    rng = np.random.default_rng(0)
    sides = rng.uniform(4, 9, (3000, 1)) + rng.normal(0, 0.05, (3000, 3))
    X, y = np.c_[sides, sides.sum(axis=1)].astype("f2"), sides[:, 0] + rng.normal(size=3000)
    table = coefficient_table(LinearRegression().fit(X, y), X, y)
    assert np.isnan(table["std_error"][1:]).all()


@each("solver", ["auto", "sgd"])
@each("fill", [1e13, -1e20, 9.96921e36])
def test_a_fill_value_that_drowns_its_column_is_named(solver, fill):
    X, y = invoices(200)
    frame = pd.DataFrame({"flag": 1e15 * (y > 2), "postage": np.where(y > 5, fill, X[:, 2])})
    with pytest.raises(ValueError, match=r"'postage'.* code for a gap"):
        LinearRegression(solver=solver).fit(frame, y)
    assert LinearRegression(solver=solver).fit(frame[["flag"]], y).score(frame[["flag"]], y) > 0.5


@each("settings", [{}, {"l2": 1e-12, "scale": None}, {"loss": "huber", "delta": 100}])
@each("kind", [lambda X: X, lambda X: da.from_array(X, (6000, -1), asarray=False)])
def test_two_timestamps_for_each_of_many_levels(settings, kind):
    """The columns of a level are nearly equal, and too many to be factored together."""
    rng = np.random.default_rng(0)
    levels, size = 1500, 8
    day, wait = rng.random((levels, size)), rng.integers(0, 60, (levels, size))
    start = 1.7e9 + (3e7 * day).round()
    y = wait / 20 + rng.normal(size=(levels, 1)) * day + rng.normal(size=day.shape)
    blocks = np.stack([np.ones(day.shape), start, start + wait], axis=2)
    X = sparse.block_diag(list(blocks), format="csr")
    orthonormal = np.linalg.qr(np.stack([np.ones(day.shape), start - 1.7e9, wait], axis=2))[0]
    expected = orthonormal @ (orthonormal.swapaxes(1, 2) @ y[:, :, None])
    model = LinearRegression(**settings).fit(kind(X), y.ravel())
    assert_allclose(model.predict(X), expected.ravel(), atol=2e-3)
