"""Many models on the same rows, for little more than the price of one."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gdcore import _core
from gdcore._checks import check_non_negative
from gdcore._config import thread_count
from gdcore._features import Features
from gdcore._linear_model import LinearModel, Output
from gdcore._moments import Moments
from gdcore._numbers import Floats
from gdcore._settings import Settings
from gdcore._training import InMemory, Task

# Predictions are made for as many models at a time as keep them in the cache.
_PREDICTED_AT_ONCE = 2**19


def fit_together(
    models: Sequence[LinearModel],
    features: Features,
    target: Any,
    weights: Floats | None,
    moments_for: Callable[[Task], Moments | None],
) -> Iterator[list[int]]:
    """Fit new models of one type, and yield the positions of those that have just been fitted.

    Models that differ only in `l1` and `l2` are fitted from the strongest penalty to the weakest,
    each from the one before. `moments_for` may know the rows' moments under a task's weights.
    """
    trainings: dict[int, InMemory] = {}
    paths: dict[Any, dict[int, Settings]] = defaultdict(dict)
    members: dict[int, Settings] = {}  # of the path that the last model joined
    for k, model in enumerate(models):
        weighting = id(getattr(model, "class_weight", None))
        if weighting not in trainings:
            trainings[weighting] = InMemory(features, model._read_task(target, weights))
        training = trainings[weighting]
        if k and not members[k - 1].descent and _differ_only_in_penalty(model, models[k - 1]):
            l1, l2 = check_non_negative("l1", model.l1), model._objective(training.task).l2
            members[k] = members[k - 1]._replace(l1=l1, l2=l2)
            continue
        settings = model._settings(training)
        members = paths[weighting, k if settings.descent else settings._replace(l1=0, l2=0)]
        members[k] = settings

    for (weighting, _), members in paths.items():
        order = sorted(members, key=lambda k: (members[k].l1, members[k].l2), reverse=True)
        path, first, training = [members[k] for k in order], models[order[0]], trainings[weighting]
        if path[0].descent:
            first._fit_rows(training, path[0])
        else:
            results = first._solve(training, path, moments_for(training.task))
            for k, result in zip(order, results, strict=True):
                models[k]._adopt(result, training, members[k])
        yield order


def _differ_only_in_penalty(model: LinearModel, other: LinearModel) -> bool:
    """If so, there is no need to check the other parameters again."""
    own, others = (vars(one) | {"l1": 0, "l2": 0} for one in (model, other))
    return all(map(operator.is_, own.values(), others.values()))


def wants_products(models: Sequence[LinearModel], features: Features, fits: int) -> bool:
    """Whether the cross products of these rows would pay, if they served this many fits."""
    squared = [model for model in models if getattr(model, "loss", None) == "mse"]
    if not squared:
        return False
    settings = squared[0]._settings(InMemory(features, Task(np.empty(0), None)))
    share = fits * len(squared) // len(models)
    return not settings.descent and _core.wants_products(features.matrix, settings, max(share, 1))


def predict_together(models: Sequence[LinearModel], features: Features) -> Iterator[Floats]:
    """Yield each regression's predictions, from one pass over X for several of them."""
    step = max(_PREDICTED_AT_ONCE // features.shape[0], 10)
    for first in range(0, len(models), step):
        some = models[first : first + step]
        coefficients = np.array([model.coef_ for model in some])
        intercepts = np.array([model.intercept_ for model in some])
        threads = thread_count(some[0].n_threads)
        yield from features.call(
            _core.predict,
            features.matrix,
            coefficients,
            intercepts,
            Output.SCORES_BY_OUTPUT,
            threads,
        )
