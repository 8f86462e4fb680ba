"""Pictures of how models are fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LearningCurveDisplay

from gdcore import model_selection
from gdcore._checks import check_choice
from gdcore._config import thread_count
from gdcore._linear_model import LinearModel
from gdcore._moments import VARIANCE, measure
from gdcore._paths import fit_together
from gdcore._settings import solver_of
from gdcore.model_selection._sample import Sample
from gdcore.model_selection._scoring import OWN_METRIC
from gdcore.plot._canvas import axes_or_new, literal


def loss_history(models: Any, *, ax: Any = None) -> Any:
    """The loss of fitted models against epochs, whether they recorded each epoch or each update.

    `models` is one model, a list, or a dict from label to model. Validation loss is dashed.
    """
    if not isinstance(models, Mapping):
        listed = [models] if isinstance(models, LinearModel) else list(models)
        names = [solver_of(model) for model in listed]
        distinct = len(set(names)) == len(names)
        models = {
            name if distinct else f"{k + 1}: {name}": listed[k] for k, name in enumerate(names)
        }
    ax, lines, least = axes_or_new(ax), {}, np.inf
    for name, model in models.items():
        color = None
        for key, losses in model.history_.items():
            epochs = np.arange(1, len(losses) + 1) * model.n_iter_ / len(losses)
            noisy = len(losses) > model.n_iter_
            style = (
                {"linewidth": 0.7, "alpha": 0.6, "zorder": 1}
                if noisy
                else {"marker": "." if len(losses) < 40 else ""}
            )
            (line,) = ax.plot(epochs, losses, "-" if key == "loss" else "--", color=color, **style)
            lines[literal(name) + ("" if key == "loss" else ", validation")] = line
            color, least = line.get_color(), min(least, losses.min())
    ax.set(xlabel="Epoch", ylabel="Mean loss", yscale="log" if least > 0 else "linear")
    ax.legend(lines.values(), lines)
    return ax


def learning_curve(estimator: Any, X: Any, y: Any, *, ax: Any = None, **options: Any) -> Any:
    """Training and test scores against the number of rows.

    `options` go to `gdcore.model_selection.learning_curve`.
    """
    sizes, train, test, *_ = model_selection.learning_curve(estimator, X, y, **options)
    name = options.get("scoring") or OWN_METRIC.get(type(estimator))
    display = LearningCurveDisplay(
        train_sizes=sizes,
        train_scores=train,
        test_scores=test,
        score_name=name if isinstance(name, str) else "Score",
    )
    return display.plot(ax=axes_or_new(ax)).ax_


def coefficient_path(
    model: LinearModel, X: Any, y: Any, *, penalty: str = "l1", values: Any = None, ax: Any = None
) -> Any:
    """Standardized coefficients against the strength of `penalty`, "l1" or "l2".

    The default `values` run from nearly no effect to nearly all coefficients at zero. The ten
    largest are named. With more than two classes, each line is the norm over the classes.
    """
    check_choice("penalty", penalty, ("l1", "l2"))
    sample = Sample(X, y, None, None)
    moments = measure(sample.features, np.zeros(sample.n_rows), None, thread_count(model.n_threads))
    deviations = np.sqrt(moments.statistics[VARIANCE, :-1])

    def path(strengths: Any) -> Any:
        models = [clone(model).set_params(**{penalty: float(value)}) for value in strengths]
        list(fit_together(models, sample.features, sample.target_for(model), None, lambda _: None))
        coef = np.array([np.atleast_2d(fitted.coef_) for fitted in models]) * deviations
        return coef[:, 0] if coef.shape[1] == 1 else np.linalg.norm(coef, axis=1)

    if values is None:
        values = _strongest(path) * np.logspace(-3 if penalty == "l1" else -5, 0, 50)
    values = np.sort(values)
    coef, ax = path(values), axes_or_new(ax)
    sizes = abs(coef).max(axis=0)
    order = np.argsort(-sizes)[: max(min(np.count_nonzero(sizes), 200), 1)]
    lines = ax.plot(values, coef[:, order[:10]])
    ax.plot(values, coef[:, order[10:]], color="0.8", linewidth=0.7, zorder=1)
    labels = sample.features.labels
    ax.legend(
        lines,
        [literal(labels[j] if labels else f"x{j}") for j in order[:10]],
        loc="upper right",
        ncols=2,
        fontsize="small",
        handlelength=1,
    )
    ax.set(xscale="log", xlabel=penalty, ylabel="Standardized coefficient")
    return ax


def _strongest(path: Any) -> float:
    """A strength that leaves under a hundredth of the coefficients' size, whatever the units."""
    strengths = np.logspace(-12, 24, 73)
    sizes = np.zeros(0)
    for first in range(len(strengths), 0, -6):  # from the top, where fits are quick
        sizes = np.r_[abs(path(strengths[max(first - 6, 0) : first])).sum(axis=1), sizes]
        if 0 < sizes[0] < 1.5 * sizes[2]:
            break
    return float(strengths[-len(sizes) :][np.argmax(sizes <= sizes[0] / 100)])
