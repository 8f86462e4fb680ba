"""Grid, random and Bayesian search, each judged by nested folds. Needs the `tune` extra."""

import numpy as np
from scipy.stats import loguniform
from sklearn.datasets import load_diabetes

from gdcore import LinearRegression
from gdcore.model_selection import BayesSearchCV, GridSearchCV, RandomizedSearchCV, cross_val_score

X, y = load_diabetes(return_X_y=True, scaled=False)
model, grid = LinearRegression(), {"l1": np.logspace(-2, 2, 20)}

print(f"{'':<15}      l1  tuned R²  nested R²")
for name, search in {
    "grid": GridSearchCV(model, grid),
    "grid, one_se": GridSearchCV(model, grid, refit="one_se"),
    "random": RandomizedSearchCV(model, {"l1": loguniform(0.01, 100)}, n_iter=20),
    "Bayesian": BayesSearchCV(model, {"l1": (0.01, 100.0)}, n_iter=20),
}.items():
    nested = cross_val_score(search, X, y).mean()
    search.fit(X, y)
    print(f"{name:<15}{search.best_params_['l1']:8.3f}{search.best_score_:10.4f}{nested:11.4f}")
