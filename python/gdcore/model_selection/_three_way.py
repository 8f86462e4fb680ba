"""One split into training and test rows, or into those and validation rows."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from gdcore._checks import check_integer, check_share
from gdcore._labels import Labels, encode
from gdcore._numbers import Rows, as_vector
from gdcore._pairing import require_same_order
from gdcore._settings import seed_of
from gdcore.model_selection._sample import Sample, as_groups, take


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """scikit-learn's function, but it refuses pandas rows out of step, and gaps in `stratify`."""
    names = ["X", "y", *(f"arrays[{k}]" for k in range(2, len(arrays)))]
    require_same_order(**dict(zip(names, arrays, strict=False)), stratify=stratify)
    if np.ndim(stratify) == 1:
        as_groups(stratify, None, "stratify")
    return model_selection.train_test_split(  # type: ignore[no-any-return]
        *arrays,
        test_size=test_size,
        train_size=train_size,
        random_state=random_state,
        shuffle=shuffle,
        stratify=stratify,
    )


def train_val_test_split(
    X: Any,
    y: Any,
    val_size: float = 0.2,
    test_size: float = 0.2,
    *,
    stratify: Any = None,
    groups: Any = None,
    time_ordered: bool = False,
    shuffle: bool = True,
    random_state: Any = 0,
) -> tuple[Any, ...]:
    """Return `X_train, X_val, X_test, y_train, y_val, y_test`, of the same types as X and y.

    Parameters
    ----------
    val_size, test_size : float or int
        Shares of all rows, or counts.
    stratify : labels, or True for y
        Give each part the same mix of these classes, and at least one row of each.
    groups : array, optional
        Keep the rows of each group in one part. The sizes are then met as nearly as they can be.
    time_ordered : bool
        Train on the first rows, and test on the last. `shuffle=False` means the same.
    random_state : int, NumPy generator or None
    """
    require_same_order(X=X, y=y, groups=groups, stratify=stratify)
    sample = Sample(X, y, groups, None)
    strata = None
    if stratify is not None and stratify is not False:
        strata = encode(
            as_vector(y if stratify is True else stratify, "stratify", sample.n_rows), "stratify"
        )
    parts = three_way_rows(
        sample.n_rows,
        (val_size, test_size),
        strata,
        groups,
        None if time_ordered or not shuffle else seed_of(random_state),
    )
    return tuple(take(values, rows) for values in (sample.X, sample.y) for rows in parts)


def three_way_rows(
    n_rows: int, sizes: tuple[float, float], strata: Labels | None, groups: Any, seed: int | None
) -> list[Rows]:
    """The row numbers of each part: shuffled, or with no seed in time order."""
    wanted = np.array(
        [
            _count(name, size, n_rows)
            for name, size in zip(("val_size", "test_size"), sizes, strict=True)
        ]
    )
    if wanted.sum() >= n_rows:
        raise ValueError(
            f"Of {n_rows} rows, {wanted[0]} for validation and {wanted[1]} for testing leave none "
            "to train on."
        )
    if seed is None and strata is not None:
        raise ValueError("A split in time order cannot be stratified.")
    order = np.arange(n_rows) if seed is None else np.random.default_rng(seed).permutation(n_rows)

    # Units, which are groups or single rows, go whole into one part.
    unit_of = np.arange(n_rows) if groups is None else group_numbers(groups, n_rows)
    unit_sizes = np.bincount(unit_of)
    if len(unit_sizes) < 3:
        raise ValueError(f"Three parts need at least 3 groups, but there are {len(unit_sizes)}.")
    units = order if groups is None else np.arange(len(unit_sizes))
    if groups is not None and seed is not None:
        units = np.random.default_rng([seed, 1]).permutation(units)
    layers = [units] if strata is None else _layers(strata, unit_of, units)

    part_of, owed = np.zeros(len(unit_sizes), np.int8), np.zeros(2)
    for members in layers:
        owed += wanted * (unit_sizes[members].sum() / n_rows)
        left = members
        for part in (2, 1):
            from_end = unit_sizes[left[: part - 1 : -1]].cumsum()
            count = int(np.abs(from_end - owed[part - 1]).argmin()) + 1
            owed[part - 1] -= from_end[count - 1]
            part_of[left[-count:]], left = part, left[:-count]
    parts = part_of[unit_of[order]]
    if seed is None and (np.diff(parts) < 0).any():
        raise ValueError("The groups overlap in time, so no split keeps both them and the order.")
    return [order[parts == part] for part in range(3)]


def group_numbers(groups: Any, n_rows: int) -> Rows:
    """Number the groups in the order of their first rows."""
    values = as_groups(groups, n_rows)
    if values.dtype.kind == "O":
        values = encode(values, "groups").positions
    _, first, numbers = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[numbers])


def _count(name: str, size: Any, n_rows: int) -> int:
    if isinstance(size, Integral):
        return check_integer(name, size, also="a share")
    return max(math.ceil(check_share(name, size, also="a count") * n_rows - 1e-9), 1)


def _layers(labels: Labels, unit_of: Rows, units: Rows) -> list[NDArray[Any]]:
    """The units by the rarest class in each. The commonest comes last, to take up the rounding."""
    by_rarity = np.bincount(labels.positions).argsort(kind="stable")
    rarity = np.full(len(units), len(by_rarity))
    np.minimum.at(rarity, unit_of, by_rarity.argsort()[labels.positions])
    ordered = units[rarity[units].astype(np.min_scalar_type(len(by_rarity))).argsort(kind="stable")]
    layers = np.split(ordered, np.bincount(rarity).cumsum()[:-1])
    if len(layers[0]) < 3:
        unit = "rows" if len(units) == len(unit_of) else "groups"
        raise ValueError(
            f"The class {labels.classes.tolist()[by_rarity[0]]!r} is in only {len(layers[0])} "
            f"of the {unit}, but each of the three parts needs one. Drop it, or merge it with "
            "another."
        )
    merged = [layers[0]]
    for layer in layers[1:]:
        merged += [layer] if len(layer) >= 3 else [np.r_[merged.pop(), layer]]
    return merged
