"""Threads, interrupts, forks, memory and instruction sets."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import gdcore
from gdcore import LinearRegression, LogisticRegression, _core
from gdcore.model_selection import GridSearchCV, cross_val_score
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
    shared = LogisticRegression().fit(X, y > 2)

    def job(solver):
        model = LinearRegression(solver=solver).fit(X, y)
        return [
            *model.predict(X),
            *shared.predict_proba(X)[:, 1],
            *cross_val_score(model, X, y, cv=2),
        ]

    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(job, 2 * SOLVERS)), list(map(job, 2 * SOLVERS)))


@pytest.fixture
def press_ctrl_c():
    # A shell starts background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda delay: threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
    signal.signal(signal.SIGINT, before)


@each("solver", LOOPS)
def test_an_interrupt_leaves_the_estimator_as_it_was(solver, press_ctrl_c):
    X, y = make_table(20_000, 20)
    model = LinearRegression(solver=solver).fit(X[:, :5], y).set_params(max_epochs=10**9, tol=None)
    before = dict(vars(model))
    press_ctrl_c(0.1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(model).items())


@each("n_jobs", [None, 2])
def test_an_interrupt_stops_a_search_and_its_threads(n_jobs, press_ctrl_c):
    search = GridSearchCV(
        LinearRegression(max_epochs=10**9, tol=None), {"l2": [0, 1]}, n_jobs=n_jobs
    )
    before = set(threading.enumerate())
    press_ctrl_c(0.3)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*make_table(20_000, 20))
    assert not hasattr(search, "cv_results_")
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.whole_process
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit():
    result = run_python("""
        import multiprocessing, numpy as np, gdcore
        X = np.random.default_rng(0).normal(size=(100_000, 20))
        def work(_=None):
            model = gdcore.LinearRegression(n_threads=2).fit(X, X[:, 0] ** 3)
            scaled = gdcore.preprocessing.StandardScaler().fit_transform(X)
            return gdcore.metrics.roc_auc_score(X[:, 1] > 0, model.predict(scaled))
        expected = work()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(2)) == [expected] * 2)
    """)
    assert result.stdout == "True\n"


@pytest.mark.whole_process
def test_a_process_exits_cleanly_while_daemon_threads_are_in_the_core():
    result = run_python("""
        import threading, numpy as np, gdcore
        X = np.random.default_rng(0).normal(size=(30_000, 10))
        endless = {"solver": "sgd", "max_epochs": 10**9, "tol": None}
        started = threading.Barrier(4)
        def work(settings):
            gdcore.LinearRegression(**settings | {"max_epochs": 2}).fit(X, X[:, 0])
            started.wait()
            while True:
                gdcore.LinearRegression(**settings).fit(X, X[:, 0])
        for settings in ({}, endless, endless | {"verbose": True}):
            threading.Thread(target=work, args=[settings], daemon=True).start()
        started.wait()
        threading.Event().wait(0.1)
    """)
    assert result.returncode == 0


@pytest.mark.whole_process
def test_a_process_exits_cleanly_while_a_failed_search_has_threads_in_the_core():
    result = run_python("""
        import numpy as np, gdcore
        X = np.random.default_rng(0).normal(size=(30_000, 10))
        endless = gdcore.LinearRegression(solver="sgd", max_epochs=10**9, tol=None)
        grid, cv = {"max_epochs": [10**9, 20]}, [(np.arange(29_000), np.arange(29_000, 30_000))]
        search = gdcore.model_selection.GridSearchCV(
            endless, grid, scoring=lambda *_: 1 / 0, cv=cv, n_jobs=2
        )
        search.fit(X, X[:, 0])
    """)
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.whole_process
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_child_can_fit_when_only_its_parent_had_used_openmp():
    result = run_python("""
        import ctypes, os, signal
        nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
        if os.fork():
            os.wait()
        else:
            signal.alarm(60)
            ctypes.CDLL(None).prctl(15, b"a) 0 0 (b")  # a process name that is hard to parse
            import numpy as np, gdcore
            X = np.random.default_rng(0).normal(size=(50_000, 20))
            print(gdcore.LinearRegression(n_threads=2).fit(X, X[:, 0] ** 3).converged_)
    """)
    assert result.stdout == "True\n"


@pytest.mark.whole_process
@pytest.mark.skipif(
    sys.platform != "linux" or not _core.has_openmp or joblib.cpu_count() < 2,
    reason="needs two CPUs to bind to",
)
def test_bound_threads_run_on_different_cpus():
    # scikit-learn's own copy of OpenMP binds the main thread before gdcore's is loaded.
    code = """
        import os, sklearn.base, numpy as np, gdcore
        X = np.random.default_rng(0).normal(size=(50_000, 20))
        gdcore.LinearRegression().fit(X, X[:, 0] ** 3)
        masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
        print(len({min(mask) for mask in masks if len(mask) == 1}))
    """
    binding = {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads", "OMP_NUM_THREADS": "2"}
    assert run_python(code, **binding).stdout == "2\n"


@pytest.mark.whole_process
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_running_out_of_memory_is_a_memory_error():
    # Each thread allocates its own 130 MB of cross products, inside the parallel region.
    result = run_python("""
        import os, resource, numpy as np, gdcore
        X = np.random.default_rng(0).standard_normal((9000, 4000), np.float32)
        model = gdcore.LinearRegression(n_threads=2).fit(X[:, :50], X[:, 50])
        used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000, -1))
        for solver, given in [("auto", X), ("sgd", X.T)]:
            try:
                model.set_params(solver=solver).fit(given, given[:, 0] ** 2)
            except MemoryError:
                print("MemoryError", model.n_features_in_)
        print(model.fit(X[:, :5], X[:, 5]).converged_)
    """)
    assert result.stdout == "MemoryError 50\nMemoryError 50\nTrue\n"


@each("layout", ["rows", "columns"])
def test_offsets_beyond_32_bits(layout, tmp_path):
    # A sparse file: the last row or column starts 2³¹ values in, and only its pages exist.
    X, y = make_table(129, 129 if layout == "columns" else 5)
    stored = X.T if layout == "columns" else X
    mapped = np.memmap(tmp_path / "X", np.float32, "w+", shape=(129, 2**24))[:, : stored.shape[1]]
    mapped[:] = stored
    given = mapped.T if layout == "columns" else mapped
    model = LinearRegression("huber", l2=0.1)
    assert_allclose(model.fit(given, y).predict(given), model.fit(X, y).predict(X), rtol=1e-6)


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
