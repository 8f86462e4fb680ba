"""What the estimators share: everything about fitting and predicting but the meaning of y."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import nullcontext
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gdcore import _core
from gdcore._checks import check_flag
from gdcore._config import thread_count
from gdcore._errors import RunawayError, UnusableColumnError
from gdcore._features import Features, as_features, require_same_columns
from gdcore._feedback import TRANSLATIONS, divergence, judge, progress_bar
from gdcore._numbers import Floats, as_array, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Objective, held_out_share, settings_of

Arrays = tuple[_core.Matrix, Floats, Floats | None]


class Output(IntEnum):
    """What the core can predict, in the order of its enumeration."""

    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2


class Task(NamedTuple):
    """An estimator's reading of y."""

    target: Floats
    weights: Floats | None
    objective: Objective
    n_outputs: int = 1
    classes: NDArray[Any] | None = None
    class_weights: Floats | None = None


class LinearModel(BaseEstimator, ABC):  # type: ignore[misc]
    """The base of gdcore's estimators."""

    l1: float
    scale: str | None
    fit_intercept: bool
    solver: str
    batch_size: int
    learning_rate: float | str
    schedule: str
    momentum: float | str
    max_epochs: int
    tol: float | None
    shuffle: bool
    early_stopping: bool | float
    n_iter_no_change: int
    history: str
    warm_start: bool
    random_state: Any
    n_threads: int | None
    verbose: bool

    coef_: Floats
    intercept_: Any
    n_features_in_: int
    _labels: list[Hashable] | None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    @abstractmethod
    def _read_task(self, y: NDArray[Any], weights: Floats | None) -> Task:
        """Check y and the parameters that define the loss."""

    @abstractmethod
    def _read_validation(self, y: NDArray[Any], task: Task) -> tuple[Floats, Floats | None]:
        """Return the target and weights for validation rows."""

    @abstractmethod
    def _fitted_attributes(self, raw: Floats, task: Task, delta: float) -> dict[str, Any]:
        """Name the core's result, which has a row per output with the intercept last."""

    def _separates(self, features: Features, task: Task, raw: Floats, threads: int) -> bool:
        """Return whether this result shows that the objective has no minimum."""
        return False

    def set_params(self, **params: Any) -> Self:
        """Set parameters. scikit-learn's own names get an error that translates them."""
        if name := next((name for name in params if name in TRANSLATIONS), None):
            raise ValueError(
                f"{type(self).__name__} has no parameter {name!r}: {TRANSLATIONS[name]}"
            )
        super().set_params(**params)
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fit the model. After an error or Ctrl-C, the estimator is as it was before.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts a row twice, and 0 drops it.
        coef_init, intercept_init : optional
            Where to start, in the units of X and y.
        X_val, y_val : optional
            Rows whose loss is kept in `history_["val_loss"]`, and that early stopping watches.
        """
        threads = thread_count(self.n_threads)
        features = as_features(X, threads)
        n_rows, n_columns = features.shape
        task = self._read_task(as_vector(y, "y", n_rows), as_weights(sample_weight, n_rows))
        settings = settings_of(self, task.objective, n_rows)
        start = self._start(features, task, coef_init, intercept_init)
        weights, validation = task.weights, None
        if X_val is not None or y_val is not None:
            validation = self._given_validation(features, task, X_val, y_val, threads)
        elif settings.descent and settings.descent.patience:
            weights, validation = self._hold_out(features, task, settings.descent.seed, threads)

        training = (features.matrix, task.target, weights)
        try:
            with progress_bar(settings) if self.verbose else nullcontext() as progress:
                raw, outcome, epochs, losses, validation_losses, delta = _core.fit(
                    training, settings, start, validation, progress, threads
                )
        except UnusableColumnError as error:
            raise features.explain(error) from None
        except RunawayError as error:
            raise divergence(self.learning_rate, *error.args) from None

        raw = raw.reshape(-1, n_columns + 1)
        ending = OUTCOMES[outcome]
        if ending != "stopped early" and self._separates(features, task, raw, threads):
            ending = "separated"
        fitted = self._fitted_attributes(raw, task, delta)
        fitted.update(
            converged_=judge(ending, epochs, settings),
            n_iter_=epochs,
            history_={"loss": losses} | ({"val_loss": validation_losses} if validation else {}),
            n_features_in_=n_columns,
            _labels=features.labels,
        )
        if features.labels and all(isinstance(label, str) for label in features.labels):
            fitted["feature_names_in_"] = np.array(features.labels, dtype=object)
        # One assignment, so that no interrupt can leave half of an old fit behind.
        self.__dict__ = {k: v for k, v in vars(self).items() if k[-1] != "_"} | fitted
        return self

    def _start(
        self, features: Features, task: Task, coef_init: Any, intercept_init: Any
    ) -> Floats | None:
        resumes = check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        if not resumes and coef_init is None and intercept_init is None:
            return None
        if resumes and coef_init is None:
            require_same_columns(features, self.n_features_in_, self._labels, self)
            coef_init = self.coef_
        if resumes and intercept_init is None and self.fit_intercept:
            intercept_init = self.intercept_
        start = np.zeros((task.n_outputs, features.shape[1] + 1))
        for name, given, part in (
            ("coef_init", coef_init, start[:, :-1]),
            ("intercept_init", intercept_init, start[:, -1]),
        ):
            if given is not None:
                values = as_finite(as_array(given), name)
                if values.squeeze().shape != part.squeeze().shape:
                    raise ValueError(
                        f"{name} must have shape {part.squeeze().shape}; got {values.shape}."
                    )
                part[...] = values.reshape(part.shape)
        if start[:, -1].any() and not self.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True.")
        return start

    def _given_validation(
        self, features: Features, task: Task, X_val: Any, y_val: Any, threads: int
    ) -> Arrays:
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        held = as_features(X_val, threads, "X_val")
        require_same_columns(held, features.shape[1], features.labels, self)
        try:
            _core.require_finite(held.matrix, threads)
        except UnusableColumnError as error:
            raise held.explain(error, "X_val") from None
        return held.matrix, *self._read_validation(as_vector(y_val, "y_val", held.shape[0]), task)

    def _hold_out(
        self, features: Features, task: Task, seed: int, threads: int
    ) -> tuple[Floats, Arrays]:
        """Copy out a share of the rows, and give them weight 0 in training so X needs no copy."""
        weights = np.ones(features.shape[0]) if task.weights is None else task.weights.copy()
        usable = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
        groups = (
            [usable]
            if task.classes is None
            else [usable[task.target[usable] == k] for k in range(len(task.classes))]
        )
        share = held_out_share(self.early_stopping)
        # Every class gives its share, and keeps a row to train on.
        held = np.sort(
            np.concatenate([rows[1:][: math.ceil(share * len(rows))] for rows in groups])
        )
        if len(held) == 0:
            raise ValueError(
                "Early stopping needs rows to train on and rows to validate on, but there are "
                f"only n_samples={len(usable)}. Pass X_val and y_val, or turn it off."
            )
        matrix = as_features(features.take_rows(held), threads).matrix
        validation = (matrix, task.target[held], weights[held])
        weights[held] = 0
        return weights, validation

    def _apply(self, X: Any, output: Output) -> Floats:
        if not hasattr(self, "_labels"):
            check_is_fitted(self, "_labels")
        threads = thread_count(self.n_threads)
        features = as_features(X, threads)
        require_same_columns(features, self.n_features_in_, self._labels, self)
        try:
            return _core.predict(features.matrix, self.coef_, self.intercept_, output, threads)
        except UnusableColumnError as error:
            raise features.explain(error) from None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
