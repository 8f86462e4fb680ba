"""The quick part of benchmarks/convergence.py: hard problems against an independent optimizer."""

import dask.array as da
import pytest
from sklearn.base import clone

from hard_problems import Problem
from support import LOOPS, each
from witness import Objective

# Each design and loss, where the optimizer is quick and a wrong verdict is easily reached.
SEEDS = [10, 31, 41, 65, 95, 100, 115, 126, 153, 166, 185, 192, 205, 212, 240, 262, 276, 307]
SEEDS += [317, 318, 320, 340, 357, 387, 390, 404, 415]


@each("seed", SEEDS)
def test_the_optimum_is_reached_and_shown(seed):
    outcome = Problem(seed).outcome()
    assert outcome.gap <= 1e-6, outcome
    assert outcome.converged or outcome.separated, outcome
    assert outcome.converged != bool(outcome.warning), outcome


@each("solver", LOOPS)
@each("seed", [95, 192, 390])
def test_a_descent_loop_that_falls_short_says_so(seed, solver):
    problem = Problem(seed)
    problem.model.set_params(solver=solver, max_epochs=150)
    outcome = problem.outcome()
    assert outcome.gap <= 0.005 if outcome.converged else outcome.warning, outcome


@each("seed", [65, 126, 185, 307])
def test_partitions_reach_the_same_optimum(seed):
    problem = Problem(seed)
    X, y, weights = problem.X, problem.y, problem.weights
    lazy = clone(problem.model).fit(da.from_array(X, (1000, -1)), y, weights)
    problem.fit()
    objectives = [Objective(model, X, y, weights).of_model() for model in (lazy, problem.model)]
    assert lazy.converged_
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-5)
