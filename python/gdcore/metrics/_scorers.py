"""Metrics by name, as scorers of fitted models: greater is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics as scikit_learn
from sklearn.pipeline import Pipeline

from gdcore._estimator import Estimator, wrapped_model
from gdcore._features import is_lazy
from gdcore._pairing import require_same_order
from gdcore.metrics import _confusion, _ranking, _regression
from gdcore.metrics._inputs import as_labels, positive_label, require_some_known
from gdcore.metrics._log_loss import log_loss


class Responses:
    """What a model says about some rows. Each kind of answer is computed once, when asked for."""

    def __init__(self, model: Any, X: Any) -> None:
        self.model = model
        self.X = X

    @cached_property
    def predictions(self) -> Any:
        """Quantities or labels."""
        # Asked of the type, since a wrapper with its own `predict` may forward other attributes.
        encodes = hasattr(type(self.model), "_predict_labels")
        return self.model._predict_labels(self.X) if encodes else self.model.predict(self.X)

    @cached_property
    def probabilities(self) -> Any:
        """A column for each class."""
        return self.model.predict_proba(self.X)

    @cached_property
    def scores(self) -> Any:
        """A column for each class, or of two classes only the later's."""
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(self.X)
        return self.probabilities[:, 1] if self.probabilities.shape[1] == 2 else self.probabilities

    def positive(self, pos_label: Any) -> Any:
        """The positive label, which the rows at hand may lack."""
        classes = np.asarray(getattr(self.model, "classes_", [])).tolist()
        return positive_label(classes, pos_label) if len(classes) == 2 else None


class Scorer(NamedTuple):
    """A metric of gdcore's, called like any of scikit-learn's scorers."""

    name: str
    pos_label: Any = None

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        """Score a fitted model on these rows."""
        require_same_order(X=X, y_true=y_true, sample_weight=sample_weight)
        if np.shape(y_true)[1:] > (1,):  # several labels or quantities for each row
            scorer = scikit_learn.get_scorer(self.name)
            return float(scorer(estimator, X, y_true, sample_weight=sample_weight))
        responses = Responses(estimator, X)
        if hasattr(estimator, "classes_"):
            labels = as_labels(y_true, "y_true")
            require_some_known(labels, estimator, lambda: responses.predictions)
            y_true = y_true if is_lazy(X) else labels  # lazy rows are computed together
        return self.score(responses, y_true, sample_weight)

    def score(self, responses: Responses, y_true: Any, sample_weight: Any) -> float:
        """Score answers that other scorers may share."""
        options = {"sample_weight": sample_weight}
        if self.name in _OF_ONE_CLASS:
            options["pos_label"] = responses.positive(self.pos_label)
        return float(_FORMULAS[self.name](responses, y_true, **options))

    def __getattr__(self, attribute: str) -> Any:
        """Stand in for `make_scorer`'s result, which `TunedThresholdClassifierCV` takes apart."""
        formula = _FORMULAS[self.name]
        if attribute.startswith("__") or formula is _pinball:
            raise AttributeError(f"The scorer {self.name!r} has no attribute {attribute!r}.")
        if not isinstance(formula, _OfPredictions):
            return getattr(scikit_learn.get_scorer(self.name), attribute)
        options = {"pos_label": self.pos_label} if self.name in _OF_ONE_CLASS else {}
        scorer = scikit_learn.make_scorer(
            formula.metric, greater_is_better=formula.sign > 0, **options
        )
        return getattr(scorer, attribute)


def get_scorer(scoring: Any) -> Any:
    """Return gdcore's scorer of that name, or else scikit-learn's. A callable stays as it is."""
    if not isinstance(scoring, str):
        return scikit_learn.get_scorer(scoring)
    if scoring in _FORMULAS:
        return Scorer(scoring)
    if scoring in scikit_learn.get_scorer_names():
        return scikit_learn.get_scorer(scoring)
    raise ValueError(
        f"{scoring!r} is not a valid scoring value. Greater is better, so errors go by names like "
        "'neg_root_mean_squared_error'. gdcore.metrics.get_scorer_names() lists them all."
    )


def get_scorer_names() -> list[str]:
    """Every name that `scoring` takes."""
    return sorted({*_FORMULAS, *scikit_learn.get_scorer_names()})


_Formula = Callable[..., Any]


@dataclass(frozen=True)
class _OfPredictions:
    metric: _Formula
    sign: int = 1

    def __call__(self, said: Responses, y: Any, **options: Any) -> Any:
        return self.sign * self.metric(y, said.predictions, **options)


def _average_precision(said: Responses, y: Any, **options: Any) -> Any:
    backwards = (
        said.scores.ndim == 1 and options["pos_label"] == getattr(said.model, "classes_", [0])[0]
    )
    return _ranking.average_precision_score(
        y, -said.scores if backwards else said.scores, **options
    )


def _pinball(said: Responses, y: Any, **weights: Any) -> Any:
    level = _quantile_level(said.model)
    return -_regression.mean_pinball_loss(y, said.predictions, alpha=level, **weights)


def _quantile_level(model: Any) -> float:
    """The level of the gdcore quantile model inside, or else the median's."""
    if isinstance(model, Estimator) and getattr(model, "loss", None) == "quantile":
        return float(model.quantile)
    inner = model[-1] if isinstance(model, Pipeline) else wrapped_model(model)
    inner = getattr(model, "regressor_", inner)  # of a TransformedTargetRegressor
    return 0.5 if inner is None else _quantile_level(inner)


def _multiclass_auc(said: Responses, y: Any, **options: Any) -> Any:
    both = said.probabilities
    scores = both[:, 1] if both.shape[1] == 2 else both
    return _ranking.roc_auc_score(y, scores, labels=said.model.classes_, **options)


_PER_CLASS = {
    "precision": _confusion.precision_score,
    "recall": _confusion.recall_score,
    "specificity": _confusion.specificity_score,
    "f1": _confusion.f1_score,
}
_OF_ONE_CLASS = {*_PER_CLASS, "average_precision"}
_ERRORS = (
    _regression.mean_absolute_error,
    _regression.mean_squared_error,
    _regression.root_mean_squared_error,
    _regression.mean_absolute_percentage_error,
)
_FORMULAS: dict[str, _Formula] = {
    "r2": _OfPredictions(_regression.r2_score),
    **{f"neg_{error.__name__}": _OfPredictions(error, -1) for error in _ERRORS},
    "neg_mean_pinball_loss": _pinball,
    "accuracy": _OfPredictions(_confusion.accuracy_score),
    "balanced_accuracy": _OfPredictions(_confusion.balanced_accuracy_score),
    **{name: _OfPredictions(metric) for name, metric in _PER_CLASS.items()},
    **{
        f"{name}_{average}": _OfPredictions(partial(metric, average=average))
        for name, metric in _PER_CLASS.items()
        for average in ("micro", "macro", "weighted")
    },
    "roc_auc": lambda said, y, **weights: _ranking.roc_auc_score(
        y, said.scores, labels=getattr(said.model, "classes_", None), **weights
    ),
    **{
        f"roc_auc_{way}{suffix}": partial(_multiclass_auc, multi_class=way, average=average)
        for way in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    "average_precision": _average_precision,
    "neg_log_loss": lambda said, y, **weights: (
        -log_loss(y, said.probabilities, labels=said.model.classes_, **weights)
    ),
}
