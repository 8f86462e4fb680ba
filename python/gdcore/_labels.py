"""Class labels, and the weights that go with them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore._checks import check_non_negative, reject
from gdcore._errors import NotFiniteError
from gdcore._numbers import Floats, Rows

# Up to this many classes, comparing with each one is the fastest way, unless they are objects.
_FEW = 12


class Labels(NamedTuple):
    """Sorted classes, and each row's position among them as int8 or int64."""

    classes: NDArray[Any]
    positions: NDArray[np.integer]

    def subset(self, rows: Rows) -> "Labels":
        """Some rows, with only the classes that they have."""
        return Labels(self.classes, self.positions.take(rows)).without_absent()

    def without_absent(self) -> "Labels":
        """Without the classes that no row has."""
        count = len(self.classes)
        if count > _FEW:
            return self.keeping(np.bincount(self.positions, minlength=count) > 0)
        return self.keeping(np.array([k in self.positions for k in range(count)]))

    def keeping(self, kept: NDArray[np.bool_]) -> "Labels":
        """Without some classes. Their rows move to a neighbour, so they should have no weight."""
        if kept.all():
            return self
        renumbered = np.maximum(kept.cumsum() - 1, 0).astype(self.positions.dtype)
        return Labels(self.classes[kept], renumbered.take(self.positions))

    def among(self, classes: list[Any]) -> NDArray[np.integer]:
        """Each row's position in another list of classes, or its length if it is not there."""
        dtype: Any = np.int8 if len(classes) < 127 else np.int64
        own = self.classes.tolist()
        if own == classes[: len(own)]:
            return self.positions.astype(dtype, copy=False)
        known = {label: position for position, label in enumerate(classes)}
        return np.array([known.get(label, len(classes)) for label in own], dtype).take(
            self.positions
        )


def encode(labels: NDArray[Any], name: str = "y") -> Labels:
    """Find the classes, or say why these are not labels."""
    classes = _sorted_classes(labels[:: max(len(labels) // 200, 1)], name)
    while len(classes) <= (2 if labels.dtype.kind == "O" else _FEW):
        positions = np.zeros(len(labels), np.int8)
        try:
            for position, label in enumerate(classes, start=1):
                positions += (labels == label) * np.int8(position)
        except TypeError:
            break
        if positions.all():
            return Labels(classes, positions - 1)
        unseen = labels[np.flatnonzero(positions == 0)[:200]]
        classes = _sorted_classes(np.concatenate([classes, unseen]), name)
    return _encode_many(labels, name)


def _encode_many(labels: NDArray[Any], name: str) -> Labels:
    if labels.dtype.kind in "iu" and int(labels.max()) - int(low := labels.min()) < len(labels):
        offsets = np.subtract(labels, low, dtype=np.int64, casting="unsafe")
        present = np.bincount(offsets) > 0
        classes = np.flatnonzero(present).astype(labels.dtype) + low
        return Labels(classes, (present.cumsum() - 1).take(offsets))
    classes = _sorted_classes(labels, name)
    if labels.dtype.kind != "O":
        return Labels(classes, np.searchsorted(classes, labels))
    known = {label: position for position, label in enumerate(classes.tolist())}
    return Labels(classes, np.fromiter(map(known.__getitem__, labels.tolist()), np.int64))


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas.NA."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value  # noqa: PLR0124


def _sorted_classes(labels: NDArray[Any], name: str) -> NDArray[Any]:
    values = set(labels.tolist()) if labels.dtype.kind == "O" else np.unique(labels).tolist()
    for value in values:
        if is_missing(value):
            raise NotFiniteError(f"{name} contains NaN (a missing label). Drop those rows.")
        if isinstance(value, complex):
            raise ValueError(f"Complex data not supported: {name} holds {value!r}.")
        if isinstance(value, float) and not value.is_integer():
            raise _continuous(f"it holds {value!r}", name)
    try:
        return np.array(sorted(values), dtype=labels.dtype)
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ValueError(f"{name} mixes labels of types {kinds}. Use one type.") from None


def _continuous(evidence: str, name: str) -> ValueError:
    return ValueError(
        f"Unknown label type: {name} looks continuous, as {evidence}. Use LinearRegression to "
        "predict a quantity, or pass the labels as text if they really are classes."
    )


def require_classes(classes: NDArray[Any], rows: NDArray[Any]) -> None:
    """Raise if labels with these numbers of rows are amounts that happen to be whole numbers."""
    if len(classes) <= 20 or not isinstance(classes[0], Real):
        return
    if 2 * len(classes) > rows.sum() or (classes.dtype.kind == "f" and np.mean(rows == 1) > 0.3):
        raise _continuous(f"it has {len(classes)} values in {rows.sum():.0f} rows", "y")


class ClassCounts(NamedTuple):
    """For each class: its rows, those of them that have weight, and their weight."""

    classes: NDArray[Any]
    rows: Floats
    weighted_rows: Floats
    weights: Floats

    @classmethod
    def of(cls, labels: Labels, weights: Floats | None) -> "ClassCounts":
        """Count some rows."""
        rows = np.bincount(labels.positions, minlength=len(labels.classes)).astype(float)
        if weights is None:
            return cls(labels.classes, rows, rows, rows)
        return cls(
            labels.classes,
            rows,
            *(
                np.bincount(labels.positions, w, len(rows)).astype(float)
                for w in (weights > 0, weights)
            ),
        )

    @classmethod
    def merged(cls, parts: list["ClassCounts"]) -> "ClassCounts":
        """The counts of all the parts' rows, which need not have the same classes."""
        classes, positions = encode(np.concatenate([part.classes for part in parts]))
        sums = (
            np.bincount(positions, np.concatenate([part[k] for part in parts])).astype(float)
            for k in (1, 2, 3)
        )
        return cls(classes, *sums)

    def effective_size(self, weights: Floats) -> float:
        """The m of l2="auto", given each class's weight after class weighting."""
        return float(max(weights.sum(), self.weighted_rows[weights > 0].sum()))


def class_weights(class_weight: object, classes: NDArray[Any], totals: Floats) -> Floats:
    """Return a weight for each class, given the total sample weight in each."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return np.asarray(present * totals.sum() / (present.sum() * np.where(present, totals, 1)))
    if not isinstance(class_weight, Mapping):
        reject("class_weight", class_weight, "None, 'balanced' or a dict from label to weight")
    labels = classes.tolist()
    unknown = [key for key in class_weight if key not in labels]
    # A fold may lack a class, so unknown keys are a mistake only if a class goes without one.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight has the keys {unknown}, but the classes are {labels}.")
    return np.array(
        [check_non_negative(f"class_weight[{c!r}]", class_weight.get(c, 1)) for c in labels]
    )
