"""MSE follows outliers; MAE and Huber stay on the line y = 1 + 2x."""

import numpy as np

import gdcore

rng = np.random.default_rng(0)
X = rng.uniform(0, 10, (200, 1))
y = 1 + 2 * X[:, 0] + rng.normal(size=200)
y[X[:, 0].argsort()[-10:]] -= 40

for loss in ("mse", "mae", "huber"):
    model = gdcore.LinearRegression(loss).fit(X, y)
    print(f"{loss:>5}: y = {model.intercept_:.2f} + {model.coef_[0]:.2f}x")
print(gdcore.evaluate(gdcore.LinearRegression(), X, y).findings["outliers"])
