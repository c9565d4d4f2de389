"""The passes of a direct solution. Their columns are those of X and then those of y."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data, Frame, passes
from gdfast._data.base import add_up
from gdfast._data.rows import combine
from gdfast._inputs import ranges
from gdfast._inputs.data import check_finite
from gdfast._types import Array

MAX_COMBINED_VALUES = 2**20  # held at once by a probe


class Products(NamedTuple):
    """Weighted sums of products of columns, about the centre `origin + offset`.

    The origin is one of the rows. Keeping it apart preserves the digits of timestamps, and leaves
    exact zeros for a constant column. It is zero in a column whose zeros are not stored.
    """

    weight: float
    origin: Array
    offset: Array
    cross: Array  # of each column of X with itself and all later ones; the rest is not read
    squares: Array  # of every column
    bulk: Array  # the squares before centring; rounding errors are in proportion to these

    @np.errstate(all="ignore")  # bad values are reported by whoever finds them in the result
    def merge(self, other: Products) -> Products:
        """The products of both sets of rows together (Chan, Golub and LeVeque)."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        share = other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        origin = np.where(other.origin == 0, 0.0, self.origin)
        pull = self.weight * share * gap
        return Products(
            weight,
            origin,
            (self.origin - origin) + self.offset + share * gap,
            self.cross + other.cross + pull[: len(self.cross), None] * gap,
            self.squares + other.squares + pull * gap,
            self.bulk + other.bulk + pull * gap,
        )


class Probe(NamedTuple):
    """Products of combinations of the columns: first some of X alone, then one for each y."""

    with_features: Array  # of each combination with each column of X
    cross: Array  # of each combination of X alone with itself and all later ones
    squares: Array

    def merge(self, other: Probe) -> Probe:
        return Probe(*add_up((self, other)))


def block_products(block: Block, intercept: Array | None) -> Products:
    """The products about the means or, if an intercept is held, of X and y less that."""
    sums = _kernels.active.cross_products(block.table(), intercept, block.n_threads)
    return Products(block.total_weight, *sums)


def block_probe(block: Block, directions: Array, origin: Array, offset: Array) -> Probe:
    """The products of the combinations X @ direction, the last of which have a y added each."""
    step = max(256, MAX_COMBINED_VALUES // len(directions))
    if block.n_rows > step:
        pieces = (block.rows(slice(i, i + step)) for i in range(0, block.n_rows, step))
        return reduce(Probe.merge, (block_probe(p, directions, origin, offset) for p in pieces))

    n, k = block.n_features, len(directions) - block.n_targets
    frame = Frame(origin[:n] if origin[:n].any() else None, None, offset[:n])
    theta = np.zeros((len(directions), n + 1))
    theta[:, :n], theta[k:, n] = directions, -offset[n:]
    values = passes.predictions(block, theta, frame=frame)[0]
    if block.targets is not None:
        values[k:] += block.targets - origin[n:, None]
    weighted = values if block.weights is None else values * block.weights
    combined = Block(values[:k].T, values[k:], block.weights, block.n_threads)
    products = block_products(combined, np.zeros(block.n_targets))
    return Probe(transposed_times(block, weighted, frame), products.cross, products.squares)


def transposed_times(block: Block, vectors: Array, frame: Frame) -> Array:
    """X'v for each row v, with no weights."""
    sums = combine(block, vectors, frame)
    return sums if frame.offset is None else sums - vectors.sum(axis=1)[:, None] * frame.offset


def require_finite(data: Data, sum_of_squares: float) -> None:
    if not sum_of_squares < np.inf:
        check_finite(data)
        raise ValueError("X or y is too large: the squares of its values overflow float64")


def require_in_range(data: Data, products: Products, ridge: float) -> None:
    """Refuse values that are not finite, or whose squares overflow or underflow."""
    bulks, n = products.bulk.tolist(), data.n_features
    require_finite(data, sum(bulks))
    if min(bulks) <= ranges.TINY_SQUARE * products.weight:
        centre, mean_square = products.origin + products.offset, products.bulk / products.weight
        ranges.require_visible(data, centre[:n], mean_square[:n] + ridge / products.weight)
        ranges.require_visible_targets(data, centre[n:], mean_square[n:])
