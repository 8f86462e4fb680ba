"""Loads the compiled module for the best instruction set that this CPU has."""

import importlib.util
import os

from gdcore._affinity import unbound

with unbound():  # OpenMP reads the thread's CPUs as it loads
    _baseline = importlib.import_module("gdcore._core_baseline")

instruction_sets = [
    name
    for name in _baseline.supported_instruction_sets()
    if importlib.util.find_spec(f"gdcore._core_{name}")  # a build may leave some out
]
instruction_set = os.environ.get("GDCORE_ISA") or instruction_sets[-1]
if instruction_set not in instruction_sets:
    raise ImportError(
        f"GDCORE_ISA={instruction_set!r} is not available on this CPU and build. "
        f"Unset it, or choose from {', '.join(instruction_sets)}."
    )

_module = importlib.import_module(f"gdcore._core_{instruction_set}")
globals().update({name: value for name, value in vars(_module).items() if name[0] != "_"})
