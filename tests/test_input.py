"""Data as users hold it gives the clean result, or an error that names the cause."""

import tracemalloc

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError

import gdcore
from gdcore import LinearRegression
from gdcore._features import as_features
from gdcore.preprocessing import StandardScaler
from support import KINDS, SOLVERS, each

NAMES = ["age", "rooms", "floor"]


def small_integers(n=60):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 9, (n, 3)).astype(float)
    return X, X @ [1, -2, 0.5] + rng.normal(size=n)


def frame(X):
    return pd.DataFrame(X, columns=NAMES)


def sparse_frame(X):
    return frame(X).astype(pd.SparseDtype(float, 0))


def unaligned(X):
    copy = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    copy[:] = X
    return copy


def read_only(X):
    return np.broadcast_to(X, X.shape)


FORMS = KINDS | {
    **{name: lambda X, t=name: X.astype(t) for name in ("f2", "i1", "u8", "O", ">f8", ">i4", "g")},
    "list": np.ndarray.tolist,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "row-strided": lambda X: X.repeat(2, axis=0)[::2],
    "reversed-rows": lambda X: X[::-1].copy()[::-1],
    "reversed-columns": lambda X: np.asfortranarray(X[:, ::-1])[:, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "masked": np.ma.masked_invalid,
    "coo": sparse.coo_array,
    "lil": sparse.lil_matrix,
    "integer-csr": lambda X: sparse.csr_matrix(X.astype(int)),
    "pandas": frame,
    "mixed": lambda X: frame(X).astype({"age": "int8", "rooms": "float32", "floor": "object"}),
    "nullable": lambda X: frame(X).astype({"age": "Int64", "rooms": "Float32"}),
    "arrow-backed": lambda X: frame(X).astype("double[pyarrow]"),
    "sparse-frame": sparse_frame,
    "polars": lambda X: pl.DataFrame(X, schema=NAMES).cast({"age": pl.Int16}),
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
}


@each("form", FORMS)
@each("solver", ["auto", "sgd"])
@each("n", [60, 2500])
def test_every_form_gives_the_same_model(form, solver, n):
    X, y = small_integers(n)
    settings = {"learning_rate": 0.01, "max_epochs": 2, "tol": None} if solver == "sgd" else {}
    expected = LinearRegression(solver=solver, **settings).fit(X, y)
    model = LinearRegression(solver=solver, **settings).fit(form(X), y)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-9)
    assert_allclose(model.predict(form(X)), X @ model.coef_ + model.intercept_, atol=1e-12)


def test_booleans_and_memmaps(tmp_path):
    X, y = small_integers()
    expected = LinearRegression().fit((X > 4).astype(float), y).coef_
    np.save(tmp_path / "X.npy", (X > 4).astype(float))
    for form in (X > 4, frame(X > 4).astype("boolean"), np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_allclose(LinearRegression().fit(form, y).coef_, expected)


@each("form", [list, pd.Series, pl.Series, lambda y: pd.Series(y, dtype="Float64")])
def test_forms_of_y(form):
    X, y = small_integers()
    assert_array_equal(LinearRegression().fit(X, form(y)).coef_, LinearRegression().fit(X, y).coef_)


def test_y_as_a_column():
    X, y = small_integers()
    with pytest.warns(DataConversionWarning):
        model = LinearRegression().fit(X, y[:, None])
    assert_array_equal(model.coef_, LinearRegression().fit(X, y).coef_)


@each("solver", SOLVERS)
@each("layout", [sparse.csr_array, sparse.csc_array])
@each("repeats", [1, 2])
def test_unsorted_and_duplicate_indices(solver, layout, repeats):
    X, y = small_integers()
    tidy = layout(X)
    lines = [
        np.tile(line[::-1], repeats) for line in np.split(np.arange(tidy.nnz), tidy.indptr[1:-1])
    ]
    order = np.concatenate(lines)
    parts = (tidy.data[order] / repeats, tidy.indices[order], tidy.indptr * repeats)
    messy = layout(parts, shape=X.shape, copy=True)
    expected = LinearRegression(solver=solver).fit(tidy, y).coef_
    assert_allclose(LinearRegression(solver=solver).fit(messy, y).coef_, expected, rtol=1e-7)
    for now, before in zip((messy.data, messy.indices, messy.indptr), parts, strict=True):
        assert_array_equal(now, before)


@each("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 10**6), ("indptr", -4)]
)
@each("position", [0, 2, -1])
def test_malformed_sparse_matrices_are_refused(layout, part, value, position):
    X, y = small_integers()
    matrix = layout(X)
    getattr(matrix, part)[position] = value
    with pytest.raises(ValueError, match="malformed"):
        LinearRegression().fit(matrix, y)


@each("solver", SOLVERS)
@each("kind", KINDS)
@each("value", [np.nan, np.inf])
@each("settings", [{}, {"loss": "mae", "scale": None, "learning_rate": 1e-3}])
def test_non_finite_values_name_their_column(solver, kind, value, settings):
    X, y = small_integers()
    model = LinearRegression(solver=solver, max_epochs=2, tol=None, **settings).fit(X, y)
    X[17, 1] = value
    with pytest.raises(ValueError, match=r"Column 1 of X contains NaN.*SimpleImputer"):
        model.fit(kind(X), y, np.arange(len(y)) != 17)
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        model.predict(kind(X))


@each("n", [60, 2500])
@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [
        ("float64", np.nan, "NaN"),
        ("Int64", pd.NA, "NaN"),
        ("object", pd.NA, "NaN"),
        ("object", None, "NaN"),
        ("object", "n/a", "text, such as 'n/a'"),
        ("string", "three", "text, such as 'three'"),
        ("float64", 1e200, "too large"),
    ],
)
def test_bad_cells_name_their_column(n, dtype, value, cause):
    X, y = small_integers(n)
    table = frame(X).astype({"rooms": dtype})
    table.loc[5, "rooms"] = value
    with pytest.raises(ValueError, match=f"Column 'rooms' of X .*{cause}"):
        LinearRegression().fit(table, y)


