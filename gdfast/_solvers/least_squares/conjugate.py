"""Preconditioned conjugate gradients: a pass for each step, and memory for a few vectors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Data, Frame, passes
from gdfast._data.base import MAX_CALL_WORK
from gdfast._driver import Solver
from gdfast._inputs import ranges
from gdfast._losses import SQUARED
from gdfast._problem import Problem, recentre
from gdfast._types import Array

LEAST_CURVATURE = 1e-8  # assumed of z-scored features where no penalty vouches for more
ROUNDING = 1e-14  # relative to y, the smallest gradient or error that a pass can measure
MAX_CANCELLATION = 1e5  # of a cost that is followed by recurrence
MAX_TRUSTED_STEPS = 50  # only well-conditioned data converges so soon, and it drifts little
MAX_IMBALANCE = 1e6  # of a variance to the median, as for the commonest word in a million texts
PROHIBITIVE = 1e12  # the penalty on weights that would cancel a unit weight on the largest column
SAMPLE_ROWS = 32
BULK_REACH = 3  # the eigenvalues of many like columns end at about this multiple of their mean


class ConjugateGradients(Solver):
    """Each output descends by itself, on centred features and a centred y.

    It stops with the cost within a share tol**2 of its minimum, or never if `tol` is None.
    Each column is scaled by its curvature, unless the run is `even`: see `_even_metric`.
    """

    cap = 100_000

    def __init__(
        self, problem: Problem, start: Array, tol: float | None, even: bool = False
    ) -> None:
        self.problem, self.start = problem, start
        self.stops, self.tol = tol is not None, tol or 0.0
        self.centre, mean_square = problem.spread()
        self.frame = problem.moments.frame(self.centre)
        self.gram_times = _gram_operator(problem.data, self.frame)
        self.gauge, self.least_curvature = _gauge(problem, self.centre, mean_square)
        self.metric = _even_metric(problem, self.gauge, mean_square) if even else self.gauge

        y = problem.target_moments
        self.theta = recentre(start, self.centre)
        self.gradient, self.direction = np.empty(start.shape), np.zeros(start.shape)
        self.level = y.mean if problem.fit_intercept else start[:, -1].copy()
        # On centred features the best intercept is the mean of y, whatever w is.
        with np.errstate(all="ignore"):  # an overflow is found in the initial cost
            miss = float(np.square(self.theta[:, -1] - self.level).sum()) / 2
            self.theta[:, -1] = 0
            self.measure()
            self.initial_cost = problem.checked(sum(self.measured_costs) + miss)
        size = y.variance + np.square(y.mean - self.level)
        ranges.require_visible_targets(problem.data, self.level, size)
        self.sizes = np.where(size > 0, size, self.measured_costs).tolist()
        self.least_costs = [0.0] * len(start)  # as far as anyone has found out
        self.costs_when_done = [math.inf] * len(start)
        self.distances: list[float] = []  # the greatest after each step
        self.restart()
        has_intercept = miss <= self.tol**2 * self.initial_cost + self.tol**4 * sum(self.sizes)
        if self.stops and has_intercept and max(self.distance) <= 1:
            self.status = "converged"

    def advance(self, limit: int) -> Array:
        if max(self.distance) > 1:
            self.step()
        self.distances.append(max(self.distance))
        if self.stops and self.distances[-1] <= 1:
            self.status = "converged"
        return np.array([self.cost()])

    def point(self) -> Array:
        if not self.distances:
            return self.start
        theta = recentre(self.theta, -self.centre)
        theta[:, -1] += self.level
        return theta

    def cost(self) -> float:
        return sum(self.costs()) if self.distances else self.initial_cost

    def costs(self) -> list[float]:
        return [output.cost for output in self.outputs]

    def ends_within(self, steps: float) -> bool:
        """Whether so many more steps would do, at the pace of the later half of the run."""
        half = len(self.distances) // 2
        before, now = min(self.distances[:half]), min(self.distances[half:])
        return now <= 1 or (steps + half) * math.log(now) <= steps * math.log(before)

    def step(self) -> None:
        images = self.gram_times(self.direction)
        for output, image, distance in zip(self.outputs, images, self.distance, strict=True):
            if distance > 1:
                output.move(image)
        # The cost and the gradient follow recurrences, which drift. A true pass mends them after
        # a steep fall, and only a true pass may end a long run.
        costs = zip(self.costs(), self.measured_costs, strict=True)
        if any(MAX_CANCELLATION * cost < measured for cost, measured in costs):
            self.measure()
            for output, cost in zip(self.outputs, self.measured_costs, strict=True):
                output.cost = cost
        for output in self.outputs:
            output.turn()
        self.judge()
        if len(self.distances) >= MAX_TRUSTED_STEPS and max(self.distance) <= 1:
            self.measure()
            self.restart()
            for k, cost in enumerate(self.measured_costs):
                if cost >= self.costs_when_done[k]:  # going on gained nothing: it is rounding
                    self.distance[k] = 0
            self.costs_when_done = self.measured_costs

    def restart(self) -> None:
        """Go straight downhill from the point just measured."""
        each = zip(self.measured_costs, self.theta, self.gradient, self.direction, strict=True)
        self.outputs = [self.conjugates(*state, self.metric) for state in each]
        self.judge()

    def conjugates(self, cost: float, w: Array, g: Array, direction: Array, metric: Array) -> Any:
        weight, l2 = self.problem.data.total_weight, self.problem.penalty.l2
        return _kernels.active.Conjugates(cost, w, g, direction, metric, self.gauge, weight, l2)

    def judge(self) -> None:
        self.distance = list(map(self.distance_of, self.outputs, self.sizes, self.least_costs))

    def distance_of(self, output: Any, size: float, least_cost: float) -> float:
        """At most 1 once the cost is within tol**2 of its minimum. It has no units."""
        allowed = self.tol**2 * output.cost
        tests = (
            (output.slope, 2 * self.least_curvature * allowed + ROUNDING**2 * size),
            (output.steepness, 2 * self.problem.penalty.l2 * allowed),
            (output.cost - least_cost, allowed / 2 + self.tol**4 * size),  # or a perfect fit
        )
        if output.slope <= 0 or output.cost <= 0:
            return 0
        return min(value / limit if limit > 0 else math.inf for value, limit in tests)

    def measure(self) -> None:
        """Take the costs and the gradient from a true pass."""
        self.measured_costs, self.gradient[:] = self.evaluate(self.theta)

    def evaluate(self, theta: Array) -> tuple[list[float], Array]:
        data, l2 = self.problem.data, self.problem.penalty.l2
        costs, gradient = data.sum(_losses_and_gradient, theta, self.level, self.frame)
        costs /= data.total_weight
        gradient /= data.total_weight
        if l2:
            costs += l2 / 2 * np.einsum("kj,kj->k", theta, theta)
            gradient += l2 * theta
        return costs.tolist(), gradient


def column_in_doubt(problem: Problem) -> int | None:
    """One whose fill values other columns or y may cancel. Only a direct solution could tell."""
    mean_square = problem.spread()[1]
    largest = float(mean_square.max(initial=0))
    if not largest > ranges.HUGE_SQUARE:
        return None
    others = float(np.delete(mean_square, mean_square.argmax()).sum())
    is_too_dear = problem.penalty.l2 * largest > PROHIBITIVE * others
    is_y_huge = problem.target_moments.variance.max() > ranges.HUGE_SQUARE
    if is_too_dear and not is_y_huge:
        return None
    return next(iter(ranges.filled_columns(problem.data, mean_square).tolist()), None)


def _gauge(problem: Problem, centre: Array, mean_square: Array) -> tuple[Array, float]:
    """One over each column's curvature, and the least curvature to expect after scaling by that."""
    stiffness = mean_square + problem.penalty.l2
    ranges.require_visible(problem.data, centre, stiffness)
    if (column := column_in_doubt(problem)) is not None:
        ranges.refuse_outlier(column)
    stiffest = float(stiffness.max())
    gauge = np.divide(1, stiffness, out=stiffness, where=stiffness > ranges.TINY_SQUARE)
    # Huge columns may differ from one another by no more than the smallest column, or the small
    # values beside a fill value. Looking for those takes a pass, so the columns must be truly huge.
    smallest = 1 / (float(gauge.max()) or 1)
    if stiffest > 1 / LEAST_CURVATURE:
        smallest = min(smallest, *problem.data.map(_small_square))
    return gauge, min(LEAST_CURVATURE, smallest / (stiffest or 1))


