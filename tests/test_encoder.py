"""Tables as users hold them give the same matrix as clean ones."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gdcore.evaluation import TableEncoder
from support import each

AMOUNTS = [*np.arange(30.0), None]
DAYS = [*(datetime.datetime(1970, 1, 1) + datetime.timedelta(k) for k in range(30)), None]
LEVELS = ["b", "a", "c", "a", None]


def spelled(gap):
    return pd.Series([f" {value:g} " for value in AMOUNTS[:-1]] + [gap])


@each(
    "column",
    {
        "float": pd.Series(AMOUNTS),
        "nullable": pd.Series(AMOUNTS, dtype="Int64"),
        "arrow": pd.Series(AMOUNTS, dtype="float32[pyarrow]"),
        "decimal": pd.Series([*map(Decimal, range(30)), pd.NA]),
        "polars": pl.Series(AMOUNTS).cast(pl.Int32),
        **{f"text with {gap!r}": spelled(gap) for gap in (None, " ", "?", "N/A", "unknown")},
        "dates": pd.Series(DAYS),
        "zoned dates": pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        "date objects": pd.Series(DAYS).dt.date,
        "dates as text": pd.Series(DAYS).dt.strftime("%Y-%m-%d"),
        "polars dates": pl.Series(DAYS).cast(pl.Date),
        "durations": pd.Series(DAYS) - DAYS[0],
    },
)
def test_numbers(column):
    encoded = TableEncoder().fit_transform(column.to_frame())
    assert_allclose(encoded, np.c_[np.r_[:30, 14.5], np.arange(31) == 30])


@each(
    "table",
    [
        *(pd.Series(LEVELS, dtype=dtype).to_frame() for dtype in (object, "string", "category")),
        pd.Series(["b ", " a", "c", "a", ""]).to_frame(),
        pd.Series([2, 1, 3, 1, None], dtype="category").to_frame(),
        pd.Series(["2", "1", "3", "1", None]).to_frame(),
        pl.DataFrame({"c": LEVELS}),
        pl.DataFrame({"c": LEVELS}).cast(pl.Categorical),
        [[level] for level in LEVELS],
    ],
)
def test_levels(table):
    assert (TableEncoder().fit_transform(table) == np.eye(4)[[1, 0, 2, 0, 3]]).all()


def test_what_training_never_saw():
    encoder = TableEncoder().fit(
        pd.DataFrame({"x": [1, 2, 3, 6], "c": list("aabc"), "d": list("nnny")})
    )
    new = pd.DataFrame({"x": [None], "c": ["z"], "d": [None]})
    assert encoder.transform(new).tolist() == [[3, 0.5, 0.25, 0.25, 0.25]]
    assert encoder.get_feature_names_out().tolist() == ["x", "c = a", "c = b", "c = c", "d = y"]
    with pytest.raises(ValueError, match="missing: 'c'"):
        encoder.transform(new.drop(columns="c"))


def test_an_empty_column_may_fill_up_later():
    encoder = TableEncoder().fit(pd.DataFrame({"x": [1, 2], "note": None, "rate": np.nan}))
    assert encoder.transform(pd.DataFrame({"x": [3], "note": "late", "rate": 1})).tolist() == [[3]]


def test_many_levels_stay_small():
    rows = np.arange(20_000)
    table = pd.DataFrame(
        {"id": [f"row {k}" for k in rows], "zip": [f"{k % 3000:05}" for k in rows], "x": rows}
    )
    encoder = TableEncoder()
    encoded = encoder.fit_transform(table)
    assert sparse.issparse(encoded)
    assert encoded.shape[1] == len(encoder.outputs_) == 501
    assert "left out" in encoder.notes_["id"]


@each(
    "case",
    [
        ([f"{k},500" for k in range(30)], "'0,500' cannot be read"),
        ([f"${k}" for k in range(30)], r"'\$0' cannot be read"),
        ([*map(str, range(99)), "12 kg"], "'12 kg' cannot be read"),
        ([1.0, np.inf], "contains infinity"),
        ([[1], [2]], "holds collections"),
    ],
)
def test_errors_name_the_column(case):
    with pytest.raises(ValueError, match=f"'price' of X .*{case[1]}"):
        TableEncoder().fit(pd.DataFrame({"price": case[0]}))
