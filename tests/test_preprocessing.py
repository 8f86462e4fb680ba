"""The scalers against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as theirs

from gdcore.preprocessing import MinMaxScaler, StandardScaler
from support import KINDS, each, make_table, make_weights

SCALERS = {
    "standard": StandardScaler(),
    "no mean": StandardScaler(with_mean=False),
    "no std": StandardScaler(with_std=False),
    "minmax": MinMaxScaler(),
    "range": MinMaxScaler((-2, 3), clip=True),
}


def twins(scaler):
    return (
        kind(**scaler.get_params())
        for kind in (type(scaler), getattr(theirs, type(scaler).__name__))
    )


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def assert_same_attributes(ours, peer):
    for name, expected in vars(peer).items():
        if name.endswith("_") and expected is None:
            assert getattr(ours, name) is None
        elif name.endswith("_"):
            assert_allclose(getattr(ours, name), expected, rtol=1e-12, atol=1e-14, err_msg=name)


@each("scaler", SCALERS)
@each("kind", KINDS)
@each("shape", [(150, 11), (9000, 70), (1, 1)])
def test_same_as_scikit_learn(scaler, kind, shape):
    X, _ = make_table(*shape)
    X[:, -1] = 1000
    ours, peer = twins(scaler)
    given = kind(X)
    if sparse.issparse(given) and getattr(scaler, "with_mean", True):
        with pytest.raises((TypeError, ValueError), match="sparse"):
            ours.fit(given)
        return
    assert_same_attributes(ours.fit(given), peer.fit(X))
    scaled = ours.transform(2 * given)
    assert scaled.dtype == given.dtype
    assert sparse.issparse(scaled) == sparse.issparse(given)
    margin = 1e3 * np.finfo(given.dtype).eps
    assert_allclose(dense(scaled), peer.transform(2 * X), rtol=margin, atol=margin)
    assert_allclose(
        dense(ours.inverse_transform(ours.transform(given))), X, rtol=margin, atol=margin
    )
    assert (dense(given) == X).all()


@each("scaler", SCALERS)
def test_partial_fit_in_uneven_blocks_with_missing_values(scaler):
    X, _ = make_table()
    X[::7, 2] = X[:20, 3] = np.nan
    ours, peer = twins(scaler)
    for block in np.split(X, [1, 20, 21]):
        ours = pickle.loads(pickle.dumps(ours.partial_fit(block)))
    peer.fit(X)
    peer.n_samples_seen_ = (~np.isnan(X)).sum(axis=0)
    assert_same_attributes(ours, peer)
    assert_allclose(ours.transform(X), peer.transform(X), atol=1e-12)


@each("kind", [np.asarray, sparse.csr_array])
def test_weights_and_missing_values(kind):
    X, _ = make_table()
    X[5, 1] = np.nan
    ours, peer = twins(StandardScaler(with_mean=False))
    weights = make_weights(len(X))
    assert_same_attributes(ours.fit(kind(X), None, weights), peer.fit(X, None, weights))


def test_timestamps_keep_their_digits():
    offsets = np.arange(1000.0)[:, None]
    scaler = StandardScaler()
    for block in np.split(1.7e12 + offsets, 4):
        scaler.partial_fit(block)
    assert_allclose(
        scaler.transform(1.7e12 + offsets), (offsets - 499.5) / offsets.std(), atol=1e-12
    )


@each("library", {"pandas": pd, "polars": pl})
def test_frames_in_and_out(library):
    frame = library.DataFrame({"age": [20, 30, 40], "tall": [True, False, True]})
    scaler = MinMaxScaler().set_output(transform=library.__name__)
    scaled = scaler.fit_transform(frame)
    assert type(scaled) is library.DataFrame
    assert list(scaled.columns) == ["age", "tall"]
    assert list(scaled["age"]) == [0, 0.5, 1]
    with pytest.raises(ValueError, match="out of order"):
        scaler.transform(frame[["tall", "age"]])


def test_copy_false_overwrites():
    X, _ = make_table()
    expected = StandardScaler().fit_transform(X)
    assert StandardScaler(copy=False).fit_transform(X) is X
    assert (expected == X).all()


def test_bad_values_are_named_and_change_nothing():
    good = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
    scaler = StandardScaler().fit(good)
    for method in (scaler.partial_fit, scaler.transform):
        with pytest.raises(ValueError, match="Column 'b' of X contains infinity"):
            method(good.assign(b=[1, np.inf]))
        with pytest.raises(ValueError, match="Column 'b' of X holds text"):
            method(good.assign(b="x"))
    assert scaler.mean_.tolist() == [1.5, 4]


def test_set_output_takes_a_sparse_frame():
    frame = pd.get_dummies(pd.Series(list("abcab")), sparse=True)
    scaler = StandardScaler(with_mean=False)
    expected = scaler.fit_transform(frame).toarray()
    assert_allclose(scaler.set_output(transform="pandas").transform(frame), expected)
