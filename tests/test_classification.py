"""LogisticRegression: the optimum, the loops, labels, weights and hard inputs."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gdcore import LogisticRegression, load, reference
from support import (
    KINDS,
    LOOPS,
    MAIN_KINDS,
    OLD_SCIKIT_LEARN,
    PENALTIES,
    SOLVERS,
    each,
    log_loss_objective,
    make_classes,
    make_weights,
    real_classes,
    scikit_learn_optimum,
)


def relative_gap(model, X, y, weights=None):
    return log_loss_objective(model, X, y, weights) / scikit_learn_optimum(model, X, y, weights) - 1


@pytest.mark.parametrize(
    ("table", "published", "tolerance"),
    [
        (
            "saheart",
            [
                -4.1295997,
                0.0057607,
                0.0795256,
                0.1847793,
                0.9391855,
                -0.0345434,
                0.0006065,
                0.0425412,
            ],
            6e-8,
        ),
        ("default", [-10.869045, 0.005737, 0.000003, -0.646776], 6e-7),
    ],
)
def test_published_values(table, published, tolerance):
    model = LogisticRegression(l2=0).fit(*real_classes(table))
    assert_allclose(np.r_[model.intercept_, model.coef_[0]], published, rtol=0, atol=tolerance)


@each("table", ["a1a", "mammography", "digits", "breast_cancer", "wine"])
@each("scale", ["auto", None])
def test_real_tables_match_scikit_learn(table, scale):
    X, y = real_classes(table)
    model = LogisticRegression(scale=scale).fit(X, y)
    assert abs(relative_gap(model, X, y)) < 1e-6


@each("solver", LOOPS)
@each("table", ["saheart", "default", "a1a", "mammography", "digits", "breast_cancer", "wine"])
@each("class_weight", [None, "balanced"])
def test_loops_on_raw_real_tables(solver, table, class_weight):
    X, y = real_classes(table)
    model = LogisticRegression(solver=solver, class_weight=class_weight).fit(X, y)
    best = LogisticRegression(class_weight=class_weight).fit(X, y)
    _, positions, counts = np.unique(y, return_inverse=True, return_counts=True)
    weights = 1 / counts[positions] if class_weight else None
    assert log_loss_objective(model, X, y, weights) < 1.01 * log_loss_objective(best, X, y, weights)


@each("solver", SOLVERS)
@each("classes", [2, 4])
@each("penalty", PENALTIES)
def test_every_solver_penalty_and_kind(solver, classes, penalty):
    X, y = make_classes(300, 8, classes)
    weights = make_weights(len(y))
    models = [
        LogisticRegression(solver=solver, **{"l2": 0} | penalty).fit(kind(X), y, weights)
        for kind in MAIN_KINDS.values()
    ]
    assert_allclose(
        [log_loss_objective(model, X, y, weights) for model in models],
        scikit_learn_optimum(models[0], X, y, weights),
        rtol={"auto": 1e-9, "batch": 1e-6}.get(solver, 5e-3),
    )


@each("shape", [(40_000, 10), (60, 500)])
@each("classes", [2, 3])
@each("penalty", [{}, {"l1": 0.02}])
@each("kind", MAIN_KINDS)
def test_tall_and_wide_problems_meet_the_optimality_conditions(shape, classes, penalty, kind):
    X, y = make_classes(*shape, classes)
    model = LogisticRegression(scale=None, tol=1e-12, **penalty).fit(kind(X), y)
    misses = (model.predict_proba(X) - np.eye(classes)[y])[:, -len(model.coef_) :]
    slope = misses.T @ X / len(y) + 2 * model.l2_ * model.coef_
    zero = model.coef_ == 0
    assert_allclose(misses.mean(axis=0), 0, atol=2e-6)
    assert_allclose(slope[~zero], -model.l1 * np.sign(model.coef_[~zero]), atol=5e-6)
    assert zero.any() == bool(penalty)
    assert (abs(slope[zero]) <= model.l1).all()


@each("solver", LOOPS)
@each("classes", [2, 3])
@each("penalty", PENALTIES)
@each("kind", KINDS)
@each("scale", [None, "auto"])
def test_textbook_steps_follow_the_reference(solver, classes, penalty, kind, scale):
    X, y = make_classes(100, 9, classes)
    weights = make_weights(len(y))
    settings = {"learning_rate": 0.05, "l2": 0, "scale": scale} | penalty
    model = LogisticRegression(
        solver=solver, max_epochs=2, shuffle=False, tol=None, history="update", **settings
    )
    model.fit(kind(X), y, weights)
    loss = reference.logistic() if classes == 2 else reference.softmax(classes)
    expected = getattr(reference, solver)(X, y, loss, epochs=2, sample_weight=weights, **settings)
    assert_allclose(model.coef_.squeeze(), expected.coef, rtol=1e-9, atol=1e-12)
    assert_allclose(model.intercept_, expected.intercept, rtol=1e-9, atol=1e-12)
    assert_allclose(model.history_["loss"], expected.losses, rtol=1e-9)


@each("classes", [2, 5])
@each("kind", KINDS)
def test_predictions_agree_with_each_other(classes, kind):
    X, y = make_classes(700, 6, classes)
    model = LogisticRegression().fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(kind(X)), scores.squeeze(), atol=1e-13)
    scores = np.c_[np.zeros(len(y)), scores][:, -classes:]
    assert_allclose(model.predict_proba(kind(X)), special.softmax(scores, axis=1), rtol=1e-12)
    assert_allclose(
        model.predict_log_proba(kind(X)), special.log_softmax(scores, axis=1), atol=1e-13
    )
    assert_array_equal(model.predict(kind(X)), scores.argmax(axis=1))


def test_extreme_scores_give_finite_probabilities():
    X, y = make_classes(60, 2, 3)
    model = LogisticRegression().fit(X, y)
    model.coef_[:], model.intercept_[:] = 0, [-1000, -1001, -3000]
    assert_allclose(model.predict_proba(X[:1]), [[special.expit(1), special.expit(-1), 0]])
    assert_allclose(model.predict_log_proba(X[:1])[0, 2], -2000 - np.log1p(np.exp(-1)))


@each("class_weight", [None, "balanced", {0: 5, 2: 0.5}])
@each("weights", [None, 1 + make_weights(300)])
def test_defaults_and_class_weights_mean_what_they_do_in_scikit_learn(class_weight, weights):
    if OLD_SCIKIT_LEARN and class_weight == "balanced" and weights is not None:
        pytest.skip("scikit-learn 1.6 balances rows, not weights")
    X, y = make_classes(300, 5, 3)
    expected = linear_model.LogisticRegression(
        class_weight=class_weight, solver="newton-cholesky", tol=1e-12
    )
    model = LogisticRegression(class_weight=class_weight, scale=None).fit(X, y, weights)
    assert_allclose(model.coef_, expected.fit(X, y, weights).coef_, atol=1e-8)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-8)


def test_weights_that_sum_to_one_do_not_strengthen_the_default_penalty():
    X, y = make_classes()
    tiny = LogisticRegression().fit(X, y, np.full(len(y), 1 / len(y)))
    assert_allclose(tiny.coef_, LogisticRegression().fit(X, y).coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_stream_cannot_bring_back_a_class_that_fit_ruled_out(classes, tmp_path):
    X, y = make_classes(classes=classes)
    LogisticRegression().fit(X, y, y != 1).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json").partial_fit(X[y != 1], y[y != 1])
    with pytest.raises(ValueError, match=r"no weight to the classes \[1\]"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("settings", [{}, {"l1": 0.01}, {"fit_intercept": False}])
def test_a_class_without_weight_keeps_only_its_column(classes, settings):
    X, y = make_classes(classes=classes)
    without = LogisticRegression(**settings).fit(X[y != 1], y[y != 1])
    expected = np.insert(without.predict_proba(X), 1, 0, axis=1)
    model = LogisticRegression(warm_start=True, **settings).fit(X, y, y != 1)
    assert_array_equal(model.classes_, np.arange(classes))
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    assert model.fit(X, y, y != 1).n_iter_ <= 2
    assert_allclose(model.predict_proba(X), expected, atol=1e-3)
    whole = LogisticRegression(**settings).fit(X, y)
    assert_allclose(model.fit(X, y).predict_proba(X), whole.predict_proba(X), atol=1e-2)


@pytest.mark.parametrize(
    "form",
    [
        lambda y: np.where(y, "Yes", "No"),
        lambda y: np.where(y, "Yes", "No").tolist(),
        lambda y: y.astype(bool),
        lambda y: 2 * y - 1,
        lambda y: y.astype(np.float32),
        lambda y: pd.Series(np.where(y, "Yes", "No"), dtype="category"),
        lambda y: pd.Series(np.where(y, "Yes", "No"), dtype="string"),
        lambda y: pd.Series(y, dtype="boolean"),
        lambda y: pl.Series(np.where(y, "Yes", "No"), dtype=pl.Categorical),
    ],
)
def test_labels_come_back_as_they_went_in(form):
    X, y = make_classes(1000)
    expected = np.asarray(form(LogisticRegression().fit(X, y).predict(X)))
    predicted = LogisticRegression().fit(X, form(y)).predict(X)
    assert_array_equal(predicted, expected)
    assert predicted.dtype == expected.dtype


@each("count", [3, 30])
def test_rare_and_many_labels_are_all_found(count):
    y = np.zeros(5000, int)
    y[1 : 2 * count : 2] = y[2 : 2 * count + 1 : 2] = np.arange(count)[::-1]
    model = LogisticRegression(l2=1e-6).fit(np.eye(count)[y], y)
    assert_array_equal(model.predict(np.eye(count)), np.arange(count))


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1] * 60, "only one class"),
        (np.linspace(0, 1, 60), "continuous"),
        (np.arange(60) * 1000, "continuous"),
        ([0, 1, np.nan] * 20, "missing label"),
        (["a", "b", np.nan] * 20, "missing label"),
        (["a", "b", None] * 20, "missing label"),
        (pd.array(["a", "b", pd.NA] * 20), "missing label"),
        (["a", 1] * 30, "mixes labels"),
    ],
)
def test_bad_labels(y, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticRegression().fit(make_classes(60)[0], y)


@each("class_weight", ["even", {"yes": 2}, {0: -1}, [1, 2]])
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        LogisticRegression(class_weight=class_weight).fit(*make_classes())


@each("solver", SOLVERS)
@each("classes", [2, 3])
def test_separable_classes(solver, classes):
    y = np.arange(90) % classes
    X = np.c_[y, y**2] + np.random.default_rng(0).uniform(-0.2, 0.2, (90, 2))
    assert LogisticRegression(solver=solver).fit(X, y).score(X, y) == 1
    with pytest.warns(ConvergenceWarning, match="separation"):
        model = LogisticRegression(l2=0, solver=solver).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.score(X, y) == 1


@each("solver", SOLVERS)
@each("n", [300, 30_000])
def test_separation_in_a_few_rows(solver, n):
    X, y = make_classes(n, 4)
    X[:, 3] = (y == 1) & (y.cumsum() <= 6)
    with pytest.warns(ConvergenceWarning, match="separation"):
        LogisticRegression(l2=0, solver=solver).fit(X, y)


@each("l2", ["auto", 0])
@each("order", ["shuffled", "sorted"])
def test_rare_positives_and_a_rare_column(l2, order):
    rng = np.random.default_rng(0)
    n = 1_000_000
    X = np.c_[rng.normal(size=(n, 3)), np.arange(n) < 5]
    y = rng.random(n) < special.expit(X[:, 0] - 7.4)
    y[:2] = True
    if order == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    model = LogisticRegression(l2=l2).fit(X, y)
    misses = model.predict_proba(X)[:, 1] - y
    assert abs(misses.mean()) < 1e-4 * y.mean()
    assert abs(misses @ X[:, 3] + 2 * n * model.l2_ * model.coef_[0, 3]) < 0.02


@each("solver", SOLVERS)
@each("kind", [np.asarray, sparse.csr_array])
def test_units_timestamps_and_redundant_columns_are_harmless(solver, kind):
    X, y = make_classes(400, 4)
    X[:, 0] = (3000 * X[:, 0]).round()
    stamps = 1.7e12 + X[:, 0]
    messy = np.c_[stamps, X[:, 1:] * [1e-8, 1, 1e8], stamps / 1000, X[:, 2], np.full(400, 1000)]
    model = LogisticRegression(l2=0, solver=solver).fit(kind(messy), y)
    expected = LogisticRegression(l2=0).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(messy), expected, atol=1e-6 if solver == "auto" else 0.02)


def test_nearly_all_positive():
    X, _ = make_classes(5000, 3)
    y = np.arange(5000) > 1
    assert_allclose(LogisticRegression().fit(X, y).coef_, -LogisticRegression().fit(X, ~y).coef_)


def test_early_stopping_keeps_every_class_in_training():
    X, y = make_classes(200)
    y[0] = 2
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(early_stopping=0.5, l2=1e-4).fit(X, y)
    assert model.predict_proba(X[:1])[0, 2] > 0.005


def test_validation_labels_use_the_training_classes():
    X, y = make_classes(classes=3)
    labels = np.array(["a", "b", "c"])[y]
    model = LogisticRegression().fit(X, labels, X_val=X[y == 2], y_val=labels[y == 2])
    assert_allclose(
        model.history_["val_loss"][-1], -model.predict_log_proba(X[y == 2])[:, 2].mean()
    )
    with pytest.raises(ValueError, match=r"y_val has labels that y does not: \['z'\]"):
        model.fit(X, labels, X_val=X[:1], y_val=["z"])


def test_built_in_scaling_equals_a_pipeline():
    X, y = datasets.load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(scale=None)).fit(X, y)
    assert_allclose(
        LogisticRegression(scale="standard").fit(X, y).predict_proba(X),
        pipeline.predict_proba(X),
        atol=1e-9,
    )


@each("sampler", [SMOTE(random_state=0), RandomUnderSampler(random_state=0)])
def test_resampling_pipelines(sampler):
    X, y = datasets.make_classification(4000, weights=[0.97], flip_y=0, random_state=0)
    pipeline = make_resampling_pipeline(sampler, LogisticRegression()).fit(X, y)
    assert_array_equal(
        pipeline[-1].coef_, LogisticRegression().fit(*sampler.fit_resample(X, y)).coef_
    )
    plain = LogisticRegression().fit(X, y)
    assert recall_score(y, pipeline.predict(X)) > recall_score(y, plain.predict(X)) + 0.1
