"""SGD, mini-batch and batch descent side by side on the raw diabetes table, with no tuning."""

import time

from sklearn.datasets import load_diabetes

import gdcore
from gdcore.model_selection import train_test_split

table = load_diabetes(scaled=False)
X_train, X_test, y_train, y_test = train_test_split(table.data, table.target, random_state=0)

report = {}
for solver in ("sgd", "minibatch", "batch"):
    started = time.perf_counter()
    model = gdcore.LinearRegression(solver=solver).fit(X_train, y_train)
    seconds = time.perf_counter() - started
    report[solver] = dict(zip(table.feature_names, model.coef_, strict=True)) | {
        "intercept": model.intercept_,
        "test R²": model.score(X_test, y_test),
        "epochs": model.n_iter_,
        "time (ms)": 1000 * seconds,
    }

gdcore.show_config()
print(f"\n{'':<10}" + "".join(f"{solver:>12}" for solver in report))
for row in report["sgd"]:
    print(f"{row:<10}" + "".join(f"{column[row]:>12.4g}" for column in report.values()))
