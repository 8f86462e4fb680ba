"""Copies of rows that a stream holds on to: dense X, and then some columns of notes."""

import numpy as np
from scipy import sparse

from gdcore._features import Features
from gdcore._numbers import Floats, Rows

Blocks = tuple[Floats, ...]


def appended(blocks: Blocks, features: Features, rows: Rows, notes: Floats) -> Blocks:
    """The blocks with some rows of a chunk after them."""
    X = features.take_rows(rows)
    block = np.hstack([X.toarray() if sparse.issparse(X) else X, notes])
    if blocks and blocks[-1].size < 4000:  # so that single rows do not make countless blocks
        return (*blocks[:-1], np.vstack([blocks[-1], block]))
    return (*blocks, block)
