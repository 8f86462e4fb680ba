"""The whole procedure: no leaks, right scores, and findings only where they are true."""

import base64
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, linear_model, metrics, model_selection
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from gdcore import LinearRegression, LogisticRegression, evaluate
from support import each, make_classes, make_table, make_weights, public_file

GRID = {"l2": [1e-4, 1e-2, 1]}


def messy(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.normal(50, 10, n),
            "town": rng.choice(["Ayr", "Bath", "Cork", None], n),
            "format": pd.Categorical(rng.choice(["S", "L"], n)),
            "id": [f"customer {k}" for k in range(n)],
        },
        index=rng.permutation(n),
    )
    signal = (frame["amount"] - 50) / 10 + (frame["town"] == "Bath") - (frame["format"] == "S")
    frame.loc[rng.random(n) < 0.05, "amount"] = np.nan
    return frame, signal + rng.normal(0, 0.7, n)


def rare(y, names=("No", "Yes")):
    return np.where(y > y.quantile(0.93), names[1], names[0])


@each("library", [pd.DataFrame, pl.DataFrame])
def test_regression_scores_are_the_models_on_raw_rows(library):
    (X, y), weights = messy(), make_weights(1500)
    result = pickle.loads(
        pickle.dumps(
            evaluate(LinearRegression(), library(X), y, param_grid=GRID, sample_weight=weights)
        )
    )
    assert sorted(np.concatenate([*result.rows.values()])) == list(np.flatnonzero(weights))
    for part, rows in result.rows.items():
        arguments = (y.iloc[rows], result.model.predict(library(X.iloc[rows])))
        scores = getattr(result, f"{part}_scores")
        assert scores["r2"] == pytest.approx(
            metrics.r2_score(*arguments, sample_weight=weights[rows])
        )
        assert scores["rmse"] == pytest.approx(
            metrics.root_mean_squared_error(*arguments, sample_weight=weights[rows])
        )
    assert result.baseline_scores["r2"] < 0 < result.intervals["r2"][0] < result.test_scores["r2"]
    assert list(result.columns) == list(X)
    assert not result.findings


@each("names", [("No", "Yes"), ("ok", "fraud"), (1, 2), (True, False)])
def test_a_rare_class_leads(names):
    X, y = messy(4000)
    y = rare(y, names)
    result = evaluate(LogisticRegression(), X, y, param_grid=GRID, min_recall=0.9)
    assert [(y[rows] == names[1]).sum() for rows in result.rows.values()] == [168, 56, 56]
    assert list(result.test_scores)[:2] == ["average_precision", "recall"]
    assert result.pos_label == names[1]
    assert 0.9 <= result.validation_scores["recall"] < 0.96
    assert result.search.best_score_ == pytest.approx(
        result.train_scores["average_precision"], abs=0.1
    )
    test, truth = X.iloc[result.rows["test"]], y[result.rows["test"]] == names[1]
    proba = result.model.predict_proba(test)[:, list(result.model.classes_).index(names[1])]
    assert result.test_scores["f1"] == pytest.approx(
        metrics.f1_score(truth, result.model.predict(test) == names[1])
    )
    assert result.test_scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, proba))
    assert result.test_scores["log_loss"] == pytest.approx(metrics.log_loss(truth, proba))


def test_many_classes():
    X, y = make_classes(900, classes=3)
    result = evaluate(LogisticRegression(), X, y, param_grid=GRID, scoring="f1")
    X, y = X[result.rows["test"]], y[result.rows["test"]]
    assert result.test_scores["f1"] == pytest.approx(
        metrics.f1_score(y, result.model.predict(X), average="macro")
    )
    assert result.test_scores["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(y, result.model.predict_proba(X), multi_class="ovr")
    )
    assert "Confusion matrix" in result.to_html()


