"""Coefficient tables against statsmodels, bias and variance against theory, the step by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from statsmodels.stats.outliers_influence import variance_inflation_factor

from gdcore import LinearRegression, LogisticRegression
from gdcore.diagnostics import bias_variance, coefficient_table, trace_step
from gdcore.model_selection import GridSearchCV
from gdcore.preprocessing import StandardScaler
from support import LOSSES, MAIN_KINDS, each, make_classes, make_table, real_classes, real_table


def assert_matches(table, peer, level=0.95):
    assert_allclose(table["std_error"], peer.bse, rtol=1e-6)
    assert_allclose(table["p_value"], peer.pvalues, rtol=1e-4, atol=1e-100)
    assert_allclose(np.c_[table["ci_low"], table["ci_high"]], peer.conf_int(1 - level), rtol=1e-5)


@each("kind", MAIN_KINDS)
@each("intercept", [True, False])
@each("weights", [None, np.linspace(0.1, 2, 150), np.arange(150) * 7 + 30])
def test_least_squares(kind, intercept, weights):
    X, y = make_table()
    model = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    table = coefficient_table(model, kind(X), y, weights, level=0.9)
    design = sm.add_constant(X) if intercept else X
    assert_matches(table, sm.WLS(y, design, 1.0 if weights is None else weights).fit(), 0.9)


@each("name", ["advertising", "longley"])
def test_real_regressions(name):
    X, y = real_table(name)
    table = pd.DataFrame(coefficient_table(LinearRegression().fit(X, y), X, y))
    design = sm.add_constant(X)
    assert_matches(table, sm.OLS(y, design).fit())
    factors = [variance_inflation_factor(design, j) for j in range(1, design.shape[1])]
    assert_allclose(table["vif"][1:], factors, rtol=1e-6)
    assert_allclose(table["standardized"][1:], LinearRegression().fit(X / X.std(axis=0), y).coef_)


@each("name", ["saheart", "default"])
def test_logistic(name):
    X, y = real_classes(name)
    table = coefficient_table(LogisticRegression(l2=0).fit(X, y), X, y)
    assert_matches(table, sm.Logit(y == np.unique(y)[1], sm.add_constant(X)).fit(disp=False))


@each("model", [LinearRegression(), LogisticRegression(l2=0)])
def test_frequency_weights_are_repeats(model):
    (X, y), counts = make_classes(), np.arange(150) % 3
    model.fit(X, y, counts)
    repeated = coefficient_table(model, X.repeat(counts, axis=0), y.repeat(counts))
    table = coefficient_table(model, X, y, counts, weights="frequency")
    assert_allclose(table["p_value"], repeated["p_value"])


@each("counts", [np.arange(150) % 4 + 1, np.linspace(0.5, 3, 150)])
def test_frequency_weights_match_a_glm(counts):
    X, y = make_classes(p=3)
    for model, family, use_t in [
        (LinearRegression(), sm.families.Gaussian(), True),
        (LogisticRegression(l2=0), sm.families.Binomial(), False),
    ]:
        table = coefficient_table(model.fit(X, y, counts), X, y, counts, weights="frequency")
        peer = sm.GLM(y, sm.add_constant(X), family, freq_weights=counts).fit(
            use_t=use_t, tol=1e-12
        )
        assert_allclose(table["std_error"], peer.bse, rtol=1e-6)
        assert_allclose(table["p_value"], peer.pvalues, rtol=1e-4, atol=1e-100)
        assert "repeats" in table.note


@each("pos_label", [None, "lost", "won"])
def test_coefficients_point_to_the_positive_class(pos_label):
    X, y = make_classes(p=3)
    y, positive = np.array(["lost", "won"])[y], pos_label or "won"
    table = coefficient_table(LogisticRegression(l2=0).fit(X, y), X, y, pos_label=pos_label)
    peer = sm.Logit(y == positive, sm.add_constant(X)).fit(disp=False)
    assert_matches(table, peer)
    assert_allclose(table["standardized"][1:], peer.params[1:] * X.std(axis=0), rtol=1e-6)
    assert repr(positive) in table.note
    with pytest.raises(ValueError, match="one of two classes"):
        coefficient_table(LogisticRegression().fit(X, y), X, pos_label="drawn")


def test_redundant_columns_spoil_only_their_own_errors():
    X, y = make_table()
    wider = np.c_[X, X[:, 0], np.full(150, 7)]
    table = coefficient_table(LinearRegression().fit(wider, y), wider, y)
    plain = coefficient_table(LinearRegression().fit(X, y), X, y)
    assert_allclose(table["std_error"][2:12], plain["std_error"][2:])
    assert np.isnan(table["std_error"][[1, 12, 13]]).all()
    assert np.isinf(table["vif"][[1, 12]]).all()


@each(
    "case",
    [
        (LinearRegression(l1=0.01), 2, "penalty"),
        (LinearRegression("huber"), 2, "only for the MSE"),
        (LogisticRegression(), 2, "l2=0"),
        (LogisticRegression(l2=0), 3, "two classes"),
        (LogisticRegression(l2=0, class_weight="balanced"), 2, "class weights"),
        (LinearRegression(tol=None, max_epochs=2), 2, "did not reach"),
    ],
)
def test_no_errors_where_they_do_not_hold(case):
    model, classes, reason = case
    X, y = make_classes(300, classes=classes)
    table = coefficient_table(model.fit(X, y), X, y)
    assert "std_error" not in table
    assert reason in repr(table)
    assert len(table["name"]) == 12 * (3 if classes == 3 else 1)


@each("model", [LinearRegression(), LogisticRegression(l2=0)])
def test_no_errors_from_other_rows(model):
    X, y = make_classes(300)
    table = coefficient_table(model.fit(X[:200], y[:200]), X[200:], y[200:])
    assert "not the optimum for these rows" in table.note


def test_names_come_through_searches_and_pipelines():
    X, y = make_table(p=2)
    frame = pd.DataFrame(X, columns=["<b>", "age"])
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearRegression()), {}).fit(frame, y)
    table = coefficient_table(search, frame, y)
    assert table["name"].tolist() == ["intercept", "<b>", "age"]
    assert "<b>" not in table._repr_html_()


def test_bias_and_variance_follow_theory():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4400, 10))

    def truth(rows):
        return rows[:, 0] + rows[:, 1] ** 2

    y = truth(X) + rng.normal(0, 0.5, len(X))
    arguments = (LinearRegression(), X[:400], y[:400], X[400:], y[400:])
    known, unknown = bias_variance(*arguments, true_function=truth), bias_variance(*arguments)
    # A line misses the square's variance of 2, and 11 coefficients each pick up 1/400 of all error.
    assert known.bias_squared == pytest.approx(2, rel=0.1)
    assert known.variance == pytest.approx((11 * 2.25 + 8) / 400, rel=0.4)
    assert known.noise == pytest.approx(0.25, rel=0.1)
    assert unknown.noise is None
    assert unknown.error == pytest.approx(known.error, rel=0.03)
    assert "without the true function" in repr(unknown)
    assert bias_variance(LinearRegression(l2=3), X[:400], y[:400]).variance < known.variance / 3


def test_the_step_by_hand():
    trace = trace_step(6.7, 9.1, -0.34, 0.04)
    assert [trace.forward[node] for node in ("t", "y_hat")] == pytest.approx([-2.278, -2.238])
    assert [trace.gradients[node] for node in ("y_hat", "b", "w")] == pytest.approx(
        [-22.676, -22.676, -151.9292]
    )
    assert trace.updated == pytest.approx({"w": 1.179292, "b": 0.26676})
    assert "-151.9292" in repr(trace)


@each("loss", LOSSES)
def test_a_trace_is_the_cores_step(loss):
    x, w, settings = (
        [1.5, -2, 0.1],
        [0.3, 0.2, 0.001],
        {"learning_rate": 0.05, "l1": 0.2, "l2": 0.1} | loss,
    )
    model = LinearRegression(solver="sgd", scale=None, max_epochs=1, tol=None, **settings)
    model.fit([x], [2.0], coef_init=w, intercept_init=0.5)
    trace = trace_step(x, 2.0, w, 0.5, **settings)
    assert_allclose([*trace.updated["w"], trace.updated["b"]], [*model.coef_, model.intercept_])
    assert trace.forward["loss"] == pytest.approx(model.history_["loss"][0])
