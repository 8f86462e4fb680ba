"""The regression estimator."""

from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from gdcore._checks import (
    check_choice,
    check_non_negative,
    check_positive,
    check_share,
    unless_auto,
)
from gdcore._estimator import PenaltyMixin
from gdcore._linear_model import LinearModel, Output
from gdcore._numbers import Floats, as_finite
from gdcore._settings import DEFAULT_BATCH_SIZE, Objective, Settings
from gdcore._training import Task
from gdcore.metrics import r2_score

LOSSES = ("mse", "mae", "huber", "quantile")


def check_loss(loss: object, quantile: object) -> str:
    """Accept the name of a loss, unless it would ignore a quantile level that was asked for."""
    name = check_choice("loss", loss, LOSSES)
    if check_share("quantile", quantile) != 0.5 and name != "quantile":
        raise ValueError(
            f"quantile={quantile!r} has no effect under loss={name!r}. Set loss='quantile' to fit "
            "that quantile, or leave quantile at 0.5."
        )
    return name


class LinearRegression(RegressorMixin, PenaltyMixin, LinearModel):  # type: ignore[misc]
    """Linear regression under squared, absolute, Huber or quantile loss.

    With residual r = x·w + b - y and row weights s, it minimizes

        Σ s·loss(r) / Σ s  +  l1 · Σ|w|  +  l2 · Σ w²

    where the penalties see the coefficients of the scaled columns.

    Parameters
    ----------
    loss : {"mse", "mae", "huber", "quantile"}
        r², |r|, Huber's r²/2 up to `delta` and linear beyond, or max(-q·r, (1 - q)·r).
    delta : float or "auto"
        Huber's threshold, in the units of y. "auto" solves δ = 1.345 · median|r| / 0.6745.
        Other losses do not use it.
    quantile : float
        The level q for `loss="quantile"`. Under another loss, any level but 0.5 is an error.
    l1, l2 : float
        The strengths of the penalties. The intercept has none.
    scale : {"auto", "standard", "minmax", None}
        The scaling under which columns are penalized and stepped. X is not copied for it, and
        `coef_` is in the units of X. "auto" is standard scaling that does not blow up columns that
        are mostly zero, or mostly one of two values.
    fit_intercept : bool
    solver : {"auto", "sgd", "minibatch", "batch"}
        "auto" takes the fastest way to the optimum. It means "minibatch" once something is set
        that only a descent loop has, and "batch" if that is only `tol=None`.
    batch_size : int
        Rows per step under "minibatch".
    learning_rate : float or "auto"
        A number gives textbook steps at that rate. "auto" needs no tuning and cannot diverge.
    schedule : {"auto", "constant", "invscaling", "adaptive"}
        "invscaling" divides the rate by the root of the epoch's number. "adaptive" halves it after
        each epoch that does not lower the objective.
    momentum : float or "auto"
        The share of the last step that is added to the next.
    max_epochs : int
        The most passes over the data.
    tol : float or None
        Stop within this share of the optimal objective. None runs exactly `max_epochs`.
    shuffle : bool
        Whether "sgd" and "minibatch" visit the rows in a new random order in each epoch.
    early_stopping : bool or float
        Stop when validation loss stops falling, and keep the best weights. Without `X_val`, a
        tenth of the rows is held out, or the share given here.
    n_iter_no_change : int
        How many epochs early stopping waits for a better validation loss.
    history : {"epoch", "update"}
        Whether `history_["loss"]` has an entry for each epoch or for each step.
    warm_start : bool
        Start from the previous fit.
    random_state : int, NumPy generator or None
        The same seed gives the same bits at any number of threads.
    n_threads : int or None
        None follows `OMP_NUM_THREADS`, threadpoolctl and the CPU quota.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    delta_ : float
        The threshold that was used, for `loss="huber"`.
    converged_ : bool
    n_iter_ : int
        The number of epochs.
    history_ : dict of arrays
        "loss" is the mean training loss, without penalties. "val_loss" is there if there were
        validation rows.
    n_features_in_ : int
    feature_names_in_ : array of str
        If X had text column names.
    """

    def __init__(
        self,
        loss: str = "mse",
        *,
        delta: float | str = "auto",
        quantile: float = 0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        scale: str | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        batch_size: int = DEFAULT_BATCH_SIZE,
        learning_rate: float | str = "auto",
        schedule: str = "auto",
        momentum: float | str = "auto",
        max_epochs: int = 1000,
        tol: float | None = 1e-6,
        shuffle: bool = True,
        early_stopping: bool | float = False,
        n_iter_no_change: int = 10,
        history: str = "epoch",
        warm_start: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> Any:
        """Return x·w + b for each row of X, in float64. For a Dask X, the result is lazy too."""
        return self._apply(X, Output.SCORES, "predict")

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows.

        Under the default loss and solver, with up to 1,024 columns, the model is exactly the fit
        of all rows so far. Other losses come close to it. Only descent solvers and wider data
        need the rows in random order.
        """
        return self._partial_fit(X, y, sample_weight)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on these rows."""
        y, predicted, weights = self._for_scoring(self.predict, X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))

    @staticmethod
    def _read_target(y: NDArray[Any]) -> Floats:
        return as_finite(y, "y")

    def _read_task(self, target: Floats, weights: Floats | None) -> Task:
        return Task(target, weights)

    def _objective(self, task: Task) -> Objective:
        loss = check_loss(self.loss, self.quantile)
        delta = unless_auto(check_positive, "delta", self.delta)
        return Objective(
            loss=loss,
            loss_parameter=float(self.quantile) if loss == "quantile" else delta or 1.0,
            automatic_delta=loss == "huber" and delta is None,
            l2=check_non_negative("l2", self.l2),
        )

    def _read_validation(self, y: NDArray[Any], task: Task) -> tuple[Floats, Floats | None]:
        return as_finite(y, "y_val"), None

    def _fitted_attributes(
        self, coef: Floats, intercept: Floats, task: Task, settings: Settings, delta: float
    ) -> dict[str, Any]:
        fitted = {"coef_": coef[0], "intercept_": float(intercept[0])}
        return fitted | {"delta_": delta} if settings.loss == "huber" else fitted
