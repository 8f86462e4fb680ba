"""How gdcore runs on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import joblib

from gdcore import _core
from gdcore._checks import check_integer
from gdcore._version import __version__

# Unlike OpenMP, joblib knows a container's CPU quota.
_usable_cpus = cache(joblib.cpu_count)
_budget: ContextVar[int] = ContextVar("budget", default=1024)


@contextmanager
def thread_budget(threads: int) -> Iterator[None]:
    """Cap the default number of threads, for a task that shares the machine with others."""
    token = _budget.set(threads)
    try:
        yield
    finally:
        _budget.reset(token)


def thread_count(n_threads: int | None = None) -> int:
    """Resolve the `n_threads` parameter."""
    if n_threads is None or n_threads == -1:
        return min(_core.thread_limit(), int(_usable_cpus()), _budget.get())
    return min(check_integer("n_threads", n_threads, also="-1 or None"), 1024)


def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads."""
    print(f"gdcore {__version__}")
    print(
        f"instruction set: {_core.instruction_set} ({_core.vector_unit}); "
        f"this CPU has {', '.join(_core.instruction_sets)}"
    )
    threading = "OpenMP" if _core.has_openmp else "serial: built without OpenMP"
    print(f"threads: {thread_count(None)} ({threading})")
