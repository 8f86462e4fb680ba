from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gdcore._dask.partitions import Partitions
from gdcore._settings import Settings

_Floats: TypeAlias = NDArray[np.float64]
_Arrays: TypeAlias = tuple[Matrix, _Floats, _Floats | None]
_Moments: TypeAlias = tuple[_Floats, _Floats, _Floats]
_Result: TypeAlias = tuple[_Floats, int, int, _Floats, _Floats, float]
_Positions: TypeAlias = NDArray[np.integer]

instruction_sets: list[str]
instruction_set: str
vector_unit: str
has_openmp: bool
most_newton_coordinates: int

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
    def with_epsilons(self, epsilons: _Floats, /) -> Matrix: ...
    def view(self, rows: NDArray[np.int64], /) -> Matrix: ...

def thread_limit() -> int: ...
def fit(
    training: _Arrays | Partitions,
    settings: Settings,
    penalties: list[tuple[float, float]],
    moments: _Moments | None,
    start: _Floats | None,
    held_out: _Arrays | None,
    progress: Callable[[int, float], None] | None,
    threads: int,
    /,
) -> list[_Result]: ...
def advance(
    chunk: _Arrays,
    settings: Settings,
    moments: _Moments,
    start: _Floats,
    stream: dict[str, Any],
    threads: int,
    /,
) -> tuple[_Result, dict[str, Any]]: ...
def advance_held_columns(
    chunk: _Arrays,
    settings: Settings,
    known: tuple[NDArray[np.int32], _Floats, _Floats, _Floats],
    stream: dict[str, Any],
    threads: int,
    /,
) -> tuple[_Result, dict[str, Any], NDArray[np.int64], _Floats, _Floats]: ...
def answer_request(request: bytes, arrays: _Arrays, partition: int, threads: int, /) -> bytes: ...
def merge_answers(request: bytes, answers: list[bytes], /) -> bytes: ...
def wants_products(matrix: Matrix, settings: Settings, fits: int, /) -> bool: ...
def invert_gram(
    arrays: _Arrays, moments: _Moments, fit_intercept: bool, threads: int, /
) -> tuple[_Floats, _Floats]: ...
def predict(
    matrix: Matrix, coefficients: _Floats, intercepts: _Floats | float, output: int, threads: int, /
) -> _Floats: ...
def require_finite(matrix: Matrix, threads: int, /) -> None: ...
def moments(
    arrays: _Arrays, with_products: bool, for_stream: bool, threads: int, /
) -> _Moments: ...
def merge_moments(parts: Sequence[_Moments], /) -> _Moments: ...
def rescale(
    matrix: Matrix,
    subtracted: _Floats,
    divisor: _Floats,
    added: _Floats,
    out: NDArray[Any],
    threads: int,
    /,
) -> bool: ...
def weight_at(
    matrix: Matrix, weights: _Floats | None, values: _Floats, margins: _Floats, threads: int, /
) -> _Floats: ...
def sum_errors(
    kind: int, target: _Floats, prediction: _Floats, weights: _Floats | None, threads: int, /
) -> float: ...
def sum_deviations(values: _Floats, weights: _Floats | None, threads: int, /) -> float: ...
def tally(
    actual: _Positions,
    predicted: _Positions,
    weights: _Floats | None,
    classes: int,
    threads: int,
    /,
) -> _Floats: ...
def sum_log_loss(
    actual: _Positions,
    probabilities: _Floats,
    weights: _Floats | None,
    margin: float,
    threads: int,
    /,
) -> tuple[float, int, float]: ...
def ranking_curve(
    positive: NDArray[np.bool_], scores: _Floats, weights: _Floats | None, threads: int, /
) -> tuple[_Floats, _Floats, _Floats]: ...
def ranking_areas(
    positive: NDArray[np.bool_], scores: _Floats, weights: _Floats | None, threads: int, /
) -> tuple[float, float, float, float]: ...
