"""A fit over two worker processes, on partitions that they already hold."""

import atexit
from functools import partial

import numpy as np
import pytest

import datasets
from gdcore import LogisticRegression
from race import Race, parameters

PARTITION_ROWS = 250_000


def on_workers(*arrays):
    distributed = pytest.importorskip("distributed")
    import dask.array as da  # noqa: PLC0415

    client = distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    atexit.register(client.shutdown)
    held = []
    for array in arrays:
        blocks = np.split(array, range(PARTITION_ROWS, len(array), PARTITION_ROWS))
        workers = sorted(client.nthreads())
        futures = [
            client.scatter(block, workers=[workers[k % 2]]) for k, block in enumerate(blocks)
        ]
        parts = [da.from_delayed(f, b.shape, b.dtype) for f, b in zip(futures, blocks, strict=True)]
        held.append(da.concatenate(parts).persist())
    distributed.wait(held)
    return held


def own(X, y, settings):
    X, y = on_workers(X, y)
    return lambda _: parameters(LogisticRegression(**settings).fit(X, y))


def dask_glm(solver):
    def contender(X, y, _):
        algorithm = getattr(pytest.importorskip("dask_glm.algorithms"), solver)
        X, y = on_workers(np.c_[X, np.ones(len(X))], y.astype(float))

        def run(tol):
            options = (
                {"lamduh": 0, "abstol": tol, "reltol": tol} if solver == "admm" else {"tol": tol}
            )
            theta = np.asarray(algorithm(X, y, **options))
            return theta[:-1], theta[-1]

        return run

    return contender


RACES = [
    Race(
        "Two workers",
        "Unpenalized logistic, 2M×50",
        partial(datasets.classes, partial(datasets.mixed, 2_000_000, 50)),
        {"l2": 0},
        {"gdcore": own}
        | {f"dask-glm {name}": dask_glm(name) for name in ("newton", "lbfgs", "admm")},
        5,
        estimator=LogisticRegression,
    )
]
