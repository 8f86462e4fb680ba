"""Split, tune, choose the threshold, and only then look at the test rows."""

from collections.abc import Hashable
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid

from gdcore._pairing import require_same_order
from gdcore._settings import seed_of
from gdcore.evaluation._bootstrap import intervals, resampling_units
from gdcore.evaluation._findings import notice, repeated_rows, thin_test
from gdcore.evaluation._fitting import Tuning, fit_model
from gdcore.evaluation._goals import Classification, Goal, Regression, scorer_for
from gdcore.evaluation._parts import Layout
from gdcore.evaluation._priors import rebalances
from gdcore.evaluation._result import Evaluation
from gdcore.model_selection._sample import Sample


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    param_grid: Any = None,
    scoring: Any = None,
    groups: Any = None,
    time_ordered: bool | Hashable = False,
    min_recall: float | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    cv: Any = 5,
    val_size: float = 0.2,
    test_size: float = 0.2,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Evaluation:
    """Tune a model on a raw table, and score it on rows that had no part in any choice.

    Parameters
    ----------
    model : a gdcore model, or any scikit-learn regressor, classifier or pipeline
        It is cloned, and gets X after imputing and encoding, unless it is a pipeline whose own
        steps read the raw columns. After class weights or resampling, its probabilities are
        corrected to the true class shares.
    X : DataFrame, array or sparse matrix
        It may have text, categories, dates and missing values.
    y : array
    param_grid : dict or list of dicts, optional
        The model's parameters to tune by cross-validation on the training rows.
    scoring : name or callable, optional
        What tuning goes by. The default suits the model's loss and the balance of the classes.
    groups : array, optional
        Rows of one group, such as one patient, stay on one side of every split.
    time_ordered : bool or column
        Always train on the past. True says that the rows are in time order. A column's label, or
        its position in an array, sorts them by that column.
    min_recall : float, optional
        Choose the threshold with the best precision at this recall, rather than the best F1.
    pos_label : label, optional
        The positive one of two classes. The default is yes, true or the greater number, unless
        the other is under 20% of the rows. Of other text labels it is the rarer.
    sample_weight : array, optional
        For every fit and score.
    cv : int or splitter
    val_size, test_size : float or int
    n_jobs : int, optional
        For the search.
    random_state : int, NumPy generator or None

    Returns
    -------
    Evaluation
        Print it, show it in a notebook, or call `to_html`.
    """
    if not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"evaluate needs a regressor or a classifier; got {model!r}.")
    require_same_order(X=X, y=y, groups=groups, sample_weight=sample_weight)
    sample = Sample(X, y, groups, {} if sample_weight is None else {"sample_weight": sample_weight})
    layout = Layout.of(sample, time_ordered, seed_of(random_state), classifies=is_classifier(model))
    parts = layout.split(sample, (val_size, test_size))
    goal: Goal
    if layout.classifies:
        candidates = [model.get_params(), *ParameterGrid(param_grid or {})]
        rebalanced = any(map(rebalances, candidates))
        goal = Classification(model, parts["train"], pos_label, rebalanced=rebalanced)
    else:
        goal = Regression(model, sample)
    if min_recall is not None and goal.pos_label is None:
        raise ValueError(
            "min_recall chooses a threshold, so it needs a classifier and two classes."
        )
    scorer = scorer_for(goal, scoring)
    tuning = None
    if param_grid is not None:
        folds = layout.splitter(cv, parts["train"])
        tuning = Tuning(param_grid, {"scoring": scorer, "cv": folds, "n_jobs": n_jobs})
    fit = fit_model(model, parts, goal, tuning)
    prepared = fit.prepared
    method = [layout.describe(parts), *fit.method, *goal.settle(fit.answers[1], min_recall)]
    # Every choice has been made.
    train, validation, test = map(goal.decided, fit.answers)
    method.append(
        "The model saw only the training rows. The test rows were scored once, at the end."
    )

    units = resampling_units(parts["test"], time_ordered=layout.time_ordered)
    matrices = prepared.matrices(list(parts.values()), fit.inputs)
    findings = (
        *repeated_rows(goal, fit.estimator, matrices, fit.answers),
        *notice(goal, prepared.design(train), train, validation, time_ordered=layout.time_ordered),
        *thin_test(test, goal, units.max() + 1),
    )
    if prepared.encoder:
        prepared.encoder._for_new_rows()
    plain = tuning is None and groups is None and not layout.time_ordered
    return Evaluation(
        model=goal.deployed(prepared.before(fit.corrected)),
        test_scores=goal.scores(test),
        validation_scores=goal.scores(validation),
        train_scores=goal.scores(train),
        baseline_scores=goal.scores(goal.constant(train, test)),
        intervals=intervals(goal.scoring(test), test.weights, units, layout.seed),
        findings=dict(findings),
        columns=prepared.notes,
        best_params=fit.best_params,
        search=fit.search,
        threshold=goal.threshold,
        pos_label=goal.pos_label,
        coefficients=prepared.coefficients(fit.estimator, goal.pos_label, plain=plain),
        rows={name: part.rows for name, part in parts.items()},
        title=f"Evaluation of {' '.join(repr(fit.estimator).split())}",
        method=method,
        _classes=goal.classes,
        _answers={"validation": validation, "test": test},
    )
