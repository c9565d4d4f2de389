"""A few columns of a block, of X or of y."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdfast._data.base import Block
from gdfast._types import Array


def dense_columns(block: Block, columns: NDArray[np.intp]) -> Array:
    values = block.X[:, columns]
    return np.asarray(values.toarray() if block.is_sparse else values, np.float64)


def triangle(*parts: Array) -> Array:
    """R, where R'R has the products of the stacked parts' columns, with twice their digits."""
    return np.asarray(np.linalg.qr(np.vstack(parts), "r"))


def with_targets(block: Block, which: ArrayLike) -> Block:
    assert block.targets is not None
    targets = block.targets[np.asarray(which)]
    return Block(block.X, targets, block.weights, block.n_threads, False, block.first_row)
