"""A few columns of a block, of X or of y."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdfast._data.base import Block
from gdfast._data.moments import Moments, block_moments
from gdfast._types import Array


def dense_columns(block: Block, columns: NDArray[np.intp]) -> Array:
    values = block.X[:, columns]
    return np.asarray(values.toarray() if block.is_sparse else values, np.float64)


def moments_where(block: Block, columns: NDArray[np.intp], limits: Array, beyond: bool) -> Moments:
    """Of the rows that are `beyond` the limit in any of those columns, or else of the others."""
    is_kept = (np.abs(dense_columns(block, columns)) > limits).any(axis=1) == beyond
    weights = is_kept * (1.0 if block.weights is None else block.weights)
    return block_moments(Block(block.X, None, weights, block.n_threads))


def triangle(*parts: Array) -> Array:
    """R, where R'R has the products of the stacked parts' columns, with twice their digits."""
    return np.asarray(np.linalg.qr(np.vstack(parts), "r"))


def with_targets(block: Block, which: ArrayLike) -> Block:
    assert block.targets is not None
    targets = block.targets[np.asarray(which)]
    return Block(block.X, targets, block.weights, block.n_threads, False, block.first_row)
