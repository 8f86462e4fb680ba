"""A search that learns where to look."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from gdcore._checks import check_integer, reject
from gdcore._extras import import_extra
from gdcore._settings import seed_of
from gdcore.model_selection._comparison import may_set_loss
from gdcore.model_selection._engine import Engine, Trial, complete
from gdcore.model_selection._progress import Progress
from gdcore.model_selection._routes import Params
from gdcore.model_selection._scoring import SINGLE
from gdcore.model_selection._search import RandomizedSearchCV
from gdcore.model_selection._splits import Pairs, splits_of

# A distribution of Optuna's, and what turns a draw from it into the parameter's value.
_Dimension = tuple[Any, Callable[[Any], Any]]


class BayesSearchCV(RandomizedSearchCV):
    """Cross-validate `n_iter` candidates, each proposed by Optuna from the scores so far.

    It needs the `tune` extra. `param_distributions` maps each parameter's name to one of:

    - a pair `(low, high)`, which is searched on a log scale if it spans a factor of 100 or more.
      A third entry, "uniform" or "log-uniform", overrides that. Two integers give integers;
    - a list of choices;
    - a distribution from `scipy.stats` or `optuna.distributions`.

    The other parameters and the attributes are those of `GridSearchCV`.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 30,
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

    def _space(self) -> dict[str, _Dimension]:
        optuna = import_extra("optuna", "tune")
        if not isinstance(self.param_distributions, Mapping):
            reject("param_distributions", self.param_distributions, "a dict")
        return {
            name: _dimension(optuna, name, given)
            for name, given in self.param_distributions.items()
        }

    def _candidates(self) -> list[Params]:
        """The corners of the space, in the parameters that decide how candidates are compared."""
        corners = {}
        for name, (distribution, value_of) in self._space().items():
            draws = getattr(distribution, "choices", None) or (distribution.low, distribution.high)
            values = [value_of(draw) for draw in draws]
            if any(may_set_loss(name, value) for value in values):
                corners[name] = values
        return list(ParameterGrid(corners))

    def _explore(
        self, engine: Engine, pairs: Pairs, candidates: list[Params]
    ) -> tuple[list[Params], list[list[Trial]]]:
        optuna, space = import_extra("optuna", "tune"), self._space()
        count = check_integer("n_iter", self.n_iter)
        distributions = {name: distribution for name, (distribution, _) in space.items()}
        # The first candidates are random, so they can be fitted together.
        random_count = min(count, 10, max(count // 3, 2))
        study = _silent_study(optuna, random_count, seed_of(self.random_state))
        splits = list(splits_of(engine.sample, pairs))
        tried: list[Params] = []
        trials: list[list[Trial]] = []
        with Progress(count * len(splits), self.verbose, engine.sample) as progress:
            for size in [random_count] + [1] * (count - random_count):
                asked = [study.ask(distributions) for _ in range(size)]
                batch = [
                    {name: value_of(draw.params[name]) for name, (_, value_of) in space.items()}
                    for draw in asked
                ]
                for draw, row in zip(asked, engine.run(batch, splits, progress), strict=True):
                    study.tell(draw, self._mean_score(row, engine.wanted.ranking))
                    trials.append(row)
                tried += batch
        return tried, complete(trials, engine.wanted)

    def _mean_score(self, row: list[Trial], ranking: str | None) -> float:
        if not all(trial.test for trial in row):
            return -np.inf
        metric = ranking or self._metric(list(row[0].test) != [SINGLE])
        mean = float(np.mean([trial.test.get(metric, np.nan) for trial in row]))
        return -np.inf if np.isnan(mean) else mean


def _silent_study(optuna: Any, random_count: int, seed: int) -> Any:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=random_count, seed=seed % 2**32)
        return optuna.create_study(sampler=sampler, direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)


def _dimension(optuna: Any, name: str, given: Any) -> _Dimension:
    kinds = optuna.distributions
    if isinstance(given, kinds.BaseDistribution):
        return given, lambda draw: draw
    if hasattr(given, "ppf"):
        cast = int if hasattr(given, "pmf") else float
        return kinds.FloatDistribution(1e-9, 1 - 1e-9), lambda draw: cast(given.ppf(draw))
    if _is_range(given):
        low, high, *prior = given
        log = prior == ["log-uniform"] if prior else 0 < 100 * low <= high
        whole = isinstance(low, Integral) and isinstance(high, Integral)
        kind = kinds.IntDistribution if whole else kinds.FloatDistribution
        return kind(low, high, log=log), lambda draw: draw
    if not (isinstance(given, list | tuple | range | np.ndarray) and len(given)):
        reject(f"The search space of {name}", given, "(low, high), a list or a distribution")
    return kinds.CategoricalDistribution(range(len(given))), given.__getitem__


def _is_range(given: Any) -> bool:
    return (
        isinstance(given, tuple)
        and len(given) >= 2
        and all(isinstance(end, Real) and not isinstance(end, bool) for end in given[:2])
        and given[2:] in ((), ("uniform",), ("log-uniform",))
    )
