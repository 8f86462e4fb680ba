"""What the estimators share: everything about fitting and predicting but the meaning of y."""

import math
import os
from abc import ABC, abstractmethod
from contextlib import nullcontext
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from gdcore import _core, _saving
from gdcore._checks import check_flag
from gdcore._config import thread_count
from gdcore._errors import RunawayError
from gdcore._estimator import Estimator, parameter_names
from gdcore._features import Features, as_features, column_attributes, require_same_columns
from gdcore._feedback import TRANSLATIONS, divergence, judge, progress_bar
from gdcore._moments import Moments
from gdcore._numbers import Floats, as_array, as_finite, as_vector, as_weights
from gdcore._settings import OUTCOMES, Objective, Settings, held_out_share, settings_of

Arrays = tuple[_core.Matrix, Floats, Floats | None]
Result = tuple[Floats, int, int, Floats, Floats, float]


class Output(IntEnum):
    """What the core can predict, in the order of its enumeration."""

    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2
    SCORES_BY_OUTPUT = 3


class Task(NamedTuple):
    """An estimator's reading of y."""

    target: Floats
    weights: Floats | None
    classes: NDArray[Any] | None = None
    class_weights: Floats | None = None
    size: float = 0  # how many rows the classes' weights stand for

    @property
    def n_outputs(self) -> int:
        """How many scores the model gives each row."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)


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

    coef_: Floats
    intercept_: Any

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
        self, raw: Floats, task: Task, settings: Settings, delta: float
    ) -> dict[str, Any]:
        """Name the core's result, which has a row per output with the intercept last."""

    def _separates(self, features: Features, task: Task, raw: Floats) -> bool:
        """Return whether this unpenalized result shows that the objective has no minimum."""
        return False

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
        n_rows = features.shape[0]
        target = self._read_target(as_vector(y, "y", n_rows))
        task = self._read_task(target, as_weights(sample_weight, n_rows))
        start = self._start(features, task, coef_init, intercept_init)
        validation = None
        if X_val is not None or y_val is not None:
            validation = self._given_validation(features, task, X_val, y_val, threads)
        self._fit_task(features, task, self._settings(task), start, validation)
        return self

    def _fit_task(
        self,
        features: Features,
        task: Task,
        settings: Settings,
        start: Floats | None = None,
        validation: Arrays | None = None,
    ) -> None:
        training = task
        if validation is None and settings.descent and settings.descent.patience:
            training, validation = self._hold_out(features, task, settings.descent.seed)
        (result,) = self._solve(features, training, [settings], None, start, validation)
        self._adopt(result, features, task, settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON, for `gdcore.load`. A failure leaves an old file whole."""
        _saving.save(self, path)

    def _settings(self, task: Task) -> Settings:
        return settings_of(self, self._objective(task), len(task.target))

    def _solve(
        self,
        features: Features,
        task: Task,
        path: list[Settings],
        moments: Moments | None,
        start: Floats | None = None,
        validation: Arrays | None = None,
    ) -> list[Result]:
        """Run the core for settings that differ only in their penalties."""
        training = (features.matrix, task.target, task.weights)
        penalties = [(settings.l1, settings.l2) for settings in path]
        threads = thread_count(self.n_threads)
        try:
            with progress_bar(path[0]) if self.verbose else nullcontext() as progress:
                return features.call(
                    _core.fit,
                    training,
                    path[0],
                    penalties,
                    moments,
                    start,
                    validation,
                    progress,
                    threads,
                )
        except RunawayError as error:
            raise divergence(self.learning_rate, *error.args) from None

    def _adopt(self, result: Result, features: Features, task: Task, settings: Settings) -> None:
        raw, outcome, epochs, losses, validation_losses, delta = result
        raw = raw.reshape(-1, features.shape[1] + 1)
        ending = OUTCOMES[outcome]
        penalized = settings.l1 or settings.l2
        if ending != "stopped early" and not penalized and self._separates(features, task, raw):
            ending = "separated"
        fitted = self._fitted_attributes(raw, task, settings, delta) | column_attributes(features)
        fitted.update(
            converged_=judge(ending, epochs, settings),
            n_iter_=epochs,
            history_={"loss": losses}
            | ({"val_loss": validation_losses} if len(validation_losses) else {}),
        )
        self._replace_fit(fitted)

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
        held.call(_core.require_finite, held.matrix, threads)
        return held.matrix, *self._read_validation(as_vector(y_val, "y_val", held.shape[0]), task)

    def _hold_out(self, features: Features, task: Task, seed: int) -> tuple[Task, Arrays]:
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
        matrix = as_features(features.take_rows(held), thread_count(self.n_threads)).matrix
        validation = (matrix, task.target[held], weights[held])
        weights[held] = 0
        return task._replace(weights=weights), validation

    def _apply(self, X: Any, output: Output) -> Floats:
        threads = thread_count(self.n_threads)
        features = self._known_features(X, threads)
        return features.call(
            _core.predict, features.matrix, self.coef_, self.intercept_, output, threads
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
