"""Seeded problems on which a solver may take slow progress for convergence."""

import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gdcore import LinearRegression, LogisticRegression
from witness import Objective

WIDE = 4300  # more levels than a solver may factor


class Design(NamedTuple):
    numbers: np.ndarray  # the columns that are not one-hot
    signal: np.ndarray
    factors: tuple = ()
    twins: tuple = ()  # columns that nearly equal the first


def with_factor(rng, numbers, signal, levels, twins=()):
    if not levels:
        return Design(numbers, signal, (), twins)
    frequent = (levels * rng.random(len(signal) - levels) ** 2).astype(int)
    codes = rng.permutation(np.r_[np.arange(levels), frequent])
    return Design(numbers, signal + rng.normal(size=levels)[codes], (codes,), twins)


def rows_for(levels):
    return max(3000, 5 * levels)


def timestamps(rng, levels):
    """A start, and ends that follow within seconds to hours. Some tables have them in few rows."""
    n, ends, seconds = rows_for(levels), rng.integers(1, 4), rng.choice([2, 60, 3600])
    start, waits = 1.7e9 + rng.uniform(0, 3e7, (n, 1)), rng.exponential(seconds, (n, ends))
    held = rng.random((n, 1)) < rng.choice([1, 1, 0.3]) if seconds > 2 else 1
    signal = (held * (waits / seconds - 1)).sum(axis=1)
    numbers = np.c_[held * np.c_[start, start + waits], rng.normal(size=n)]
    return with_factor(rng, numbers, signal, levels, range(1, 1 + ends))


def nearly_a_factor(rng, levels):
    """A number that the factor all but determines."""
    n = rows_for(levels)
    design = with_factor(rng, rng.normal(size=(n, 2)), np.zeros(n), max(levels, 5))
    within = rng.normal(size=n)
    design.numbers[:, 0] = design.factors[0] + rng.choice([1e-1, 1e-3]) * within
    return design._replace(signal=design.signal + within)


