"""Each picture shows the numbers that it should, and can be drawn."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import metrics

from gdcore import LinearRegression, LogisticRegression, plot
from gdcore.diagnostics import trace_step
from support import each, make_classes, make_table

FORMULA = r"$\broken^$"


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png")


def test_histories_share_an_axis_of_epochs(ax):
    models = {
        f"{FORMULA} {history}": LinearRegression(
            solver="minibatch", max_epochs=4, tol=None, history=history
        ).fit(*make_table())
        for history in ("epoch", "update")
    }
    assert plot.loss_history(models, ax=ax) is ax
    assert [(len(line.get_xdata()), line.get_xdata()[-1]) for line in ax.lines] == [(4, 4), (20, 4)]


def test_learning_curve(ax):
    assert (
        plot.learning_curve(LinearRegression(), *make_table(), train_sizes=[50, 100], ax=ax) is ax
    )
    assert list(ax.lines[0].get_xdata()) == [50, 100]


@each("unit", [1e-6, 1, 1e9])
@each("penalty", ["l1", "l2"])
def test_a_path_runs_from_the_plain_fit_to_zero(ax, unit, penalty):
    X, y = make_table(p=3)
    frame = pd.DataFrame(X, columns=[FORMULA, "b", "c"])
    assert plot.coefficient_path(LinearRegression(), frame, unit * y, penalty=penalty, ax=ax) is ax
    largest = max(LinearRegression().fit(X, unit * y).coef_ * X.std(axis=0), key=abs)
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([largest, 0], abs=0.02 * abs(largest))


def test_residuals_keep_the_outliers(ax):
    y = np.random.default_rng(0).normal(size=50_000)
    y[123] = 99
    assert plot.residuals(y, np.zeros(len(y)), ax=ax) is ax
    assert ax.collections[0].get_offsets()[:, 1].max() == 99


@each("draw", [plot.roc, plot.precision_recall, plot.threshold_scores])
def test_curves(ax, draw):
    X, y = make_classes()
    scores = LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    assert draw(np.where(y, "Yes", "No"), scores, ax=ax) is ax
    x, heights = ax.lines[-1].get_data()
    if draw is plot.roc:
        assert metrics.auc(x, heights) == pytest.approx(metrics.roc_auc_score(y, scores))
    elif draw is plot.precision_recall:
        assert -np.diff(x) @ heights[:-1] == pytest.approx(
            metrics.average_precision_score(y, scores)
        )
    else:
        assert heights[40] == pytest.approx(metrics.f1_score(y, scores >= x[40]))


def test_confusion_matrix(ax):
    assert plot.confusion_matrix([FORMULA, "b", "b"], ["b", "b", "b"], ax=ax) is ax
    assert_allclose(ax.images[0].get_array(), [[0, 1], [0, 2]])


def test_computational_graph(ax):
    assert plot.computational_graph(trace_step(6.7, 9.1, -0.34, 0.04), ax=ax) is ax
    assert any("∂L/∂w = -151.9292" in text.get_text() for text in ax.texts)
