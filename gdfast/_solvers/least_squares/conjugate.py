"""Preconditioned conjugate gradients: a pass for each step, and memory for a few vectors."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels
from gdfast._data import Block, Frame, passes
from gdfast._data.base import add_up
from gdfast._driver import Solver
from gdfast._losses import SQUARED
from gdfast._problem import Problem, recentre
from gdfast._types import Array

DEFAULT_TOL = 1e-5  # its square bounds the cost's relative distance from the minimum
LEAST_CURVATURE = 1e-8  # assumed of z-scored features where no penalty vouches for more
ROUNDING = 1e-14  # relative to y, the smallest gradient or error that a pass can measure
MAX_CANCELLATION = 1e5  # of a cost that is followed by recurrence
MAX_TRUSTED_STEPS = 50  # only well-conditioned data converges so soon, and it drifts little
MAX_IMBALANCE = 1e6  # of a variance to the median, as for the commonest word in a million texts


class ConjugateGradients(Solver):
    """Each output descends by itself, on centred features and a centred y."""

    cap = 100_000

    def __init__(
        self, problem: Problem, start: Array, count: int | None, tol: float | None
    ) -> None:
        self.problem, self.start = problem, start
        self.stops = count is None or tol is not None
        self.tol = DEFAULT_TOL if tol is None else tol
        self.centre, mean_square = problem.spread()
        self.frame = problem.moments.frame(self.centre, exact=problem.data.is_sparse)
        stiffness = np.append(mean_square + problem.penalty.l2, 0)
        self.gauge = np.divide(1, stiffness, out=np.zeros_like(stiffness), where=stiffness > 0)
        self.metric = self.gauge

        y = problem.target_moments
        self.theta = recentre(start, self.centre)
        self.level = y.mean if problem.fit_intercept else start[:, -1].copy()
        # On centred features the best intercept is the mean of y, whatever w is.
        with np.errstate(all="ignore"):  # an overflow is found in the initial cost
            miss = float(np.square(self.theta[:, -1] - self.level).sum()) / 2
            self.theta[:, -1] = 0
            self.measure()
            self.value = self.initial_cost = problem.checked(float(self.costs.sum()) + miss)
        self.size = y.variance + np.square(y.mean - self.level)
        self.size = np.where(self.size > 0, self.size, self.costs)
        self.n_steps, self.costs_when_done = 0, np.full(len(start), np.inf)
        self.restart()
        has_intercept = miss <= self.tol**2 * self.value + self.tol**4 * self.size.sum()
        if self.stops and has_intercept and self.is_done.all():
            self.status = "converged"

    def seek_shortest(self) -> None:
        """With no penalty, scaling the columns changes which minimiser is reached. Give all but
        the outliers one scale, so that from zero it is the one of least norm.
        """
        if not self.problem.penalty.l2 and self.gauge.any():
            usual = np.median(self.gauge[self.gauge > 0])
            self.metric = np.clip(usual, self.gauge / MAX_IMBALANCE, self.gauge * MAX_IMBALANCE)
            self.restart()

    def advance(self, limit: int) -> Array:
        if not self.is_done.all():
            self.step()
        self.n_steps += 1
        self.value = float(self.costs.sum())
        if self.stops and self.is_done.all():
            self.status = "converged"
        return np.array([self.value])

    def point(self) -> Array:
        if not self.n_steps:
            return self.start
        theta = recentre(self.theta, -self.centre)
        theta[:, -1] += self.level
        return theta

    def cost(self) -> float:
        return self.value

    def step(self) -> None:
        image = self.curvature_times(self.direction)
        length = ratio(self.promise * ~self.is_done, inner(self.direction, image))
        self.theta += length[:, None] * self.direction
        image *= length[:, None]
        self.gradient += image
        self.costs -= length * self.promise / 2
        # Both recurrences drift, so only a true pass may end a long run.
        if (MAX_CANCELLATION * self.costs < self.measured_costs).any():
            self.measure()
        self.turn()
        if self.n_steps >= MAX_TRUSTED_STEPS and self.is_done.all():
            self.measure()
            self.restart()
            # If going on since the last such pass gained nothing, only rounding is left.
            self.is_done |= self.costs >= self.costs_when_done
            self.costs_when_done = self.measured_costs

    def restart(self) -> None:
        self.direction, self.promise = np.zeros_like(self.theta), np.zeros(len(self.theta))
        self.turn()

    def turn(self) -> None:
        """Point the direction downhill, conjugate to the last one."""
        scaled = self.gradient * self.metric
        promise = inner(scaled, self.gradient)
        self.direction *= ratio(promise, self.promise)[:, None]
        self.direction -= scaled
        self.promise = promise
        self.is_done = self.is_flat(self.gradient)

    def is_flat(self, gradient: Array) -> NDArray[np.bool_]:
        """For each output, whether its cost is within tol**2 of its minimum. It has no units."""
        allowed = 2 * self.tol**2 * self.costs * self.stops
        slope = np.einsum("kj,kj,j->k", gradient, gradient, self.gauge)
        flat: NDArray[np.bool_] = slope <= LEAST_CURVATURE * allowed + ROUNDING**2 * self.size
        if l2 := self.problem.penalty.l2:
            flat |= inner(gradient, gradient) <= l2 * allowed
        return flat | (self.costs <= self.stops * self.tol**4 * self.size)

    def measure(self) -> None:
        """Take the costs and the gradient from a true pass."""
        self.costs, self.gradient = self.evaluate(self.theta)
        self.measured_costs = self.costs.copy()

    def evaluate(self, theta: Array) -> tuple[Array, Array]:
        data, l2 = self.problem.data, self.problem.penalty.l2
        totals, gradient = data.sum(_losses_and_gradient, theta, self.level, self.frame)
        costs = totals / data.total_weight + l2 / 2 * inner(theta, theta)
        return costs, self.penalised(gradient, theta)

    def curvature_times(self, vectors: Array) -> Array:
        return self.penalised(self.problem.data.sum(_gram_times, vectors, self.frame), vectors)

    def penalised(self, sums: Array, theta: Array) -> Array:
        sums *= 1 / self.problem.data.total_weight
        if self.problem.penalty.l2:
            sums += self.problem.penalty.l2 * theta
        sums[:, -1] = 0
        return sums


def inner(left: Array, right: Array) -> Array:
    """The inner product of each pair of rows."""
    products: Array = np.einsum("kj,kj->k", left, right)
    return products


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, and 0 for an output that has nowhere to go."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _losses_and_gradient(
    block: Block, theta: Array, level: Array, frame: Frame
) -> tuple[Array, Array]:
    assert block.targets is not None
    totals, gradient = np.empty(len(theta)), np.empty(theta.shape)
    for k, y in enumerate(block.targets):
        single = Block(block.X, y[None] - level[k], block.weights, block.n_threads)
        totals[k], gradient[k] = passes.loss_and_gradient(single, SQUARED, theta[k, None], frame)
    return totals, gradient


def _gram_times(block: Block, vectors: Array, frame: Frame) -> Array:
    """X'X times each vector: the gradient of squared loss when y is zero."""
    if block.is_sparse:
        tables = (piece.table(frame) for piece in block.pieces(len(vectors)))
        times = _kernels.active.sparse_gram_times
        images: Array = add_up(times(table, vectors, block.n_threads) for table in tables)
        return images
    zeros = Block(block.X, np.zeros((len(vectors), block.n_rows)), block.weights, block.n_threads)
    return passes.loss_and_gradient(zeros, SQUARED, vectors, frame)[1]