def test_held_out_rows_change_no_choice():
    X, y = messy()
    y = rare(y)
    first = evaluate(LogisticRegression(), X, y, param_grid=GRID)
    for part, same_threshold in [("test", True), ("validation", False)]:
        changed = X.copy()
        changed.iloc[first.rows[part], :2] = [1e6, "Elsewhere"]
        second = evaluate(LogisticRegression(), changed, y, param_grid=GRID)
        assert (second.model.predict_proba(X) == first.model.predict_proba(X)).all()
        assert second.search.best_score_ == first.search.best_score_
        assert (second.threshold == first.threshold) == same_threshold


def test_each_fold_encodes_for_itself():
    X, y = messy(300)
    result = evaluate(LinearRegression(), X, y, param_grid=GRID)
    rows = result.rows["train"]
    peer = model_selection.GridSearchCV(
        clone(result.model),
        {"model__l2": GRID["l2"]},
        cv=result.search.cv,
        scoring="neg_mean_squared_error",
    )
    peer.fit(X.iloc[rows], y.iloc[rows])
    assert_allclose(
        result.search.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"]
    )


@each("model", [LinearRegression(), LogisticRegression()])
def test_groups_and_time(model):
    (X, y), groups = make_classes(600), np.arange(600) // 10
    for options in ({"groups": groups}, {"groups": groups, "time_ordered": True}):
        result = evaluate(model, X, y, param_grid=GRID, **options)
        assert sum(len(set(groups[rows])) for rows in result.rows.values()) == 60
        train = result.rows["train"]
        for past, held in model_selection.check_cv(result.search.cv).split(
            X[train], y[train], groups[train]
        ):
            assert not set(groups[train[past]]) & set(groups[train[held]])
            assert past.max() < held.min() or "time_ordered" not in options
    assert (np.concatenate([*result.rows.values()]) == np.arange(600)).all()


@each(
    "model",
    [
        linear_model.RidgeClassifier(),
        make_pipeline(SMOTE(random_state=0), LogisticRegression()),
        linear_model.Ridge(),
        LinearRegression("quantile", quantile=0.9),
    ],
)
@each("kind", [np.asarray, sparse.csr_array])
def test_other_models(model, kind):
    X, y = (
        make_classes(600) if "Class" in repr(model) or "SMOTE" in repr(model) else make_table(600)
    )
    result = evaluate(model, kind(X), y, param_grid={})
    rows = result.rows["test"]
    scores = result.test_scores
    assert result.model.score(kind(X[rows]), y[rows]) == pytest.approx(
        scores.get("accuracy", scores.get("r2"))
    )
    assert scores.get("coverage", 0.9) == pytest.approx(0.9, abs=0.08)


def test_a_pipeline_that_picks_its_own_columns():
    X, y = messy()
    steps = make_column_transformer((OneHotEncoder(), ["town"]), (SimpleImputer(), ["amount"]))
    result = evaluate(make_pipeline(steps, LinearRegression()), X.assign(copy=y), y)
    test = result.rows["test"]
    assert result.test_scores["r2"] == pytest.approx(result.model.score(X.iloc[test], y.iloc[test]))
    assert "'copy'" in result.findings["leakage"]


def test_scikit_learns_pandas_output_changes_nothing():
    expected = evaluate(LinearRegression(), *messy(), param_grid=GRID).test_scores
    with config_context(transform_output="pandas"):
        assert evaluate(LinearRegression(), *messy(), param_grid=GRID).test_scores == pytest.approx(
            expected
        )


def test_intervals_cover_the_truth():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1000, 1))
        result = evaluate(LinearRegression(), X, X[:, 0] + rng.normal(size=1000))
        slope, offset = result.model[-1].coef_[0], result.model[-1].intercept_
        low, high = result.intervals["mse"]
        covered.append(low < 1 + (slope - 1) ** 2 + offset**2 < high)
        assert high - low < 0.6
    assert sum(covered) >= 35


