"""Scores refer to the class, the rows and the predictions that they claim to."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as theirs

from gdcore import LinearRegression, LogisticRegression, diagnostics, metrics, plot
from gdcore.model_selection import GridSearchCV
from support import each, make_classes

X, Y = make_classes(120, 3)
MODEL = LogisticRegression().fit(X, Y)
PROBA = MODEL.predict_proba(X)[:, 1]


@each("order", [[1, 0], [2, 0, 1], [1, 2, 0]])
def test_columns_follow_labels(order):
    rng = np.random.default_rng(0)
    names = np.array(["ash", "elm", "oak"])[: len(order)]
    y, proba = rng.choice(names, 60), rng.dirichlet(np.ones(len(order)), 60)
    given = {"labels": names[order]}
    assert_allclose(metrics.log_loss(y, proba[:, order], **given), theirs.log_loss(y, proba))
    if len(order) == 2:
        assert_allclose(metrics.log_loss(y, proba[:, 0], **given), theirs.log_loss(y, proba))
        area = metrics.roc_auc_score(y, proba[:, 0], **given)
        assert_allclose(area, theirs.roc_auc_score(y, proba[:, 1]))
        return
    each_class = {"multi_class": "ovr", "average": None}
    areas = metrics.roc_auc_score(y, proba[:, order], **given, **each_class)
    assert_allclose(areas, theirs.roc_auc_score(y, proba, **each_class)[order])
    predicted = names[proba.argmax(axis=1)]
    ax = plot.confusion_matrix(y, predicted, **given, ax=Figure().subplots())
    assert_array_equal(ax.images[0].get_array(), theirs.confusion_matrix(y, predicted, **given))
    assert [label.get_text() for label in ax.get_yticklabels()] == names[order].tolist()


@each("labels", [{0, 1}, [0, 1, 0], [0, 2]])
@each("metric", [metrics.log_loss, metrics.roc_auc_score])
def test_labels_must_name_the_columns(metric, labels):
    with pytest.raises(ValueError, match="labels"):
        metric(Y, PROBA, labels=labels)


@each(
    "function",
    [
        metrics.roc_curve,
        metrics.precision_recall_curve,
        metrics.average_precision_score,
        plot.roc,
        plot.precision_recall,
        plot.threshold_scores,
        metrics.best_threshold,
    ],
)
def test_scores_need_a_positive_class_where_1_comes_first(function):
    with pytest.raises(ValueError, match="pos_label=5"):
        function(1 + 4 * Y, PROBA)


def test_a_stated_positive_class_must_exist():
    for metric in (metrics.f1_score, metrics.average_precision_score):
        with pytest.raises(ValueError, match="not a valid label"):
            metric(Y + 2, Y + 2, pos_label=1)


@each(
    "score",
    [LogisticRegression.score, metrics.get_scorer("accuracy"), metrics.get_scorer("roc_auc")],
)
def test_labels_that_match_no_class(score):
    for labels in (Y + 2, np.where(Y, "1", "0")):
        with pytest.raises(ValueError, match="No label of y is a class"):
            score(MODEL, X, labels)


def test_a_new_class_among_known_ones_counts_as_wrong():
    y = np.r_[7, Y[1:]]
    assert MODEL.score(X, y) == pytest.approx(np.mean(MODEL.predict(X) == y))


class Cautious(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.9).astype(int)


class Shifted(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) - 3


class Worded(LogisticRegression):
    def predict(self, X):
        return np.where(super().predict(X), "on", "off")


class Contrary:
    def fit(self, X, y):
        return self

    def predict(self, X):
        return 1 - MODEL.predict(X)

    def __getattr__(self, name):
        return getattr(MODEL, name)


@each("kind", [Cautious, Shifted, Worded, Contrary])
def test_a_model_is_scored_by_its_own_predict(kind):
    model = kind().fit(X, Y)
    y = np.where(Y, "on", "off") if kind is Worded else Y
    expected = pytest.approx(np.mean(model.predict(X) == y))
    assert metrics.get_scorer("accuracy")(model, X, y) == expected
    assert kind is Contrary or model.score(X, y) == expected


def test_grades_can_be_scored_as_quantities():
    score = metrics.get_scorer("neg_mean_absolute_error")
    model = LogisticRegression().fit(X, 3 * Y + 2)
    assert score(model, X, 3 * Y + 2) == pytest.approx(-3 * np.mean(model.predict(X) != 3 * Y + 2))


@each(
    "function",
    [
        *(getattr(metrics, name) for name in metrics.__all__ if not name.startswith("get_")),
        plot.residuals,
        plot.roc,
        plot.precision_recall,
        plot.threshold_scores,
        plot.confusion_matrix,
    ],
)
def test_metrics_refuse_reordered_rows(function):
    y = pd.Series(Y)
    with pytest.raises(ValueError, match="different orders"):
        function(y, y[::-1])
    if function is not plot.residuals:
        with pytest.raises(ValueError, match="different orders"):
            function(y, Y, sample_weight=y[::-1] + 1)


@each(
    "function",
    {
        "accuracy": MODEL.score,
        "r2": LinearRegression().fit(X, Y).score,
        "scorer": lambda *rows: metrics.get_scorer("f1")(MODEL, *rows),
        "table": lambda *rows: diagnostics.coefficient_table(MODEL, *rows),
        "bias": lambda *rows: diagnostics.bias_variance(LinearRegression(), *rows),
        "test rows": lambda *rows: diagnostics.bias_variance(LinearRegression(), X, Y, *rows),
        "path": lambda *rows: plot.coefficient_path(LinearRegression(), *rows),
    },
)
def test_models_refuse_reordered_rows(function):
    with pytest.raises(ValueError, match="different orders"):
        function(pd.DataFrame(X), pd.Series(Y)[::-1])


def test_a_search_refuses_to_score_foreign_labels():
    search = GridSearchCV(LogisticRegression(), {}, scoring="f1_macro", cv=2).fit(X, Y)
    with pytest.raises(ValueError, match="No label of y"):
        search.score(X, Y + 5)


def test_lazy_rows_come_from_one_computation():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    frame = dd.from_pandas(table, 2).map_partitions(
        lambda part: part.iloc[rng.permutation(len(part))], meta=table[:0]
    )
    assert metrics.mean_absolute_error(frame.a, frame.a + 1) == pytest.approx(1)
    rows, model = frame[list("abc")], LogisticRegression().fit(table[list("abc")], Y)
    for name in ("f1", "roc_auc", "neg_log_loss"):
        expected = theirs.get_scorer(name)(MODEL, X, Y)
        assert metrics.get_scorer(name)(model, rows, frame.y) == pytest.approx(expected)
    area = metrics.roc_auc_score(frame.y, model.predict_proba(rows)[:, 1])
    assert area == pytest.approx(theirs.roc_auc_score(Y, MODEL.decision_function(X)))
