"""Tables as users hold them give the same matrix as clean ones."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from gdcore.evaluation import TableEncoder
from support import each

AMOUNTS = [*np.arange(30.0), None]
DAYS = [*(datetime.datetime(1970, 1, 1) + datetime.timedelta(k) for k in range(30)), None]
LEVELS = ["b", "a", "c", "a", None]

ARROW_DAYS = {
    **{str(t): pa.array(DAYS).cast(t) for t in (pa.date32(), pa.date64(), pa.timestamp("s"))},
    "zoned": pa.array(DAYS, pa.timestamp("ns", "Asia/Tokyo")),
    "duration": pa.array(pd.Series(DAYS) - DAYS[0]),
}


def holders(array):
    table = pa.table({"c": array})
    return table, table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)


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
        "duration objects": (pd.Series(DAYS) - DAYS[0]).astype(object),
    },
)
def test_numbers(column):
    encoded = TableEncoder().fit_transform(column.to_frame())
    assert_allclose(encoded, np.c_[np.r_[:30, 14.5], np.arange(31) == 30])


@each("array", ARROW_DAYS)
def test_arrow_dates_with_gaps(array):
    for table in holders(array):
        assert_allclose(TableEncoder().fit_transform(table)[:, 0], np.r_[:30, 14.5])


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
        *holders(pa.array(LEVELS).dictionary_encode()),
        *holders(
            pa.chunked_array(
                pa.array(chunk, pa.string()).dictionary_encode()
                for chunk in (LEVELS[:2], LEVELS[2:4], LEVELS[4:])
            )
        ),
        *holders(pa.array([2, 1, 3, 1, None]).dictionary_encode())[:2],
    ],
)
def test_levels(table):
    assert (TableEncoder().fit_transform(table) == np.eye(4)[[1, 0, 2, 0, 3]]).all()


def test_what_training_never_saw():
    encoder = TableEncoder().fit(
        pd.DataFrame({"x": [1, 2, 3, 6], "c": list("aabc"), "d": list("nnny")})
    )
    new = pd.DataFrame({"x": [None], "c": ["z"], "d": [None]})
    with pytest.warns(UserWarning, match="never was in training") as caught:
        assert encoder.transform(new).tolist() == [[3, 0.5, 0.25, 0.25, 0.25]]
    assert [str(warning.message)[:10] for warning in caught] == ["Column 'x'", "Column 'd'"]
    assert caught[0].filename == __file__
    assert encoder.get_feature_names_out().tolist() == ["x", "c = a", "c = b", "c = c", "d = y"]
    with pytest.raises(ValueError, match="missing: 'c'"):
        encoder.transform(new.drop(columns="c"))


def one_column(values):
    return pd.DataFrame({"c": values})


@each(
    "case",
    [
        ("00501", pd.read_csv(io.StringIO("c\n00501\n"))["c"]),
        ("00501", [501.0]),
        ("00501", ["501.0"]),
        ("7", ["007"]),
        ("2.50", [2.5]),
        ("12E3", [12000.0]),
        ("Straße", [" STRASSE "]),
        ("true", [True]),
        ("true", pd.array([True], "boolean")),
        ("ab", ["ab"]),
    ],
)
def test_a_level_spelled_otherwise(case):
    levels = ["00501", "7", "2.50", "12E3", "Straße", "true", "ab", "AB"]
    encoder = TableEncoder().fit(one_column(levels * 2))
    marks = encoder.transform(one_column(case[1]))[0]
    assert encoder.get_feature_names_out()[marks == 1].tolist() == [f"c = {case[0]}"]


@each("value", ["Ab", "1", "1" + "0" * 30 + "2"])
def test_a_value_that_matches_two_levels_or_none(value):
    encoder = TableEncoder().fit(one_column(["ab", "AB", "01", "001", "1" + "0" * 30 + "1"] * 2))
    with pytest.warns(UserWarning, match=f"'c' of X .* 1 of 1 rows: '{value}'.* average level"):
        assert_allclose(encoder.transform(one_column([value])), 0.2)


def test_booleans_may_come_back_as_text():
    encoder = TableEncoder().fit(one_column([True, False]))
    assert encoder.transform(one_column(["TRUE", "false"])).tolist() == [[1], [0]]


def test_a_long_tail_warns_only_of_more_new_levels_than_it_predicts():
    draws = np.random.default_rng(0).zipf(1.5, 4000).astype(str)
    shops = one_column(np.char.add("shop ", draws))
    encoder = TableEncoder().fit(shops[:2000])
    assert not shops.c[2000:].isin(shops.c[:2000]).all()
    encoder.transform(shops[2000:])
    encoder.transform(one_column(["a new shop"]))
    with pytest.warns(UserWarning, match="'c' of X has values that training never saw.* rare"):
        encoder.transform(one_column([*shops.c[:70], *["shop_1"] * 30]))


def days(moments):
    return (pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1D")


MOMENTS = pd.Timestamp("2016") + pd.to_timedelta(
    np.random.default_rng(0).integers(0, 2_000_000, 80), "min"
)


def written(form, moments=MOMENTS):
    """Fields in braces have no leading zeros."""
    return [t.strftime(form.format(d=t.day, m=t.month, h=t.hour % 12 or 12)) for t in moments]


@each(
    "form",
    [
        *("%Y/%m/%d", "%Y.%m.%d", "%Y-{m}-{d}", "%m/%d/%Y", "%d/%m/%Y", "%d-%m-%Y", "{d}.{m}.%Y"),
        *("{m}/{d}/%y", "%d/%m/%y", "%d.%m.%y", "{d}.{m}.%y", "%m-%d-%y", "{d}. {m}. %Y"),
        *("{d} %b %Y", "%B {d}, %Y", "%d-%b-%y", "%d%b%Y", "%A, {d}th of %B %Y", "%b. {d}, %Y"),
        *("%Y-%b-%d", "%Y年{m}月{d}日", "%d/%m/%Y %H:%M", "{m}/{d}/%y {h}:%M:%S %p"),
        *("%B {d}, %Y at {h}:%M%p", "%Y-%m-%d %I:%M %p", "%Y/%m/%dT%H:%M:%S.%fZ"),
        *("%a %b %d %H:%M:%S UTC %Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S UTC"),
    ],
)
def test_dates_in_any_one_spelling(form):
    expected = days(MOMENTS if "%M" in form else MOMENTS.normalize())
    texts = written(form)
    encoder = TableEncoder()
    encoded = encoder.fit_transform(one_column([*texts, "", None, "not sold", "0000-00-00"]))
    assert_allclose(encoded[:, 0], [*expected, *[np.mean(expected)] * 4], rtol=1e-13)


@each(
    "case",
    [
        ("%d/%m/%Y %H:%M %z", "America/St_Johns"),
        ("%d/%b/%Y:%H:%M:%S %z", "Asia/Kolkata"),
        ("%a %b %d %Y %H:%M:%S GMT%z (%Z)", "Europe/Paris"),
        ("%m/%d/%Y %I:%M %p %Z", "America/New_York"),
        ("%Y-%m-%d %H:%M:%S %Z", "Europe/Berlin"),
    ],
)
def test_time_zones(case):
    texts = written(case[0], MOMENTS.tz_localize("UTC").tz_convert(case[1]))
    assert_allclose(TableEncoder().fit_transform(one_column(texts))[:, 0], days(MOMENTS), 1e-13)


@each("form", ["%Y-%m", "%m/%Y", "%b %Y", "%B-%Y"])
def test_months_are_their_first_days(form):
    months = pd.date_range("2018-11", periods=30, freq="MS")
    encoder = TableEncoder().fit(one_column(written(form, months[:20])))
    assert_allclose(encoder.transform(one_column(written(form, months)))[:, 0], days(months))


@each(
    "texts",
    [[f"May {k}-{k + 4}" for k in range(6, 24)], ["2009-10", "2010-11"], ["2010-1", "2010-2"]],
)
def test_ranges_of_days_and_seasons_are_levels(texts):
    assert TableEncoder().fit(one_column(texts * 3)).notes_["c"].startswith("one-hot")


@each("form", ["%d/%m/%y", "%y/%m/%d"])
@each("years", [("1941", "2004"), ("1952", "1966")])
def test_two_digit_years_keep_their_order(form, years):
    births = pd.date_range(*years, periods=90).normalize()
    encoder = TableEncoder()
    assert_allclose(encoder.fit_transform(one_column(written(form, births)))[:, 0], days(births))


@each(
    "case",
    [
        (written("%m/%d/%Y", pd.date_range("2015", periods=40, freq="MS")), "day and month"),
        (written("%d.%m.%y", pd.date_range("2015", periods=40, freq="MS")), "day and month"),
        (["4.3.2019 10:00", "5.3.2019 11:00", "unknown", "2019-03-25"], "day and month"),
        (written("%y/%m/%d"), "day and year"),
        ([*written("%d/%m/%Y"), "31/02/2019"], "'31/02/2019' is not one"),
        ([*written("%d/%m/%y"), "31/02/19"], "'31/02/19' is not one"),
        ([*written("%Y-%m-%d"), "Q3 2019"], "'Q3 2019' is not one"),
        ([*written("%d/%m/%Y"), *written("%m/%d/%Y")], "not spelled like"),
        (written("%d/%m/%Y %H:%M XYZ"), "XYZ' is not one"),
    ],
)
def test_dates_that_would_need_a_guess(case):
    with pytest.raises(ValueError, match=f"'c' of X holds .*{case[1]}"):
        TableEncoder().fit(one_column(case[0]))


@each(
    "codes",
    {
        "versions": [f"{a}.{b}.{c}" for a in (1, 2, 3) for b in range(12) for c in range(15)],
        "late versions": [f"3.{b}.{c}" for b in range(1, 25) for c in (10, 11, 12)],
        "patches": [f"{a}.{b}.{c}" for a in (10, 11) for b in (1, 2) for c in range(1, 26)],
        "few versions": ["3.10.12", "3.11.10", "13.1.11"],
        "versions by year": [f"{a}.{b}.{c}" for a in range(2015, 2024) for b, c in ("11", "23")],
        "shelves": [f"0{a}-0{b}-0{c}" for a in range(1, 5) for b in range(1, 5) for c in (1, 2)],
        "parts": [f"{a}-{b}-{4000 + 7 * a}" for a in range(1, 29) for b in (1, 2)],
        "addresses": [f"10.1.12.{k}" for k in range(30)],
        "months": ["March", "May", "June"],
        "cohorts": ["2019-01-01", "control", "pilot"],
    },
)
def test_codes_are_not_dates(codes):
    encoder = TableEncoder().fit(one_column(codes * 3))
    assert encoder.notes_["c"].startswith("one-hot")


@each("case", [("%d/%m/%Y", "2020-04-03"), ("%m/%d/%Y", "2020-03-04")])
def test_later_dates_are_read_as_in_training(case):
    encoder = TableEncoder().fit(one_column(written(case[0])))
    moment = pd.Timestamp(case[1])
    for value in ("03/04/2020", "3/4/2020 12:00 AM", case[1], moment, moment.date()):
        assert encoder.transform(one_column([value])).item() == days(moment)
    for value in ("03.04.2020", "03/04/20", "25/25/2020", "soon", 20200304, 43894.5):
        with pytest.raises(ValueError, match=f"'c' of X holds dates, but '{value}'"):
            encoder.transform(one_column([value]))
    for gap in (np.nan, "unknown"):
        with pytest.warns(UserWarning, match="'c' of X is missing in 1 of 1 rows"):
            encoder.transform(one_column([gap]))


def test_dates_are_not_taken_for_numbers():
    with pytest.raises(ValueError, match="'c' of X holds numbers"):
        TableEncoder().fit(one_column([20200304, 20200305])).transform(one_column(MOMENTS))


def test_a_split_reads_dates_as_the_whole_does_and_is_quiet():
    moments = pd.date_range("2021-05-01", periods=20)
    table = one_column([*written("%d/%m/%Y", moments), "lost"]).assign(shop=[*"ab" * 10, "z"])
    encoder = clone(TableEncoder()._for_splits_of(table)).fit(table[:12])
    assert_allclose(encoder.transform(table)[:20, 0], days(moments))
    encoder._for_new_rows()
    assert_allclose(encoder.transform(table[:20])[:, 0], days(moments))
    with pytest.warns(UserWarning, match="never"):
        encoder.transform(table)
    with pytest.raises(ValueError, match="day and month"):
        clone(encoder).fit(table[:12])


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
        ([f"{k}.500.000" for k in range(30)], "'0.500.000' cannot be read"),
        ([*map(str, range(30)), *(f"{k}-" for k in range(9))], "'0-' cannot be read"),
        ([*map(str, range(30)), *(f"\u2212{k}" for k in range(9))], "0' cannot be read"),
        ([f"${k}" for k in range(30)], r"'\$0' cannot be read"),
        ([*map(str, range(99)), "12 kg"], "'12 kg' cannot be read"),
        ([1.0, np.inf], "contains infinity"),
        ([[1], [2]], "holds collections"),
    ],
)
def test_errors_name_the_column(case):
    with pytest.raises(ValueError, match=f"'price' of X .*{case[1]}"):
        TableEncoder().fit(pd.DataFrame({"price": case[0]}))
