"""Cross-validation of one estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gdcore._checks import reject
from gdcore._labels import encode
from gdcore._numbers import Floats, as_vector
from gdcore.model_selection._engine import Engine, Trial, Wanted, complete
from gdcore.model_selection._progress import Progress
from gdcore.model_selection._routes import Params
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import Answer, scorers_of
from gdcore.model_selection._splits import Pairs, pairs_of, splits_of, splitter_for


def run_trials(
    engine: Engine, candidates: list[Params], pairs: Pairs, verbose: int
) -> list[list[Trial]]:
    """Each candidate's trials, for callers that know all candidates at the start."""
    with Progress(len(candidates) * engine.n_splits, verbose, engine.sample) as progress:
        trials = engine.run(candidates, splits_of(engine.sample, pairs), progress)
    return complete(trials, engine.wanted)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = "raise",
) -> dict[str, Any]:
    """Fit the estimator on each split's training rows, and score it on the others.

    Parameters
    ----------
    estimator : any scikit-learn estimator
        A search gives nested cross-validation.
    X, y : the rows and their target
    groups : array, optional
        For a splitter by group. With a number as `cv`, they make it `GroupKFold`.
    scoring : name, callable, or a list or dict of them
        See `gdcore.metrics.get_scorer_names`. The default is the estimator's `score`.
    cv : number of folds, splitter, or pairs of row numbers
        The default is 5 folds in row order, stratified for a classifier.
    n_jobs, pre_dispatch : as for joblib
        gdcore's models use all cores without it, but for the "sgd" and "minibatch" solvers.
    verbose : int
        A progress bar appears after a few seconds; with 1 at once, and with -1 never.
    params : dict, optional
        For the estimator's `fit`. `sample_weight` goes to the score as well.
    return_train_score, return_estimator, return_indices : bool
    error_score : "raise" or a number
        The score of a fit that fails, in place of its error.

    Returns
    -------
    dict
        "fit_time", "score_time", and "test_score" or for each of several metrics "test_<name>",
        with a value for each split. On request "train_<name>", "estimator" and "indices".
    """
    sample = Sample(X, y, groups, params)
    pairs, n_splits = pairs_of(splitter_for(cv, estimator, sample), sample)
    pairs = list(pairs) if return_indices else pairs
    wanted = Wanted(scorers_of(scoring), error_score, return_train_score, return_estimator)
    engine = Engine(estimator, sample, wanted, n_splits, n_jobs, pre_dispatch)
    (trials,) = run_trials(engine, [{}], pairs, verbose)

    results: dict[str, Any] = {
        "fit_time": np.array([trial.fit_time for trial in trials]),
        "score_time": np.array([trial.score_time for trial in trials]),
    }
    if return_estimator:
        results["estimator"] = [trial.estimator for trial in trials]
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*pairs, strict=True), strict=True))
    for name in trials[0].test:
        results[f"test_{name}"] = np.array([trial.test[name] for trial in trials])
        if return_train_score:
            results[f"train_{name}"] = np.array([trial.train[name] for trial in trials])
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = "raise",
) -> Floats:
    """The test score of each split. The parameters are those of `cross_validate`."""
    arguments = locals()
    require_one_metric(scoring)
    return np.asarray(cross_validate(**arguments)["test_score"])


def require_one_metric(scoring: Any) -> None:
    """Raise for a list or dict of metrics."""
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        reject("scoring", scoring, "one name or callable here; cross_validate takes several")


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's prediction from the fit that did not see it. Each must be tested exactly once.

    `method` may also be "predict_proba", "predict_log_proba" or "decision_function", with a column
    for each class of y. The other parameters are those of `cross_validate`.
    """
    sample = Sample(X, y, groups, params)
    pairs, n_splits = pairs_of(splitter_for(cv, estimator, sample), sample)
    engine = Engine(estimator, sample, Wanted({}, method=method), n_splits, n_jobs, pre_dispatch)
    (trials,) = run_trials(engine, [{}], _partition(pairs, sample.n_rows), verbose)
    answers: list[Answer] = [trial.answer for trial in trials]
    parts = [answer.values for answer in answers]
    by_class = method in _ABSENT and np.ndim(y) == 1 and answers[0].classes is not None
    if by_class and len({tuple(answer.classes) for answer in answers}) > 1:
        classes = encode(as_vector(y, "y", sample.n_rows)).classes
        parts = [_with_all_classes(answer, classes, method) for answer in answers]
    order = np.empty(sample.n_rows, np.intp)
    order[np.concatenate([answer.rows for answer in answers])] = np.arange(sample.n_rows)
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")[order]
    return np.concatenate(parts).take(order, axis=0)


# What a fit says about a class that it never saw.
_ABSENT = {
    "predict_proba": 0.0,
    "predict_log_proba": np.finfo(float).min,
    "decision_function": np.finfo(float).min,
}


def _partition(pairs: Pairs, n_rows: int) -> Iterator[tuple[Any, Any]]:
    tested = np.zeros(n_rows, np.int64)
    for train, test in pairs:
        np.add.at(tested, test, 1)
        yield train, test
    if (tested != 1).any():
        row = np.flatnonzero(tested != 1)[0]
        raise ValueError(
            f"cross_val_predict only works for partitions, but cv tests row {row} {tested[row]} "
            "times. Use a splitter such as KFold."
        )


def _with_all_classes(answer: Answer, classes: NDArray[Any], method: str) -> Floats:
    if answer.values.shape[1:] != (len(answer.classes),):
        raise ValueError(
            f"A split trains on only the classes {answer.classes.tolist()}, so its {method} has no "
            "column for each class. Use stratified folds, or method='predict_proba'."
        )
    filled = np.full((len(answer.values), len(classes)), _ABSENT[method])
    filled[:, np.searchsorted(classes, answer.classes)] = answer.values
    return filled
