"""From an estimator's parameters to the checked settings that the core reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from gdcore._checks import (
    check_below_one,
    check_choice,
    check_flag,
    check_integer,
    check_non_negative,
    check_positive,
    check_share,
    unless_auto,
)

if TYPE_CHECKING:
    from gdcore._linear_model import LinearModel

# In the order of the core's enumerations.
SCALES = (None, "auto", "standard", "minmax")
SCHEDULES = ("auto", "constant", "invscaling", "adaptive")
OUTCOMES = ("running", "converged", "stopped early", "out of epochs", "stalled", "separated")

DEFAULT_BATCH_SIZE = 32


class Objective(NamedTuple):
    """The part of the settings that differs between estimators."""

    loss: str
    loss_parameter: float
    automatic_delta: bool
    l2: float


class Descent(NamedTuple):
    """What only the descent loops have."""

    batch_size: int
    learning_rate: float | None
    schedule: int
    momentum: float | None
    shuffle: bool
    seed: int
    per_update: bool
    patience: int | None


class Settings(NamedTuple):
    """Everything about a fit but its data."""

    loss: str
    loss_parameter: float
    automatic_delta: bool
    l2: float
    l1: float
    scale: int
    fit_intercept: bool
    max_epochs: int
    tol: float | None
    descent: Descent | None


def settings_of(model: LinearModel, objective: Objective, n_rows: int) -> Settings:
    """Check the parameters that all estimators share."""
    return Settings(
        *objective,
        l1=check_non_negative("l1", model.l1),
        scale=SCALES.index(check_choice("scale", model.scale, SCALES)),
        fit_intercept=check_flag("fit_intercept", model.fit_intercept),
        max_epochs=check_integer("max_epochs", model.max_epochs),
        tol=None if model.tol is None else check_non_negative("tol", model.tol, also="None"),
        descent=_descent_of(model, n_rows),
    )


def held_out_share(early_stopping: object) -> float:
    """The share of rows to validate on when there is no `X_val`; 0 without early stopping."""
    if isinstance(early_stopping, bool | np.bool_):
        return 0.1 if early_stopping else 0.0
    return check_share("early_stopping", early_stopping, also="True or False")


def solver_of(model: LinearModel) -> str:
    """Setting something that only a descent loop has makes "auto" mean that loop."""
    solver = check_choice("solver", model.solver, ("auto", "sgd", "minibatch", "batch"))
    if solver != "auto":
        return solver
    tuning = (model.learning_rate, model.schedule, model.momentum, model.batch_size, model.history)
    if tuning != ("auto", "auto", "auto", DEFAULT_BATCH_SIZE, "epoch") or model.early_stopping:
        return "minibatch"
    return "batch" if model.tol is None else "auto"


def _descent_of(model: LinearModel, n_rows: int) -> Descent | None:
    batch_size = check_integer("batch_size", model.batch_size)
    learning_rate = unless_auto(check_positive, "learning_rate", model.learning_rate)
    schedule = SCHEDULES.index(check_choice("schedule", model.schedule, SCHEDULES))
    momentum = unless_auto(check_below_one, "momentum", model.momentum)
    per_update = check_choice("history", model.history, ("epoch", "update")) == "update"
    patience = check_integer("n_iter_no_change", model.n_iter_no_change)
    stops_early = held_out_share(model.early_stopping) > 0
    shuffle = check_flag("shuffle", model.shuffle)
    seed = seed_of(model.random_state)

    solver = solver_of(model)
    if solver == "auto":
        return None
    batch_size = {"sgd": 1, "minibatch": min(batch_size, n_rows), "batch": n_rows}[solver]
    return Descent(
        batch_size,
        learning_rate,
        schedule,
        momentum,
        shuffle,
        seed,
        per_update,
        patience if stops_early else None,
    )


def seed_of(random_state: object) -> int:
    """Resolve the `random_state` parameter."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    return check_integer("random_state", random_state, least=0, also="None or a NumPy generator")
