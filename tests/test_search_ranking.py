"""The measure that a search goes by, against scikit-learn's searches with that measure named."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn import model_selection as theirs
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from gdcore import LinearRegression
from gdcore import model_selection as ours
from support import each

MAE, PINBALL = "neg_mean_absolute_error", "neg_mean_pinball_loss"
GRID = {"l1": [0.3, 0.1, 0.03, 0.0]}
UPPER = LinearRegression("quantile", quantile=0.85)


def skewed():
    """The mean of y falls with x, while its median is nearly flat and its upper quantiles rise."""
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 1, 240)
    return x[:, None], x * (rng.normal(1, 2, 240) - 25 * (rng.random(240) < 0.15))


def pinball(level):
    return metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=level)


def behind_scaler(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


class Shifted(LinearRegression):
    def predict(self, X):
        return super().predict(X) + 0.5


@each(
    "case",
    {
        "mae": (LinearRegression("mae"), GRID, MAE, MAE),
        "huber": (LinearRegression("huber", delta=1.0), GRID, MAE, MAE),
        "quantile": (UPPER, GRID, PINBALL, pinball(0.85)),
        "pipeline": (behind_scaler(UPPER), {"model__l1": GRID["l1"]}, PINBALL, pinball(0.85)),
        "subclass": (Shifted("quantile", quantile=0.85), GRID, PINBALL, pinball(0.85)),
        "set by the grid": (
            LinearRegression(),
            GRID | {"loss": ["quantile"], "quantile": [0.7]},
            PINBALL,
            pinball(0.7),
        ),
        "a step from the grid": (
            behind_scaler(LinearRegression()),
            {"model": [UPPER], "model__l1": GRID["l1"]},
            PINBALL,
            pinball(0.85),
        ),
        "medians": (LinearRegression(), GRID | {"loss": ["quantile", "mae"]}, MAE, MAE),
        "levels": (UPPER, {"quantile": [0.5, 0.85, 0.999]}, PINBALL, pinball(0.85)),
        "losses": (LinearRegression("mae"), {"loss": ["mse", "mae"]}, MAE, MAE),
    },
)
def test_ranks_follow_the_loss_and_scores_stay_r2(case):
    (model, grid, name, scorer), (X, y) = case, skewed()
    search = pickle.loads(pickle.dumps(ours.GridSearchCV(model, grid, cv=2).fit(X, y)))
    scoring = {"score": "r2", name: scorer}
    peer = theirs.GridSearchCV(model, grid, cv=2, scoring=scoring, refit=name).fit(X, y)
    results, expected = search.cv_results_, peer.cv_results_
    for key in ("mean_test_score", f"mean_test_{name}"):
        assert_allclose(results[key], expected[key], atol=1e-4)
    assert_array_equal(results["rank_test_score"], results[f"rank_test_{name}"])
    assert expected[f"mean_test_{name}"][search.best_index_] == pytest.approx(
        peer.best_score_, 1e-4
    )
    assert search.best_score_ == results["mean_test_score"][search.best_index_]
    assert search.score(X, y) == pytest.approx(metrics.r2_score(y, search.predict(X)))
    assert not search.multimetric_


def test_r2_ranks_for_a_model_of_the_mean_and_a_subclass_keeps_its_score():
    class Flat(LinearRegression):
        def score(self, X, y):
            return -abs(self.coef_[0])

    for model, grid in [(LinearRegression(), {"loss": ["mae", "mse"]}), (Flat("mae"), GRID)]:
        search, peer = (m.GridSearchCV(model, grid, cv=2).fit(*skewed()) for m in (ours, theirs))
        assert list(search.cv_results_) == list(peer.cv_results_)
        assert search.best_params_ == peer.best_params_


def test_the_pinball_scorer_by_name_compares_at_one_level():
    grid = {"quantile": [0.5, 0.85, 0.999]}
    search = ours.GridSearchCV(UPPER, grid, cv=2, scoring=PINBALL).fit(*skewed())
    peer = theirs.GridSearchCV(UPPER, grid, cv=2, scoring=pinball(0.85)).fit(*skewed())
    assert search.best_params_ == {"quantile": 0.85}
    assert search.score(*skewed()) == pytest.approx(peer.score(*skewed()))


def test_one_standard_error_of_the_loss():
    values, (X, y) = np.linspace(0, 0.3, 16), skewed()
    search = ours.GridSearchCV(UPPER, {"l1": values}, refit="one_se").fit(X, np.maximum(y, 0))
    table = np.array([search.cv_results_[f"split{k}_test_{PINBALL}"] for k in range(5)]).T
    best = table[table.mean(axis=1).argmax()]
    close = table.mean(axis=1) >= best.mean() - stats.sem(best)
    assert search.best_params_["l1"] == values[close].max() < values.max()


@each("name", ["RandomizedSearchCV", "BayesSearchCV"])
def test_other_searches_propose_and_choose_as_with_the_loss_named(name):
    space = {"l1": stats.uniform(0, 0.3), "quantile": [0.5, 0.85]}
    search, named = (
        getattr(ours, name)(UPPER, space, n_iter=9, cv=2, scoring=scoring).fit(*skewed())
        for scoring in (None, pinball(0.85))
    )
    assert search.cv_results_["params"] == named.cv_results_["params"]
    assert search.best_params_ == named.best_params_
    assert search.best_index_ != search.cv_results_["mean_test_score"].argmax()


def test_a_failed_candidate_has_no_loss_of_zero():
    search = ours.GridSearchCV(UPPER, {"l1": [-1, 0.0]}, cv=2, error_score=0)
    with pytest.warns(FitFailedWarning):
        assert search.fit(*skewed()).best_params_ == {"l1": 0}
    assert search.cv_results_["mean_test_score"][0] == 0


def test_a_model_of_a_transformed_target_keeps_its_measure():
    X, y = skewed()
    model = TransformedTargetRegressor(UPPER, transformer=StandardScaler())
    grid = {"regressor__l1": GRID["l1"]}
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.85, greater_is_better=False)
    expected = theirs.GridSearchCV(model, grid, scoring=scorer).fit(X, y).cv_results_
    results = ours.GridSearchCV(model, grid).fit(X, y).cv_results_
    assert_array_equal(results["rank_test_score"], expected["rank_test_score"])
    by_name = ours.cross_val_score(model, X, y, scoring=PINBALL)
    assert_allclose(by_name, theirs.cross_val_score(model, X, y, scoring=scorer))
