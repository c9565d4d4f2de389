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
    shift = np.where(problem.moments.full & (centre**2 > mean_square), centre, 0.0)
    return Axes(shift, mean_square + (centre - shift) ** 2, ridge_of(problem))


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
        gram = problem.data.sum(passes.gram, axes.frame) / problem.data.total_weight
        self.mean = gram[-1, :-1] * problem.fit_intercept
        self.covariance = gram[:-1, :-1] - np.outer(self.mean, self.mean)

    def hidden_gain(self, gradient: Array, curvature: float, free: NDArray[np.intp]) -> float:
        """What a Newton step in the weights numbered `free` would take off the cost."""
        matrix, scale = self._balanced(curvature, free)
        slope = (gradient[:-1] - self.mean * gradient[-1])[free] * scale
        return float(np.einsum("j,j", slope, np.linalg.solve(matrix, slope))) / (2 * curvature)

    def whitened(self, curvature: float, models: Array) -> tuple[Axes, Array]:
        """Axes along which neither the features nor the penalty mix, and `models` on them."""
        n = len(self.mean)
        matrix, scale = self._balanced(curvature, np.arange(n))
        values, vectors = np.linalg.eigh(matrix)
        roots = np.sqrt(np.maximum(values, NULL))
        white = scale[:, None] * vectors / roots
        lengths, turn = np.linalg.eigh(white.T @ white)
        basis = white @ turn
        ridge = self.axes.ridge * np.append(np.maximum(lengths, 0), 0)
        axes = Axes(self.axes.shift, np.ones(n), ridge, np.vstack((basis, -self.mean @ basis)))
        w = models[:, :-1]
        return axes, np.c_[(w / scale) @ vectors * roots @ turn, models[:, -1] + w @ self.mean]

    def _balanced(self, curvature: float, columns: NDArray[np.intp]) -> tuple[Array, Array]:
        """The Hessian over `curvature` with a unit diagonal, and the scale that gives it one."""
        matrix = self.covariance[np.ix_(columns, columns)]
        diagonal = matrix.diagonal() + self.problem.penalty.l2 / curvature
        scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        matrix *= np.outer(scale, scale)
        np.fill_diagonal(matrix, 1 + NULL * len(columns))
        return matrix, scale
