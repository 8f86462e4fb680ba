"""A fitted model's coefficients, with what can honestly be said about each."""

from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.pipeline import Pipeline

from gdcore._checks import check_choice, check_share
from gdcore._classification import LogisticRegression
from gdcore._config import thread_count
from gdcore._estimator import wrapped_model
from gdcore._features import Features
from gdcore._linear_model import LinearModel, Output
from gdcore._moments import MEAN, VARIANCE, WEIGHT, measure
from gdcore._numbers import Floats, as_vector, as_weights
from gdcore._pairing import require_same_order
from gdcore._text import aligned, number
from gdcore.diagnostics._covariance import GramInverse, covariances

MOST_COLUMNS = 2000


class CoefficientTable(dict[str, NDArray[Any]]):
    """Columns by name, so `pandas.DataFrame(table)` works. `note` says what they rest on."""

    note: str

    def cells(self) -> list[list[str]]:
        """The header and the rows, as text."""
        texts = [
            [name, *map(number if values.dtype.kind == "f" else str, values)]
            for name, values in self.items()
        ]
        return [list(row) for row in zip(*texts, strict=True)]

    def __repr__(self) -> str:
        return f"{aligned(self.cells())}\n{self.note}"

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def coefficient_table(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    level: float = 0.95,
    weights: str = "precision",
    pos_label: Any = None,
) -> CoefficientTable:
    """Tabulate a fitted model's intercept and coefficients.

    Parameters
    ----------
    model : a gdcore model, or a pipeline or search that ends in one
    X, y, sample_weight : what it was fitted on
        Without y there are no standard errors.
    level : float
        The coverage of the intervals.
    weights : {"precision", "frequency"}
        What `sample_weight` means under MSE: the inverse of a row's variance, up to a factor, or
        the number of times that the row was observed. For classes it is always the latter.
    pos_label : label, optional
        Of two classes, the one whose log-odds the table gives. The default is the later.

    Returns
    -------
    CoefficientTable
        "name"; "class" if there are more than two; "coef" in the units of X; "standardized", per
        standard deviation of the column; and "vif", the variance inflation factor. For unpenalized
        MSE and two-class logistic models also "std_error", "p_value", "ci_low" and "ci_high".
    """
    check_share("level", level)
    repeats = check_choice("weights", weights, ("precision", "frequency")) == "frequency"
    require_same_order(X=X, y=y, sample_weight=sample_weight)
    model, X, names = _last_step(model, X)
    threads = thread_count(model.n_threads)
    features = model._known_features(X, threads)
    n_rows, n_columns = features.shape
    row_weights = as_weights(sample_weight, n_rows)
    moments = measure(
        features, np.zeros(n_rows), row_weights, threads, products=n_columns <= MOST_COLUMNS
    )
    variances = moments.statistics[VARIANCE, :-1]
    if names is None or len(names) != n_columns:
        names = model._labels or [f"x{j}" for j in range(n_columns)]
    coef, direction = _oriented_coefficients(model, pos_label)

    table = CoefficientTable(
        name=np.tile(np.array(["intercept", *map(str, names)], object), len(coef))
    )
    if len(coef) > 1:
        table["class"] = model.classes_.repeat(n_columns + 1)
    table["coef"] = coef.ravel()
    table["standardized"] = (coef * np.r_[np.nan, np.sqrt(variances)]).ravel()
    errors: _Errors | str = f"there are over {MOST_COLUMNS} columns"
    if moments.products.size:
        inverse = GramInverse.of(features, row_weights, threads, moments=moments)
        inflation = inverse.diagonal[:-1] * np.where(variances > 0, variances, np.nan)
        table["vif"] = np.tile(np.r_[np.nan, inflation], len(coef))
        errors = _obstacle(model, y) or _standard_errors(
            model, features, y, row_weights, inverse, repeats=repeats
        )
    if isinstance(errors, str):
        table.note = f"{direction}No standard errors: {errors}."
    else:
        margin = errors.distribution.isf((1 - level) / 2) * errors.values
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            p_values = 2 * errors.distribution.sf(abs(coef[0]) / errors.values)
        table.update(
            std_error=errors.values,
            p_value=p_values,
            ci_low=coef[0] - margin,
            ci_high=coef[0] + margin,
        )
        table.note = f"{direction}{100 * level:g}% intervals. {errors.note}"
    if not model.fit_intercept:
        table.update(
            {key: values.reshape(len(coef), -1)[:, 1:].ravel() for key, values in table.items()}
        )
    return table


