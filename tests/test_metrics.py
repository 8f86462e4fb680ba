"""Every metric against scikit-learn's, with ties and weights."""

import math
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from gdcore import LinearRegression, metrics
from gdcore.model_selection import GridSearchCV
from support import each, make_classes, make_table

LABEL_SETS = [[0, 1], [-1, 1], [False, True], [0.0, 1.0], [1, 2]]
ERRORS = [
    "mean_absolute_error",
    "mean_squared_error",
    "root_mean_squared_error",
    "mean_absolute_percentage_error",
    "r2_score",
]


@st.composite
def rows(draw, least=2):
    """A generator, a number of rows and their weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(least, 40) | st.integers(least, 3000))
    weights = draw(st.sampled_from([None, rng.random(n), rng.choice([0, 0.5, 1, 3], n)]))
    if weights is not None:
        weights[:least] = 1
    return rng, n, weights


def labels_of(rng, n, classes):
    """Each class is in one of the first rows, which have weight."""
    return np.array(classes)[np.r_[: len(classes), rng.integers(0, len(classes), n)][:n]]


def assert_same(name, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(theirs, name)(*arguments, **options)
        actual = getattr(metrics, name)(*arguments, **options)
    for a, b in zip(actual, expected, strict=True) if "curve" in name else [(actual, expected)]:
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12)


@each("name", ERRORS)
@given(rows(), st.sampled_from([1e-6, 1, 1e9]), st.sampled_from([(), (1,), (3,)]))
def test_regression(name, drawn, unit, columns):
    rng, n, weights = drawn
    y = unit * (rng.normal(size=(n, *columns)) + 5)
    prediction = y + unit * rng.normal(size=y.shape).round()
    for multioutput in ["uniform_average", "raw_values", *["variance_weighted"] * ("r2" in name)]:
        assert_same(name, y, prediction, sample_weight=weights, multioutput=multioutput)


@given(rows(), st.sampled_from([0, 1e-9, 0.1, 0.5, 1]), st.sampled_from([(), (3,)]))
def test_pinball_loss(drawn, alpha, columns):
    rng, n, weights = drawn
    y, prediction = rng.normal(size=(2, n, *columns)).round(1)
    assert_same("mean_pinball_loss", y, prediction, sample_weight=weights, alpha=alpha)


@each("wrap", [lambda m: m, make_pipeline, lambda m: GridSearchCV(make_pipeline(m), {}, cv=2)])
def test_the_pinball_scorer_takes_the_models_level(wrap):
    X, y = make_table(p=2)
    for inner, level in [(LinearRegression("quantile", quantile=0.8), 0.8), (Ridge(), 0.5)]:
        model = wrap(inner).fit(X, y)
        expected = -theirs.mean_pinball_loss(y, model.predict(X), alpha=level)
        assert metrics.get_scorer("neg_mean_pinball_loss")(model, X, y) == pytest.approx(expected)


@each("force_finite", [True, False])
@each("prediction", [[2, 2, 2], [2, 2, 3]])
def test_r2_of_a_constant(prediction, force_finite):
    assert_same("r2_score", [2, 2, 2], prediction, force_finite=force_finite)


def test_mape_refuses_a_zero_target_that_has_weight():
    with pytest.raises(ValueError, match="zero in row 1"):
        metrics.mean_absolute_percentage_error([1, 0, 2], [1, 0, 2])
    assert (
        metrics.mean_absolute_percentage_error([1, 0, 2], [2, 1, 2], sample_weight=[1, 0, 1]) == 0.5
    )


@given(rows(), st.sampled_from(LABEL_SETS))
def test_two_classes(drawn, classes):
    rng, n, weights = drawn
    y, prediction = labels_of(rng, n, classes), rng.choice(classes, n, p=[0.9, 0.1])
    for name in ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]:
        assert_same(f"{name}_score", y, prediction, sample_weight=weights)
    assert_same("f1_score", y, prediction, sample_weight=weights, pos_label=classes[0])
    other = next(label for label in classes if label != 1)
    assert metrics.specificity_score(y, prediction, sample_weight=weights) == pytest.approx(
        theirs.recall_score(y, prediction, pos_label=other, sample_weight=weights), abs=1e-10
    )


@given(
    rows(),
    st.sampled_from([["a", "b", "c"], list(range(20)), list(range(0, 600, 3))]),
    st.sampled_from(["micro", "macro", "weighted", None]),
    st.sampled_from(["warn", 0, 1, math.nan]),
    st.booleans(),
)
def test_many_classes(drawn, classes, average, zero_division, some):
    rng, n, weights = drawn
    y = labels_of(rng, n, classes)
    prediction = np.where(rng.random(n) < 0.5, y, rng.choice(classes[1:], n))
    options = {"sample_weight": weights, "labels": classes[2::-2] if some else None}
    for name in ["precision_score", "recall_score", "f1_score"]:
        assert_same(name, y, prediction, average=average, zero_division=zero_division, **options)
    for normalize in [None, "true", "pred", "all"]:
        assert_same("confusion_matrix", y, prediction, normalize=normalize, **options)
    assert_same("accuracy_score", y, prediction, sample_weight=weights, normalize=False)


def test_specificity_of_many_classes():
    y, prediction = list("aaabbc"), list("abbbcc")
    scores = metrics.specificity_score(y, prediction, average=None)
    assert scores.tolist() == [1, 2 / 4, 4 / 5]
    assert metrics.specificity_score(y, prediction, average="micro") == 9 / 12


@given(rows(), st.sampled_from(LABEL_SETS), st.sampled_from([0, 1, 3, 16]), st.booleans())
def test_rankings(drawn, classes, digits, drop):
    rng, n, weights = drawn
    y = labels_of(rng, n, classes)
    scores = (rng.normal(size=n) + (y == 1)).round(digits)
    assert_same("roc_auc_score", y, scores, sample_weight=weights)
    assert_same("average_precision_score", y, scores, sample_weight=weights, pos_label=1)
    assert_same("roc_auc_score", y, scores, sample_weight=weights, max_fpr=0.3)
    for name in ["roc_curve", "precision_recall_curve"]:
        assert_same(name, y, scores, sample_weight=weights, pos_label=1, drop_intermediate=drop)


@each(
    "draw",
    {
        "probabilities": lambda rng, n: rng.random(n) ** 8,
        "all sizes": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
        "neighbours": lambda rng, n: 1 + rng.integers(0, 5000, n) * 2.0**-52,
        "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, 1.0], n),
        "ascending": lambda rng, n: np.arange(n),
        "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    },
)
def test_long_rankings(draw):
    rng = np.random.default_rng(0)
    y, scores = rng.random(150_000) < 0.3, draw(rng, 150_000)
    assert_same("roc_curve", y, scores, drop_intermediate=False)
    assert_same("average_precision_score", y, scores, sample_weight=rng.random(len(y)))


@given(rows(4), st.sampled_from([2, 4]))
def test_probabilities(drawn, count):
    rng, n, weights = drawn
    y = labels_of(rng, n, list("abcd")[:count])
    proba = rng.integers(0, 4, (n, count)) + 1e-30
    proba /= proba.sum(axis=1, keepdims=True)
    assert_same("log_loss", y, proba, sample_weight=weights)
    if count == 2:
        assert_same("log_loss", y, proba[:, 1], sample_weight=weights, normalize=False)
        return
    for average in ["macro", "weighted", "micro", None]:
        options = {"average": average, "sample_weight": weights}
        assert_same("roc_auc_score", y, proba, multi_class="ovr", **options)
        assert_same("average_precision_score", y, proba, **options)
    for average in ["macro", "weighted"]:
        assert_same("roc_auc_score", y, proba, multi_class="ovo", average=average)


@each(
    "options",
    [
        {},
        {"digits": 4, "target_names": ["x", "y", "a long, long name"]},
        {"labels": [2, 1]},
        {"sample_weight": [1, 0.5, 2, 1, 1]},
    ],
)
def test_report(options):
    arguments = [0, 1, 2, 2, 1], [0, 1, 1, 2, 0]
    assert metrics.classification_report(*arguments, **options) == theirs.classification_report(
        *arguments, **options
    )
    options |= {"output_dict": True}
    expected = theirs.classification_report(*arguments, **options)
    actual = metrics.classification_report(*arguments, **options)
    assert actual == {name: pytest.approx(row) for name, row in expected.items()}


@each(
    "held", [list, np.array, pd.Series, pd.Categorical, pl.Series, lambda v: pd.DataFrame({"y": v})]
)
def test_text_labels_score_the_later_class(held):
    y, prediction = held(["No", "Yes", "Yes", "No"]), held(["No", "Yes", "No", "No"])
    assert metrics.precision_score(y, prediction) == 1
    assert metrics.recall_score(y, prediction) == 0.5
    assert metrics.average_precision_score(y, [0.1, 0.9, 0.8, 0.2]) == 1
    assert metrics.roc_curve(y, [0.1, 0.9, 0.8, 0.2])[1][1] == 0.5


@each(
    "case",
    [
        ("r2_score", [1, 2], [1, np.nan], "y_pred contains NaN"),
        ("mean_absolute_error", [1, np.inf], [1, 2], "y_true contains NaN"),
        ("mean_squared_error", [1, 2], [1], "inconsistent numbers"),
        ("mean_squared_error", [], [], "0 samples"),
        ("accuracy_score", [0, 1], [0.2, 0.7], "y_pred looks continuous"),
        ("accuracy_score", ["0", "1"], [0, 1], "Mix of label"),
        ("accuracy_score", ["a", None], ["a", "a"], "missing label"),
        ("f1_score", [0, 1, 2], [0, 1, 2], "multiclass"),
        ("f1_score", ["No"], ["No"], "pass pos_label"),
        ("roc_auc_score", [0, 1], [0.1, np.nan], "y_score contains NaN"),
        ("roc_auc_score", [0, 1], [[0.9, 0.1], [0.2, 0.8]], r"predict_proba\(X\)\[:, 1\]"),
        ("roc_auc_score", [0, 1, 2], np.eye(3), "roc_auc_ovr"),
        ("log_loss", [0, 1], [0.1, 1.5], "between 0 and 1"),
        ("log_loss", [0, 1], [0.1, np.nan], "contains NaN"),
        ("log_loss", [0, 1], np.eye(3)[:2], "pass all of them as labels"),
        ("best_threshold", [1, 1], [0.1, 0.5], "two classes"),
    ],
)
def test_errors_name_the_cause(case):
    name, y, answer, message = case
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(y, answer)


def test_undefined_metrics_warn():
    with pytest.warns(UndefinedMetricWarning, match="no predicted"):
        assert metrics.precision_score([0, 1], [0, 0]) == 0
    with pytest.warns(UndefinedMetricWarning, match="one class"):
        assert math.isnan(metrics.roc_auc_score([1, 1], [0.2, 0.3]))


@each(
    "name",
    [name for name in theirs.get_scorer_names() if isinstance(metrics.get_scorer(name), tuple)],
)
def test_scorers_by_name(name):
    if name == "r2" or "error" in name:
        X, y = make_table()
        model = Ridge().fit(X, y)
    else:
        X, y = make_classes(classes=3 if name.endswith(("cro", "weighted", "ovr", "ovo")) else 2)
        y += 1  # the label 1, which is positive by default, comes first
        model = LogisticRegression().fit(X, y)
    weights = None if "ovo" in name else np.arange(len(y)) % 3
    expected = theirs.get_scorer(name)(model, X, y, sample_weight=weights)
    assert metrics.get_scorer(name)(model, X, y, weights) == pytest.approx(expected, rel=1e-10)


@given(
    rows(),
    st.sampled_from([{}, {"min_recall": 0.9}, {"cost_fp": 1, "cost_fn": 7}, {"cost_fp": 50}]),
)
def test_best_threshold_beats_every_other_cut(drawn, aim):
    rng, n, weights = drawn
    y = labels_of(rng, n, [False, True]) & ((rng.random(n) < 0.06) | (np.arange(n) < 2))
    proba = (0.2 * y + 0.8 * rng.random(n)).round(2)
    w = np.ones(n) if weights is None else weights

    def merit(cut):
        true, false, missed = (
            w @ (y & (proba >= cut)),
            w @ (~y & (proba >= cut)),
            w @ (y & (proba < cut)),
        )
        if "min_recall" in aim:
            return true / (true + false) if true >= (0.9 - 1e-12) * (true + missed) else -1
        if aim:
            return -aim["cost_fp"] * false - aim.get("cost_fn", 1) * missed
        return true / (2 * true + false + missed)

    cut = metrics.best_threshold(
        np.where(y, "Yes", "No"), np.c_[1 - proba, proba], sample_weight=weights, **aim
    )
    assert merit(cut) == pytest.approx(max(map(merit, [*np.unique(proba), 2])))
