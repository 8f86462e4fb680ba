"""Fits candidates on splits and scores them. Everything in this package runs on it."""

import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed

from gdcore._checks import reject
from gdcore._config import Allowance, limited_to, stop_if_abandoned, thread_count
from gdcore._moments import Moments
from gdcore._numbers import Rows
from gdcore.model_selection._progress import Progress
from gdcore.model_selection._routes import Group, Params, plan
from gdcore.model_selection._sample import Sample, Subset
from gdcore.model_selection._scoring import SINGLE, own_score, takes_responses
from gdcore.model_selection._splits import Split


class Wanted(NamedTuple):
    """What to find out about each fit."""

    scorers: dict[str, Any]
    error_score: Any = "raise"
    train_scores: bool = False
    estimator: bool = False
    method: str | None = None  # whose answer for the test rows to keep
    ranking: str | None = None  # a scorer that a search added, to rank by in place of SINGLE


class Trial(NamedTuple):
    """One candidate on one split. After a failure, some or all scores are missing or NaN."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float = 0.0
    score_time: float = 0.0
    estimator: Any = None
    answer: Any = None
    failure: Exception | None = None


class Engine(NamedTuple):
    """An estimator, its data, and how to run."""

    estimator: Any
    sample: Sample
    wanted: Wanted
    n_splits: int
    n_jobs: int | None
    pre_dispatch: int | str

    def run(
        self, candidates: list[Params], splits: Iterable[Split], progress: Progress
    ) -> list[list[Trial]]:
        """Return each candidate's trials, in the order of the splits."""
        wanted = self.wanted
        if wanted.error_score != "raise" and not isinstance(wanted.error_score, Real):
            reject("error_score", wanted.error_score, "'raise' or a number")
        own = all(s is own_score or takes_responses(s) for s in wanted.scorers.values())
        groups = plan(
            self.estimator, candidates, self.sample, stand_ins=own and not wanted.estimator
        )
        allowance = Allowance(thread_count(), [])
        trials: list[list[Trial]] = [[] for _ in candidates]
        try:
            batches = self._batches(groups, splits, progress, allowance)
            for position, trial in chain.from_iterable(batches):
                trials[position].append(trial)
                progress.advance()
        except Exception as error:
            if any(candidates) and (positions := getattr(error, "_candidates", None)):
                which = "" if len(positions) == 1 else f"one of {len(positions)} candidates like "
                error.add_note(f"Raised by {which}{candidates[positions[0]]}.")
            raise
        finally:
            allowance.abandoned.append(True)
        if not trials[0]:
            raise ValueError("The cv splitter gave no splits.")
        return trials

    def _batches(
        self, groups: list[Group], splits: Iterable[Split], progress: Progress, allowance: Allowance
    ) -> Iterable[Iterable[tuple[int, Trial]]]:
        wanted, workers = self.wanted, effective_n_jobs(self.n_jobs)
        if workers == 1:
            return (_trials(*task, wanted) for task in self._tasks(groups, splits, progress))
        parts = math.ceil(workers / (self.n_splits * len(groups)))
        groups = [part for group in groups for part in _divide(group, parts)]
        # gdcore's models release the GIL, and a thread needs no copy of X.
        prefer = "threads" if all(group.models for group in groups) else None
        options = {"prefer": prefer, "pre_dispatch": self.pre_dispatch}
        try:
            parallel = Parallel(self.n_jobs, return_as="generator", **options)
        except ValueError:  # the multiprocessing backend returns its results all at once
            parallel = Parallel(self.n_jobs, **options)
        sharing = (allowance, min(workers, self.n_splits * len(groups)))
        return parallel(  # type: ignore[no-any-return]
            delayed(_work)(group, train.whole, train.rows, test.rows, known, wanted, *sharing)
            for group, train, test, known in self._tasks(groups, splits, progress)
        )

    def _tasks(
        self, groups: list[Group], splits: Iterable[Split], progress: Progress
    ) -> Iterator[tuple[Group, Subset, Subset, Moments | None]]:
        sharing = None
        for split in splits:
            # Where candidates come a few at a time, later ones reuse the products too.
            repeats = max(progress.total // sum(len(group.positions) for group in groups), 1)
            sharing = sharing or [group.wants_products(split.train, repeats) for group in groups]
            known = split.pieces.moments(split.position) if any(sharing) else None
            for group, shares in zip(groups, sharing, strict=True):
                yield group, split.train, split.test, known if shares else None


def complete(trials: list[list[Trial]], wanted: Wanted) -> list[list[Trial]]:
    """Put `error_score` in place of each missing score, unless all are missing."""
    flat = [trial for row in trials for trial in row]
    failed = [trial for trial in flat if trial.failure]
    if not failed:
        return trials
    if not any(_defined(trial.test) for trial in flat):
        raise failed[0].failure  # type: ignore[misc]
    warnings.warn(
        f"{len(failed)} fits failed or lack a score, which counts as {wanted.error_score}. The "
        f"first raised {failed[0].failure!r}.",
        FitFailedWarning,
        stacklevel=3,
    )
    # Only its results tell which names a single callable gives.
    found = [name for trial in flat for name in trial.test]
    named = [name for name in wanted.scorers if name != SINGLE or name in found or wanted.ranking]
    defaults = dict.fromkeys(named + found, wanted.error_score)
    if wanted.ranking:
        defaults[wanted.ranking] = math.nan  # ranks last, where a loss of 0 would rank first

    def filled(trial: Trial) -> Trial:
        train = defaults | _defined(trial.train) if wanted.train_scores else {}
        return trial._replace(test=defaults | _defined(trial.test), train=train)

    return [[filled(trial) for trial in row] for row in trials]


def _defined(scores: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not math.isnan(value)}


def _divide(group: Group, parts: int) -> list[Group]:
    size = math.ceil(len(group.positions) / parts)
    return [group.part(slice(k, k + size)) for k in range(0, len(group.positions), size)]


def _work(
    group: Group,
    whole: Sample,
    train: Rows,
    test: Rows,
    known: Moments | None,
    wanted: Wanted,
    allowance: Allowance,
    workers: int,
) -> list[tuple[int, Trial]]:
    """One of several tasks at a time, perhaps on a machine with fewer cores than the caller's."""
    with limited_to(
        allowance._replace(threads=max(min(allowance.threads, thread_count()) // workers, 1))
    ):
        return list(_trials(group, Subset(whole, train), Subset(whole, test), known, wanted))


def _trials(
    group: Group, train: Subset, test: Subset, known: Moments | None, wanted: Wanted
) -> Iterator[tuple[int, Trial]]:
    waiting = dict.fromkeys(group.positions)
    try:
        for position, trial in _attempt(group, train, test, known, wanted):
            stop_if_abandoned()
            del waiting[position]
            yield position, trial
    except Exception as error:
        stop_if_abandoned()
        if wanted.error_score == "raise":
            error._candidates = list(waiting)  # type: ignore[attr-defined]
            raise
        if len(group.positions) == 1:
            yield group.positions[0], Trial({}, {}, failure=error)
            return
        for k in (k for k, position in enumerate(group.positions) if position in waiting):
            yield from _trials(group.part(slice(k, k + 1)), train, test, known, wanted)


def _attempt(
    group: Group, train: Subset, test: Subset, known: Moments | None, wanted: Wanted
) -> Iterator[tuple[int, Trial]]:
    started = perf_counter()
    for positions, exams in group.fit(train, known):
        fitted = perf_counter()
        failures: list[list[Exception] | None] = [
            None if wanted.error_score == "raise" else [] for _ in positions
        ]
        tested = [
            (
                exam.scores(wanted.scorers, errors),
                exam.estimator if wanted.estimator else None,
                wanted.method and exam.answer(wanted.method),
            )
            for exam, errors in zip(exams(test), failures, strict=True)
        ]
        # Candidates that are fitted together share the time evenly.
        times = (fitted - started) / len(positions), (perf_counter() - fitted) / len(positions)
        on_training = (
            [
                exam.scores(wanted.scorers, errors)
                for exam, errors in zip(exams(train), failures, strict=True)
            ]
            if wanted.train_scores
            else [{}] * len(positions)
        )
        for position, (scores, estimator, answer), own, errors in zip(
            positions, tested, on_training, failures, strict=True
        ):
            failure = errors[0] if errors else None
            yield position, Trial(scores, own, *times, estimator, answer, failure)
        started = perf_counter()
