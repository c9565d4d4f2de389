"""Means and variances of columns, and the frames that centre and scale with them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data.base import Block, Data, Frame
from gdfast._types import Array

# A mean this many deviations from zero costs two digits as an offset; past it, we shift on read.
MAX_OFFSET = 100


class Moments(NamedTuple):
    """Weighted statistics of each column."""

    weight: float
    mean: Array
    variance: Array
    full: NDArray[np.bool_]  # every row that has weight stores a value there

    def merge(self, other: Moments) -> Moments:
        """The statistics of both sets of rows together (Chan, Golub and LeVeque)."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Moments(weight, self.mean + share * gap, variance, self.full & other.full)

    def about(self, centred: bool) -> tuple[Array, Array]:
        """A centre for each column, its mean or else zero, and the mean square around that."""
        if centred:
            return self.mean, self.variance
        return np.zeros_like(self.mean), self.variance + self.mean**2

    def frame(self, centre: Array, scale: Array | None = None, *, exact: bool = False) -> Frame:
        """The frame (x - centre) * scale. Unless `exact`, it may trade two digits for speed."""
        if not np.count_nonzero(centre):
            return Frame(scale=scale)
        offset = centre if scale is None else centre * scale
        is_far = exact or centre * centre > MAX_OFFSET**2 * self.variance
        if not np.count_nonzero(self.full & is_far):
            return Frame(None, scale, offset)
        offset = np.where(self.full, 0.0, offset)
        shift = np.where(self.full, centre, 0.0)
        return Frame(shift, scale, offset if np.count_nonzero(offset) else None)


def deviation(mean_square: Array) -> Array:
    """The root of a mean square, with 1 for a column that does not vary."""
    return np.where(mean_square > 0, np.sqrt(mean_square), 1.0)


def feature_moments(data: Data) -> Moments:
    return data.reduce(Moments.merge, block_moments)


def target_moments(data: Data) -> Moments:
    return data.reduce(Moments.merge, _target_moments)


def class_totals(data: Data, n_classes: int) -> Array:
    """The weight of each class. y holds their indices or, for two, the share of the second."""
    return data.sum(_class_totals, n_classes)


def block_moments(block: Block) -> Moments:
    n = block.n_features
    if not block.total_weight:
        return Moments(0.0, np.zeros(n), np.zeros(n), np.ones(n, bool))
    return Moments(
        block.total_weight, *_kernels.active.column_moments(block.table(), block.n_threads)
    )


def _target_moments(block: Block) -> Moments:
    assert block.targets is not None
    return block_moments(Block(block.targets.T, None, block.weights, block.n_threads))


def _class_totals(block: Block, n_classes: int) -> Array:
    assert block.targets is not None
    y, weights = block.targets[0], block.weights
    if n_classes > 2:
        return np.bincount(y.astype(np.intp), weights, n_classes).astype(np.float64)
    if weights is None:
        second = y.sum()
        return np.array([len(y) - second, second])
    # Each has a sum of its own, so that a class with no weight gets exactly zero.
    return np.array([((1 - y) * weights).sum(), (y * weights).sum()])
