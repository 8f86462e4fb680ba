"""Held-out rows that are copies of training rows.

Rows of discrete columns repeat by nature, and a score on them is honest. Three things tell a copy
from such a repeat: its values are too rare to meet by chance; no other row comes within one value
of it, as rows do where columns depend on each other; and rows with the same X have the same target.
Where none of that shows, copies still do if too many rows occur the same number of times.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from gdcore._numbers import Floats, Rows
from gdcore._sparse_frames import is_sparse_frame
from gdcore.evaluation._columns import Column, as_block, read_table
from gdcore.evaluation._steps import is_table

Hashes = NDArray[np.uint64]

_SCREENED_COLUMNS, _SCREENED_ROWS = 6, 200
_SAMPLED_ROWS = 1000
_SEARCHED_ROWS = 10_000  # for near twins
_MAX_CHANCE_TWINS = 0.01  # expected among the training rows, if the columns were independent
_MIN_KAPPA = 0.9  # Cohen's, for the agreement of the twins' targets
_MIN_ALONE = 0.5  # of the repeats, those that are rare and have no near twin
_MIN_SURPRISES = 5  # agreements beyond those that chance would give
_MIN_Z = 4  # standard deviations by which a count of rows exceeds its bound


def copied_rows(blocks: list[Any], target: NDArray[Any]) -> Floats:
    """For each held-out row, the estimated chance that it is a copy.

    `blocks` are the matrices of the training rows and of the held-out parts, and `target` is that
    of all their rows.
    """
    n_train = blocks[0].shape[0]
    copies = np.zeros(len(target) - n_train)
    blocks = _without_identifiers(blocks)
    if not blocks[0].shape[1]:
        return copies
    labels = _hash_rows(target[:, None].astype(float), seed=1)
    if not sparse.issparse(blocks[0]):
        step = blocks[0].shape[1] // _SCREENED_COLUMNS + 1
        rough = np.sort(np.concatenate([_hash_rows(X[:, ::step]) for X in blocks]) + labels)
        if np.count_nonzero(rough[1:] == rough[:-1]) < _MIN_SURPRISES:
            return copies
    rows = np.concatenate([_hash_rows(X) for X in blocks])
    twins = _count_in(rows[:n_train], rows[n_train:])
    patterns, first = np.unique((rows + labels)[:n_train], return_index=True)
    same = _count_in(patterns, (rows + labels)[n_train:]) > 0
    if same.sum() < _MIN_SURPRISES:
        return copies

    # Frequencies are those among distinct rows, which copying does not change.
    frequency = _count_in(labels[first], labels[n_train:]) / len(first)
    # By chance, m training rows with a row's X would all miss its target with odds (1 - f)^m.
    surprise = (1 - frequency) ** twins
    twinned = np.flatnonzero(twins)
    judged = _thinned(twinned)
    held = sparse.vstack(_cells(blocks[1:], judged), format="csr")
    known = _cells(blocks[:1], _thinned(np.sort(first)))[0]
    chance_twins = len(first) * frequency[judged] * _chance(held, known)
    rare = judged[chance_twins < _MAX_CHANCE_TWINS]
    surprises = surprise[rare].sum() - np.sum(~same[rare])
    if surprises >= max(_MIN_KAPPA * surprise[rare].sum(), _MIN_SURPRISES):
        searched = _thinned(np.unique(rows[:n_train], return_index=True)[1], _SEARCHED_ROWS)
        near = _has_near_twin(held, _cells(blocks[:1], searched)[0])
        alone = np.intersect1d(rare, judged[~near & same[judged]])
        if len(alone) >= max(_MIN_SURPRISES, _MIN_ALONE * same[judged].sum()):
            copies[same] = len(alone) / same[judged].sum()
    return np.maximum(copies, same * _excess_repeats(rows + labels)[n_train:])


def _excess_repeats(rows: Hashes) -> Floats:
    """For each row, the fraction of those as frequent as it that independent draws cannot explain.

    Let N[k] distinct rows occur k times. Under draws from any distribution the counts are a mixture
    of Poissons, so k! N[k] is log-convex: N[k]² ≤ N[k-1] N[k+1] (k+1)/k, by Cauchy-Schwarz.
    """
    _, positions, counts = np.unique(rows, return_inverse=True, return_counts=True)
    spectrum = np.r_[np.bincount(counts), 0]
    k = np.arange(2, len(spectrum) - 1)
    bound = np.sqrt((spectrum[k - 1] + 1.0) * (spectrum[k + 1] + 1.0) * (k + 1) / k)
    # The square root of a Poisson count has a standard deviation of 1/2.
    beyond = 2 * (np.sqrt(spectrum[k]) - np.sqrt(bound)) > _MIN_Z
    excess = np.zeros(len(spectrum))
    excess[k[beyond]] = 1 - bound[beyond] / spectrum[k[beyond]]
    return np.asarray(excess[counts[positions]])


def as_matrix(X: Any) -> Any:
    """Raw rows as a matrix with the same repeats. A text has a column for each word."""
    columns = read_table(X).columns if is_table(X) else [Column(0, np.fromiter(X, object))]
    numeric = [column for column in columns if column.values.dtype.kind in "biufmM"]
    shape = (len(columns[0].values), len(numeric))
    numbers = (column.numbers("number") for column in numeric)
    blocks = [as_block(numbers, shape, keep_sparse=is_sparse_frame(X))]
    if len(numeric) == len(columns):
        return blocks[0]
    words = HashingVectorizer(analyzer=str.split, norm=None, alternate_sign=False)
    for column in columns:
        if column.values.dtype.kind not in "biufmM":
            levels, positions = column.levels()
            if len(levels) < len(positions):  # or else it is an identifier
                blocks.append(words.transform([level or "" for level in levels])[positions])
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def _without_identifiers(blocks: list[Any]) -> list[Any]:
    """Drop columns with another whole number in every row: a copy may have an id of its own."""
    head = sparse.csr_array(blocks[0][:_SCREENED_ROWS])
    filled = np.flatnonzero(np.bincount(head.indices) >= head.shape[0] - 1)

    def identifying(columns: Rows, parts: list[Any]) -> Rows:
        picked = [X[:, columns].toarray() if sparse.issparse(X) else X[:, columns] for X in parts]
        values = np.sort(np.vstack(picked).astype(float), axis=0)
        whole, distinct = values == values.round(), values[1:] > values[:-1]
        return np.asarray(columns[whole.all(axis=0) & distinct.all(axis=0)])

    found = identifying(identifying(filled, [head]), blocks)
    if not len(found):
        return blocks
    kept = np.delete(np.arange(head.shape[1]), found)
    return [X[:, kept] for X in blocks]


def _thinned(rows: Rows, count: int = _SAMPLED_ROWS) -> Rows:
    return rows[:: len(rows) // count + 1]


def _cells(blocks: list[Any], rows: Rows) -> list[Any]:
    """These rows of the stacked blocks, as a CSR matrix for each block."""
    starts = np.cumsum([0, *(X.shape[0] for X in blocks)])
    return [
        sparse.csr_array(X[rows[(start <= rows) & (rows < end)] - start])
        for X, start, end in zip(blocks, starts, starts[1:], strict=False)
    ]


def _chance(rows: Any, known: Any) -> Floats:
    """The product of the frequencies, among the known rows, of each row's non-zero values."""
    counts = _count_in(_hash_cells(known), _hash_cells(rows))
    return np.asarray(np.exp(_row_sums(rows, np.log(np.maximum(counts, 1) / known.shape[0]))))