def sentinels(rng, levels):
    """A code for "missing" in some rows of one column or of several."""
    n, p = rows_for(levels), 12 if levels else rng.choice([12, 250])
    numbers = rng.normal(size=(n, p))
    signal = numbers[:, :5].sum(axis=1)
    rows, columns = rng.choice([1, 3, n // 20]), rng.choice([1, 8])
    numbers[:rows, :columns] = rng.choice([-9999, 999999, 999999999])
    signal[:rows] += rng.choice([-20, 0, 20])
    return with_factor(rng, numbers, signal, levels, range(1, columns))


def crossed_factors(rng, levels):
    """Workers and firms. Moves are random, or only to the next firm, which makes a long chain."""
    n, workers = rows_for(levels), max(levels, 40)
    design = with_factor(rng, rng.normal(size=(n, 2)), np.zeros(n), workers)
    firms, moves = workers // 8, rng.random(n) < 0.1
    jumps = 1 if rng.random() < 0.5 else rng.integers(0, firms, n)
    firm = np.unique((design.factors[0] // 8 + moves * jumps) % firms, return_inverse=True)[1]
    signal = design.signal + design.numbers[:, 0] + np.linspace(-2, 2, firms)[firm]
    return design._replace(signal=signal, factors=(*design.factors, firm))


def few_rows(rng, levels):
    """More columns than rows: random walks, or rows that nearly repeat."""
    n, p = (150, 400) if levels < WIDE else (200, 700)
    numbers = rng.normal(size=(n, p))
    if rng.random() < 0.5:
        numbers = numbers.cumsum(axis=1) / np.sqrt(p)
    else:
        numbers[n // 2 :] = numbers[: n // 2] + rng.choice([1e-3, 1e-6]) * numbers[n // 2 :]
    return Design(numbers, numbers[:, :: p // 5].sum(axis=1))


DESIGNS = [timestamps, nearly_a_factor, sentinels, crossed_factors, few_rows]
LOSSES = ["mse", "huber", "mae", "quantile", "logistic", "softmax"]
PENALTIES = [
    {"l2": 0},
    {"l2": 0},
    {"l2": 1e-4},
    {"l2": 1e-10},
    {"l1": 1e-3, "l2": 0},
    {"l1": 1e-6, "l2": 0},
    {"l1": 1e-5, "l2": 1e-7},
]


def make_weights(rng, n):
    kind = rng.choice(["even", "spread", "tiered"], p=[0.7, 0.15, 0.15])
    if kind == "tiered":
        return kind, rng.permutation(np.repeat([1e8, 1, 1e-8], [5, 45, n - 50]))
    return kind, 10 ** rng.uniform(-4, 4, n) if kind == "spread" else np.ones(n)


def make_target(rng, loss, signal, classes):
    if loss == "logistic":
        return (signal + rng.logistic(size=len(signal)) > 0).astype(int)
    if loss == "softmax":
        scores = np.outer(signal.clip(-3, 3), np.linspace(-1, 1, classes))
        labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        return np.unique(labels, return_inverse=True)[1]
    return signal + rng.standard_t(3, len(signal)) / 2


def easy_basis(design, columns):
    """Takes the first column from its twins, and its far offset from that."""
    basis = sparse.eye_array(columns + 1).tolil()
    for j in design.twins:
        basis[0, j] = -1
    if design.numbers[:, 0].min() > 1e9:
        basis[columns, 0] = -design.numbers[:, 0].min()
    return basis.tocsr()


class Outcome(NamedTuple):
    name: str
    design: str
    converged: bool
    warning: str
    gap: float  # above the witness, as `tol` measures it
    seconds: float

    @property
    def separated(self):
        """Then there is no optimum, and the warning says so."""
        return "separable" in self.warning


class Problem:
    """The seed picks the design and the loss in turn, and the rest at random."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.make, loss = DESIGNS[seed % len(DESIGNS)], LOSSES[seed % len(LOSSES)]
        levels = rng.choice([0, 30, 400, WIDE], p=[0.25, 0.15, 0.25, 0.35])
        self.design = design = self.make(rng, levels)
        n = len(design.signal)
        one_hot = [sparse.csr_array((np.ones(n), (np.arange(n), c))) for c in design.factors]
        self.X = sparse.hstack([sparse.csr_array(design.numbers), *one_hot]).tocsr()
        storage = rng.choice(["csr", "csc", *["dense"] * (2 if self.X.shape[1] < 1000 else 0)])
        self.X = self.X.toarray() if storage == "dense" else self.X.asformat(storage)
        classes = rng.choice([45, 90]) if self.X.shape[1] <= 12 else 3
        self.y = make_target(rng, loss, design.signal, classes)
        weighting, self.weights = make_weights(rng, n)
        settings = rng.choice(PENALTIES) | {"scale": rng.choice(["auto", None])}
        if loss in ("logistic", "softmax"):
            self.model = LogisticRegression(**settings)
        else:
            level = 0.9 if loss == "quantile" else 0.5
            self.model = LinearRegression(
                loss, quantile=level, delta=["auto", 0.5][rng.integers(2)], **settings
            )
        self.name = (
            f"{seed}: {self.make.__name__}, {n}×{self.X.shape[1]} {storage}, {loss}, "
            f"{weighting} weights, {settings}"
        )

    def fit(self):
        started = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.model.fit(self.X, self.y, None if (self.weights == 1).all() else self.weights)
        return " ".join(str(w.message) for w in caught), time.perf_counter() - started

    def witness(self):
        objective = Objective(self.model, self.X, self.y, self.weights)
        with np.errstate(all="ignore"):
            return objective.witness(easy_basis(self.design, self.X.shape[1]))

    def outcome(self):
        warning, seconds = self.fit()
        objective, least = Objective(self.model, self.X, self.y, self.weights), self.witness()
        zero = np.zeros((self.X.shape[1] + 1, objective.outputs))
        floor = 1e-6 * objective.value(np.zeros((len(self.y), objective.outputs)), zero, 0)
        # At a kink, the rounding of large terms that cancel counts in full.
        terms = objective.share @ (abs(self.X) @ abs(np.atleast_2d(self.model.coef_)[0]))
        error = (1e-13 if least < floor else 1e-16) * terms
        rounding = error * (objective.sharp or getattr(self.model, "delta_", 0))
        gap = max(objective.of_model() - least - rounding, 0) / max(least, floor)
        return Outcome(self.name, self.make.__name__, self.model.converged_, warning, gap, seconds)
