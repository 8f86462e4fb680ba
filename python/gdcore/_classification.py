"""The classification estimator."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from gdcore import _core
from gdcore._checks import check_non_negative, unless_auto
from gdcore._errors import UnusableColumnError
from gdcore._estimator import PenaltyMixin
from gdcore._features import explain, is_lazy
from gdcore._labels import Labels, class_weights, encode, require_classes
from gdcore._linear_model import LinearModel, Output
from gdcore._numbers import Floats
from gdcore._settings import DEFAULT_BATCH_SIZE, OUTCOMES, Objective, Settings
from gdcore._training import Arrays, Result, Task, Training
from gdcore.metrics import accuracy_score
from gdcore.metrics._inputs import as_labels, require_some_known

# Log-odds at which a probability rounds to 1.
_CERTAIN = 40.0


class LogisticRegression(ClassifierMixin, PenaltyMixin, LinearModel):  # type: ignore[misc]
    """Logistic regression for two classes, and softmax regression for more.

    With s the product of a row's sample weight and class weight, it minimizes

        Σ s·(-log of the probability of the row's class) / Σ s  +  l1 · Σ|w|  +  l2 · Σ w²

    where the penalties see the coefficients of the scaled columns.

    Parameters
    ----------
    l1 : float
        The strength of the L1 penalty. The intercept has none.
    l2 : float or "auto"
        The strength of the L2 penalty. "auto" is scikit-learn's `C=1`, or 0 if `l1` is set.
    class_weight : dict, "balanced" or None
        A weight for each label, or weights that give all classes the same total.
    scale, fit_intercept, solver, batch_size, learning_rate, schedule, momentum, max_epochs, tol, \
shuffle, early_stopping, n_iter_no_change, history, warm_start, random_state, n_threads, verbose
        As for `LinearRegression`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels of y, sorted. One whose rows have no weight, as in a bootstrap sample, takes no
        part in the fit and gets a probability under 1e-17.
    coef_ : array of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    l2_ : float
        The strength of the L2 penalty that was used.
    converged_, n_iter_, history_, n_features_in_, feature_names_in_
        As for `LinearRegression`.
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        *,
        l1: float = 0.0,
        l2: float | str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        scale: str | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        batch_size: int = DEFAULT_BATCH_SIZE,
        learning_rate: float | str = "auto",
        schedule: str = "auto",
        momentum: float | str = "auto",
        max_epochs: int = 1000,
        tol: float | None = 1e-6,
        shuffle: bool = True,
        early_stopping: bool | float = False,
        n_iter_no_change: int = 10,
        history: str = "epoch",
        warm_start: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Any) -> Any:
        """Return the log-odds of the later of two classes, or else a score for each class."""
        return self._apply(X, Output.SCORES, "decision_function")

    def predict_proba(self, X: Any) -> Any:
        """Return each class's probability, in the order of `classes_`."""
        return self._apply(X, Output.PROBABILITIES, "predict_proba")

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of the probabilities, which stay finite where those reach 0."""
        return self._apply(X, Output.LOG_PROBABILITIES, "predict_log_proba")

    def predict(self, X: Any) -> Any:
        """Return the most probable label for each row. For a Dask X, the result is lazy too."""
        scores = self._apply(X, Output.SCORES, "predict")
        return scores if is_lazy(scores) else self.classes_.take(_most_probable(scores))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows.

        `classes` lists all labels. The first call needs it unless its y has them all. Descent
        solvers, and models of over 320 coefficients, need the rows in random order.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on these rows."""
        y, predicted, weights = self._for_scoring(self._predict_labels, X, y, sample_weight)
        labels = as_labels(y, "y")
        require_some_known(labels, self, lambda: predicted)
        return accuracy_score(labels, predicted, sample_weight=weights)

    def _predict_labels(self, X: Any) -> Any:
        """`predict` for the metrics, which would otherwise have to encode the labels again."""
        if getattr(self.predict, "__func__", None) is not LogisticRegression.predict or is_lazy(X):
            return self.predict(X)
        positions = _most_probable(self._apply(X, Output.SCORES, "predict"))
        return Labels(self.classes_, positions).without_absent()

    @staticmethod
    def _read_target(y: NDArray[Any]) -> Labels:
        labels = encode(y)
        if len(labels.classes) > 2:
            require_classes(labels.classes, np.bincount(labels.positions))
        return labels

    def _read_task(self, target: Labels, weights: Floats | None) -> Task:
        classes, positions = target
        by_class = None
        unweighted: tuple[int, ...] = ()
        if weights is not None or self.class_weight is not None:
            totals = np.bincount(positions, weights).astype(float)
            kept = totals > 0
            if self.class_weight is not None:
                by_class = class_weights(self.class_weight, classes, totals)
                weights = by_class.take(positions) * (1 if weights is None else weights)
                kept &= by_class > 0
            unweighted = tuple(np.flatnonzero(~kept).tolist())
            # Where the rows' weights leave one class, it needs the others to be set against.
            if np.count_nonzero(totals) > 1 or not kept.any():
                classes, positions = target.keeping(kept)
                by_class = None if by_class is None else by_class[kept]
        if len(classes) < 2:
            raise ValueError(
                f"Classification needs at least 2 classes with sample_weight above zero, but y has "
                f"{'only one class' if len(classes) else 'none'}: {classes.tolist()}."
            )
        labels = target.classes
        if self.warm_start and not np.array_equal(labels, getattr(self, "classes_", labels)):
            raise ValueError(
                f"warm_start needs the classes of the last fit, {self.classes_.tolist()}; got "
                f"{labels.tolist()}."
            )
        size = len(positions) if weights is None else max(weights.sum(), np.count_nonzero(weights))
        wider = labels if len(labels) > len(classes) else None
        return Task(
            positions.astype(np.float64), weights, classes, by_class, float(size), wider, unweighted
        )

    def _start(self, training: Training, coef_init: Any, intercept_init: Any) -> Floats | None:
        start, task = super()._start(training, coef_init, intercept_init), training.task
        if start is None or task.labels is None:
            return start
        start = start[_fitted_positions(task)]
        return start[1:] - start[:1] if task.n_outputs == 1 else start

    def _objective(self, task: Task) -> Objective:
        l2 = unless_auto(check_non_negative, "l2", self.l2)
        if l2 is None:
            l2 = 0.0 if check_non_negative("l1", self.l1) else 0.5 / task.size
        loss = "logistic" if task.n_outputs == 1 else "softmax"
        return Objective(loss, task.n_outputs, False, l2)

    def _read_validation(self, y: NDArray[Any], task: Task) -> tuple[Floats, Floats | None]:
        assert task.classes is not None
        labels, known = encode(y, "y_val"), task.classes.tolist()
        if unknown := [label for label in labels.classes.tolist() if label not in known]:
            raise ValueError(f"y_val has labels that y does not: {unknown}.")
        positions = labels.among(known)
        weights = None if task.class_weights is None else task.class_weights[positions]
        return positions.astype(np.float64), weights

    def _solve(
        self, training: Training, path: list[Settings], *args: Any, **kwargs: Any
    ) -> list[Result]:
        sole = _sole_class(training.task) if self.fit_intercept else None
        if sole is None:
            return super()._solve(training, path, *args, **kwargs)
        # The intercept alone takes the objective to its lower bound, 0, to within rounding.
        try:
            training.everywhere(_require_finite)
        except UnusableColumnError as error:
            raise explain(training, error) from None
        raw = np.zeros((training.task.n_outputs, training.shape[1] + 1))
        if len(raw) == 1:
            raw[0, -1] = _CERTAIN if sole else -_CERTAIN
        else:
            raw[sole, -1] = _CERTAIN
        return [(raw, OUTCOMES.index("converged"), 1, np.zeros(1), np.zeros(0), 0.0)] * len(path)

    def _separates(self, training: Training, raw: Floats) -> bool:
        return training.everywhere(partial(_makes_no_error, raw))

    def _fitted_attributes(
        self, coef: Floats, intercept: Floats, task: Task, settings: Settings, delta: float
    ) -> dict[str, Any]:
        if task.labels is not None:
            coef, intercept = (
                _for_all_labels(coef, task, 0),
                _for_all_labels(intercept, task, _CERTAIN),
            )
        return {
            "classes_": task.classes if task.labels is None else task.labels,
            "coef_": coef,
            "intercept_": intercept,
            "l2_": settings.l2,
        }