@each("convert", [lambda table: table, pl.from_pandas])
def test_dates_are_not_silently_cast(convert):
    X, y = small_integers()
    table = frame(X).assign(floor=pd.date_range("2020-01-01", periods=len(y)))
    with pytest.raises(ValueError, match="Column 'floor' of X holds dates"):
        LinearRegression().fit(convert(table), y)


def test_masked_values_are_missing():
    X, y = small_integers()
    with pytest.raises(ValueError, match="contains NaN"):
        LinearRegression().fit(np.ma.masked_equal(X, 3), y)


@each("names", [NAMES, [10, 20, 30]])
def test_columns_must_match_at_predict(names):
    X, y = small_integers()
    table = pd.DataFrame(X, columns=names)
    model = LinearRegression().fit(table, y)
    with pytest.raises(ValueError, match=f"out of order: {names[2]!r}, {names[0]!r}"):
        model.predict(table[names[::-1]])
    with pytest.raises(ValueError, match=f"missing: {names[2]!r}. Columns not seen in fit: 'x'"):
        model.predict(table.rename(columns={names[2]: "x"}))
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(X[:, :2])
    assert_allclose(model.predict(X), model.predict(table))


def test_a_refit_forgets_old_names():
    X, y = small_integers()
    model = LinearRegression().fit(frame(X), y)
    assert list(model.feature_names_in_) == NAMES
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": np.ones(60)}, "2D array"),
        ({"X": np.ones((60, 0))}, "0 feature"),
        ({"X": np.ones((60, 2), complex)}, "Complex"),
        ({"X": [[1, "a"]] * 60}, "Column 1 of X holds text"),
        ({"y": None}, "y is None"),
        ({"y": np.ones(59)}, "60 rows, but y has 59"),
        ({"y": np.ones((60, 2))}, "1d array"),
        ({"y": np.full(60, np.nan)}, "y contains NaN"),
        ({"y": ["a"] * 60}, "y holds text"),
        ({"sample_weight": np.arange(60) - 1}, "Negative values in sample_weight: row 0"),
        ({"sample_weight": np.zeros(60)}, "sample_weight is zero"),
        ({"sample_weight": np.full(60, np.inf)}, "sample_weight contains NaN"),
        ({"coef_init": [1, 2]}, r"coef_init must have shape \(3,\)"),
        ({"intercept_init": np.nan}, "intercept_init contains NaN"),
        ({"X_val": np.ones((2, 3))}, "together"),
        ({"X_val": np.full((2, 3), np.nan), "y_val": [1, 2]}, "Column 0 of X_val"),
    ],
)
def test_bad_arguments(change, cause):
    X, y = small_integers()
    with pytest.raises(ValueError, match=cause):
        LinearRegression().fit(**{"X": X, "y": y} | change)


@each("layout", ["coo", "bsr", "csr"])
def test_a_sparse_matrix_damaged_after_it_was_built(layout):
    X, y = small_integers()
    X = sparse.csr_array(X).asformat(layout)
    (X.row if layout == "coo" else X.indptr)[3] = 10**9
    for call in (LinearRegression().fit, lambda *data: gdcore.evaluate(LinearRegression(), *data)):
        with pytest.raises(ValueError, match=r"ind(ex|ptr)"):
            call(X, y)


def test_predict_needs_a_fit():
    with pytest.raises(NotFittedError):
        LinearRegression().predict([[1.0]])


