"""Class labels, and the weights that go with them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore._checks import check_non_negative, reject
from gdcore._numbers import Floats

# Up to this many classes, comparing with each one is faster than sorting the labels.
_FEW = 12


def encode(labels: NDArray[Any], name: str = "y") -> tuple[NDArray[Any], NDArray[np.integer]]:
    """Return the sorted classes, and each label's position among them."""
    classes = _sorted_classes(labels[:: max(len(labels) // 200, 1)], name)
    while len(classes) <= _FEW:
        positions = np.zeros(len(labels), np.int8)
        try:
            for position, label in enumerate(classes, start=1):
                positions += (labels == label) * np.int8(position)
        except TypeError:
            break
        if positions.all():
            return classes, positions - 1
        unseen = labels[np.flatnonzero(positions == 0)[:200]]
        classes = _sorted_classes(np.concatenate([classes, unseen]), name)
    classes = _sorted_classes(labels, name)
    return classes, np.searchsorted(classes, labels)


def _sorted_classes(labels: NDArray[Any], name: str) -> NDArray[Any]:
    values = set(labels.tolist()) if labels.dtype.kind == "O" else np.unique(labels).tolist()
    for value in values:
        if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:  # noqa: PLR0124
            raise ValueError(f"{name} contains NaN (a missing label). Drop those rows.")
        if isinstance(value, complex) or (isinstance(value, float) and not value.is_integer()):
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


def require_classes(classes: NDArray[Any], positions: NDArray[np.integer]) -> None:
    """Raise if the labels are amounts that happen to be whole numbers."""
    if len(classes) <= 20 or not isinstance(classes[0], Real):
        return
    singles = np.mean(np.bincount(positions) == 1)
    if 2 * len(classes) > len(positions) or (classes.dtype.kind == "f" and singles > 0.3):
        raise _continuous(f"it has {len(classes)} values in {len(positions)} rows", "y")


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
