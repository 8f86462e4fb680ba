"""With Dask, each row meets its own target, weight and prediction, or the call refuses."""

from itertools import count

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from gdcore import LinearRegression, LogisticRegression, metrics
from support import each

COLUMNS = ["u", "v"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(240, 2)), columns=COLUMNS).assign(
    y=lambda t: 3 * t.u - t.v + RNG.normal(size=240),
    w=RNG.random(240),
    shop=np.arange(240) % 9,
    id=RNG.permutation(240),
)
THEIRS = linear_model.LinearRegression().fit(TABLE[COLUMNS], TABLE.y, TABLE.w)
MODEL = LinearRegression().fit(TABLE[COLUMNS], TABLE.y, TABLE.w)
METHODS = ["fit", "partial_fit"]


def shuffled(method="disk"):
    """Its rows are in another order each time, which a shuffle itself is only by chance."""
    frame = dd.from_pandas(TABLE, 2).shuffle("shop", ignore_index=True, shuffle_method=method)
    return frame.map_partitions(reorder, meta=TABLE[:0])


def reorder(part, seeds=count()):  # noqa: B008
    return part.sample(frac=1, random_state=next(seeds), ignore_index=True)


def assert_right(method, *given):
    result = getattr(LinearRegression() if method in METHODS else MODEL, method)(*given)
    if method in METHODS:
        assert_allclose(result.coef_, THEIRS.coef_)
    else:
        assert_allclose(result, THEIRS.score(TABLE[COLUMNS], TABLE.y, TABLE.w))


@each("method", [*METHODS, "score"])
@each(
    "pick",
    {
        "columns": lambda f: (f[COLUMNS], f.y, f.w),
        "fewer partitions": lambda f: (f[COLUMNS].repartition(npartitions=1), f.y, f.w),
        "one array": lambda f: ((a := f.to_dask_array(lengths=True))[:, :2], a[:, 2], a[:, 3]),
    },
)
def test_one_shuffle_serves_all(method, pick):
    assert_right(method, *pick(shuffled()))


@each("how", ["disk", "tasks"])
@each(
    "call",
    {
        "arrays": lambda f: LinearRegression().fit(f[COLUMNS].values, f.y.values),
        "y in memory": lambda f: LinearRegression().fit(f[COLUMNS], TABLE.y),
        "X in memory": lambda f: LinearRegression().fit(TABLE[COLUMNS], f.y),
        "weights": lambda f: LinearRegression().partial_fit(f[COLUMNS], f.y, TABLE.w.to_numpy()),
        "predictions": lambda f: MODEL.predict(f[COLUMNS]),
        "one partition": lambda f: MODEL.predict(f.partitions[0][COLUMNS].values),
        "metric": lambda f: metrics.r2_score(f.y, f.u.values),
    },
)
def test_what_is_computed_apart_from_a_shuffle_is_refused(how, call):
    with pytest.raises(ValueError, match="persist"):
        call(dd.from_pandas(TABLE, 2).shuffle("shop", shuffle_method=how))


def test_dropping_duplicates_in_one_partition_keeps_the_order():
    frame = dd.from_pandas(pd.concat([TABLE, TABLE], ignore_index=True), 1).drop_duplicates()
    assert_right("fit", frame[COLUMNS], TABLE.y, frame.w.values)
    assert_allclose(MODEL.predict(frame[COLUMNS]), THEIRS.predict(TABLE[COLUMNS]))


def test_a_metric_computes_its_columns_together():
    frame = shuffled()
    assert_allclose(metrics.mean_squared_error(frame.y, frame.u), ((TABLE.y - TABLE.u) ** 2).mean())


def test_the_remedy_works():
    frame = shuffled().persist()
    assert_right("fit", frame[COLUMNS].values, frame.y, frame.w.compute())
    assert_allclose(MODEL.predict(frame[COLUMNS]), THEIRS.predict(frame[COLUMNS].compute()))


def test_a_unique_index_fixes_the_order():
    frame, table = dd.from_pandas(TABLE, 2), TABLE.set_index("id").sort_index()
    X = frame.set_index("id")[COLUMNS]
    assert_right("fit", X, table.y, table.w.to_numpy())
    assert_allclose(MODEL.predict(X), THEIRS.predict(table[COLUMNS]))
    for y in (table.y, frame.set_index("id").y):
        assert_allclose(
            metrics.r2_score(y, MODEL.predict(X)), THEIRS.score(TABLE[COLUMNS], TABLE.y)
        )
    with pytest.raises(ValueError, match="persist"):
        MODEL.predict(frame.set_index("shop")[COLUMNS]).compute()


@each("method", METHODS)
@each("model", [LinearRegression(), LogisticRegression()])
def test_a_graph_that_gives_other_rows_is_refused(method, model):
    frame = shuffled()
    if isinstance(model, LogisticRegression):  # a sample of one class keeps the sums of y
        frame = frame.assign(y=frame.y > 0)
        frame = frame.map_partitions(lambda part: part.groupby("y").head(20))
    else:
        frame = frame.random_split([0.7, 0.3], random_state=0)[0]
    with pytest.raises(ValueError, match="other rows each time"):
        getattr(model, method)(frame[COLUMNS], frame.y)
    assert not hasattr(model, "coef_")


@each("method", [*METHODS, "score"])
@each(
    "pick",
    {
        "y in memory": lambda t: (dd.from_pandas(t[COLUMNS], 3), t.y),
        "X in memory": lambda t: (t[COLUMNS], dd.from_pandas(t.y, 3)),
        "both lazy": lambda t: (dd.from_pandas(t[COLUMNS], 3, sort=False), dd.from_pandas(t.y, 3)),
        "weights": lambda t: (dd.from_pandas(t[COLUMNS], 3), dd.from_pandas(t.y, 2), t.w),
    },
)
def test_from_pandas_sorts_only_one_side(method, pick):
    table = TABLE.set_index(TABLE.id / 2)
    with pytest.raises(ValueError, match="different orders"):
        getattr(LinearRegression() if method in METHODS else MODEL, method)(*pick(table))
    assert_right(method, dd.from_pandas(table[COLUMNS], 3, sort=False), table.y, table.w)


@each(
    "draw",
    [lambda f: f.random_split([0.5, 0.5], 0)[0], lambda f: f.sample(frac=0.5, random_state=0)],
)
def test_a_fit_has_the_rows_that_the_user_drew(draw, tmp_path):
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path)
    train = draw(dd.read_parquet(tmp_path, columns=[*COLUMNS, "y"]))
    rows = train.compute()
    expected = linear_model.LinearRegression().fit(rows[COLUMNS], rows.y).coef_
    for method, y in zip(METHODS, (train.y, rows.y), strict=True):
        assert_allclose(getattr(LinearRegression(), method)(train[COLUMNS], y).coef_, expected)


def test_other_labels_are_paired_by_position():
    X = dd.from_pandas(TABLE[COLUMNS].set_index(TABLE.index + 1), 3)
    with dask.config.set(scheduler="sync"):
        assert_right("fit", X, TABLE.y, dd.from_pandas(TABLE.w, 5))


def test_predictions_keep_the_partitions_of_parquet_files(tmp_path):
    dd.from_pandas(TABLE, 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    table = frame.assign(predicted=MODEL.predict(frame[COLUMNS])).compute()
    assert_allclose(table.predicted, THEIRS.predict(table[COLUMNS]))
