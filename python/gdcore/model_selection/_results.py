"""A search's table of results, and the choice of its best candidate."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.model_selection._engine import Trial
from gdcore.model_selection._routes import Params

# How each parameter, of gdcore's models or scikit-learn's, adds to the strength of the penalty.
_STRENGTH = {"l1": lambda v: v, "l2": lambda v: 2 * v, "alpha": lambda v: v, "C": lambda v: 1 / v}


def tabulate(candidates: list[Params], trials: list[list[Trial]]) -> dict[str, Any]:
    """Build `cv_results_`."""
    results: dict[str, Any] = {}

    def summarize(key: str, values: list[list[float]], *, by_split: bool = False) -> None:
        table = np.array(values, float)
        if by_split:
            results.update({f"split{k}_{key}": scores for k, scores in enumerate(table.T)})
        with np.errstate(invalid="ignore"):  # an infinite error_score has no spread
            results[f"mean_{key}"], results[f"std_{key}"] = table.mean(axis=1), table.std(axis=1)

    summarize("fit_time", [[trial.fit_time for trial in row] for row in trials])
    summarize("score_time", [[trial.score_time for trial in row] for row in trials])
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _column(candidates, name)
    results["params"] = candidates
    for name in trials[0][0].test:
        summarize(
            f"test_{name}", [[trial.test[name] for trial in row] for row in trials], by_split=True
        )
        losses = -np.nan_to_num(results[f"mean_test_{name}"], nan=-np.inf)
        results[f"rank_test_{name}"] = np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1
        if trials[0][0].train:
            summarize(
                f"train_{name}",
                [[trial.train[name] for trial in row] for row in trials],
                by_split=True,
            )
    return results


def _column(candidates: list[Params], name: str) -> NDArray[Any]:
    values = {k: params[name] for k, params in enumerate(candidates) if name in params}
    numeric = all(isinstance(value, Real) for value in values.values())
    data = np.zeros(len(candidates), np.array([*values.values()]).dtype if numeric else object)
    for k, value in values.items():
        data[k] = value
    return np.ma.MaskedArray(data, [k not in values for k in range(len(candidates))])


def require_penalty(names: Any) -> None:
    """Raise unless some searched parameter says how regularized a candidate is."""
    if not any(name.split("__")[-1] in _STRENGTH for name in names):
        raise ValueError(
            "refit='one_se' picks the most regularized candidate, so the search must include one "
            f"of {', '.join(_STRENGTH)}."
        )


def within_one_standard_error(
    results: dict[str, Any], metric: str, n_splits: int, n_rows: int
) -> int:
    """The most regularized candidate whose mean is within the best one's standard error."""
    means, best = results[f"mean_test_{metric}"], results[f"rank_test_{metric}"].argmin()
    error = results[f"std_test_{metric}"][best] / np.sqrt(max(n_splits - 1, 1))

    def strength(params: Params) -> float:
        named = {name.split("__")[-1]: value for name, value in params.items()}
        if named.get("l2") == "auto":
            named["l2"] = 0 if named.get("l1") else 0.5 / n_rows
        return float(sum(_STRENGTH[n](value) for n, value in named.items() if n in _STRENGTH))

    close = np.flatnonzero(means >= means[best] - error)
    return int(max(close, key=lambda k: (strength(results["params"][k]), means[k]), default=best))
