"""Split, tune, choose the threshold, and only then look at the test rows."""

from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from gdcore._settings import seed_of
from gdcore._text import number
from gdcore.evaluation._bootstrap import intervals, resampling_units
from gdcore.evaluation._findings import notice, thin_test
from gdcore.evaluation._goals import Answers, Classification, Regression, scorer_for
from gdcore.evaluation._parts import Layout
from gdcore.evaluation._prepared import Prepared
from gdcore.evaluation._result import Evaluation
from gdcore.model_selection import GridSearchCV
from gdcore.model_selection._routes import configured, fit_on
from gdcore.model_selection._sample import Sample


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    param_grid: Any = None,
    scoring: Any = None,
    groups: Any = None,
    time_ordered: bool = False,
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
        It is cloned, and gets X after imputing and encoding, unless it is a pipeline that starts
        with a `ColumnTransformer`.
    X : DataFrame, array or sparse matrix
        It may have text, categories, dates and missing values.
    y : array
    param_grid : dict or list of dicts, optional
        The model's parameters to tune by cross-validation on the training rows.
    scoring : name or callable, optional
        What tuning goes by. The default suits the model's loss and the balance of the classes.
    groups : array, optional
        Rows of one group, such as one patient, stay on one side of every split.
    time_ordered : bool
        The rows are in time order, so always train on the past.
    min_recall : float, optional
        Choose the threshold with the best precision at this recall, rather than the best F1.
    pos_label : label, optional
        The positive one of two classes. The default is the later, unless the earlier is rare.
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
    sample = Sample(X, y, groups, {} if sample_weight is None else {"sample_weight": sample_weight})
    layout = Layout(is_classifier(model), time_ordered, seed_of(random_state))
    parts = layout.split(sample, (val_size, test_size))
    last = model[-1] if isinstance(model, Pipeline) else model
    goal = (
        Classification(last, parts["train"], pos_label)
        if layout.classifies
        else Regression(last, sample)
    )
    if min_recall is not None and goal.pos_label is None:
        raise ValueError(
            "min_recall chooses a threshold, so it needs a classifier and two classes."
        )
    scorer = scorer_for(goal, scoring)
    method = [layout.describe(parts)]

    prepared = Prepared.of(model, parts["train"])
    best: dict[str, Any] = {}
    search = None
    if param_grid is not None:
        options = {"scoring": scorer, "cv": layout.splitter(cv, parts["train"]), "n_jobs": n_jobs}
        search, best = prepared.tune(model, param_grid, options)
        method.append(_describe_tuning(search, best))
    fitted = configured(model, best)
    fit_on(fitted, prepared.encoded)

    def ask(part: str) -> Answers:
        return goal.answers(fitted, prepared.transform(parts[part]), parts[part])

    train, validation = ask("train"), ask("validation")
    method += goal.settle(validation, min_recall)
    # Every choice has been made.
    train, validation, test = map(goal.decided, (train, validation, ask("test")))
    method.append(
        "The model saw only the training rows. The test rows were scored once, at the end."
    )

    units = resampling_units(parts["test"], time_ordered=time_ordered)
    findings = (
        *notice(goal, prepared.design(train), train, validation, time_ordered=time_ordered),
        *thin_test(test, goal, units.max() + 1),
    )
    return Evaluation(
        model=goal.deployed(prepared.before(fitted)),
        test_scores=goal.scores(test),
        validation_scores=goal.scores(validation),
        train_scores=goal.scores(train),
        baseline_scores=goal.scores(goal.constant(train, test)),
        intervals=intervals(goal.scoring(test), test.weights, units, layout.seed),
        findings=dict(findings),
        columns=prepared.notes,
        best_params=best,
        search=search,
        threshold=goal.threshold,
        pos_label=goal.pos_label,
        coefficients=prepared.coefficients(
            fitted, plain=search is None and groups is None and not time_ordered
        ),
        rows={name: part.rows for name, part in parts.items()},
        title=f"Evaluation of {' '.join(repr(fitted).split())}",
        method=method,
        _classes=goal.classes,
        _answers={"validation": validation, "test": test},
    )


def _describe_tuning(search: GridSearchCV, best: dict[str, Any]) -> str:
    chosen = ", ".join(
        f"{name}={number(value) if isinstance(value, float) else repr(value)}"
        for name, value in best.items()
    )
    metric = getattr(search.scorer_, "name", search.scorer_)
    return (
        f"{len(search.cv_results_['params'])} candidates were compared by {metric} on "
        f"{search.n_splits_} folds of the training rows. The best: {chosen}."
    )
