"""What the estimators share: everything about fitting and predicting but the meaning of y."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gdcore import _core, _saving
from gdcore._checks import check_flag
from gdcore._config import thread_count
from gdcore._dask.alignment import paired
from gdcore._dask.blockwise import answer_lazily, chunks_of, predict_beside
from gdcore._dask.partitions import Partitions
from gdcore._errors import RunawayError, UnusableColumnError
from gdcore._estimator import Estimator, parameter_names
from gdcore._features import as_features, column_attributes, explain, is_lazy, require_same_columns
from gdcore._feedback import TRANSLATIONS, divergence, judge, progress_bar
from gdcore._moments import Moments
from gdcore._numbers import Floats, as_array, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Objective, Settings, held_out_share, settings_of, solver_of
from gdcore._streaming.chunks import Solved, advance, settle
from gdcore._training import Arrays, InMemory, Result, Task, Training


class Output(IntEnum):
    """What the core can predict, in the order of its enumeration."""

    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2
    SCORES_BY_OUTPUT = 3


class LinearModel(Estimator, ABC):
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

    coef_: Any = Solved()
    intercept_: Any = Solved()
    converged_: Any = Solved()
    history_: Any = Solved()
    _stream: dict[str, Any]

    @staticmethod
    @abstractmethod
    def _read_target(y: NDArray[Any]) -> Any:
        """Check y, as far as that needs no parameter."""

    @abstractmethod
    def _read_task(self, target: Any, weights: Floats | None) -> Task:
        """Turn what `_read_target` gave into what the core fits."""

    @abstractmethod
    def _objective(self, task: Task) -> Objective:
        """Check the parameters that define the loss."""

    @abstractmethod
    def _read_validation(self, y: NDArray[Any], task: Task) -> tuple[Floats, Floats | None]:
        """Return the target and weights for validation rows."""

    @abstractmethod
    def _fitted_attributes(
        self, coef: Floats, intercept: Floats, task: Task, settings: Settings, delta: float
    ) -> dict[str, Any]:
        """Name the core's result, which has a row for each output."""

    def _separates(self, training: Training, raw: Floats) -> bool:
        """Return whether this unpenalized result shows that the objective has no minimum."""
        return False

    def get_params(self, deep: bool = True) -> Any:
        """Return the parameters by name."""
        if deep:
            return super().get_params()
        # For `clone`, which would otherwise take longer than a small fit.
        return {name: getattr(self, name) for name in sorted(parameter_names(type(self)))}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. scikit-learn's own names get an error that translates them."""
        if name := next((name for name in params if name in TRANSLATIONS), None):
            raise ValueError(
                f"{type(self).__name__} has no parameter {name!r}: {TRANSLATIONS[name]}"
            )
        if params.keys() <= parameter_names(type(self)):
            self.__dict__.update(params)  # scikit-learn's way takes longer than a small fit
        else:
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
            A memmap, or a Dask array or DataFrame, may be larger than memory.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts a row twice, and 0 drops it.
        coef_init, intercept_init : optional
            Where to start, in the units of X and y.
        X_val, y_val : optional
            Rows whose loss is kept in `history_["val_loss"]`, and that early stopping watches.
        """
        threads = thread_count(self.n_threads)
        training: Training
        if is_lazy(X):
            if (solver := solver_of(self)) not in ("auto", "batch"):
                raise ValueError(
                    f"These settings mean solver={solver!r}, which takes rows one after another, "
                    "so a Dask X needs partial_fit. Or use solver='auto' or 'batch'."
                )
            training = Partitions(self, X, y, sample_weight)
        else:
            X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
            features = as_features(X, threads)
            target = self._read_target(as_vector(y, "y", features.shape[0]))
            weights = as_weights(sample_weight, features.shape[0])
            training = InMemory(features, self._read_task(target, weights))
        start = self._start(training, coef_init, intercept_init)
        validation = None
        if X_val is not None or y_val is not None:
            validation = self._given_validation(training, X_val, y_val, threads)
        self._fit_rows(training, self._settings(training), start, validation)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON, for `gdcore.load`. A failure leaves an old file whole."""
        _saving.save(self, path)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if not is_lazy(X):
            X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
            self._replace_fit(advance(self, X, y, sample_weight, classes))
            return self
        draft = deepcopy(self)
        for rows, target, *weights in chunks_of(X, y, sample_weight):
            draft._partial_fit(rows, target, weights[0] if weights else None, classes)
        self.__dict__ = draft.__dict__
        return self

    def _for_scoring(
        self, predict: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any
    ) -> tuple[Any, Any, Any]:
        """Return y, the predictions and the weights. A Dask X goes to `self.predict` in parts."""
        if is_lazy(X):
            check_is_fitted(self, "coef_")
            return predict_beside(self, X, y, sample_weight)
        X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
        return y, predict(X), sample_weight

    def _settings(self, training: Training) -> Settings:
        return settings_of(self, self._objective(training.task), training.shape[0])

    def _fit_rows(
        self,
        training: Training,
        settings: Settings,
        start: Floats | None = None,
        validation: Arrays | None = None,
    ) -> None:
        fitted_on = training
        if validation is None and settings.descent and settings.descent.patience:
            share, threads = held_out_share(self.early_stopping), thread_count(self.n_threads)
            fitted_on, validation = training.hold_out(share, settings.descent.seed, threads)
        (result,) = self._solve(fitted_on, [settings], None, start, validation)
        self._adopt(result, training, settings)

    def _solve(
        self,
        training: Training,
        path: list[Settings],
        moments: Moments | None,
        start: Floats | None = None,
        validation: Arrays | None = None,
    ) -> list[Result]:
        """Run the core for settings that differ only in their penalties."""
        rows, penalties = training.for_core, [(settings.l1, settings.l2) for settings in path]
        threads = thread_count(self.n_threads)
        try:
            with progress_bar(path[0]) if self.verbose else nullcontext() as progress:
                return _core.fit(
                    rows, path[0], penalties, moments, start, validation, progress, threads
                )
        except UnusableColumnError as error:
            raise explain(training, error) from None
        except RunawayError as error:
            raise divergence(self.learning_rate, *error.args) from None

    def _adopt(self, result: Result, training: Training, settings: Settings) -> None:
        raw, outcome, epochs, losses, validation_losses, delta = result
        raw = raw.reshape(-1, training.shape[1] + 1)
        ending = OUTCOMES[outcome]
        # The loss of separable classes tends to zero, so any other limit spares a pass.
        ruled_out = ending == "stopped early" or (ending == "converged" and losses[-1] > 0.01)
        if not (settings.l1 or settings.l2 or ruled_out) and self._separates(training, raw):
            ending = "separated"
        fitted = self._fitted_attributes(
            raw[:, :-1].copy(), raw[:, -1].copy(), training.task, settings, delta
        )
        fitted.update(
            column_attributes(training),
            converged_=judge(ending, epochs, settings),
            n_iter_=epochs,
            history_={"loss": losses}
            | ({"val_loss": validation_losses} if len(validation_losses) else {}),
            _stream={"prior_weight": training.weight}
            | ({"unweighted": training.task.unweighted} if training.task.unweighted else {}),
        )
        self._replace_fit(fitted)

    def _start(self, training: Training, coef_init: Any, intercept_init: Any) -> Floats | None:
        resumes = check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        if not resumes and coef_init is None and intercept_init is None:
            return None
        if resumes and coef_init is None:
            require_same_columns(training, self.n_features_in_, self._labels, type(self).__name__)
            coef_init = self.coef_
        if resumes and intercept_init is None and self.fit_intercept:
            intercept_init = self.intercept_
        task = training.task
        n_outputs = task.n_outputs if task.labels is None else len(task.labels)
        start = np.zeros((n_outputs, training.shape[1] + 1))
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

    def _given_validation(self, training: Training, X_val: Any, y_val: Any, threads: int) -> Arrays:
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        held = as_features(X_val, threads, "X_val")
        _, y_val = paired(X_val=X_val, y_val=y_val)
        require_same_columns(held, training.shape[1], training.labels, type(self).__name__)
        held.call(_core.require_finite, held.matrix, threads)
        return held.matrix, *self._read_validation(
            as_vector(y_val, "y_val", held.shape[0]), training.task
        )

    def _apply(self, X: Any, output: Output, method: str) -> Any:
        if type(X) is not np.ndarray and is_lazy(X):
            check_is_fitted(self, "coef_")
            return answer_lazily(self, method, X)
        threads = thread_count(self.n_threads)
        features = self._known_features(X, threads)
        return features.call(
            _core.predict, features.matrix, self.coef_, self.intercept_, output, threads
        )

    def __getstate__(self) -> Any:
        settle(self)
        return super().__getstate__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
