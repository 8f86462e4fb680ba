"""What to measure for each kind of target: the metrics, their order, and the constant to beat."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import FixedThresholdClassifier

from gdcore import metrics, reference
from gdcore._labels import Labels
from gdcore._numbers import Floats
from gdcore._regression import LinearRegression
from gdcore.metrics._confusion import tally
from gdcore.metrics._ranking import Ranked
from gdcore.metrics._scorers import Responses, Scorer
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import default_scoring, final_step

RARE_SHARE = 0.2
_YES_OF = {frozenset({"no", "yes"}): "yes", frozenset({"false", "true"}): "true"}

TITLES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "mape": "MAPE",
    "pinball": "Quantile loss",
    "coverage": "Share of y at or below",
    "average_precision": "PR-AUC",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log-loss",
}


class Answers(NamedTuple):
    """What a model says about some rows, beside the truth. Classes are positions."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    weights: Floats | None
    scores: Floats | None = None  # the positive class's, or a column for each class
    probabilities: Floats | None = None


# Scores under any weights, for the bootstrap to call many times.
Scoring = Callable[[Floats | None], dict[str, float]]


class Goal(ABC):
    """What is asked of a model, and how its answers are scored."""

    classes: Any = None
    pos_label: Any = None
    threshold: float | None = None

    def scores(self, answers: Answers) -> dict[str, float]:
        """The metrics under the rows' own weights."""
        return {
            name: float(value) for name, value in self.scoring(answers)(answers.weights).items()
        }

    def tunes_corrected(self, scorer: Any) -> bool:
        """Whether candidates need their probabilities corrected before this scorer sees them."""
        return False

    def settle(self, validation: Answers, min_recall: float | None) -> list[str]:
        """Make any choice that the validation rows are for, and say what it was."""
        return []

    def decided(self, answers: Answers) -> Answers:
        """The answers under that choice."""
        return answers

    def deployed(self, model: Any) -> Any:
        """The model under that choice."""
        return model

    @abstractmethod
    def default_scoring(self) -> Any:
        """What tuning goes by."""

    @abstractmethod
    def answers(self, model: Any, X: Any, rows: Sample) -> Answers:
        """Ask a fitted model."""

    @abstractmethod
    def constant(self, training: Answers, test: Answers) -> Answers:
        """What the best constant for the training rows says about the test rows."""

    @abstractmethod
    def scoring(self, answers: Answers) -> Scoring:
        """The metrics, with those that suit the data first."""

    @abstractmethod
    def losses(self, answers: Answers) -> Floats:
        """Each row's loss, for telling overfitting from luck."""


class Regression(Goal):
    """A robust or quantile model is judged by its own kind of error."""

    def __init__(self, model: Any, sample: Sample) -> None:
        self._tuned_by = default_scoring(model) or "neg_mean_squared_error"
        model = final_step(model)
        own = isinstance(model, LinearRegression)
        self.loss = model.loss if own else "mse"
        self.level = model.quantile if self.loss == "quantile" else 0.5
        self._has_zeros = not sample.quantities.all()

    def default_scoring(self) -> Any:
        return self._tuned_by

    def answers(self, model: Any, X: Any, rows: Sample) -> Answers:
        return Answers(rows.quantities, np.ravel(model.predict(X)), rows.weights)

    def constant(self, training: Answers, test: Answers) -> Answers:
        if self.loss == "mse":
            value = np.average(training.actual, weights=training.weights)
        else:
            flat = LinearRegression("quantile", quantile=self.level)
            value = flat.fit(
                np.zeros((len(training.actual), 1)), training.actual, training.weights
            ).intercept_
        return test._replace(predicted=np.full(len(test.actual), value))

    def scoring(self, answers: Answers) -> Scoring:
        y, predicted = answers[:2]
        losses, covered = self.losses(answers), y <= predicted

        def scores(weights: Floats | None) -> dict[str, float]:
            mse = metrics.mean_squared_error(y, predicted, sample_weight=weights)
            mae = metrics.mean_absolute_error(y, predicted, sample_weight=weights)
            found = {} if self.loss == "mse" else {"mae": mae}
            if self.loss == "quantile":
                found = {
                    "pinball": np.average(losses, weights=weights),
                    "coverage": np.average(covered, weights=weights),
                }
            found |= {
                "r2": metrics.r2_score(y, predicted, sample_weight=weights),
                "rmse": mse**0.5,
                "mae": mae,
                "mse": mse,
            }
            if not self._has_zeros:
                found["mape"] = metrics.mean_absolute_percentage_error(
                    y, predicted, sample_weight=weights
                )
            return found

        return scores

    def losses(self, answers: Answers) -> Floats:
        loss = reference.mse() if self.loss == "mse" else reference.quantile(self.level)
        return loss.value(answers.predicted, answers.actual)


