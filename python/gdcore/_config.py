"""How gdcore runs on this machine."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

import joblib

from gdcore import _core
from gdcore._affinity import unbound
from gdcore._checks import check_integer
from gdcore._version import __version__


@cache
def _usable_cpus() -> int:
    """Unlike OpenMP, joblib knows a container's CPU quota."""
    with unbound():
        return int(joblib.cpu_count())


class Allowance(NamedTuple):
    """What one of several parallel tasks may do."""

    threads: int
    abandoned: list[bool]  # gets an entry once no one waits for the task any more


_allowance: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def limited_to(allowance: Allowance) -> Iterator[None]:
    """Run a task. Neither threadpoolctl's limits nor Ctrl-C reach other threads by themselves."""
    token = _allowance.set(allowance)
    try:
        stop_if_abandoned()
        yield
    finally:
        _allowance.reset(token)


def stop_if_abandoned() -> None:
    """The core calls this whenever it checks for Ctrl-C."""
    if (allowance := _allowance.get()) and allowance.abandoned:
        raise CancelledError


def thread_count(n_threads: int | None = None) -> int:
    """Resolve the `n_threads` parameter."""
    if n_threads is None or n_threads == -1:
        allowance = _allowance.get()
        return min(_core.thread_limit(), _usable_cpus(), allowance.threads if allowance else 1024)
    return min(check_integer("n_threads", n_threads, also="-1 or None"), 1024)


def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads."""
    print(f"gdcore {__version__}")
    print(
        f"instruction set: {_core.instruction_set} ({_core.vector_unit}); "
        f"this CPU and build have {', '.join(_core.instruction_sets)}"
    )
    threading = "OpenMP" if _core.has_openmp else "serial: built without OpenMP"
    print(f"threads: {thread_count()} ({threading})")
