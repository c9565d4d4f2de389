"""All that least squares needs to know about any number of rows, in n-by-n numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, Data
from gdfast._inputs import ranges
from gdfast._solvers.least_squares.factor import NOISE, Factor, factorise
from gdfast._solvers.least_squares.products import (
    Probe,
    Products,
    block_probe,
    block_products,
    require_in_range,
)
from gdfast._types import Array


class Summary(NamedTuple):
    """The centre `origin + offset` of the columns of X and y, and their factor about it."""

    weight: float
    origin: Array
    offset: Array
    ridge: float  # the factor is that of X'X + ridge * I
    factor: Factor

    def theta(self, w: Array) -> Array:
        """The parameters whose predictions pass through the centre."""
        theta: Array = _kernels.active.through_centre(w, self.origin, self.offset)
        return theta

    def minimiser(self) -> Array:
        return self.theta(self.factor.minimiser())

    def costs(self, theta: Array) -> tuple[float, float]:
        """The cost at theta, and the least."""
        costs: tuple[float, float] = _kernels.active.summary_costs(self, theta)
        return costs

    def about_mean(self) -> Summary:
        """The same centre, with an origin that is none of the rows (Knuth's exact sum)."""
        mean = self.origin + self.offset
        moved = mean - self.origin
        rounding = (self.origin - (mean - moved)) + (self.offset - moved)
        return self._replace(origin=mean, offset=rounding)

    def for_targets(self, which: NDArray[np.intp], ridge: float, n_threads: int) -> Summary:
        """The summary of some columns of y, with another penalty."""
        n, (rows, pivots, residual) = self.factor.n_features, self.factor
        kept = np.concatenate((np.arange(n), n + which))
        factor = Factor(rows.take(kept, axis=1), pivots, residual[which])
        if ridge != self.ridge and len(rows):
            block = as_block(factor.rows, n, n_threads)
            factor = summarise(block, ridge - self.ridge, np.zeros(len(which))).factor
            factor = factor._replace(residual=factor.residual + residual[which])
        return Summary(self.weight, self.origin[kept], self.offset[kept], ridge, factor)


def summarise(
    data: Data, ridge: float, intercept: Array | None, earlier: Summary | None = None
) -> Summary:
    """The summary of the data, and of any `earlier` rows too. A passed intercept is held."""
    products = data.reduce(Products.merge, block_products, intercept)
    added, blur = ridge, None
    if earlier is not None:
        before = _products(earlier, data.n_threads)
        products, added = before.merge(products), ridge - earlier.ridge
        if added < 0:  # what the larger penalty hid in the rounding is gone
            blur = np.sqrt(NOISE * before.bulk)
            blur[data.n_features :] = 0
    require_in_range(data, products, ridge)
    weight, origin, offset = products[:3]

    def probe(directions: Array) -> Probe:
        found = data.reduce(Probe.merge, block_probe, directions, origin, offset)
        if earlier is None:
            return found
        return found.merge(_probe(earlier, directions, products, data.n_threads))

    factor, is_sharp = factorise(products, probe, data.n_threads, added, blur)
    n = data.n_features
    if not is_sharp and products.squares[:n].max(initial=0) > ranges.HUGE_SQUARE * weight:
        # Fill values make columns look alike, and hide what the other rows have to say.
        mean_square = factor.is_alike(products.squares) * products.squares[:n] / weight
        ranges.require_no_fill_values(data, mean_square, earlier and _stand_ins(earlier))
    return Summary(weight, origin, offset, ridge, factor)


def keep_rows(block: Block, is_centred: bool) -> Summary:
    """The rows as their own summary, since few of them are smaller than a factor of the columns.

    They have no pivots: they serve only the search for a non-negative minimiser.
    """
    assert block.targets is not None
    n, rows = block.n_features, np.empty((block.n_rows, block.n_features + block.n_targets))
    rows[:, :n], rows[:, n:] = block.X.toarray() if block.is_sparse else block.X, block.targets.T
    weights = np.ones(len(rows)) if block.weights is None else block.weights
    origin = offset = np.zeros(rows.shape[1])
    with np.errstate(all="ignore"):  # bad values are found in the result
        if is_centred:
            origin = rows[weights.argmax()].copy()
            rows -= origin
            offset = np.einsum("ij,i", rows, weights) / block.total_weight
            rows -= offset
        if block.weights is not None:
            rows *= np.sqrt(weights)[:, None]
    squares = np.einsum("ij,ij->j", rows, rows)
    products = Products(block.total_weight, origin, offset, rows[:0], squares, squares)
    require_in_range(block, products, 0.0)
    factor = Factor(rows, np.empty(0, np.int64), np.zeros(block.n_targets))
    return Summary(block.total_weight, origin, offset, 0.0, factor)


def as_block(rows: Array, n_features: int, n_threads: int) -> Block:
    """A factor's rows as data. With no intercept, they pose the problem that the real rows do."""
    targets = np.ascontiguousarray(rows[:, n_features:].T)
    return Block(rows[:, :n_features], targets, None, n_threads)


def _products(summary: Summary, n_threads: int) -> Products:
    rows, _, residual = summary.factor
    n = summary.factor.n_features
    products = block_products(as_block(rows, n, n_threads), np.zeros(len(residual)))
    squares = products.squares + np.concatenate((np.zeros(n), residual))
    return Products(*summary[:3], products.cross, squares, squares)


def _stand_ins(summary: Summary) -> Array:
    """Two rows of X with the summary's means and spreads."""
    n = summary.factor.n_features
    spread = np.linalg.norm(summary.factor.rows[:, :n], axis=0) / summary.weight**0.5
    rows: Array = (summary.origin + summary.offset)[:n] + np.outer((-1, 1), spread)
    return rows


def _probe(summary: Summary, directions: Array, about: Products, n_threads: int) -> Probe:
    """The probe of summarised rows, about a new centre."""
    rows, _, residual = summary.factor
    gap = (summary.origin - about.origin) + (summary.offset - about.offset)
    rows, zeros = np.vstack((rows, summary.weight**0.5 * gap)), np.zeros(len(gap))
    block = as_block(rows, summary.factor.n_features, n_threads)
    probe = block_probe(block, directions, zeros, zeros)
    probe.squares[-len(residual) :] += residual
    return probe
