"""Peak memory that a fit adds, as a share of X. Needs Linux. Each fit has a process of its own."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import datasets
from gdcore import LinearRegression, LogisticRegression

MODELS = [
    *(LinearRegression(solver=solver) for solver in ("sgd", "minibatch", "batch")),
    LinearRegression(),
    LinearRegression(l1=0.01),
    LinearRegression("huber"),
    LinearRegression("mae"),
    LogisticRegression(),
]
SHAPES = [(500_000, 100), (2_000_000, 10)]


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(model, X, y):
    """The megabytes that a fit adds at its peak, and its seconds."""
    y = y > np.median(y) if isinstance(model, LogisticRegression) else y
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = megabytes("VmRSS"), time.perf_counter()
    model.fit(X, y)
    return megabytes("VmHWM") - before, time.perf_counter() - started


def added_share(model, shape):
    X, y = datasets.mixed(*shape)
    return cost(model, X, y)[0] / (X.nbytes / 2**20)


def on_trips(model, as_duration):
    added, seconds = cost(model, *datasets.trips(50_000, 1000, as_duration=as_duration))
    return f"{added:.0f} MB, {seconds * 1e3:,.0f} ms"


if __name__ == "__main__":
    print("\n### Memory\n\n| Model | " + " | ".join(f"{n:,}×{p}" for n, p in SHAPES) + " |")
    print("|---" * (1 + len(SHAPES)) + "|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for model in MODELS:
            shares = [pool.submit(added_share, model, shape).result() for shape in SHAPES]
            print(f"| `{model!r}` | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
        print("\n| Model | Start and end | Start and duration |\n|---|---|---|")
        for model in LinearRegression(), LinearRegression("huber"), LogisticRegression():
            costs = [pool.submit(on_trips, model, easy).result() for easy in (False, True)]
            print(f"| `{model!r}` | {' | '.join(costs)} |")