def _last_step(model: Any, X: Any) -> tuple[Any, Any, Any]:
    """The gdcore model inside, X as it sees it, and the names that earlier steps give to that."""
    names = None
    while not isinstance(model, LinearModel):
        if isinstance(model, Pipeline):
            steps = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            for step in steps:
                X = step.transform(X)
                names = (
                    step.get_feature_names_out(names)
                    if hasattr(step, "get_feature_names_out")
                    else None
                )
            model = model[-1]
        elif (inner := wrapped_model(model)) is not None:
            model = inner
        else:
            raise TypeError(
                f"coefficient_table needs a fitted gdcore model; got {type(model).__name__}."
            )
    return model, X, names


def _oriented_coefficients(model: Any, pos_label: Any) -> tuple[Floats, str]:
    """A row of intercept and coefficients for each output, and a sentence on their direction."""
    coef = np.c_[np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)]
    classes = model.classes_.tolist() if isinstance(model, LogisticRegression) else []
    if pos_label is not None and (len(classes) != 2 or pos_label not in classes):
        raise ValueError(
            f"pos_label={pos_label!r} must be one of two classes; the model has {classes}."
        )
    if len(classes) != 2:
        return coef, ""
    positive = 1 if pos_label is None else classes.index(pos_label)
    direction = f"Coefficients are for the log-odds of class {classes[positive]!r}. "
    return coef if positive else 0 - coef, direction  # -coef would print zeros as -0


def _obstacle(model: Any, y: Any) -> str | None:
    classifies = isinstance(model, LogisticRegression)
    obstacles = {
        "they do not hold under a penalty, so refit with l1=0 and l2=0 to get them": model.l1
        or (model.l2_ if classifies else model.l2),
        "they are given only for the MSE loss and for two classes": len(model.classes_) > 2
        if classifies
        else model.loss != "mse",
        "they do not hold under class weights": classifies and model.class_weight is not None,
        "the fit did not reach the optimum": not model.converged_ or model.early_stopping,
        "they need y": y is None,
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)


class _Errors(NamedTuple):
    values: Floats
    distribution: Any
    note: str


def _standard_errors(
    model: Any,
    features: Features,
    y: Any,
    weights: Floats | None,
    inverse: GramInverse,
    *,
    repeats: bool,
) -> _Errors | str:
    """From the Hessian at the optimum, or else why not."""
    n_rows, threads = features.shape[0], thread_count(model.n_threads)
    target = model._read_target(as_vector(y, "y", n_rows))
    counts = np.ones(n_rows) if weights is None else weights
    classifies = isinstance(model, LogisticRegression)
    scores = model._apply(features, Output.SCORES, "predict")  # a subclass may alter `predict`
    if classifies:
        residuals = (target.among(model.classes_.tolist()) == 1) - special.expit(scores)
        curvature = special.expit(scores) * special.expit(-scores)
        inverse = GramInverse.of(
            features, counts * curvature, threads, intercept=model.fit_intercept
        )
    else:
        residuals = target - scores
        if not model.fit_intercept:
            inverse = GramInverse.of(
                features, weights, threads, moments=inverse.moments, intercept=False
            )
    statistics = inverse.moments.statistics
    weight, means = statistics[WEIGHT, -1], statistics[MEAN, :-1]
    variances = np.roll(inverse.diagonal, 1) / weight

    repeats = repeats or classifies
    observations = counts.sum() if repeats else np.count_nonzero(counts)
    freedom = observations - len(inverse.basis)
    if freedom < 1:
        counted = ", with weights counted as repeats" * (repeats and weights is not None)
        return f"there are no more rows than coefficients{counted}"
    noise = 1 if classifies else float(counts @ residuals**2) / freedom
    # At the optimum the residuals are uncorrelated with every column.
    plain = measure(features, residuals, weights, threads, products=True)
    offset = plain.statistics[MEAN, -1]
    slopes = covariances(plain)[:-1, -1] + offset * (
        plain.statistics[MEAN, :-1] - means * model.fit_intercept
    )
    gradient = inverse.basis @ np.r_[slopes, offset]
    excess = gradient @ gradient * counts.sum() ** 2 / weight
    rounding = 0 if classifies else 1e-20 * float(counts @ target**2)
    if excess > noise * (0.05 + 1e-5 * freedom) + rounding:
        return "the model is not the optimum for these rows and weights"

    equal_noise = not classifies and (repeats or weights is None)
    note = "They assume independent rows" + (" with equal noise." if equal_noise else ".")
    if weights is not None:
        note += f" Weights count as {'repeats' if repeats else 'precisions'}."
    if np.isinf(variances[1:]).any():
        note += " They are blank where a coefficient depends on the choice among redundant columns."
    values = np.sqrt(noise * np.where(np.isinf(variances), np.nan, variances))
    return _Errors(values, stats.norm() if classifies else stats.t(freedom), note)
