"""Dask collections give the in-memory model: on local threads, and on worker processes."""

import os
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from gdcore import DivergenceError, LinearRegression, LogisticRegression, _config
from gdcore._dask.partitions import Partitions
from gdcore.model_selection import GridSearchCV, cross_val_score
from support import (
    LOSSES,
    PENALTIES,
    each,
    log_loss_objective,
    make_classes,
    make_table,
    make_weights,
    objective,
    public_file,
)


def uneven(values):
    """Partitions of very different sizes, some of them empty."""
    n = len(values)
    return da.from_array(
        values, ((0, 1, n // 10, 0, n // 2, n - 1 - n // 10 - n // 2, 0), *values.shape[1:])
    )


def by_target(X, y):
    return X[y.argsort()], np.sort(y)


def assert_same_objective(model, X, y, weights=None, given=None, margin=1e-6):
    lazy = clone(model).fit(
        *(given or [uneven(values) for values in (X, y, weights) if values is not None])
    )
    local = clone(model).fit(X, y, weights)
    measure = log_loss_objective if isinstance(model, LogisticRegression) else objective
    if hasattr(local, "delta_"):
        assert lazy.delta_ == pytest.approx(local.delta_, rel=1e-2)
        lazy.delta_, margin = local.delta_, max(margin, 1e-5 * (model.delta == "auto"))
    assert measure(lazy, X, y, weights) == pytest.approx(measure(local, X, y, weights), rel=margin)
    assert lazy.converged_
    return lazy


@each("loss", LOSSES | {"auto delta": {"loss": "huber"}})
@each("penalty", PENALTIES)
@each("case", [(150, "auto", False), (30_000, "auto", True), (600, "batch", True)])
def test_regression(loss, penalty, case):
    n, solver, weighted = case
    sharp = loss["loss"] in ("mae", "quantile")
    model = LinearRegression(solver=solver, **loss, **penalty)
    margin = 5e-3 if sharp and solver == "batch" else 1e-6
    assert_same_objective(
        model, *by_target(*make_table(n)), make_weights(n) if weighted else None, margin=margin
    )


@each("classes", [2, 3])
@each("settings", [{}, {"l2": 0}, {"l1": 0.01}, {"class_weight": "balanced"}, {"solver": "batch"}])
def test_partitions_of_one_class(classes, settings):
    X, y = by_target(*make_classes(12_000, classes=classes))
    lazy = assert_same_objective(LogisticRegression(**settings), X, np.array(list("abc"))[y])
    assert lazy.classes_.tolist() == list("abc")[:classes]


def test_a_class_without_weight_is_left_out():
    X, y = by_target(*make_classes(600, classes=3))
    model = LogisticRegression().fit(uneven(X), y, y != 1)
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y, y != 1).predict_proba(X))


@each("loss", LOSSES)
@each("penalty", [{"l1": 0.1}, {"l2": 0.1}])
def test_more_columns_than_rows(loss, penalty):
    assert_same_objective(LinearRegression(**loss, **penalty), *make_table(60, 700))


@each("loss", LOSSES)
def test_degenerate_tables(loss):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (3000, 4)).astype(float)
    stamps = 1.7e12 + np.arange(3000.0)
    assert_same_objective(
        LinearRegression(**loss),
        np.c_[X, X[:, 0], np.ones(3000)],
        X[:, 1] + rng.integers(0, 2, 3000),
    )
    assert_same_objective(
        LinearRegression(**loss), stamps[:, None], np.arange(3000) / 500 + rng.normal(size=3000)
    )
    filip = np.loadtxt(public_file("nist/Filip.dat"), skiprows=60)
    assert_same_objective(
        LinearRegression(**loss), filip[:, 1:] ** np.arange(1, 11), filip[:, 0], margin=1e-5
    )


def test_textbook_steps_and_separation():
    X, y = make_table()
    model = LinearRegression(
        solver="batch", learning_rate=0.05, momentum=0.3, max_epochs=5, tol=None
    )
    assert_allclose(clone(model).fit(uneven(X), y).coef_, model.fit(X, y).coef_)
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate=10).fit(uneven(X), y)
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(l2=0).fit(uneven(X), X[:, 0] > 0)


def frames(X, y):
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), npartitions=40)
    return frame.drop(columns="y"), frame["y"]


@each(
    "held",
    {
        "tiles": lambda X, y: (da.from_array(X, (37, 4)), da.from_array(y, 50)),
        "float32": lambda X, y: (uneven(X.astype(np.float32)), list(y)),
        "sparse": lambda X, y: (da.from_array(X, (40, -1)).map_blocks(sparse.csr_matrix), y),
        "frame": frames,
        "frame and array": lambda X, y: (frames(X, y)[0], uneven(y)),
        "array and series": lambda X, y: (uneven(X), frames(X, y)[1]),
        "unknown sizes": lambda X, y: [values.to_dask_array() for values in frames(X, y)],
    },
)
@each("model", [LinearRegression("mae", l1=0.01), LogisticRegression()])
def test_kinds_of_collection(held, model):
    X, y = make_classes(400, classes=3)
    given = held(X, y)
    fitted = assert_same_objective(model, X, y, given=given)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            with dask.config.set(scheduler=lambda *_, **__: pytest.fail("not lazy")):
                lazy = getattr(fitted, method)(given[0])
            assert_allclose(lazy.compute(), getattr(fitted, method)(X), atol=1e-12)
    assert fitted.score(*given) == pytest.approx(fitted.score(X, y))