def _has_near_twin(rows: Any, known: Any) -> NDArray[np.bool_]:
    """Whether a known row differs from each row in just one value or level. They are distinct."""

    def variants(X: Any) -> tuple[Hashes, Hashes]:
        whole = _hash_rows(X)
        return whole, whole.repeat(np.diff(X.indptr)) - _hash_cells(X)  # less one value each

    (whole, less_one), (known_whole, known_less_one) = variants(rows), variants(known)
    pool, itself = np.r_[known_whole, known_less_one], _count_in(known_whole, whole)
    matches = _row_sums(rows, _count_in(pool, less_one)) + _count_in(pool, whole)
    return np.asarray(matches > itself * (np.diff(rows.indptr) + 1))


def _count_in(known: Hashes, wanted: Hashes) -> Rows:
    known, order = np.sort(known), wanted.argsort()  # sorted keys are found many times faster
    counts = np.empty(len(wanted), np.int64)
    counts[order] = known.searchsorted(wanted[order], "right") - known.searchsorted(wanted[order])
    return counts


def _hash_rows(X: Any, seed: int = 0) -> Hashes:
    """Multilinear hashing: Σ key[j]·bits(x[j]) mod 2^64, with random odd keys."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        return _row_sums(X, _hash_cells(X))
    return np.asarray(np.einsum("ij,j->i", _bits(X), _keys(X.shape[1], seed)))


def _hash_cells(X: Any) -> Hashes:
    return np.asarray(_bits(X.data) * _keys(X.shape[1], 0)[X.indices])


def _row_sums(X: Any, cells: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.diff(np.r_[np.zeros(1, cells.dtype), cells.cumsum()][X.indptr]))


def _bits(values: NDArray[Any]) -> Hashes:
    # Round numbers differ only in their high bits, most of which a product would lose.
    return np.asarray(values, float).view(np.uint64).byteswap()


def _keys(count: int, seed: int) -> Hashes:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
