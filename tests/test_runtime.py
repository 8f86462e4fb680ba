"""Threads, interrupts, forks, memory and instruction sets."""

import _thread
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import gdcore
from gdcore import LinearRegression, _core
from support import KINDS, LOOPS, SOLVERS, each, make_table, make_weights


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@each("solver", SOLVERS)
@each("kind", ["C", "F", "csr", "csc"])
def test_the_thread_count_does_not_change_a_bit(solver, kind):
    X, y = make_table(30_000, 20)
    one, *others = (
        LinearRegression("huber", l1=0.01, solver=solver, tol=1e-3, n_threads=threads)
        .fit(KINDS[kind](X), y, make_weights(len(y)))
        .coef_
        for threads in (1, 2, 3)
    )
    for other in others:
        assert_array_equal(one, other)


def test_concurrent_fits_give_the_serial_answers():
    X, y = make_table(20_000, 20)

    def job(solver):
        return LinearRegression(solver=solver).fit(X, y).predict(X)

    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(job, 2 * SOLVERS)), list(map(job, 2 * SOLVERS)))


@each("solver", LOOPS)
def test_an_interrupt_leaves_the_estimator_as_it_was(solver):
    X, y = make_table(20_000, 20)
    model = LinearRegression(solver=solver).fit(X[:, :5], y).set_params(max_epochs=10**9, tol=None)
    before = dict(vars(model))
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit():
    result = run_python("""
        import os, numpy as np, gdcore
        X = np.random.default_rng(0).normal(size=(100_000, 20))
        fit = lambda: gdcore.LinearRegression(n_threads=2).fit(X, X[:, 0] ** 3).coef_
        expected = fit()
        if os.fork() == 0:
            os._exit(0 if (fit() == expected).all() else 1)
        print(os.wait()[1])
    """)
    assert result.stdout == "0\n"


def test_show_config_follows_threadpoolctl(capsys):
    with threadpool_limits(1):
        gdcore.show_config()
    shown = capsys.readouterr().out
    assert "threads: 1 " in shown
    assert f"instruction set: {os.environ.get('GDCORE_ISA') or _core.instruction_sets[-1]}" in shown


def test_the_module_was_built_for_its_instruction_set():
    if _core.instruction_set == "baseline":
        assert "avx" not in _core.vector_unit
    else:
        assert _core.instruction_set in _core.vector_unit


def test_an_unknown_instruction_set_is_refused():
    assert (
        "GDCORE_ISA='mmx' is not available" in run_python("import gdcore", GDCORE_ISA="mmx").stderr
    )