class Classification(Goal):
    """`rebalanced` says whether any candidate weights or resamples the classes."""

    def __init__(self, model: Any, training: Sample, pos_label: Any, *, rebalanced: bool) -> None:
        self.classes = training.labels.classes.tolist()
        totals = np.bincount(training.labels.positions, training.weights)
        self.shares = totals / totals.sum()
        self.binary = len(self.classes) == 2
        self.rare = bool(self.shares.min() * len(self.classes) < 2 * RARE_SHARE)
        self.positive = self._default_positive(training.whole) if self.binary else 1
        if pos_label is not None:
            if not self.binary or pos_label not in self.classes:
                raise ValueError(
                    f"pos_label={pos_label!r} must be one of two classes; y has {self.classes}."
                )
            self.positive = self.classes.index(pos_label)
        self.pos_label = self.classes[self.positive] if self.binary else None
        self._rebalanced = rebalanced
        self._has_probabilities = hasattr(model, "predict_proba")

    def _default_positive(self, sample: Sample) -> int:
        """Of names, the rarer. Of yes and no or of numbers, yes or the greater, unless common."""
        usual = 1
        if isinstance(self.classes[0], str):
            words = [label.strip().lower() for label in self.classes]
            yes = _YES_OF.get(frozenset(words))
            if yes is None:
                # Counted on all rows, so that the choice does not depend on the split.
                totals = np.bincount(sample.labels.among(self.classes), sample.weights)
                return int(totals[1] <= totals[0])
            usual = words.index(yes)
        return 1 - usual if self.shares[1 - usual] < RARE_SHARE else usual

    def default_scoring(self) -> Any:
        if self.binary and self.rare:
            return "average_precision"
        if self.binary and (self._rebalanced or not self._has_probabilities):
            return "roc_auc"
        return "neg_log_loss" if self._has_probabilities else "balanced_accuracy"

    def tunes_corrected(self, scorer: Any) -> bool:
        # With two classes the correction changes no ranking, and the threshold is chosen later.
        reads_probabilities = "neg_log_loss" in repr(scorer) or "'predict_proba'" in repr(scorer)
        return (
            self._rebalanced
            and self._has_probabilities
            and (reads_probabilities or not self.binary)
        )

    def answers(self, model: Any, X: Any, rows: Sample) -> Answers:
        said = Responses(model, X)
        probabilities = said.probabilities if self._has_probabilities else None
        scores = said.scores if probabilities is None else probabilities
        if self.binary:
            scores = (
                scores * (2 * self.positive - 1)
                if probabilities is None
                else scores[:, self.positive]
            )
        predicted = np.zeros(0) if self.binary else scores.argmax(axis=1)  # until there is a cut
        return Answers(
            rows.labels.among(self.classes), predicted, rows.weights, scores, probabilities
        )

    def settle(self, validation: Answers, min_recall: float | None) -> list[str]:
        if not self.binary:
            return ["Each class faces the rest, and its scores are averaged with equal weight."]
        assert validation.scores is not None
        positive, scores = validation.actual == self.positive, validation.scores
        cut = metrics.best_threshold(
            positive, scores, min_recall=min_recall, sample_weight=validation.weights
        )
        # Midway to the next lower score decides the same rows, but leaves room for new ones.
        lower = scores[scores < cut].max(initial=-np.inf)
        self.threshold = float((cut + lower) / 2 if (cut + lower) / 2 > lower else cut)
        aim = "F1" if min_recall is None else f"precision at a recall of {min_recall:g} or more"
        return [
            f"The positive class is {self.pos_label!r}, {self.shares[self.positive]:.1%} of the "
            f"training rows. It is predicted from a score of {self.threshold:.4g}, the threshold "
            f"with the best {aim} on the validation rows."
        ]

    def decided(self, answers: Answers) -> Answers:
        if self.threshold is None or answers.scores is None:
            return answers
        return answers._replace(
            predicted=((answers.scores >= self.threshold) == self.positive).view(np.int8)
        )

    def deployed(self, model: Any) -> Any:
        if self.threshold is None:
            return model
        decider = FixedThresholdClassifier(
            model, threshold=self.threshold, pos_label=self.pos_label
        )
        decider.estimator_ = model  # its `fit` would only do the same work again
        return decider

    def constant(self, training: Answers, test: Answers) -> Answers:
        n_rows = len(test.actual)
        priors = np.tile(self.shares, (n_rows, 1))
        scores = priors[:, self.positive] if self.binary else priors
        return Answers(
            test.actual,
            np.full(n_rows, self.shares.argmax()),
            test.weights,
            scores,
            priors if self._has_probabilities else None,
        )

    def scoring(self, answers: Answers) -> Scoring:
        assert answers.scores is not None
        numbers = np.arange(len(self.classes))
        actual, predicted = (Labels(numbers, positions) for positions in answers[:2])
        judged = [self.positive] if self.binary else numbers.tolist()
        # Sorted once here, each ranking is then a single sweep.
        columns = answers.scores.reshape(len(answers.actual), -1).T
        orders = np.argsort(-columns, axis=1)
        rankings = [
            (order, answers.actual[order] == k, column[order])
            for k, column, order in zip(judged, columns, orders, strict=True)
        ]
        first = (
            ["average_precision", "recall", "precision", "f1", "roc_auc"]
            if self.rare
            else ["roc_auc", "accuracy", "f1"]
        )
        losses = self.losses(answers)

        def scores(weights: Floats | None) -> dict[str, float]:
            counts = tally(actual, predicted, weights)
            areas = [
                Ranked(positive, values, None if weights is None else weights.take(order)).areas()
                for order, positive, values in rankings
            ]
            found = dict(zip(("roc_auc", "average_precision"), np.mean(areas, axis=0), strict=True))
            own = counts.of(judged)
            for name in ("precision", "recall", "f1-score", "specificity"):
                found[name.removesuffix("-score")] = own.average(name, "macro", 0)
            if answers.probabilities is not None:
                found["log_loss"] = np.average(losses, weights=weights)
            found["balanced_accuracy"] = counts.average("recall", "macro", 0)
            found["accuracy"] = counts.hits.sum() / counts.total
            return {name: found[name] for name in first} | found

        return scores

    def losses(self, answers: Answers) -> Floats:
        if answers.probabilities is None:
            return np.asarray(answers.actual != answers.predicted, float)
        own = answers.probabilities[np.arange(len(answers.actual)), answers.actual]
        return np.asarray(-np.log(own.clip(np.finfo(float).eps, 1 - np.finfo(float).eps)))


def scorer_for(goal: Goal, scoring: Any) -> Any:
    """Accept the names in `test_scores` as well, and aim at the goal's positive class."""
    short = {
        "rmse": "root_mean_squared_error",
        "mse": "mean_squared_error",
        "mae": "mean_absolute_error",
        "mape": "mean_absolute_percentage_error",
        "log_loss": "log_loss",
        "pinball": "mean_pinball_loss",
    }
    scoring = goal.default_scoring() if scoring is None else scoring
    if isinstance(scoring, str) and scoring in short:
        scoring = f"neg_{short[scoring]}"
    if isinstance(goal, Classification) and not goal.binary and isinstance(scoring, str):
        averaged = {name: f"{name}_macro" for name in ("f1", "precision", "recall", "specificity")}
        scoring = (averaged | {"roc_auc": "roc_auc_ovr"}).get(scoring, scoring)
    scorer = metrics.get_scorer(scoring)
    return scorer._replace(pos_label=goal.pos_label) if isinstance(scorer, Scorer) else scorer
