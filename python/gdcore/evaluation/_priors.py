"""Probabilities for the true class shares, from a model that was trained on other shares."""

from collections.abc import Mapping
from inspect import ismethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gdcore._classification import LogisticRegression
from gdcore._estimator import Estimator
from gdcore._numbers import Floats
from gdcore.model_selection import StratifiedKFold, cross_val_predict
from gdcore.model_selection._routes import fit_on
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import final_step

# The parameters that weight classes in scikit-learn, imbalanced-learn's ensembles, XGBoost,
# LightGBM and CatBoost.
_BALANCING = {
    "class_weight",
    "sampling_strategy",
    "scale_pos_weight",
    "is_unbalance",
    "class_weights",
    "auto_class_weights",
}
# A class of fewer rows loses only one to each fold, so that SMOTE still finds its neighbours.
_FOLDS, _SMALL_CLASS = 3, 15


def rebalances(params: Mapping[str, Any]) -> bool:
    """Whether a classifier with these parameters, nested ones too, weights or resamples classes."""
    return any(
        hasattr(value, "fit_resample")
        or (name.split("__")[-1] in _BALANCING and value is not None and value is not False)
        or (isinstance(value, BaseEstimator) and rebalances(value.get_params()))
        for name, value in params.items()
    )


class PriorCorrectedClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator):  # type: ignore[misc]
    """Undo the effect of class weights or resampling on a classifier's probabilities.

    A change of class shares multiplies each class's probability by a constant (Saerens, Latinne
    and Decaestecker, 2002). The constants are those that make the mean probabilities on the
    training rows equal to their class shares, which needs no knowledge of how they were changed.

    It stands in for the classifier, whose parameters, steps and attributes are its own.

    Attributes
    ----------
    estimator_ : the fitted classifier
    offsets_ : array of shape (n_classes,)
        What is added to its log-probabilities. A gdcore model takes them into its intercepts.
    """

    estimator: Any
    estimator_: Any
    offsets_: Floats
    floor_: float  # stands for a probability of zero, which no constant would move

    def __init__(self, estimator: Any) -> None:
        self._keep_parameters(locals())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the classifier's parameters."""
        return dict(self.estimator.get_params(deep))

    def set_params(self, **params: Any) -> Self:
        """Set the classifier's parameters."""
        self.estimator.set_params(**params)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.estimator!r})"

    def __getitem__(self, step: Any) -> Any:
        return self.estimator_[step]

    def __getattr__(self, name: str) -> Any:
        if "estimator_" in vars(self) and not name.startswith("_"):
            value = getattr(self.estimator_, name)
            # Its methods, such as `save`, know only of offsets that are in its intercepts.
            if not (ismethod(value) and self.offsets_.any()):
                return value
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classifier, and then the correction."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        model, sample = clone(self.estimator), Sample(X, y, None, weights)
        fit_on(model, sample)
        return self._correct(model, sample)

    def _correct(self, model: Any, sample: Sample) -> Self:
        """Take over a model that was fitted on this sample."""
        probabilities = np.asarray(_honest_probabilities(model, sample), float)
        floor = float(probabilities[probabilities > 0].min(initial=0.5 / sample.n_rows))
        positions = sample.labels.among(np.asarray(model.classes_).tolist())
        offsets = _offsets(_logs(probabilities, floor), positions, sample.weights)
        last = final_step(model)
        if type(last) is LogisticRegression and last.fit_intercept:
            shift = np.diff(offsets) if len(offsets) == 2 else offsets - offsets.mean()
            last.intercept_, offsets = last.intercept_ + shift, np.zeros_like(offsets)
        self._replace_fit({"estimator_": model, "offsets_": offsets, "floor_": floor})
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of the corrected probabilities."""
        check_is_fitted(self, "estimator_")
        logs = _logs(np.asarray(self.estimator_.predict_proba(X), float), self.floor_)
        return np.asarray(special.log_softmax(logs + self.offsets_, axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's corrected probability, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of the later of two classes, or else a score for each class."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable label for each row."""
        positions = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_.take(positions))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _honest_probabilities(model: Any, sample: Sample) -> Any:
    """Out of fold, unless the model is linear: a forest knows its own rows by heart."""
    smallest = int(np.bincount(sample.labels.positions).min())
    if hasattr(final_step(model), "coef_") or smallest < 2:
        return model.predict_proba(sample.X)
    count = _FOLDS if smallest >= _SMALL_CLASS else smallest
    folds = StratifiedKFold(count, shuffle=True, random_state=0)
    return cross_val_predict(
        model, sample.X, sample.y, cv=folds, params=sample.params, method="predict_proba"
    )


def _logs(probabilities: Floats, floor: float) -> Floats:
    return np.log(np.where(probabilities > 0, probabilities, floor))


def _offsets(logs: Floats, positions: NDArray[np.integer], weights: Floats | None) -> Floats:
    """Minimize the log-loss over the offsets. Its gradient is mean probability less share."""
    n_rows, n_classes = logs.shape
    weights = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    shares = np.bincount(positions, weights, n_classes)[:n_classes]
    # Rows of a class that the model never saw have no say.
    weights = weights * (positions < n_classes)
    by_class = np.ascontiguousarray(logs.T)

    def loss(offsets: Floats) -> tuple[float, Floats]:
        scores = by_class + offsets[:, None]
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        totals = odds.sum(axis=0)
        value = np.sum(weights * (top + np.log(totals))) - shares @ offsets
        return value, (odds * (weights / totals)).sum(axis=1) - shares

    options = {"gtol": 1e-6 * shares[shares > 0].min(), "ftol": 0}
    found = optimize.minimize(
        loss, np.zeros(n_classes), jac=True, method="L-BFGS-B", options=options
    )
    return np.asarray(found.x)
