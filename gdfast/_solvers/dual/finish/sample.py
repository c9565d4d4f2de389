"""Rows for a method that needs them in memory: all of them if they are few, else a sample."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gdfast._data import Block, Data
from gdfast._types import Array

MAX_ROWS = 2**20  # the interior-point method keeps 16 or 32 numbers for each
MAX_FETCHED = 2**21  # entries, from blocks


def stride_for(data: Data) -> int:
    """One row in so many can be held."""
    room = math.inf if isinstance(data, Block) else MAX_FETCHED
    stride = math.ceil(max(data.n_rows / MAX_ROWS, data.n_entries / room))
    return stride + (stride % 2 == 0)  # an even one would see half of any alternating pattern


def gathered(data: Data, stride: int) -> Block:
    if isinstance(data, Block) and stride == 1:
        return data
    Xs, targets, weights = zip(*data.map(_thinned, stride), strict=True)
    if data.is_sparse:
        from scipy.sparse import vstack

        X = vstack(Xs, "csr")
    else:
        X = np.vstack(Xs)
    return Block(X, np.hstack(targets), np.hstack(weights), data.n_threads)


def _thinned(block: Block, stride: int) -> tuple[Any, Array, Array]:
    assert block.targets is not None
    rows = np.arange(-block.first_row % stride, block.n_rows, stride)
    weights = np.ones(block.n_rows) if block.weights is None else block.weights
    return block.X[rows], block.targets.take(rows, axis=1), weights[rows]
