"""Columns that are beyond what an automatic run can resolve in float64.

The checks start from column statistics that a solver has anyway, and read X only on a suspicion.
"""

from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Data
from gdfast._types import Array

TINY_SQUARE = 1e-300
HUGE_SQUARE = 1e20
MAX_SUSPECTS = 32


def require_visible(data: Data, centre: Array, mean_square: Array) -> None:
    """Refuse a column that varies, but by so little that it would be taken for a constant.

    `mean_square` is about `centre`, plus any L2 penalty, which makes such a column irrelevant.
    """
    if mean_square.min(initial=1) > TINY_SQUARE:
        return
    suspects = np.flatnonzero((mean_square <= TINY_SQUARE) & (np.abs(centre) < 1e-130))
    if len(suspects) and (counts := data.sum(_count_others, suspects, centre[suspects])).any():
        raise ValueError(
            f"column {suspects[counts.argmax()]} of X is too small to scale: it varies by less "
            "than 1e-150, so its squares underflow float64. Multiply it by a constant."
        )


def require_visible_targets(data: Data, centre: Array, mean_square: Array) -> None:
    """The same for y, whose squared errors would all be zero."""
    is_suspect = (mean_square <= TINY_SQUARE) & (np.abs(centre) < 1e-130)
    if is_suspect.any() and data.sum(_count_other_targets, centre)[is_suspect].any():
        raise ValueError(
            "y is too small: it varies by less than 1e-150, so its squares underflow float64. "
            "Multiply it by a constant."
        )


def require_no_fill_values(data: Data, mean_square: Array, alone_too: bool = False) -> None:
    """Refuse huge values that dwarf the rest of their columns, if a row has two of them. Their
    weights would have to cancel in more digits than there are.
    """
    if not mean_square.max(initial=0) > HUGE_SQUARE:
        return
    suspects = np.argsort(-mean_square)[:MAX_SUSPECTS]
    suspects = np.sort(suspects[mean_square[suspects] > HUGE_SQUARE])
    if len(suspects) < 2 and not alone_too:
        return
    sizes = np.sqrt(mean_square[suspects])
    small, middling, shared, (small_vary, large_vary) = data.sum(_count_sizes, suspects, sizes)
    # Timestamps with -1 for missing are the other way round, and lose nothing.
    has_gap = (small > 0) & (middling == 0) & (small_vary | ~large_vary)
    partners = np.count_nonzero(shared[:, has_gap], axis=1) * has_gap
    if partners.max() > (0 if alone_too else 1):
        refuse_outlier(int(suspects[partners.argmax()]))


def share_a_row(data: Data, columns: NDArray[np.intp], mean_square: Array) -> bool:
    """Whether two of those columns have large values in the same row."""
    shared = data.sum(_count_sizes, columns, np.sqrt(mean_square[columns]))[2]
    return bool(np.triu(shared, 1).any())


def refuse_outlier(column: int) -> NoReturn:
    raise ValueError(
        f"column {column} of X has values so far beyond the rest that float64 cannot fit both. "
        "If they stand for missing data, replace them or drop their rows."
    )


def dense_columns(block: Block, columns: NDArray[np.intp]) -> Array:
    values = block.X[:, columns]
    return np.asarray(values.toarray() if block.is_sparse else values, np.float64)


def _count_others(block: Block, columns: NDArray[np.intp], values: Array) -> Array:
    """For each column, the weight of the rows that differ from its value."""
    weights = np.ones(block.n_rows) if block.weights is None else block.weights
    X = block.X[:, columns]
    if not block.is_sparse:
        return np.asarray(np.einsum("i,ij", weights, values != X))
    differs = X.data != values[X.indices]
    counts = np.bincount(X.indices, np.repeat(weights, np.diff(X.indptr)) * differs, len(columns))
    return counts.astype(np.float64)


def _count_other_targets(block: Block, values: Array) -> Array:
    assert block.targets is not None
    y = Block(block.targets.T, None, block.weights, 1)
    return _count_others(y, np.arange(len(values)), values)


def _count_sizes(block: Block, columns: NDArray[np.intp], sizes: Array) -> tuple[Array, ...]:
    """How many values are small but not zero, and how many middling; which are large together;
    and whether the small and the large are more than a few codes.
    """
    ratios = np.abs(dense_columns(block, columns)) / sizes
    if block.weights is not None:
        ratios = ratios[block.weights > 0]
    is_small, is_large = ratios < 1e-9, ratios > 1e-3
    small, middling = is_small & (ratios > 0), ~(is_small | is_large)
    vary = np.zeros((2, len(columns)), bool)
    for j in np.flatnonzero(small.any(axis=0)):
        vary[:, j] = [len(np.unique(ratios[kind[:, j], j])) > 3 for kind in (small, is_large)]
    return small.sum(axis=0), middling.sum(axis=0), np.einsum("ij,ik", is_large, is_large), vary
