"""Tune and fit the user's model, on raw columns or behind the encoder."""

from typing import Any, NamedTuple

from gdcore._text import number
from gdcore.evaluation._goals import Answers, Classification, Goal
from gdcore.evaluation._prepared import Prepared
from gdcore.evaluation._priors import PriorCorrectedClassifier, rebalances
from gdcore.evaluation._steps import columns_wanted, explaining_samplers
from gdcore.model_selection import GridSearchCV
from gdcore.model_selection._routes import configured, fit_on
from gdcore.model_selection._sample import Subset


class Tuning(NamedTuple):
    """The candidates, and the other arguments of the search."""

    param_grid: Any
    options: dict[str, Any]


class Fit(NamedTuple):
    """A fitted model, and what it says about each part."""

    prepared: Prepared
    estimator: Any  # the user's, with the best parameters
    corrected: Any  # the same, or with its probabilities corrected to the true class shares
    search: GridSearchCV | None
    best_params: dict[str, Any]
    inputs: list[Any]
    answers: list[Answers]
    method: list[str]


def fit_model(model: Any, parts: dict[str, Subset], goal: Goal, tuning: Tuning | None) -> Fit:
    """A pipeline that may want raw columns gets them if it runs on them."""

    def attempt(*, encode: bool) -> Fit:
        with explaining_samplers(model, parts["train"]):
            return _fit(
                model, Prepared.of(model, parts["train"], encode=encode), parts, goal, tuning
            )

    wanted = columns_wanted(model, parts["train"].whole.X)
    try:
        return attempt(encode=wanted == "encoded")
    except Exception as refusal:
        if wanted != "raw if it can" or isinstance(refusal, Warning | MemoryError):
            raise
        try:
            fit = attempt(encode=True)
        except Exception as error:
            refusal.add_note(f"That was on raw columns. On encoded ones: {_brief(error)}")
            raise refusal from refusal.__cause__
        fit.method.insert(
            0, f"The model got encoded columns, since it fails on raw ones ({_brief(refusal)})."
        )
        return fit


def _fit(
    model: Any, prepared: Prepared, parts: dict[str, Subset], goal: Goal, tuning: Tuning | None
) -> Fit:
    search, method = None, []
    best: dict[str, Any] = {}
    if tuning is not None:
        search, best = prepared.tune(
            model, *tuning, corrected=goal.tunes_corrected(tuning.options["scoring"])
        )
        method.append(_describe_tuning(search, best))
    fitted = corrected = configured(model, best)
    fit_on(fitted, prepared.encoded)
    if (
        isinstance(goal, Classification)
        and hasattr(fitted, "predict_proba")
        and rebalances(getattr(fitted, "best_estimator_", fitted).get_params())
    ):
        corrected = PriorCorrectedClassifier(fitted)._correct(fitted, prepared.encoded)
        method.append(
            "Class weights or resampling shift a model's probabilities, so these were corrected to "
            "the class shares of the training rows."
        )
    inputs = [prepared.transform(part) for part in parts.values()]
    answers = [
        goal.answers(corrected, X, part) for X, part in zip(inputs, parts.values(), strict=True)
    ]
    return Fit(prepared, fitted, corrected, search, best, inputs, answers, method)


def _brief(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}"


def _describe_tuning(search: GridSearchCV, best: dict[str, Any]) -> str:
    chosen = ", ".join(
        f"{name}={number(value) if isinstance(value, float) else repr(value)}"
        for name, value in best.items()
    )
    metric = getattr(search.scorer_, "name", search.scorer_)
    return (
        f"{len(search.cv_results_['params'])} candidates were compared by {metric} on "
        f"{search.n_splits_} folds of the training rows. The best: {chosen}."
    )