@each("n", [30, 5000])
@each(
    "case",
    {
        "float32": (lambda X: frame(X).astype("f4"), None),
        "integers": (lambda X: frame(X).astype({"age": int}), None),
        "float16": (lambda X: X.astype("f2"), "f2 f2 f2"),
        "big-endian": (lambda X: X.astype(">f4"), "f4 f4 f4"),
        "pandas": (lambda X: frame(X).astype({"age": "f2", "rooms": "f4"}), "f2 f4 f8"),
        "narrow": (lambda X: frame(X).astype("f4").astype({"age": "i1"}), "f8 f4 f4"),
        "nullable": (lambda X: frame(X).astype({"rooms": "Float32"}), "f8 f4 f8"),
        "sparse": (lambda X: sparse_frame(X).assign(rooms=X[:, 1].astype("f4")), "f8 f4 f8"),
        "polars": (lambda X: pl.DataFrame(X, schema=NAMES).cast({"age": pl.Float32}), "f4 f8 f8"),
        "arrow": (lambda X: pa.table(frame(X).astype({"floor": "f4"})), "f8 f8 f4"),
    },
)
def test_each_column_keeps_its_precision(n, case):
    features = as_features(case[0](small_integers(n)[0]), 1)
    expected = case[1] and [np.finfo(dtype).eps for dtype in case[1].split()]
    for rows in ([0, 2], [2, 0]):
        assert_array_equal(features.subset(np.array(rows), 1).precisions, expected)


@each(
    "form",
    {
        "dictionary": lambda values: pa.array(values).dictionary_encode(),
        "chunks": lambda values: pa.chunked_array([values[:2], values[2:]]).dictionary_encode(),
        "narwhals": lambda values: nw.from_native(
            pa.chunked_array([values]).dictionary_encode(), series_only=True
        ),
        "pandas": lambda values: pd.Series(values, dtype="Int64").astype("category"),
    },
)
def test_nulls_among_categories_are_gaps(form):
    X, y, values = np.eye(4), [0, 1, 0, 1], [1, 2, 2, 1]
    assert_allclose(LinearRegression().fit(X, form(values)).predict(X), values)
    for arguments in [(form([1, 2, None, 1]),), (y, form([1, 2, None, 1]))]:
        with pytest.raises(ValueError, match="contains NaN"):
            gdcore.LogisticRegression().fit(X, *arguments)


@each("dtype", [pl.Categorical, pl.Enum(["a", "b"])])
def test_nulls_among_polars_labels_are_gaps(dtype):
    with pytest.raises(ValueError, match="missing label"):
        gdcore.LogisticRegression().fit(np.eye(3), pl.Series(["a", None, "b"], dtype=dtype))


@each("convert", [pd.DataFrame, pa.table])
@each("repeats", [1, 100])
def test_nulls_in_a_column_of_categories_are_gaps(convert, repeats):
    X = pd.DataFrame({"id": [4, 5, 7] * repeats, "grade": pd.Categorical([1, None, 2] * repeats)})
    with pytest.raises(ValueError, match="'grade' of X contains NaN"):
        LinearRegression().fit(convert(X), X["id"])


@each("fill", [0, 3, np.nan])
def test_sparse_frames_hold_their_values(fill):
    X, y = small_integers(100)
    given = sparse_frame(X).assign(
        rooms=pd.arrays.SparseArray(X[:, 1], fill_value=fill, kind="block")
    )
    model = LinearRegression().fit(given, y)
    assert_allclose(model.coef_, np.linalg.lstsq(np.c_[X, np.ones(100)], y, rcond=None)[0][:3])
    assert model.feature_names_in_.tolist() == NAMES
    assert_allclose(StandardScaler().fit_transform(given), (X - X.mean(0)) / X.std(0))
    scaled = StandardScaler(with_mean=False).fit_transform(given)
    assert_allclose(scaled.toarray(), X / X.std(0))
    with pytest.raises(ValueError, match="'rooms' of X contains NaN"):
        model.predict(given.assign(rooms=pd.arrays.SparseArray(np.r_[np.nan, X[1:, 1]])))


@each("kind", KINDS)
@each("gap", [np.nan, np.inf])
@each("model", [LinearRegression(), LinearRegression("huber"), gdcore.LogisticRegression()])
def test_a_view_ignores_the_rows_between_its_own(kind, gap, model):
    X, y = small_integers(2500)
    y, rows = np.digitize(y, [-5, 0]), np.flatnonzero(np.arange(2500) % 1100 != 5)
    expected = clone(model).fit(kind(X[rows]), y[rows], 1 + y[rows])
    X[5::1100, 1] = gap
    view = as_features(kind(X), 1).subset(rows, 1)
    assert_allclose(clone(model).fit(view, y[rows], 1 + y[rows]).coef_, expected.coef_, atol=1e-4)
    with pytest.raises(ValueError, match="of X contains NaN"):
        model.fit(as_features(kind(X), 1).subset(np.arange(1, 2500, 2), 1), y[1::2])


def test_a_sparse_frame_with_a_dense_column_is_not_filled_in():
    rng = np.random.default_rng(0)
    X = pd.get_dummies(rng.integers(0, 200, 20_000), sparse=True).assign(age=rng.random(20_000))
    tracemalloc.start()
    LinearRegression(l2=1).fit(X, X["age"]).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size  # an eighth of the dense matrix
