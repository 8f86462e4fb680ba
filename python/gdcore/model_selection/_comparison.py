"""One measure for all of a search's candidates, which may differ in their loss."""

from collections.abc import Iterable
from typing import Any

from gdcore._regression import LinearRegression
from gdcore.metrics._scorers import Scorer
from gdcore.model_selection._routes import Params, configured
from gdcore.model_selection._scoring import (
    PINBALL,
    Pinball,
    default_scoring,
    final_model,
    own_score,
)

_MEDIAN = 0.5


def may_set_loss(name: str, value: Any) -> bool:
    """Whether a parameter can change the loss of the final model."""
    return name.rpartition("__")[2] in ("loss", "quantile", "steps") or hasattr(value, "fit")


def comparable(
    scorers: dict[str, Any], estimator: Any, candidates: Iterable[Params]
) -> tuple[dict[str, Any], str | None]:
    """Return the scorers to run, and the name of one that was added to rank by.

    Candidates that all aim at one quantile are compared at it. Otherwise the estimator as it was
    given decides: pinball losses at different levels are not comparable.
    """
    by_default = own_score in scorers.values()
    if not (by_default or any(map(_is_pinball, scorers.values()))):
        return scorers, None
    models = _final_models(estimator, candidates)
    agree = all(_level(model) == _level(models[0]) for model in models)
    judges = models if agree else [final_model(estimator)]
    pinball = Pinball(_level(judges[0]) or _MEDIAN)
    if not by_default:
        return {n: pinball if _is_pinball(s) and not agree else s for n, s in scorers.items()}, None
    # Judges that differ in name all aim at the median, where pinball loss is half the MAE.
    name = default_scoring(next((m for m in judges if default_scoring(m) != PINBALL), judges[0]))
    if name is None or any(type(model).score is not LinearRegression.score for model in judges):
        return scorers, None  # a subclass's own `score` is its author's choice of measure
    return scorers | {name: pinball if name == PINBALL else Scorer(name)}, name


def _final_models(estimator: Any, candidates: Iterable[Params]) -> list[Any]:
    """One for each setting of the loss. Cloning every candidate would cost as much as its fits."""
    settings = {}
    for params in candidates:
        relevant = {name: value for name, value in params.items() if may_set_loss(name, value)}
        settings[tuple((name, id(value)) for name, value in relevant.items())] = relevant
    return [
        final_model(configured(estimator, params) if params else estimator)
        for params in settings.values()
    ]


def _level(model: Any) -> float | None:
    """The quantile that a model is tuned to predict, if any."""
    name = default_scoring(model)
    return None if name is None else model.quantile if name == PINBALL else _MEDIAN


def _is_pinball(scorer: Any) -> bool:
    return type(scorer) is Scorer and scorer.name == PINBALL