def _fitted_positions(task: Task) -> NDArray[np.intp]:
    assert task.labels is not None
    assert task.classes is not None
    return task.labels.searchsorted(task.classes)


def _for_all_labels(values: Floats, task: Task, margin: float) -> Floats:
    """Softmax parameters in which a label of no weight is `margin` below the others' mean."""
    assert task.labels is not None
    if len(values) == 1:
        values = np.concatenate([-values, values]) / 2
    wide = np.repeat(values.mean(axis=0, keepdims=True) - margin, len(task.labels), axis=0)
    wide[_fitted_positions(task)] = values
    return wide


def _sole_class(task: Task) -> int | None:
    """The position of the class that has all the weight, if one does."""
    if task.weights is None:
        return None
    heaviest = task.target[task.weights.argmax()]
    return None if ((task.target != heaviest) & (task.weights > 0)).any() else int(heaviest)


def _require_finite(rows: Arrays) -> bool:
    _core.require_finite(rows[0], 1)
    return True


def _makes_no_error(raw: Floats, rows: Arrays) -> bool:
    matrix, target, weights = rows
    scores = _core.predict(matrix, raw[:, :-1], raw[:, -1], Output.SCORES, 1)
    wrong = _most_probable(scores) != target
    wrong |= scores == 0 if scores.ndim == 1 else np.ptp(scores, axis=1) == 0
    return not (wrong if weights is None else wrong * weights).any()


def _most_probable(scores: Floats) -> NDArray[np.integer]:
    return (scores > 0).view(np.int8) if scores.ndim == 1 else np.asarray(scores.argmax(axis=1))