def test_parquet_with_a_filter_and_a_shuffle(tmp_path):
    X, y = make_table(2000)
    pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.arange(2000) % 7, note="text").pipe(
        dd.from_pandas, npartitions=5
    ).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).query("key > 0").shuffle("key")
    columns, kept = [f"x{j}" for j in range(11)], np.arange(2000) % 7 > 0
    model = assert_same_objective(
        LinearRegression("huber"), X[kept], y[kept], given=(frame[columns], frame["y"])
    )
    assert model.feature_names_in_.tolist() == columns
    with pytest.raises(ValueError, match="out of order"):
        model.predict(frame[columns[::-1]])


def test_partial_fit_takes_the_partitions_in_turn():
    X, y = make_table()
    assert_allclose(
        LinearRegression().partial_fit(uneven(X), y).coef_, LinearRegression().fit(X, y).coef_
    )


@each(
    "model",
    [
        LinearRegression(),
        LinearRegression("huber"),
        LinearRegression("mae"),
        LogisticRegression(l1=1e-3),
    ],
)
def test_x_is_not_gathered(model, monkeypatch):
    X, y = (
        make_classes(200_000, 20)
        if isinstance(model, LogisticRegression)
        else make_table(200_000, 20)
    )
    sizes, exchange = [], Partitions.exchange

    def measured(*arguments):
        answers = exchange(*arguments)
        sizes.append(sum(map(len, answers)))
        return answers

    monkeypatch.setattr(Partitions, "exchange", measured)
    assert_same_objective(model, X, y)
    assert max(sizes) < X.nbytes / 7


def test_errors_name_the_cause():
    X, y = make_table()
    gap = X.copy()
    gap[140, 3] = np.nan
    short = frames(X, y)[1]
    for model, given, message in [
        (LinearRegression(), frames(gap, y), "'x3' of X contains NaN"),
        (LinearRegression("mae"), (uneven(gap), y), "Column 3 of X contains NaN"),
        (LinearRegression(), frames(X, gap[:, 3]), "y contains NaN"),
        (LinearRegression(), (frames(X, y)[0].assign(x1="a"), y), "'x1' of X holds text"),
        (LinearRegression(), (uneven(X), y[1:]), "inconsistent numbers"),
        (LinearRegression(), (frames(X, y)[0], short[short > 0]), "the same partitions"),
        (LinearRegression(), (uneven(X), y, 0), "Every weight"),
        (LinearRegression(), (uneven(X)[:0], y[:0]), "0 samples"),
        (LogisticRegression(), (uneven(X), y), "looks continuous"),
        (LinearRegression(solver="sgd"), (uneven(X), y), "needs partial_fit"),
        (LinearRegression(learning_rate=0.1), (uneven(X), y), "needs partial_fit"),
        (LinearRegression(solver="batch", early_stopping=True), (uneven(X), y), "X_val"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*given)
    with pytest.raises(TypeError, match="must be in memory"):
        cross_val_score(LinearRegression(), uneven(X), y)


@pytest.mark.whole_process
class TestOnACluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
            Client(cluster) as client,
        ):
            yield client

    @each(
        "model",
        [
            LinearRegression(l1=0.01),
            LinearRegression("quantile", quantile=0.9),
            LogisticRegression(l2=0),
        ],
    )
    def test_workers_run_the_passes(self, client, model):
        X, y = by_target(*make_classes(20_000))
        target = y if isinstance(model, LogisticRegression) else y + X[:, 0] ** 2
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        fitted = assert_same_objective(model, X, target)
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert all(after[worker] > before[worker] for worker in after)
        assert (fitted.predict(uneven(X)).compute() == fitted.predict(X)).mean() > 0.9

    def test_a_merged_frame(self, client):
        X, y = make_table()
        table = pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.arange(len(y)) % 7)
        keys = dd.from_pandas(pd.DataFrame({"key": range(7)}), 2)
        frame = dd.from_pandas(table, 2).merge(keys, on="key", broadcast=False)
        rows = frame.drop(columns=["y", "key"])
        model = assert_same_objective(LinearRegression(), X, y, given=(rows, frame["y"]))
        assert model.score(rows, frame["y"]) == pytest.approx(model.score(X, y))
        with pytest.raises(ValueError, match="persist"):
            model.predict(rows)

    def test_nan_in_one_partition(self, client):
        X, y = make_table()
        X[140, 3] = np.nan
        with pytest.raises(ValueError, match="'x3' of X contains NaN"):
            LinearRegression().fit(*frames(X, y))

    def test_searches_spread_without_oversubscribing(self, client):
        X, y = make_classes(2000)
        search = GridSearchCV(LogisticRegression(), {"l2": [1e-3, 0.1, 1]}, scoring="neg_log_loss")
        expected = search.fit(X, y).cv_results_["mean_test_score"]
        scoring = {"pid": lambda *_: os.getpid(), "threads": lambda *_: _config.thread_count()}
        with parallel_config(backend="dask"):
            assert_allclose(
                search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"], expected
            )
            results = search.set_params(scoring=scoring, refit=False).fit(X, y).cv_results_
        assert set(results["split0_test_pid"]) <= set(client.run(os.getpid).values())
        assert (results["mean_test_threads"] == 1).all()

    def test_a_worker_is_killed_during_a_fit(self, client, monkeypatch):
        X, y = map(uneven, make_classes(20_000))
        expected = LogisticRegression().fit(X, y)
        victims, exchange, passes = list(client.run(os.getpid).values()), Partitions.exchange, []

        def killing(*arguments):
            passes.append(time.monotonic())
            if len(passes) in (3, 6):
                os.kill(victims.pop(), signal.SIGKILL)
            return exchange(*arguments)

        monkeypatch.setattr(Partitions, "exchange", killing)
        assert (LogisticRegression().fit(X, y).coef_ == expected.coef_).all()
        assert not victims
