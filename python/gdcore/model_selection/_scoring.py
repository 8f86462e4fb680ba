"""From the `scoring` argument to the numbers for one fitted model on some rows."""

import inspect
import math
import warnings
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from gdcore._classification import LogisticRegression
from gdcore._regression import LinearRegression
from gdcore.metrics import mean_pinball_loss
from gdcore.metrics._scorers import Responses, Scorer, get_scorer
from gdcore.model_selection._sample import Sample

# The name of the score when there is only one.
SINGLE = "score"
OWN_METRIC: dict[type, str] = {LinearRegression: "r2", LogisticRegression: "accuracy"}
PINBALL = "neg_mean_pinball_loss"
# R² favours a model of the mean, which these losses do not aim at.
_TUNED_BY = {
    "mae": "neg_mean_absolute_error",
    "huber": "neg_mean_absolute_error",
    "quantile": PINBALL,
}


def final_step(estimator: Any) -> Any:
    """The estimator, or the one at the end of a pipeline."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def final_model(estimator: Any) -> Any:
    """The model whose loss an estimator minimizes. A monotone map of y keeps its quantiles."""
    model = final_step(estimator)
    return final_model(model.regressor) if isinstance(model, TransformedTargetRegressor) else model


def default_scoring(estimator: Any) -> str | None:
    """The scorer to tune a model or pipeline by, or None where its own `score` will do."""
    model = final_step(estimator)
    return _TUNED_BY.get(str(model.loss)) if isinstance(model, LinearRegression) else None


def own_score(estimator: Any, X: Any, y: Any = None, **weights: Any) -> Any:
    """The default scorer."""
    return estimator.score(X, **weights) if y is None else estimator.score(X, y, **weights)


class Pinball(NamedTuple):
    """The pinball scorer at a fixed level, where the one by name takes each model's own."""

    level: float

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        return self.score(Responses(estimator, X), y_true, sample_weight)

    def score(self, responses: Responses, y_true: Any, sample_weight: Any) -> float:
        """As `Scorer.score`."""
        predicted = responses.predictions
        loss = mean_pinball_loss(y_true, predicted, alpha=self.level, sample_weight=sample_weight)
        return -float(loss)


def takes_responses(scorer: Any) -> bool:
    """Whether a scorer needs only a model's answers, and not the estimator."""
    return type(scorer) in (Scorer, Pinball)


def scorers_of(scoring: Any) -> dict[str, Any]:
    """Accept None, a name, a callable, or a list or dict of them."""
    if scoring is None:
        return {SINGLE: own_score}
    if isinstance(scoring, str) or callable(scoring):
        return {SINGLE: get_scorer(scoring)}
    named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
    if not named or not all(isinstance(name, str) for name in named):
        raise ValueError(
            f"scoring must be a name, a callable, a list of names or a dict; got {scoring!r}."
        )
    return {name: get_scorer(scorer) for name, scorer in named.items()}


class Answer(NamedTuple):
    """What a method returned for some rows, and the classes that its columns are for."""

    rows: Any
    values: Any
    classes: Any


class Exam:
    """A fitted estimator and the rows to score it on.

    `responses` may come from a gdcore model that stands in for the estimator, and reads a view.
    """

    def __init__(
        self, estimator: Any, sample: Sample, responses: Responses | None = None, X: Any = None
    ) -> None:
        self.estimator = estimator
        self._sample = sample
        self._stand_in = responses
        self._given_X = X

    @cached_property
    def _X(self) -> Any:
        return self._sample.X if self._given_X is None else self._given_X

    @cached_property
    def _responses(self) -> Responses:
        return self._stand_in or Responses(self.estimator, self._X)

    def answer(self, method: str) -> Answer:
        """What one of the estimator's methods returns."""
        model = self._responses.model
        values = getattr(model, method)(self._responses.X)
        return Answer(self._sample.rows, values, getattr(model, "classes_", None))

    def scores(
        self, scorers: dict[str, Any], failures: list[Exception] | None = None
    ) -> dict[str, float]:
        """A number for each name. A single callable may return a dict of them.

        Given `failures`, errors are appended there. An undefined score is then NaN, and a scorer
        that raises gives none.
        """
        scores: dict[str, float] = {}
        errors = [] if failures is None else failures
        for key, scorer in scorers.items():
            try:
                result = self._score(scorer)
            except Exception as error:
                if failures is None:
                    raise
                errors.append(error)
                continue
            for name, value in result.items() if isinstance(result, Mapping) else [(key, result)]:
                if complaint := self._complaint(name, value):
                    errors.append(ValueError(complaint))
                scores[name] = math.nan if complaint else float(value)
        if errors and failures is None:
            raise errors[0]
        return scores

    def _complaint(self, name: str, value: Any) -> str | None:
        if not (isinstance(value, float | Real) or getattr(value, "shape", None) == ()):
            return f"scoring must return a number, but {name!r} is {value!r}."
        if math.isnan(value):
            return (
                f"The {'score' if name == SINGLE else repr(name)} is undefined on these "
                f"{self._sample.n_rows} row(s). R² needs two rows, and ROC AUC needs both "
                "classes. Use fewer or stratified folds, or another scoring."
            )
        return None

    def _score(self, scorer: Any) -> Any:
        sample = self._sample
        if self._stand_in and (scorer is own_score or takes_responses(scorer)):
            model = self._stand_in.model
            scorer = Scorer(OWN_METRIC[type(model)]) if scorer is own_score else scorer
            return scorer.score(self._stand_in, sample.target_for(model), sample.weights)
        y = sample.y
        if takes_responses(scorer) and np.ndim(y) == 1:
            return scorer.score(self._responses, y, sample.weights)
        arguments = (self.estimator, self._X) if y is None else (self.estimator, self._X, y)
        if sample.weights is None:
            return scorer(*arguments)
        if _may_take_weights(scorer, self.estimator):
            try:
                return scorer(*arguments, sample_weight=sample.weights)
            except TypeError as error:
                # The signature of a scorer from `make_scorer` does not show its metric's.
                if "unexpected keyword argument 'sample_weight'" not in str(error):
                    raise
        warnings.warn(
            f"The scoring {scorer!r} has no sample_weight parameter, so its scores are unweighted.",
            UserWarning,
            stacklevel=2,
        )
        return scorer(*arguments)


def _may_take_weights(scorer: Any, estimator: Any) -> bool:
    function = final_step(estimator).score if scorer is own_score else scorer
    parameters = inspect.signature(function).parameters
    # A meta-estimator's score takes any keyword, but only with metadata routing.
    return "sample_weight" in parameters or (
        scorer is not own_score and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    )
