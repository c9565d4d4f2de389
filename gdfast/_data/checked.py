"""A block as Dask keeps it between rounds, after its checks and conversions."""

import copy
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from gdfast._data.base import Block
from gdfast._data.split import summarise

_CSR_ARRAYS = ("data", "indices", "indptr")


class Checked:
    """If X is just the chunk that it was read from, it is borrowed from there at each visit.
    Dask would otherwise count its memory twice, and spill too early.
    """

    def __init__(self, block: Block, chunk: Any) -> None:
        self.summary, self.first_row = summarise(block), block.first_row
        self.targets, self.weights = block.targets, block.weights
        self.needs_chunk = _is_same_matrix(block, chunk)
        self.X = None if self.needs_chunk and _is_aligned(chunk) else block.X

    def block(self, chunk: Any, n_threads: int) -> Block:
        # Arrays that crossed the network may lie at any address. Those are copied, but only once.
        X = chunk if self.X is None else self.X
        if not _is_aligned(X):
            X = self.X = _aligned(X)
        self.targets, self.weights = _aligned(self.targets), _aligned(self.weights)
        X = X[:, None] if X.ndim == 1 else X
        return Block(X, self.targets, self.weights, n_threads, self.summary.is_flat, self.first_row)

    def __sizeof__(self) -> int:
        return int(sizeof([self.X, self.targets, self.weights]))


def _is_same_matrix(block: Block, chunk: Any) -> bool:
    """Whether the chunk needed no conversion. Any worker must come to the same answer."""
    if not block.is_sparse:
        return type(chunk) is np.ndarray and chunk.dtype == block.X.dtype
    if getattr(chunk, "format", None) != "csr" or chunk.shape != block.X.shape:
        return False
    pairs = ((getattr(chunk, name), getattr(block.X, name)) for name in _CSR_ARRAYS)
    return all((old.dtype, old.shape) == (new.dtype, new.shape) for old, new in pairs)


def _is_aligned(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.flags.aligned
    flags = (getattr(X, name).flags for name in _CSR_ARRAYS)
    return all(each.aligned and each.c_contiguous for each in flags)


def _aligned(values: Any) -> Any:
    if values is None or _is_aligned(values):
        return values
    return values.copy("K") if isinstance(values, np.ndarray) else copy.deepcopy(values)
