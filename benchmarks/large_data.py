"""Fits from files under a memory cap, growth with the rows, and what partitions send.

Needs Linux, and 8 GB in the temporary folder.
"""

import os
import re
import resource
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

import datasets
from gdcore import LinearRegression, LogisticRegression
from gdcore._dask.partitions import Partitions

ROWS, COLUMNS, BLOCK = 10_000_000, 50, 100_000
CAP = 1_000_000_000
MODELS = [
    LinearRegression(),
    LinearRegression("huber"),
    LinearRegression("mae"),
    LogisticRegression(),
]


def write_files(folder):
    X, y = datasets.mixed(ROWS, COLUMNS)
    np.save(folder / "X.npy", X)
    np.save(folder / "y.npy", y)
    (folder / "parquet").mkdir()
    for first in range(0, ROWS, BLOCK):
        rows = slice(first, first + BLOCK)
        frame = pd.DataFrame(X[rows]).add_prefix("x").assign(y=y[rows])
        frame.to_parquet(folder / "parquet" / f"{first:08}.parquet", use_dictionary=False)


def opened(folder, source, model, rows=ROWS):
    if source == "Parquet":
        frame = dd.read_parquet(folder / "parquet").partitions[: rows // BLOCK]
        X, y = frame.drop(columns="y"), frame["y"]
    else:
        X, y = (np.load(folder / f"{name}.npy", mmap_mode="r")[:rows] for name in "Xy")
    return X, y > 1 if isinstance(model, LogisticRegression) else y


def seconds_to_fit(model, X, y):
    started = time.perf_counter()
    assert model.fit(X, y).converged_
    return time.perf_counter() - started


def capped_fit(folder, source, model):
    """The cap is on all private memory. Pages of a mapped file are the kernel's to drop."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    sizes = []

    def watch():
        while True:
            sizes.append(
                int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1])
            )
            time.sleep(0.002)

    threading.Thread(target=watch, daemon=True).start()
    seconds = seconds_to_fit(model, *opened(folder, source, model))
    return f"{max(sizes) * 1024 / 1e6:.0f} MB, {seconds:.1f} s"


def growth(folder, source, model):
    repeats = 1 if source == "Parquet" else 3
    sizes = (ROWS // 10, 3 * ROWS // 10, ROWS)
    seconds_to_fit(model, *opened(folder, source, model, sizes[0]))
    times = [
        min(seconds_to_fit(model, *opened(folder, source, model, n)) for _ in range(repeats))
        for n in sizes
    ]
    return [*(f"{1000 * seconds:,.0f} ms" for seconds in times), f"{times[-1] / times[0]:.1f}×"]


def traffic(folder, model):
    X, y = opened(folder, "memmap", model)
    passes, send = [], Partitions._send

    def measured(self, request, parts, layout):
        answers = send(self, request, parts, layout)
        passes.append((layout is None, len(request), sum(map(len, answers)) / len(answers)))
        return answers

    Partitions._send = measured
    # Few enough partitions that their answers arrive unmerged.
    model.fit(da.from_array(X, (ROWS // 16, -1), name=False), y)
    y_alone, sent, received = np.array(passes).T
    rows = received > 100_000
    return [
        sum(y_alone == 0),
        sum(y_alone == 1) + 1,
        f"{sent.sum() / 1e3:.1f} KB",
        f"{received[~rows].sum() / 1e3:.0f} KB",
        f"{16 * received[rows].sum() / 1e6:.0f} MB",
    ]


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def main(folder, pool):
    def alone(function, *arguments):
        return pool.submit(function, folder, *arguments).result()

    alone(write_files)
    sources = ("memmap", "Parquet")
    print_table(
        f"Peak memory and time for {8 * ROWS * COLUMNS / 1e9:g} GB under a cap of {CAP / 1e9:g} GB",
        ["Model", *sources],
        (
            [f"`{model}`", *(alone(capped_fit, source, model) for source in sources)]
            for model in MODELS
        ),
    )
    print_table(
        "Growth with the rows",
        ["Model", "From", "1M", "3M", "10M", "10M over 1M"],
        (
            [f"`{model}`", source, *alone(growth, source, model)]
            for model in MODELS[::3]
            for source in sources
        ),
    )
    print_table(
        "Passes and messages",
        [
            "Model",
            "Passes over X",
            "Over y alone",
            "To a partition",
            "Sums from a partition",
            "Rows from all partitions",
        ],
        ([f"`{model}`", *alone(traffic, model)] for model in MODELS),
    )


if __name__ == "__main__":
    # The cap counts what these would reserve and never use.
    os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system", MALLOC_ARENA_MAX="2")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor,
    ):
        main(Path(name), executor)
