"""Ridge, lasso and scaling, where one length is measured in metres and again in millimetres."""

import numpy as np

import gdcore

rng = np.random.default_rng(0)
metres = rng.normal(size=100)
X = np.c_[metres, 1000 * (metres + rng.normal(0, 0.01, 100)), rng.normal(size=100)]
y = 3 * metres + rng.normal(size=100)

plain = gdcore.LinearRegression().fit(X, y)
print(gdcore.diagnostics.coefficient_table(plain, X, y))

print("\nEffect per standard deviation of metres, millimetres and an unrelated column:")
for name, settings in {
    "no penalty: two effects that cancel": {},
    "ridge: shared evenly": {"l2": 0.05},
    "lasso: one is kept": {"l1": 0.3},
    "ridge, unscaled: the larger unit wins": {"l2": 0.05, "scale": None},
}.items():
    effects = gdcore.LinearRegression(**settings).fit(X, y).coef_ * X.std(axis=0)
    print(f"{name:<40}" + "".join(f"{effect:8.2f}" for effect in effects))