def _small_square(block: Block) -> float:
    """The square of a value that a tenth of the nonzero ones are below, in a few rows."""
    rows = block.X[:: 1 + block.n_rows // SAMPLE_ROWS]
    values = np.abs(rows.data if block.is_sparse else rows)
    return float(np.quantile(values[values > 0], 0.1)) ** 2 if values.any() else math.inf


def _even_metric(problem: Problem, gauge: Array, mean_square: Array) -> Array:
    """One scale for all but the outlying columns, which keeps the steps in the span of the rows.

    With no penalty, they then lead from zero to the shortest minimiser. With one, wide data is
    spared the many flat directions outside that span.
    """
    if not problem.penalty.l2:
        usual = np.median(gauge[gauge > 0]) if gauge.any() else 0
        return np.asarray(np.clip(usual, gauge / MAX_IMBALANCE, gauge * MAX_IMBALANCE))
    m = problem.data.n_rows
    if np.count_nonzero(mean_square) <= m:
        return gauge
    # As many columns as there are rows may stand out. The others set the level of the eigenvalues.
    ranked = np.partition(mean_square, -m)
    level = ranked[-m] + ranked[:-m].sum() / m
    metric: Array = np.minimum(gauge, 1 / (BULK_REACH * level))
    return metric


def _losses_and_gradient(
    block: Block, theta: Array, level: Array, frame: Frame
) -> tuple[Array, Array]:
    assert block.targets is not None
    totals, gradient = np.empty(len(theta)), np.empty(theta.shape)
    for k, y in enumerate(block.targets):
        single = Block(block.X, y[None] - level[k], block.weights, block.n_threads)
        totals[k], gradient[k] = passes.loss_and_gradient(single, SQUARED, theta[k, None], frame)
    return totals, gradient


def _gram_operator(data: Data, frame: Frame) -> Callable[[Array], Array]:
    """The function from a vector for each output to X'X times each."""
    if isinstance(data, Block) and data.is_sparse and data.n_entries <= MAX_CALL_WORK:
        kernel: Callable[..., Callable[[Array], Array]] = _kernels.active.SparseGram
        return kernel(data.table(frame), data.n_targets, data.n_threads)
    return partial(data.sum, _gram_times, frame)


def _gram_times(block: Block, frame: Frame, vectors: Array) -> Array:
    """It is the gradient of squared loss when y is zero."""
    zeros = Block(block.X, np.zeros((len(vectors), block.n_rows)), block.weights, block.n_threads)
    return passes.loss_and_gradient(zeros, SQUARED, vectors, frame)[1]
