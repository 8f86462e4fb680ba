from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gdcore._settings import Settings

_Floats: TypeAlias = NDArray[np.float64]
_Arrays: TypeAlias = tuple[Matrix, _Floats, _Floats | None]

instruction_sets: list[str]
instruction_set: str
vector_unit: str
has_openmp: bool

class Matrix:
    @staticmethod
    def from_rows(array: NDArray[Any], /) -> Matrix: ...
    @staticmethod
    def from_columns(array: NDArray[Any], /) -> Matrix: ...
    @staticmethod
    def from_column_list(arrays: list[NDArray[Any]], /) -> Matrix: ...
    @staticmethod
    def from_compressed(
        values: NDArray[Any],
        indices: NDArray[Any],
        starts: NDArray[Any],
        shape: tuple[int, int],
        by_rows: bool,
        threads: int,
        /,
    ) -> Matrix | None: ...

def thread_limit() -> int: ...
def fit(
    training: _Arrays,
    settings: Settings,
    start: _Floats | None,
    held_out: _Arrays | None,
    progress: Callable[[int, float], None] | None,
    threads: int,
    /,
) -> tuple[_Floats, int, int, _Floats, _Floats, float]: ...
def predict(
    matrix: Matrix, coefficients: _Floats, intercepts: _Floats | float, output: int, threads: int, /
) -> _Floats: ...
def require_finite(matrix: Matrix, threads: int, /) -> None: ...
