"""What would flatter an evaluation: copies of the target or of rows, and a look at the future."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gdcore import LinearRegression, LogisticRegression, evaluate
from support import each, public_file

pytestmark = pytest.mark.usefixtures("no_intervals")


@pytest.fixture
def no_intervals(monkeypatch):
    """The bootstrap takes most of the time, and is tested elsewhere."""
    monkeypatch.setattr("gdcore.evaluation._procedure.intervals", lambda *_: {})


def table(n=600, columns=12):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("c")
    return X, X.sum(axis=1).to_numpy() + 2 * rng.normal(size=n), rng


@each("name", ["long tail", "falling", "gaps", "ratings", "rare class", "three classes"])
def test_a_monotone_copy_of_the_target(name):
    X, y, rng = table(4000)
    place = y.argsort().argsort()
    copy, y = {
        "long tail": (np.exp(3 * y), y),
        "falling": (1 / (y - y.min() + 0.01), y),
        "gaps": (np.where(rng.random(4000) < 0.2, np.nan, np.exp(y)), y),
        "ratings": (place, np.digitize(y, [-6, 5]) * 1.0),
        "rare class": (np.exp(-y), y > 9),
        "three classes": (place, np.array(["b", "c", "a"])[np.digitize(y, [7, 9])]),
    }[name]
    model = LinearRegression() if y.dtype == float else LogisticRegression()
    assert "column 'copy' gives" in evaluate(model, X.assign(copy=copy), y).findings["leakage"]
    assert "leakage" not in evaluate(model, X, y).findings


@each("fraction, gap", [(0.75, np.nan), (0.1, -999), (0.1, 0)])
def test_a_monotone_copy_that_is_partly_unknown(fraction, gap):
    X, y, rng = table(2000)
    unknown = rng.random(2000) < fraction
    for column, leaks in [(y, True), (y + rng.normal(size=2000), False)]:
        frame = X.assign(copy=np.where(unknown, gap, np.exp(column / 2)))
        assert ("leakage" in evaluate(LinearRegression(), frame, y).findings) == leaks


def test_a_monotone_copy_in_a_sparse_matrix_but_not_a_strong_predictor():
    X, y, rng = table()
    for column, leaks in [(np.exp(y), True), (np.exp(y + rng.normal(size=600)), False)]:
        result = evaluate(LinearRegression(), sparse.csr_array(np.c_[X, column]), y)
        assert ("leakage" in result.findings) == leaks


@each("kind", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_rows_that_were_appended_twice(kind):
    X, y, _ = table(200)
    twice = np.tile(np.arange(200), 2)
    X, y = kind(X.to_numpy()[twice]), y[twice]
    result = evaluate(LinearRegression(), X, y)
    held = np.r_[result.rows["validation"], result.rows["test"]]
    share = np.isin(twice[held], twice[result.rows["train"]]).mean()
    assert f"About {share:.0%}" in result.findings["duplicates"]
    assert "duplicates" not in evaluate(LinearRegression(), X, y, groups=twice).findings


def test_a_class_oversampled_before_the_split_and_repeated_texts():
    X, y, rng = table()
    labels = np.where(y > 6, "lost", "kept")
    rows = np.r_[np.arange(600), rng.choice(np.flatnonzero(y > 6), 400)]
    result = evaluate(LogisticRegression(), X.iloc[rows], labels[rows])
    assert "of the class 'lost'" in result.findings["duplicates"]
    texts = np.array([" ".join(f"w{k}" for k in rng.integers(300, size=8)) for _ in y])
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    assert "duplicates" in evaluate(model, list(texts[rows]), labels[rows]).findings
    assert "duplicates" not in evaluate(model, list(texts), labels).findings


def test_copies_matter_only_to_a_model_that_can_learn_them():
    X, y, _ = table(5000, 3)
    rows = np.r_[np.arange(5000), np.arange(600)]
    for model, matters in [(LinearRegression(), False), (DecisionTreeRegressor(), True)]:
        assert ("duplicates" in evaluate(model, X.iloc[rows], y[rows]).findings) == matters


def test_discrete_columns_repeat_by_nature():
    rng = np.random.default_rng(0)
    answers = rng.integers(4, size=(1500, 5))
    dependent = (rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 8)) / 2).round()
    towns = rng.normal(size=(150, 6))[rng.integers(150, size=1500)]
    for X, y in [
        (answers, answers.sum(axis=1)),
        (dependent, dependent.sum(axis=1)),
        (towns, rng.random(1500) < 0.1),
    ]:
        assert "duplicates" not in evaluate(DecisionTreeRegressor(), X, y).findings


@each("copied", ["all", "a third", "one class, twice"])
def test_copies_among_rows_that_also_repeat_by_nature(copied):
    rng = np.random.default_rng(0)
    X, y, rows = rng.integers(6, size=(1500, 5)), rng.random(1500) < 0.2, np.arange(1500)
    model = DecisionTreeClassifier(random_state=0)
    assert "duplicates" not in evaluate(model, X, y).findings
    extra = {"all": rows, "a third": rows[:500], "one class, twice": rows[y].repeat(2)}[copied]
    rows = np.r_[rows, extra]
    result = evaluate(model, X[rows], y[rows])
    assert result.test_scores["roc_auc"] > 0.58  # from an X that says nothing
    assert "duplicates" in result.findings


def test_the_mammograms_commonest_row_is_no_copy():
    frame = pd.read_csv(public_file("mammography.csv"))
    assert frame.duplicated().mean() > 0.25
    result = evaluate(LogisticRegression(), frame.iloc[:, :-1], frame.iloc[:, -1])
    assert "duplicates" not in result.findings


def diary(n=200):
    X, y, rng = table(n, 2)
    return X.assign(when=pd.date_range("2021-03-01", periods=n)), y, rng.permutation(n)


@each("form", ["dates", "text", "polars", "array", "sparse", "index"])
def test_sorting_by_a_column_is_as_a_sorted_file(form):
    X, y, shuffle = diary()
    numbers = np.c_[np.arange(1, 201), X[["c0", "c1"]]]
    convert, key = {
        "dates": (lambda rows: X.iloc[rows], "when"),
        "text": (lambda rows: X.astype({"when": str}).iloc[rows], "when"),
        "polars": (lambda rows: pl.DataFrame(X.iloc[rows]), "when"),
        "array": (lambda rows: numbers[rows], 0),
        "sparse": (lambda rows: sparse.csr_array(numbers[rows]), 0),
        "index": (lambda rows: X.set_index("when").to_period("D").iloc[rows], "when"),
    }[form]
    options = {"param_grid": {"l2": [0.01, 1]}, "cv": 3}
    expected = evaluate(
        LinearRegression(), convert(np.arange(200)), y, time_ordered=True, **options
    )
    result = evaluate(LinearRegression(), convert(shuffle), y[shuffle], time_ordered=key, **options)
    assert_array_equal(shuffle[np.concatenate([*result.rows.values()])], np.arange(200))
    assert result.test_scores == pytest.approx(expected.test_scores)
    assert_allclose(*(r.search.cv_results_["mean_test_score"] for r in (result, expected)))


def test_rows_of_one_time_stay_together():
    X, y, shuffle = diary()
    week = shuffle // 7
    X = X.assign(week=week, town=np.where(shuffle % 3, "Ayr", None))
    result = evaluate(LinearRegression(), X, y, time_ordered="week", param_grid={"l2": [0.1]})
    train, validation, test = (week[rows] for rows in result.rows.values())
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert all(train[past].max() < train[held].min() for past, held in result.search.cv)


def test_dates_that_deny_the_order():
    X, y, shuffle = diary()
    born = X["when"].to_numpy()[shuffle]
    for frame, key, message in [
        (X[::-1], True, "'when' runs backwards"),
        (X[::-1].assign(exported=X["when"][0]), True, "'when' runs backwards"),
        (X.iloc[shuffle].astype({"when": str}), True, "'when' is out of order"),
        (X.set_index("when")[::-1], True, "time_ordered='when'"),
        (X, "day", "one of 'c0', 'c1', 'when'"),
        (X.assign(when=X["when"].shift()), "when", "the 1 row"),
        (X.assign(when="May"), "when", "dates or numbers"),
        (X[["c0"]].to_numpy(), 1, "position of one of the 1 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(LinearRegression(), frame, y, time_ordered=key)
    fine = X.assign(born=born, when=X["when"].mask(shuffle < 9))
    assert evaluate(LinearRegression(), fine, y, time_ordered=True).rows["test"][0] == 160


@each("name", ["y", "groups", "sample_weight"])
def test_series_in_another_order_are_refused(name):
    X, y, _ = table(60)
    given = {"y": y, name: pd.Series(np.arange(1, 61))[::-1]}
    with pytest.raises(ValueError, match=f"X and {name} have the same index labels"):
        evaluate(LinearRegression(), X, **given)


def test_bands_of_the_target():
    X, y, _ = table()
    bands = pd.qcut(y, 5, labels=False)
    assert "'band'" in evaluate(LinearRegression(), X.assign(band=bands), y).findings["leakage"]
    assert "leakage" not in evaluate(LinearRegression(), X.assign(top=y == y.max()), y).findings


@each("count", [4, 10, 40])
def test_bands_of_the_target_as_levels(count):
    X, y, rng = table(2000)
    for column, leaks in [(y, True), (y + rng.normal(size=2000), False)]:
        frame = X.assign(band=pd.qcut(column, count).astype(str))
        assert ("leakage" in evaluate(LinearRegression(), frame, y).findings) == leaks


@each("name", ["numbers", "sparse", "raw text"])
def test_copies_with_identifiers_of_their_own(name):
    X, y, rng = table(300)
    X, y = pd.concat([X, X], ignore_index=True).assign(id=rng.permutation(600)), np.r_[y, y]
    model = DecisionTreeRegressor(random_state=0)
    if name == "raw text":
        X["id"] = "no" + X["id"].astype(str)
        model = make_pipeline(make_column_transformer(("passthrough", ["c0", "c1"])), model)
    X = sparse.csr_matrix(X.to_numpy()) if name == "sparse" else X
    assert "duplicates" in evaluate(model, X, y).findings


def test_a_column_that_only_the_user_can_read_hides_no_leak():
    X, y, _ = table()
    X = X.assign(cost=[f"${k}" for k in range(600)], ratio=np.inf, twin=np.exp(y))
    steps = make_column_transformer(("passthrough", ["c0", "twin"]))
    assert "'twin'" in evaluate(make_pipeline(steps, LinearRegression()), X, y).findings["leakage"]


@each("dtype", [int, float, str])
def test_dates_without_separators_tell_the_order(dtype):
    X, y, shuffle = diary()
    compact = X["when"].dt.strftime("%Y%m%d").astype(int).astype(dtype)
    with pytest.raises(ValueError, match="'when' runs backwards"):
        evaluate(LinearRegression(), X.assign(when=compact)[::-1], y, time_ordered=True)
    for frame in [
        X.assign(when=compact, born=X["when"].to_numpy()[shuffle]),
        X.assign(when=20210301 + shuffle).astype({"when": dtype}),  # serial numbers
    ]:
        evaluate(LinearRegression(), frame, y, time_ordered=True)


def test_a_file_of_months_with_the_newest_first():
    X, y, _ = table(120)
    X["month"] = pd.period_range("2010-01", periods=120, freq="M").strftime("%b %Y")[::-1]
    with pytest.raises(ValueError, match="'month' runs backwards"):
        evaluate(LinearRegression(), X, y, time_ordered=True)
    with pytest.raises(ValueError, match="got a Series"):
        evaluate(LinearRegression(), X, y, time_ordered=X["month"])
    rows = evaluate(LinearRegression(), X, y, time_ordered="month").rows
    assert_array_equal(rows["test"], np.arange(24)[::-1])


def test_splits_are_quiet_and_read_dates_as_the_whole_column_does():
    X, y, _ = table(300)
    moments = pd.Timestamp("2022-07-01") + pd.to_timedelta(np.arange(300) // 20, "D")
    X = X.assign(day=moments.strftime("%d/%m/%Y"), shop=np.array([*"abcde"]).repeat(60))
    X.loc[299, "c0"] = np.nan
    result = evaluate(LinearRegression(), X, y, time_ordered=True, param_grid={"l2": [0.1]}, cv=2)
    assert result.columns["day"].endswith("day first")
    with pytest.warns(UserWarning, match="'shop' of X has values that training never saw"):
        result.model.predict(X[200:290])
