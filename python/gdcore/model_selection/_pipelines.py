"""What the fold engine knows about pipelines."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import preprocessing as scikit_learn
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from gdcore import _core, preprocessing
from gdcore._config import thread_count
from gdcore._linear_model import LinearModel
from gdcore._moments import HIGH, LOW, MEAN, WEIGHT, ZERO_SHARE, Moments, measure
from gdcore._paths import wants_products
from gdcore._settings import solver_of
from gdcore._training import Task
from gdcore.model_selection._sample import Sample

_STANDARD = (preprocessing.StandardScaler, scikit_learn.StandardScaler)
_MINMAX = (preprocessing.MinMaxScaler, scikit_learn.MinMaxScaler)


def fit_params(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Send a plain `sample_weight` to a pipeline's last step, and to each other that takes it."""
    if not isinstance(estimator, Pipeline) or "sample_weight" not in params:
        return params
    routed = dict(params)
    weights = routed.pop("sample_weight")
    for name, step in estimator.steps if weights is not None else []:
        takes_it = hasattr(step, "fit") and has_fit_parameter(step, "sample_weight")
        if takes_it or step is estimator.steps[-1][1] or isinstance(step, Pipeline):
            for key, value in fit_params(step, {"sample_weight": weights}).items():
                routed.setdefault(f"{name}__{key}", value)
    return routed


class Absorbed(NamedTuple):
    """Models for raw X that predict as others would behind a scaler."""

    models: list[LinearModel]
    origin: int | None  # the statistic that the scaler makes zero, if scale="auto" would notice
    weighs_scaler: bool

    def moments(self, rows: Sample, task: Task, known: Moments | None) -> Moments | None:
        """The rows' moments, with the share of zeros that the scaler's output would have."""
        if self.origin is None:
            return known
        features, threads = rows.features, thread_count(self.models[0].n_threads)
        products = known is None and wants_products(self.models, features, len(self.models))
        own = known or measure(features, task.target, task.weights, threads, products=products)
        scaler_weights = rows.weights if self.weighs_scaler else None
        same = scaler_weights is task.weights
        seen = (own if same else measure(features, task.target, scaler_weights, threads)).statistics
        # A mean of whole numbers is exact for the scaler, but not after merging.
        margins = (self.origin == MEAN) * 4 * np.spacing(np.maximum(-seen[LOW], seen[HIGH]))
        zeros = _core.weight_at(features.matrix, task.weights, seen[self.origin], margins, threads)
        statistics = own.statistics.copy()
        statistics[ZERO_SHARE, :-1] = zeros / statistics[WEIGHT, :-1]
        return own._replace(statistics=statistics)


def absorb_scaler(
    steps: Sequence[Any], models: list[LinearModel], sample: Sample
) -> Absorbed | None:
    """Return None unless the steps are one scaler whose work the models can do themselves."""
    if len(steps) != 1 or any(solver_of(model) != "auto" for model in models):
        return None
    scaler = steps[0][1]
    if type(scaler) in _STANDARD and scaler.with_std is True:
        scale, origin = "standard", MEAN if scaler.with_mean else None
    elif type(scaler) in _MINMAX and tuple(scaler.feature_range) == (0, 1) and not scaler.clip:
        scale, origin = "minmax", LOW
    else:
        return None
    shifts_freely = all(model.fit_intercept for model in models) and not sparse.issparse(sample.X)
    if origin is not None and not shifts_freely:
        return None
    # A model with no scaling of its own takes the scaler's, so both must weigh the rows alike.
    weighs_scaler = scale == "standard" and "sample_weight" in sample.param_names
    for model in models:
        weighted = sample.param_names and not weighs_scaler
        if model.scale is None and (weighted or getattr(model, "class_weight", None)):
            return None
    notices = any(model.scale == "auto" for model in models)
    absorbed = [copy(model).set_params(scale=model.scale or scale) for model in models]
    return Absorbed(absorbed, origin if notices else None, weighs_scaler)
