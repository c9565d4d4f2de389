"""Columns that are beyond what an automatic run can resolve in float64.

The checks start from column statistics that a solver has anyway, and read X only on a suspicion.
"""

from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Data
from gdfast._data.columns import dense_columns, moments_where
from gdfast._data.moments import Moments
from gdfast._types import Array

TINY_SQUARE = 1e-300
HUGE_SQUARE = 1e20
MAX_SUSPECTS = 32
MAX_CODES = 3
# In units of a column's spread.
LARGE = 1e-3
LEAST_RANGE = 3e-12  # of the small values; every solver still resolves this much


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


def require_resolvable(data: Data, centre: Array, mean_square: Array, penalty: float) -> None:
    """Refuse tiny columns, and fill values whose weights would have to cancel another column's.

    A penalty makes tiny columns irrelevant, and an indicator's part in such a cancelling too dear.
    """
    is_free = penalty < 1e-140
    if is_free:
        require_visible(data, centre, mean_square)
    if np.count_nonzero(mean_square > HUGE_SQUARE) < (1 if is_free else 2):
        return
    columns = filled_columns(data, mean_square)
    if len(columns) > 1:
        shared = data.sum(_describe, columns, np.sqrt(mean_square[columns]))[1]
        if (partners := shared.sum(axis=0)).max() > 1:
            refuse_outlier(columns[partners.argmax()])
    for j in columns if is_free else ():
        small, large = (
            data.reduce(Moments.merge, moments_where, [j], LARGE * mean_square[j] ** 0.5, beyond)
            for beyond in (False, True)
        )
        if (small.variance + large.variance < 1e-20 * mean_square).sum() > 1:  # j is one of them
            refuse_outlier(j)


def require_no_fill_values(data: Data, mean_square: Array, earlier: Array | None = None) -> None:
    for column in filled_columns(data, mean_square, earlier):
        refuse_outlier(column)


def filled_columns(
    data: Data, mean_square: Array, earlier: Array | None = None
) -> NDArray[np.intp]:
    """Those with huge codes, beside which the other values have too few digits left.

    `earlier` has rows that stand for those of a stream which are no longer at hand.
    """
    suspects = largest_columns(mean_square, HUGE_SQUARE)
    if not len(suspects):
        return suspects
    sizes = np.sqrt(mean_square[suspects])
    bounds = data.map(_bounds_of_small, suspects, sizes)
    if earlier is not None:
        bounds.append(_bounds_of_small(Block(earlier, None, None, 1), suspects, sizes))
        # A chunk may show only one small value. Unless it is a code such as -1, others will differ.
        bounds.append(np.full((2, len(suspects)), [[0], [np.nan]]))
    small_range = np.fmax.reduce(bounds)[1] - np.fmin.reduce(bounds)[0]
    # Timestamps with -1 for missing have no such range to lose.
    is_lost = (small_range > 0) & (small_range < LEAST_RANGE)
    suspects, sizes = suspects[is_lost], sizes[is_lost]
    if not len(suspects):
        return np.empty(0, np.intp)
    (small_vary, large_vary), _, products = data.sum(_describe, suspects, sizes)
    # Large values that vary, such as IDs, hold their weights down unless they vary in step.
    return np.asarray(suspects[~large_vary | _cancel(products, small_vary & large_vary)])


def largest_columns(mean_square: Array, floor: float) -> NDArray[np.intp]:
    """A few at most, in order, of those above the floor."""
    columns = (mean_square > floor).nonzero()[0]
    if len(columns) <= MAX_SUSPECTS:
        return columns
    return np.asarray(np.sort(columns[np.argsort(-mean_square[columns])[:MAX_SUSPECTS]]))


def share_a_row(data: Data, columns: NDArray[np.intp], mean_square: Array) -> bool:
    """Whether two of those columns have large values in the same row."""
    shared = data.sum(_describe, columns, np.sqrt(mean_square[columns]))[1]
    return bool(np.triu(shared, 1).any())


def refuse_outlier(column: int) -> NoReturn:
    raise ValueError(
        f"column {column} of X has values so far beyond the rest that float64 cannot fit both. "
        "If they stand for missing data, replace them or drop their rows."
    )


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


def _ratios(block: Block, columns: NDArray[np.intp], sizes: Array) -> Array:
    """A row for each column."""
    ratios = np.divide(dense_columns(block, columns).T, sizes[:, None], order="C")
    return ratios if block.weights is None else ratios.compress(block.weights > 0, axis=1)


def _bounds_of_small(block: Block, columns: NDArray[np.intp], sizes: Array) -> Array:
    """Each column's lowest small value, and its highest."""
    smalls = [x[np.abs(x) <= LARGE] for x in _ratios(block, columns, sizes)]
    return np.array([(x.min(), x.max()) if len(x) else (np.nan, np.nan) for x in smalls]).T


def _describe(block: Block, columns: NDArray[np.intp], sizes: Array) -> tuple[Array, ...]:
    """Whether the small and the large values vary; which are large together; and their products."""
    ratios = _ratios(block, columns, sizes)
    is_large = np.abs(ratios) > LARGE
    each = zip(ratios, is_large, strict=True)
    vary = np.array([(_varies(x[~large]), _varies(x[large])) for x, large in each]).T
    ratios *= is_large
    return vary, np.einsum("ji,ki", is_large, is_large), np.einsum("ji,ki", ratios, ratios)


def _varies(values: Array) -> bool:
    """Whether they are more than a few codes."""
    for _ in range(MAX_CODES):
        values = values[values != values[:1]]
    return len(values) > 0


def _cancel(products: Array, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of some columns' large values are, to rounding, a combination of the others'."""
    cancels = np.zeros(len(among), bool)
    if among.sum() > 1:
        values, vectors = np.linalg.eigh(products[among][:, among])
        cancels[among] = (np.abs(vectors[:, values < 1e-13 * values[-1]]) > 1e-3).any(axis=1)
    return cancels
