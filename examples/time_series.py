"""Shuffled folds let a model see the future; folds in time order do not."""

import numpy as np

import gdcore
from gdcore.model_selection import KFold, TimeSeriesSplit, cross_val_score

rng = np.random.default_rng(0)
day = np.arange(1000)
sales = 50 + 6 * (day % 7 >= 5) + rng.normal(size=1000).cumsum() + rng.normal(size=1000)
calendar = np.c_[day, day**2, day**3, day % 7 >= 5]

model = gdcore.LinearRegression()
for name, cv in {
    "shuffled": KFold(shuffle=True, random_state=0),
    "in time order": TimeSeriesSplit(),
}.items():
    error = -cross_val_score(
        model, calendar, sales, cv=cv, scoring="neg_mean_absolute_error"
    ).mean()
    print(f"A trend's mean error on folds {name}: {error:.2f}")

last_week = np.lib.stride_tricks.sliding_window_view(sales[:-1], 8)
result = gdcore.evaluate(
    model, last_week, sales[8:], param_grid={"l1": [0.001, 0.01, 0.1]}, time_ordered=True
)
print(f"Forecast from the last eight days: {result.test_scores['mae']:.2f}")
