"""Copies of rows that a stream holds on to: dense X, and then some columns of notes."""

import numpy as np
from scipy import sparse

from gdcore._features import Features
from gdcore._numbers import Floats, Rows

Blocks = tuple[Floats, ...]


def dense_rows(features: Features, rows: Rows) -> Floats:
    """A copy of some rows of a chunk."""
    X = features.take_rows(rows)
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def appended(blocks: Blocks, features: Features, rows: Rows, notes: Floats) -> Blocks:
    """The blocks with some rows of a chunk after them."""
    block = np.hstack([dense_rows(features, rows), notes])
    if blocks and blocks[-1].size < 4000:  # so that single rows do not make countless blocks
        return (*blocks[:-1], np.vstack([blocks[-1], block]))
    return (*blocks, block)
