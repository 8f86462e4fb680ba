"""Searches over parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gdcore._checks import check_integer, reject
from gdcore._estimator import Estimator
from gdcore.metrics._inputs import as_labels, require_some_known
from gdcore.model_selection._comparison import comparable
from gdcore.model_selection._engine import Engine, Trial, Wanted
from gdcore.model_selection._results import require_penalty, tabulate, within_one_standard_error
from gdcore.model_selection._routes import Params, configured, fit_on
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import SINGLE, Exam, scorers_of
from gdcore.model_selection._splits import Pairs, pairs_of, splitter_for
from gdcore.model_selection._validation import run_trials


def _delegated(name: str) -> Any:
    def available(search: "Search") -> bool:
        search._require_refit(name)
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    def method(self: "Search", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` on the best estimator."
    return available_if(available)(method)


def _inherited(name: str) -> Any:
    return property(lambda self: getattr(self.best_estimator_, name), doc="The best estimator's.")


class Search(MetaEstimatorMixin, Estimator, ABC):  # type: ignore[misc]
    """What all searches share: everything but where the candidates come from."""

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: bool | str | Callable[[dict[str, Any]], int]
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: Any
    return_train_score: bool

    best_estimator_: Any
    best_params_: Params
    cv_results_: dict[str, Any]
    n_splits_: int
    scorer_: Any
    multimetric_: bool

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")
    classes_ = _inherited("classes_")
    n_features_in_ = _inherited("n_features_in_")
    feature_names_in_ = _inherited("feature_names_in_")

    @abstractmethod
    def _candidates(self) -> list[Params]:
        """What to try, as far as that is known at the start."""

    def _explore(
        self, engine: Engine, pairs: Pairs, candidates: list[Params]
    ) -> tuple[list[Params], list[list[Trial]]]:
        """Return the candidates that were tried, and the trials of each."""
        return candidates, run_trials(engine, candidates, pairs, self.verbose)

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Try every candidate, and refit the best on all rows.

        `params` go to the estimator's `fit`, and `sample_weight` to the scores as well.
        """
        self._fit_sample(Sample(X, y, groups, params))
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score the best estimator by `scoring`, or without one by its own `score`."""
        self._require_refit("score")
        check_is_fitted(self, "best_estimator_")
        metric = self._metric(self.multimetric_)
        scorers = self.scorer_ if isinstance(self.scorer_, dict) else {SINGLE: self.scorer_}
        model = self.best_estimator_
        exam = Exam(model, Sample(X, y, None, {"sample_weight": sample_weight}))
        if is_classifier(model) and hasattr(model, "classes_") and np.ndim(y) == 1:
            require_some_known(as_labels(y, "y"), model, lambda: model.predict(X))
        return exam.scores({metric: scorers[metric]} if metric in scorers else scorers)[metric]

    def _fit_outer_split(self, sample: Sample) -> None:
        """`fit` on a view of some rows, unless a subclass has its own."""
        if type(self).fit is Search.fit:
            self._fit_sample(sample)
        else:
            groups = {} if sample.groups is None else {"groups": sample.groups}
            self.fit(sample.X, sample.y, **groups, **sample.params)

    def _fit_sample(self, sample: Sample) -> None:
        scorers = scorers_of(self.scoring)
        several = not (
            self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)
        )
        if several:
            self._check_refit(scorers)
        pairs, n_splits = pairs_of(splitter_for(self.cv, self.estimator, sample), sample)
        candidates = self._candidates()
        scorers, ranking = comparable(scorers, self.estimator, candidates)
        wanted = Wanted(scorers, self.error_score, self.return_train_score, ranking=ranking)
        engine = Engine(self.estimator, sample, wanted, n_splits, self.n_jobs, self.pre_dispatch)
        candidates, trials = self._explore(engine, pairs, candidates)

        results = tabulate(candidates, trials)
        if ranking:
            results[f"rank_test_{SINGLE}"] = results[f"rank_test_{ranking}"].copy()
        fitted = {
            "cv_results_": results,
            "n_splits_": len(trials[0]),
            "scorer_": scorers if several else scorers[SINGLE],
            "multimetric_": several or not (ranking or list(trials[0][0].test) == [SINGLE]),
        }
        if fitted["multimetric_"]:
            self._check_refit(trials[0][0].test)
        if callable(self.refit):
            best = check_integer("The index from refit", self.refit(results), least=0)
            fitted |= {"best_index_": best, "best_params_": candidates[best]}
        elif self.refit or not fitted["multimetric_"]:
            metric = self._metric(bool(fitted["multimetric_"]))
            best = int(results[f"rank_test_{metric}"].argmin())
            if self.refit == "one_se":
                require_penalty(name for params in candidates for name in params)
                best = within_one_standard_error(
                    results, ranking or metric, len(trials[0]), sample.n_rows
                )
            fitted |= {
                "best_index_": best,
                "best_params_": candidates[best],
                "best_score_": results[f"mean_test_{metric}"][best],
            }
        if self.refit:
            started = perf_counter()
            fitted["best_estimator_"] = configured(self.estimator, candidates[best])
            fit_on(fitted["best_estimator_"], sample)
            fitted["refit_time_"] = perf_counter() - started
        self._replace_fit(fitted)

    def _metric(self, several: bool) -> str:
        if several and not isinstance(self.refit, str):
            reject("refit", self.refit, "the name of the metric to go by, as there are several")
        return str(self.refit) if several else SINGLE

    def _check_refit(self, metrics: Any) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in metrics:
            reject("refit", self.refit, f"one of the metrics {list(metrics)}, a callable or False")

    def _require_refit(self, method: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{method} needs a search with refit=True. Fit an estimator with best_params_."
            )

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in (
            "estimator_type",
            "classifier_tags",
            "regressor_tags",
            "transformer_tags",
            "input_tags",
            "target_tags",
        ):
            setattr(tags, name, deepcopy(getattr(inner, name)))
        return tags


class GridSearchCV(Search):
    """Cross-validate every combination of some parameters' values, and refit the best.

    Parameters
    ----------
    estimator : any scikit-learn estimator
    param_grid : dict from a parameter's name to its values, or a list of such dicts
    refit : bool, "one_se", a metric's name or a callable
        "one_se" takes the most regularized candidate within one standard error of the best. With
        several metrics, name the one to go by. A callable picks an index from `cv_results_`.
    scoring : name, callable, or a list or dict of them
        With None, the scores are the estimator's own `score`. But gdcore's MAE and Huber models
        are ranked by absolute error, and its quantile models by pinball loss, which `cv_results_`
        then has under that scorer's name too.
    n_jobs, cv, verbose, pre_dispatch, error_score, return_train_score
        As for `cross_validate`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate, with scikit-learn's keys.
    best_estimator_, best_params_, best_index_
    best_score_ : float
        The chosen candidate's mean test score. Having been chosen by it, it is too hopeful; pass
        the search to `cross_val_score` for an honest one.
    scorer_, n_splits_, refit_time_, multimetric_
    """

    param_grid: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = "raise",
        return_train_score: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[Params]:
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates:
            reject("param_grid", self.param_grid, "a dict of values, or a list of at least one")
        return candidates


class RandomizedSearchCV(Search):
    """Cross-validate `n_iter` random candidates, and refit the best.

    `param_distributions` maps each parameter's name to a list or a `scipy.stats` distribution. The
    other parameters and the attributes are those of `GridSearchCV`.
    """

    param_distributions: Any
    n_iter: int
    random_state: Any

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = 0,
        error_score: Any = "raise",
        return_train_score: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[Params]:
        count = check_integer("n_iter", self.n_iter)
        return list(
            ParameterSampler(self.param_distributions, count, random_state=self.random_state)
        )