def scenario(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 5)), columns=list("abcde"))
    noise = rng.normal(size=600)
    y = X.sum(axis=1) + noise
    return {
        "clean": (X, y),
        "clean classes": (X, y > 0),
        "noise": (X, noise),
        "noise classes": (X, noise > 0),
        "curved": (X, y + 2 * X["c"] ** 2),
        "wide": (rng.normal(size=(600, 300)), noise),
        "wide classes": (rng.normal(size=(600, 300)), noise > 0),
        "twins": (X.assign(f=X["a"] + noise[::-1] / 50), y),
        "outliers": (X, y + 25 * (np.arange(600) % 50 == 0)),
        "copy": (X.assign(f=2 * y + noise[::-1] / 20), y),
        "sum": (X.assign(f=X["b"] ** 2), X["a"] + X["c"] - X["e"]),
        "level": (X.assign(f=np.where(y > 0, "paid", np.where(noise > 0, "no", "late"))), y > 0),
        "amount": (X.assign(f=(y > 2) * np.exp(noise)), y > 2),
    }[name]


@each(
    "case",
    [
        ("clean", {}),
        ("clean classes", {}),
        ("noise", {"underfitting": "say little"}),
        ("noise classes", {"underfitting": "say little"}),
        ("curved", {"underfitting": "curve with 'c'"}),
        ("wide", {"overfitting": "Raise l1"}),
        ("wide classes", {"overfitting": "Raise l1"}),
        ("twins", {"collinearity": "'f'"}),
        ("outliers", {"outliers": "Huber"}),
        ("copy", {"leakage": "column 'f' gives"}),
        ("sum", {"leakage": "'a', 'c', 'e' give"}),
        ("level", {"leakage": "column 'f' gives"}),
        ("amount", {"leakage": "column 'f' gives"}),
    ],
)
def test_findings(case):
    name, expected = case
    X, y = scenario(name)
    result = evaluate(LogisticRegression() if y.dtype == bool else LinearRegression(), X, y)
    assert result.findings.keys() == expected.keys()
    for kind, words in expected.items():
        assert words in result.findings[kind]


def test_too_strong_a_penalty_and_drift():
    X, y = scenario("clean")
    assert "lower the penalty" in evaluate(LinearRegression(l2=2), X, y).findings["underfitting"]
    assert (
        "drift"
        in evaluate(LinearRegression(), X, y + 5 * (X.index > 400), time_ordered=True).findings
    )


def test_the_bike_counts_give_away_their_sum():
    frame = pd.read_csv(public_file("bike_day.csv"))
    y = frame.pop("cnt")
    assert "'casual', 'registered' give away" in str(evaluate(LinearRegression(), frame, y))
    honest = evaluate(LinearRegression(), frame.drop(columns=["casual", "registered"]), y)
    assert "leakage" not in honest.findings


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    X, y = messy()
    markup = "<script>alert(1)</script>{{ 7 * 7 }}$^$否"
    X = X.rename(columns={"amount": markup}).replace({"town": {"Bath": markup}})
    result = evaluate(LogisticRegression(), X, rare(y, ("<i>", markup)))
    result.to_html(tmp_path / "report.html")
    for page in [(tmp_path / "report.html").read_text("utf-8"), result._repr_html_()]:
        tags, texts, parser = [], [], HTMLParser()
        parser.handle_starttag, parser.handle_data = (
            lambda *tag, found=tags: found.append(tag),
            texts.append,
        )
        parser.feed(page)
        assert markup in texts
        assert not {name for name, _ in tags} & {"script", "i", "link", "a"}
        pictures = [dict(attributes)["src"] for name, attributes in tags if name == "img"]
        assert len(pictures) == 4
        for picture in pictures:
            assert not re.search(
                b"<(script|i)>",
                base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")),
            )


def test_errors_name_the_cause():
    X, y = messy(200)
    for model, target, options, message in [
        (LinearRegression(), y.where(y < 2), {}, "y contains NaN"),
        (LinearRegression(), y, {"min_recall": 0.9}, "needs a classifier"),
        (LogisticRegression(), y, {}, "looks continuous"),
        (LogisticRegression(), np.arange(200) < 2, {}, "True is in only 2 of the rows"),
        (
            LogisticRegression(),
            np.arange(200) < 50,
            {"time_ordered": True},
            "validation rows have none",
        ),
        (LogisticRegression(), y > 0, {"param_grid": {"C": [1]}}, r"l2 = 1 / \(2·C·n\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(model, X, target, **options)
