"""What the training and validation rows say about a model, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gdcore._linear_model import LinearModel
from gdcore._text import listed, number
from gdcore.diagnostics._covariance import covariances
from gdcore.evaluation._copies import copied_rows
from gdcore.evaluation._goals import TITLES, Answers, Classification, Goal, Regression
from gdcore.evaluation._inverse import variance_inflation
from gdcore.evaluation._leaks import Design, leaks_of_classes, leaks_of_quantity

Findings = Iterator[tuple[str, str]]

# Copies matter from this share of the held-out rows or of a class, and from this share of the loss.
_MIN_COPIED, _MIN_OPTIMISM = 0.05, 0.005


def notice(
    goal: Goal, design: Design, train: Answers, validation: Answers, *, time_ordered: bool
) -> Findings:
    """All that applies, the gravest first."""
    yield from _leakage(goal, design, train)
    # A curve that the model misses can pass for outliers, and outliers for a weak model.
    curved = _curved_in(design, train) if isinstance(goal, Regression) else None
    outliers = [] if curved else list(_outliers(goal, train))
    gap = list(_gap(goal, design, train, validation, time_ordered=time_ordered))
    yield from gap or ([] if outliers else _underfitting(goal, train, curved))
    yield from _collinearity(design)
    yield from outliers


def repeated_rows(goal: Goal, model: Any, matrices: list[Any], parts: list[Answers]) -> Findings:
    """Held-out rows that the model has seen, if they are enough to matter. It looks at no score."""
    if not matrices:
        return
    target, n_train = np.concatenate([part.actual for part in parts]), len(parts[0].actual)
    strata = target if isinstance(goal, Classification) else np.zeros(len(target), int)
    copies = copied_rows(matrices, target)
    shares = np.bincount(strata[n_train:], copies) / np.bincount(strata[n_train:])
    matter = shares >= _MIN_COPIED
    if isinstance(model, LinearModel):
        # A linear fit's loss on its own n rows is too low by about 2p/n of it (Akaike).
        originals = np.maximum(np.bincount(strata[:n_train]) * (1 - shares), 1)
        matter &= shares * 2 * (model.n_features_in_ + 1) / originals >= _MIN_OPTIMISM
    if matter.any():
        worst = (shares * matter).argmax()
        of_class = f" of the class {goal.classes[worst]!r}" if goal.classes else ""
        yield (
            "duplicates",
            f"Duplicate rows. About {shares[worst]:.0%} of the validation and test rows{of_class} "
            "are copies of training rows, so the scores below may be too good. Drop the copies, "
            "keep them together with groups=, or do any oversampling inside a pipeline.",
        )


def _leakage(goal: Goal, design: Design, train: Answers) -> Findings:
    """Columns that are too good to be true."""
    if isinstance(goal, Classification):
        columns = leaks_of_classes(design, train.actual, len(goal.classes))
    else:
        columns = leaks_of_quantity(design, train.actual)
    if columns:
        subject = (
            f"The columns {listed(columns)} give"
            if columns[1:]
            else f"The column {listed(columns)} gives"
        )
        yield (
            "leakage",
            (
                f"Possible leakage. {subject} away the target almost exactly. Drop whatever will "
                "not be known at the time of predicting; until then, the scores below mean little."
            ),
        )


def _gap(
    goal: Goal,
    design: Design,
    train: Answers,
    validation: Answers,
    *,
    time_ordered: bool,
) -> Findings:
    """Validation rows that score worse than training rows by more than luck."""
    scores = goal.scores(train), goal.scores(validation)
    metric = _skill(goal)
    on_train, on_validation = (f"{part[metric]:.3g}" for part in scores)
    own, held = goal.losses(train), goal.losses(validation)
    own_mean, held_mean = (
        np.average(own, weights=train.weights),
        np.average(held, weights=validation.weights),
    )
    constant = np.average(goal.losses(goal.constant(train, train)), weights=train.weights)
    luck = 2 * np.sqrt(own.var() / len(own) + min(held.var() / len(held), held_mean**2 / 16))
    worse = scores[0][metric] - scores[1][metric] > 0.02
    if worse and held_mean - own_mean > max(luck, 0.25 * own_mean, 0.05 * constant):
        gap = (
            f"{TITLES[metric]} is {on_train} on the training rows but {on_validation} on the "
            "validation rows."
        )
        if time_ordered and len(own) > 20 * design.X.shape[1]:  # too many rows to learn by heart
            yield (
                "drift",
                f"Drift. {gap} The later rows follow other rules than the earlier ones, so add "
                "columns for the change, or train on recent rows.",
            )
        else:
            yield (
                "overfitting",
                f"Overfitting. {gap} Raise l1 or l2, use fewer columns, or get more rows.",
            )


def _skill(goal: Goal) -> str:
    return "roc_auc" if isinstance(goal, Classification) else "r2"


def _underfitting(goal: Goal, train: Answers, curved: str | None) -> Findings:
    skill = goal.scores(train)[_skill(goal)]
    if curved:
        cause = f"The residuals curve with {curved!r}, so add a column such as its square."
    elif isinstance(goal, Regression) and goal.loss == "mse" and skill < 0.999 and _shrunk(train):
        cause = "The predictions are shrunk toward the mean, so lower the penalty."
    elif _weak(goal, train, skill):
        cause = (
            "The columns say little about the target as they are. Add better ones or "
            "interactions, or lower any penalty."
        )
    else:
        return
    yield (
        "underfitting",
        f"Underfitting. {TITLES[_skill(goal)]} is {skill:.3g} on the training rows themselves. "
        f"{cause}",
    )


def _shrunk(train: Answers) -> bool:
    """Whether stretching the predictions by over 30% would take a tenth off the squared error."""
    residuals, spread = train.actual - train.predicted, train.predicted - train.predicted.mean()
    overlap, size = np.sum(residuals * spread), np.sum(spread**2)
    return bool(overlap > 0.3 * size and overlap**2 > 0.1 * np.sum(residuals**2) * size)


def _weak(goal: Goal, train: Answers, skill: float) -> bool:
    if isinstance(goal, Regression) and goal.loss != "mse":
        own, constant = (
            np.average(goal.losses(said), weights=train.weights)
            for said in (train, goal.constant(train, train))
        )
        return bool(own > 0.87 * constant)  # as R² of 0.25 would give under normal noise
    return skill < (0.65 if isinstance(goal, Classification) else 0.25)


def _curved_in(design: Design, train: Answers) -> str | None:
    """The column whose distance from its mean explains much of the residuals' ranks, if any."""
    residuals = train.actual - train.predicted
    if (
        sparse.issparse(design.X)
        or len(residuals) < 50
        or residuals.var() <= 1e-3 * train.actual.var()
    ):
        return None
    step = max(len(residuals) // 2000, design.X.size // 500_000, 1)
    X, ranks = design.X[::step].astype(float), residuals[::step].argsort().argsort()
    bends = abs(X - X.mean(axis=0))
    bends -= bends.mean(axis=0)
    centered = ranks - ranks.mean()
    explained = (centered @ bends) ** 2 / np.maximum(
        (bends**2).sum(axis=0) * (centered @ centered), 1e-300
    )
    explained *= [output.numeric for output in design.outputs]
    return (
        design.outputs[explained.argmax()].name
        if explained.max() > max(0.15, 25 / len(ranks))
        else None
    )


def _collinearity(design: Design) -> Findings:
    """Numeric columns that say nearly the same. Levels of one column always do."""
    numeric = np.flatnonzero([output.numeric for output in design.outputs])
    if not design.moments.products.size or not 1 < len(numeric) < design.X.shape[0] / 2:
        return
    factors = np.nan_to_num(
        variance_inflation(covariances(design.moments)[np.ix_(numeric, numeric)]), posinf=np.inf
    )
    worst = [k for k in np.argsort(-factors, kind="stable") if factors[k] > 10]
    if worst:
        size = (
            "some are exactly redundant"
            if factors.max() == np.inf
            else f"variance inflation up to {number(factors.max())}"
        )
        yield (
            "collinearity",
            (
                f"Collinear columns: {listed(design.sources(numeric[worst]), 8)} ({size}). "
                "Predictions hold, but do not read their coefficients one by one. Drop some, or "
                "set l2."
            ),
        )


def _outliers(goal: Goal, train: Answers) -> Findings:
    """A few rows that dominate a squared loss."""
    if not isinstance(goal, Regression) or goal.loss != "mse" or len(train.actual) < 20:
        return
    residuals = train.actual - train.predicted
    distances = abs(residuals - np.median(residuals))
    far = distances > max(4 * np.median(distances) / 0.6745, 1e-6 * train.actual.std())
    share = (distances[far] ** 2).sum() / max((distances**2).sum(), 1e-300)
    if share > max(0.25, 30 / (len(distances) + 30)):
        yield (
            "outliers",
            (
                f"Outliers. {far.sum():,} of {len(far):,} training rows make up {share:.0%} of the "
                "squared error, and pull the fit toward them. Try the Huber loss: loss='huber'."
            ),
        )


def thin_test(test: Answers, goal: Goal, n_units: int) -> Findings:
    """Too few test rows to say much. It looks at no score."""
    few = f"{n_units} independent rows, groups or stretches of time" if n_units < 20 else ""
    if isinstance(goal, Classification) and (counts := np.bincount(test.actual)).min() < 10:
        few = f"{counts.min()} of the class {goal.classes[counts.argmin()]!r}"
    if few:
        yield (
            "few rows",
            f"Few test rows: only {few}. The scores are rough, and their intervals may be too "
            "narrow.",
        )
