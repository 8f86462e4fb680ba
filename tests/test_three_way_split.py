"""`train_val_test_split`, at random and by class, group and time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from gdcore import model_selection as ours
from support import each


@each("kind", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csc_array, np.ndarray.tolist])
def test_three_way_split_keeps_types_and_pairs(kind):
    X = np.arange(202.0).reshape(101, 2)
    parts = ours.train_val_test_split(kind(X), X[:, 0])
    assert [len(y) for y in parts[3:]] == [59, 21, 21]
    assert sorted(np.concatenate(parts[3:])) == list(X[:, 0]) != list(np.concatenate(parts[3:]))
    for rows, y in zip(parts[:3], parts[3:], strict=True):
        assert type(rows) is type(kind(X))
        assert (np.asarray(rows.toarray() if sparse.issparse(rows) else rows)[:, 0] == y).all()


def test_three_way_split_by_class_group_and_time():
    rows = np.arange(1000)
    y = np.select([rows < 3, rows < 33], ["rarest", "rare"], "common")
    parts = ours.train_val_test_split(rows, y, stratify=y)[3:]
    assert [len(part) for part in parts] == [600, 200, 200]
    assert [(part == "rarest").sum() for part in parts] == [1, 1, 1]
    assert [(part == "rare").sum() for part in parts] == pytest.approx([18, 6, 6], abs=1)

    groups = np.random.default_rng(0).integers(0, 60, 1000).astype(str)
    for stratify in (None, True):
        parts = ours.train_val_test_split(groups, rows < 5, groups=groups, stratify=stratify)
        assert sum(len(set(part)) for part in parts[:3]) == 60
        assert [len(part) for part in parts[:3]] == pytest.approx([600, 200, 200], abs=30)
    assert all(part.any() for part in parts[3:])

    parts = ours.train_val_test_split(rows, y, 100, 0.3, time_ordered=True)[:3]
    assert [part[0] for part in parts] == [0, 600, 700]
    assert (np.concatenate(parts) == rows).all()
    for options, message in [
        ({"time_ordered": True, "stratify": y}, "cannot be stratified"),
        ({"time_ordered": True, "groups": groups}, "overlap in time"),
        ({"stratify": rows < 2}, "class True is in only 2 of the rows"),
        ({"groups": rows % 2}, "at least 3 groups"),
        ({"val_size": 0.5, "test_size": 0.5}, "none to train on"),
    ]:
        with pytest.raises(ValueError, match=message):
            ours.train_val_test_split(rows, y, **options)
