"""The coordinates in which dual steps are taken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Frame, passes
from gdfast._data.moments import Moments, block_moments
from gdfast._problem import Problem
from gdfast._types import Array

MAX_GRAM_FEATURES = 512
MAX_INFLATION = 1e3  # of a mean square, by rows that are already fitted
NULL = 1e-14  # for each column; a smaller eigenvalue of their correlations is rounding


class Axes(NamedTuple):
    """Features are x - shift, then with a 1 appended times `basis`, if there is one."""

    shift: Array
    mean_square: Array  # of each feature
    ridge: Array  # the L2 penalty on each parameter, against the sum of the losses
    basis: Array | None = None

    @property
    def frame(self) -> Frame:
        return Frame(self.shift if self.shift.any() else None)

    def to_model(self, point: Array) -> Array:
        """Parameters for the features x - shift."""
        if self.basis is None:
            return point
        theta: Array = np.einsum("jk,k", self.basis, point[:-1])
        theta[-1] += point[-1]
        return theta

    def pull_back(self, gradient: Array) -> Array:
        """A gradient in the model's parameters, as one in these coordinates."""
        if self.basis is None:
            return gradient
        return np.append(np.einsum("jk,j", self.basis, gradient), gradient[-1])


def ridge_of(problem: Problem) -> Array:
    ridge = np.full(problem.data.n_features + 1, problem.penalty.l2 * problem.data.total_weight)
    ridge[-1] = 0
    return ridge


def column_axes(problem: Problem) -> Axes:
    """The columns themselves, centred where that matters and keeps sparse rows sparse."""
    centre, mean_square = problem.spread()
    shift = _large_means(problem.moments) * problem.fit_intercept
    return Axes(shift, mean_square + (centre - shift) ** 2, ridge_of(problem))


def _large_means(moments: Moments) -> Array:
    return np.where(moments.full & (moments.mean**2 > moments.variance), moments.mean, 0.0)


def without_outliers(problem: Problem, axes: Axes, theta: Array, cost: float) -> Axes | None:
    """Axes that suit the rows which log loss has yet to fit, if these do not.

    A far outlier sets its column's scale. It is soon fitted, and the column then seems to be done.
    """
    least_miss = min(cost / 2, 0.25)
    hard = problem.data.reduce(Moments.merge, _missed_moments, theta, axes.frame, least_miss)
    centre, mean_square = hard.about(problem.fit_intercept)
    shift = np.where(problem.moments.full, centre, 0.0)
    mean_square = mean_square + (centre - shift) ** 2
    is_inflated = (hard.variance > 0) & (MAX_INFLATION * mean_square < axes.mean_square)
    if not is_inflated.any():
        return None
    return axes._replace(
        shift=np.where(is_inflated, shift, axes.shift),
        mean_square=np.where(is_inflated, mean_square, axes.mean_square),
    )


def _missed_moments(block: Block, theta: Array, frame: Frame, least_miss: float) -> Moments:
    """The moments of the rows whose probability is off by more than `least_miss`."""
    assert block.targets is not None
    misses = passes.predictions(block, theta, passes.Link.SIGMOID, frame)[0] - block.targets
    weights = np.where(np.abs(misses).max(axis=0) > least_miss, 1.0, 0.0)
    if block.weights is not None:
        weights *= block.weights
    return block_moments(Block(block.X, None, weights, block.n_threads))


class Correlations:
    """How the columns vary together. If they nearly cancel along some direction, steps scaled
    column by column crawl along it, while the cost looks as if it had settled.
    """

    def __init__(self, problem: Problem, axes: Axes) -> None:
        self.problem, self.axes = problem, axes
        # Centred even with no intercept: sums of raw timestamps forget how two of them differ.
        shift = axes.shift if problem.fit_intercept else _large_means(problem.moments)
        gram = problem.data.sum(passes.gram, axes._replace(shift=shift).frame)
        gram /= problem.data.total_weight
        self.covariance = gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1])
        mean = gram[-1, :-1] + (shift - axes.shift)
        # An intercept absorbs the mean. Without one it remains, and adds to the curvature.
        self.mean = mean * problem.fit_intercept
        self.remaining = mean - self.mean

    def hidden_gain(self, gradient: Array, curvature: float, free: NDArray[np.intp]) -> float:
        """What a Newton step in the weights numbered `free` would take off the cost."""
        root, scale = self._root(curvature, free)
        half = np.linalg.solve(root.T, (gradient[:-1] - self.mean * gradient[-1])[free] * scale)
        return float(np.einsum("j,j", half, half)) / (2 * curvature)

    def whitened(self, curvature: float, models: Array) -> tuple[Axes, Array]:
        """Axes along which neither the features nor the penalty mix, and `models` on them."""
        n = len(self.mean)
        root, scale = self._root(curvature, np.arange(n))
        white = scale[:, None] * np.linalg.inv(root)
        lengths, turn = np.linalg.eigh(white.T @ white)
        basis = white @ turn
        ridge = self.axes.ridge * np.append(np.maximum(lengths, 0), 0)
        axes = Axes(self.axes.shift, np.ones(n), ridge, np.vstack((basis, -self.mean @ basis)))
        w = models[:, :-1]
        return axes, np.c_[(w / scale) @ root.T @ turn, models[:, -1] + w @ self.mean]

    def _root(self, curvature: float, columns: NDArray[np.intp]) -> tuple[Array, Array]:
        """R and a scale for each column, such that R'R is the scaled Hessian over `curvature`."""
        matrix, remaining = self.covariance[np.ix_(columns, columns)], self.remaining[columns]
        diagonal = matrix.diagonal() + self.problem.penalty.l2 / curvature
        size = np.maximum(diagonal, NULL**2 * remaining**2)
        scale = 1 / np.sqrt(np.where(size > 0, size, 1.0))
        matrix *= np.outer(scale, scale)
        np.fill_diagonal(matrix, 1 + NULL * len(columns))
        values, vectors = np.linalg.eigh(matrix)
        root = (vectors * np.sqrt(np.maximum(values, NULL))).T
        if remaining.any():
            root = np.linalg.qr(np.vstack((remaining * scale, root)), "r")
        return root, scale
