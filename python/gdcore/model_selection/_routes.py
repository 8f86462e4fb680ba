"""The ways to fit some candidates on one training set."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gdcore._config import thread_count
from gdcore._features import Features, as_features
from gdcore._linear_model import LinearModel
from gdcore._moments import Moments
from gdcore._paths import fit_together, predict_together, wants_products
from gdcore._regression import LinearRegression
from gdcore._settings import solver_of
from gdcore._training import Task
from gdcore.metrics._scorers import Responses
from gdcore.model_selection._pipelines import Absorbed, absorb_scaler, fit_params
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import OWN_METRIC, Exam

Params = dict[str, Any]
# The positions of the candidates that have just been fitted, and their exams on any rows.
Fitted = tuple[list[int], Callable[[Sample], Iterator[Exam]]]


class Group(NamedTuple):
    """Candidates that are fitted together: one of any kind, or several of gdcore's models."""

    positions: list[int]
    estimator: Any
    models: list[LinearModel]  # to stand in for the estimator or its last step; may be empty
    absorbed: Absorbed | None = None

    def part(self, chosen: slice) -> "Group":
        """Some of the candidates."""
        absorbed = self.absorbed and self.absorbed._replace(models=self.absorbed.models[chosen])
        return Group(self.positions[chosen], self.estimator, self.models[chosen], absorbed)

    def wants_products(self, train: Sample, repeats: int) -> bool:
        """Whether the cross products of raw X are worth sharing."""
        if not self.models or (self._upstream and not self.absorbed):
            return False
        with suppress(ValueError):  # the fit will raise it, where `error_score` applies
            return wants_products(self.models, train.ascending.features, repeats * len(self.models))
        return False

    def fit(self, train: Sample, known: Moments | None) -> Iterator[Fitted]:
        """`known` are the moments of raw X under the sample's weights."""
        if not self.models:
            return self._fit_clone(train)
        if self._upstream and not self.absorbed:
            return self._fit_behind_steps(train)
        return self._fit_on_views(train, known)

    @property
    def _upstream(self) -> list[Any]:
        return self.estimator.steps[:-1] if type(self.estimator) is Pipeline else []

    def _fit_clone(self, train: Sample) -> Iterator[Fitted]:
        estimator = clone(self.estimator)
        if not (hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise):
            fit_on(estimator, train)
            yield self.positions, lambda rows: iter([Exam(estimator, rows)])
            return

        def against_training(rows: Sample) -> Any:
            return np.asarray(train.whole.X)[np.ix_(rows.rows, train.rows)]  # type: ignore[arg-type]

        estimator.fit(against_training(train), train.y, **fit_params(estimator, train.params))
        yield self.positions, lambda rows: iter([Exam(estimator, rows, X=against_training(rows))])

    def _fit_on_views(self, train: Sample, known: Moments | None) -> Iterator[Fitted]:
        # Only the descent loops care about the order of the rows.
        rows = train.ascending if all(solver_of(m) == "auto" for m in self.models) else train

        def moments_for(task: Task) -> Moments | None:
            moments = known if task.weights is rows.weights else None
            return self.absorbed.moments(rows, task, moments) if self.absorbed else moments

        def view(other: Sample) -> tuple[Sample, Features]:
            return other.ascending, other.ascending.features

        return self._fit_models(rows, rows.features, moments_for, view, [])

    def _fit_behind_steps(self, train: Sample) -> Iterator[Fitted]:
        steps, last = clone(self.estimator[:-1]), f"{self.estimator.steps[-1][0]}__"
        params = fit_params(self.estimator, train.params)
        params = {name: value for name, value in params.items() if not name.startswith(last)}
        features = as_features(steps.fit_transform(train.X, train.y, **params), thread_count())

        def transformed(other: Sample) -> tuple[Sample, Features]:
            return other, as_features(steps.transform(other.X), thread_count())

        return self._fit_models(train, features, lambda _: None, transformed, steps.steps)

    def _fit_models(
        self,
        train: Sample,
        features: Features,
        moments_for: Callable[[Task], Moments | None],
        read: Callable[[Sample], tuple[Sample, Features]],
        fitted_steps: list[Any],
    ) -> Iterator[Fitted]:
        models = [_fresh(model) for model in (self.absorbed or self).models]

        def whole_estimator(model: LinearModel) -> Any:
            if type(self.estimator) is not Pipeline or self.absorbed:
                return model
            pipeline = copy(self.estimator)
            pipeline.steps = [*fitted_steps, (self.estimator.steps[-1][0], model)]
            return pipeline

        def exams(chosen: list[LinearModel], rows: Sample) -> Iterator[Exam]:
            rows, X = read(rows)
            regression = type(chosen[0]) is LinearRegression
            for model, predictions in zip(
                chosen, predict_together(chosen, X) if regression else repeat(None), strict=False
            ):
                responses = Responses(model, X)
                if regression:
                    responses.predictions = predictions
                yield Exam(whole_estimator(model), rows, responses)

        target = train.target_for(models[0])
        for done in fit_together(models, features, target, train.weights, moments_for):
            yield [self.positions[k] for k in done], partial(exams, [models[k] for k in done])


def plan(
    estimator: Any, candidates: list[Params], sample: Sample, *, stand_ins: bool
) -> list[Group]:
    """Group the candidates. With `stand_ins`, a fitted pipeline itself is never looked at."""
    last = f"{estimator.steps[-1][0]}__" if type(estimator) is Pipeline else ""
    if not sample.param_names <= {"sample_weight", f"{last}sample_weight"} or not (
        last or type(estimator) in OWN_METRIC
    ):
        return [
            Group([k], configured(estimator, params), []) for k, params in enumerate(candidates)
        ]

    alike: dict[Hashable, list[int]] = defaultdict(list)
    for k, params in enumerate(candidates):
        alike[
            tuple((name, id(v)) for name, v in params.items() if not name.startswith(last))
        ].append(k)
    groups = []
    for positions in alike.values():
        shared = {n: v for n, v in candidates[positions[0]].items() if not n.startswith(last)}
        template = configured(estimator, shared)
        base = template.steps[-1][1] if last else template
        if type(base) not in OWN_METRIC:
            groups += [Group([k], configured(estimator, candidates[k]), []) for k in positions]
            continue
        models = [
            _fresh(base).set_params(
                **{n.removeprefix(last): v for n, v in candidates[k].items() if n not in shared}
            )
            for k in positions
        ]
        absorbed = (
            absorb_scaler(template.steps[:-1], models, sample.whole) if last and stand_ins else None
        )
        groups.append(Group(positions, template, models, absorbed))
    return groups


def configured(estimator: Any, params: Params) -> Any:
    """A new estimator with these parameters, which may be estimators themselves."""
    return clone(estimator).set_params(**clone(params, safe=False)) if params else clone(estimator)


def fit_on(estimator: Any, sample: Sample) -> None:
    """Fit any estimator. gdcore's models and searches get a view of a subset's rows."""
    if hasattr(type(estimator), "_fit_outer_split"):
        estimator._fit_outer_split(sample)
        return
    X = sample.features if type(estimator) in OWN_METRIC else sample.X
    y = sample.y
    estimator.fit(*([X] if y is None else [X, y]), **fit_params(estimator, sample.params))


def _fresh(model: LinearModel) -> LinearModel:
    # A generator must start from the same state in every fit; all else is only read.
    if not (model.random_state is None or isinstance(model.random_state, int)):
        return clone(model)  # type: ignore[no-any-return]
    twin = object.__new__(type(model))  # `copy` takes as long as a small fit
    twin.__dict__.update(vars(model))
    return twin
