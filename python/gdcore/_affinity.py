"""The CPUs that this process had before OpenMP bound it to one of them."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_info  # type: ignore[import-untyped]

_BINDING_VARIABLES = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}


@contextmanager
def unbound() -> Iterator[None]:
    """Let this thread run on all of OpenMP's places for a while.

    Under `OMP_PROC_BIND`, the first runtime to load, often scikit-learn's copy, binds the thread to
    one place. A second runtime, and joblib, would take that place for the whole machine.
    """
    if not hasattr(os, "sched_getaffinity") or _BINDING_VARIABLES.isdisjoint(os.environ):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before.union(_cpus_of_places()))
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _cpus_of_places() -> Iterator[int]:
    """From each loaded runtime, which leaves out the CPUs that `taskset` denies."""
    for library in threadpool_info():
        if library["user_api"] == "openmp":
            runtime = ctypes.CDLL(library["filepath"])
            # Places can be listed since OpenMP 4.5.
            for place in range(getattr(runtime, "omp_get_num_places", lambda: 0)()):
                cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
                runtime.omp_get_place_proc_ids(place, cpus)
                yield from cpus
