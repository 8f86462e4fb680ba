"""Training and test scores against the number of rows, or against one parameter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from gdcore._checks import reject
from gdcore._numbers import Floats, Rows
from gdcore.model_selection._engine import Engine, Trial, Wanted
from gdcore.model_selection._sample import Sample, Subset
from gdcore.model_selection._scoring import SINGLE, scorers_of
from gdcore.model_selection._splits import pairs_of, splitter_for, strata_of
from gdcore.model_selection._validation import require_one_metric, run_trials


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = "raise",
    return_times: bool = False,
    params: dict[str, Any] | None = None,
) -> tuple[NDArray[Any], ...]:
    """Scores after training on only the first rows of each split, or with `shuffle` random ones.

    A classifier's rows that are sorted by class are first interleaved, in the classes' proportions.
    `train_sizes` are counts of rows, or shares of the first split's. Every size is fitted afresh,
    so `exploit_incremental_learning` must be False. See `cross_validate` for the other parameters.

    Returns
    -------
    sizes, train_scores, test_scores, and with `return_times` fit_times and score_times
        All but `sizes` have shape (n_sizes, n_splits).
    """
    require_one_metric(scoring)
    if exploit_incremental_learning:
        reject("exploit_incremental_learning", True, "False, as every size is fitted afresh")
    sample = Sample(X, y, groups, params)
    pairs = [
        (sample.subset(train).rows, test)
        for train, test in pairs_of(splitter_for(cv, estimator, sample), sample)[0]
    ]
    sizes = _absolute_sizes(train_sizes, len(pairs[0][0]))
    classifies = is_classifier(estimator) and np.ndim(y) == 1
    if shuffle:
        generator = check_random_state(random_state)
        pairs = [(generator.permutation(train), test) for train, test in pairs]
    elif classifies:
        pairs = [(_interleaved(sample.subset(train)), test) for train, test in pairs]
    wanted = Wanted(scorers_of(scoring), error_score, train_scores=True)
    engine = Engine(estimator, sample, wanted, len(sizes) * len(pairs), n_jobs, pre_dispatch)
    shortened = ((train[:size], test) for size in sizes for train, test in pairs)
    try:
        (trials,) = run_trials(engine, [{}], shortened, verbose)
    except ValueError as error:
        if not classifies or "class" not in str(error):
            raise
        by_split = (strata_of(sample.subset(train)) for train, _ in pairs)
        if all(np.isin(classes, classes[: sizes[0]]).all() for classes in by_split):
            raise
        remedy = "larger train_sizes" if shuffle else "shuffle=True, or larger train_sizes"
        raise ValueError(
            f"{error}\nThe first {sizes[0]} training rows of a split lack a class. Pass {remedy}."
        ) from error
    by_size = [trials[k : k + len(pairs)] for k in range(0, len(trials), len(pairs))]
    return sizes, *_tables(by_size)[: 4 if return_times else 2]


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: Any = "raise",
    params: dict[str, Any] | None = None,
) -> tuple[Floats, Floats]:
    """Training and test scores, each of shape (n_values, n_splits), for values of one parameter.

    See `cross_validate` for the other parameters.
    """
    require_one_metric(scoring)
    candidates = [{param_name: value} for value in param_range]
    if not candidates:
        reject("param_range", param_range, "a list of values")
    sample = Sample(X, y, groups, params)
    pairs, n_splits = pairs_of(splitter_for(cv, estimator, sample), sample)
    wanted = Wanted(scorers_of(scoring), error_score, train_scores=True)
    engine = Engine(estimator, sample, wanted, n_splits, n_jobs, pre_dispatch)
    train, test, *_ = _tables(run_trials(engine, candidates, pairs, verbose))
    return train, test


def _interleaved(train: Subset) -> Rows:
    """If each class is one run of rows, an order in which every start has the same mix of them."""
    rows, classes = train.rows, strata_of(train)
    starts = np.r_[0, np.flatnonzero(np.diff(classes)) + 1]
    if len(starts) > len(np.unique(classes)):
        return rows
    counts = np.diff(starts, append=len(rows))
    share_of_run = (np.arange(len(rows)) - starts.repeat(counts)) / counts.repeat(counts)
    return rows.take(np.argsort(share_of_run, kind="stable"))


def _tables(trials: list[list[Trial]]) -> Floats:
    fields = [
        [(t.train[SINGLE], t.test[SINGLE], t.fit_time, t.score_time) for t in row] for row in trials
    ]
    return np.array(fields).transpose(2, 0, 1).copy()


def _absolute_sizes(train_sizes: Any, most: int) -> NDArray[np.int64]:
    given = np.asarray(train_sizes)
    shares = given.dtype.kind == "f"
    if given.size == 0 or given.min() <= 0 or given.max() > (1 if shares else most):
        reject("train_sizes", train_sizes, f"shares within (0, 1] or counts within (0, {most}]")
    return np.unique(np.maximum((given * (most if shares else 1)).astype(np.int64), 1))
