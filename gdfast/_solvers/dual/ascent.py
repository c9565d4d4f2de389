"""Dual steps as a batch solver, for sparse data whose L2 penalty is strong beside its rows.

Such a problem needs no tether and no scaling. Each pass takes a fixed share off the duality gap,
however many columns there are, and that gap proves when the run is done.
"""

from __future__ import annotations

import math

import numpy as np

from gdfast import _kernels
from gdfast._data import Block
from gdfast._driver import Solver
from gdfast._losses import LOG
from gdfast._order import sample_order
from gdfast._problem import Problem
from gdfast._solvers.dual import visits
from gdfast._types import Array

DEFAULT_ACCURACY = 1e-8
MIN_FEATURES = 1000  # with fewer, quasi-Newton steps can afford a Hessian
MAX_COUPLING = 2.0  # passes grow in proportion to it, and quasi-Newton steps as its root
INTERCEPT_SHARE = 0.03  # of the weights' effect on a row's prediction
CONTRACTION = 10  # of the gap in one pass, roughly


def if_quicker(
    problem: Problem, start: Array, count: int | None, tol: float | None
) -> DualAscent | None:
    """A `DualAscent` if it is the quickest way to the minimum, else None.

    Its passes are bounded by the longest row against the penalty, whatever the conditioning. So
    raw units and weak penalties, on which it would crawl, are turned away here.
    """
    data, (l2, l1) = problem.data, problem.penalty
    is_text_like = isinstance(data, Block) and data.is_sparse and data.n_features >= MIN_FEATURES
    is_plain = problem.loss == LOG and l2 > 0 and l1 == 0 and len(start) == 1
    # It can make no use of a warm start, and its iterations are not ones to count on.
    if not (is_text_like and is_plain and count is None) or start[0, :-1].any():
        return None
    # `tol` is the root of an accuracy that quasi-Newton steps can only estimate. A proof needs
    # less margin.
    solver = DualAscent(problem, start, DEFAULT_ACCURACY if tol is None else min(100 * tol**2, tol))
    return solver if solver.coupling <= MAX_COUPLING else None


class DualAscent(Solver):
    """It converges once (cost - minimum) / minimum is proven to be below `accuracy`."""

    cap = 500

    def __init__(self, problem: Problem, start: Array, accuracy: float) -> None:
        data = problem.data
        assert isinstance(data, Block)
        self.problem, self.block, self.accuracy = problem, data, max(accuracy, 1e-14)
        self.theta, self.epoch = start.copy(), 0
        self.initial_cost = self.known_cost = problem.checked(problem.cost(start))
        rate = 1 / (problem.penalty.l2 * data.total_weight)
        self.kernel = _kernels.active.Ascent(data.table(), self.theta[0], rate)
        reach = self.kernel.largest_reach
        self.coupling = reach * problem.loss.max_curvature
        # The intercept has no penalty, so it is tethered to where the last pass left it.
        least = math.sqrt(data.n_rows) / (problem.loss.max_curvature * data.total_weight)
        share = INTERCEPT_SHARE * reach / (1 if data.weights is None else data.weights.max())
        self.kernel.intercept_rate = max(share, least) * problem.fit_intercept
        self.intercept_move, self.gap = 0.0, math.inf

    def advance(self, limit: int) -> Array:
        # Judging a point costs a third of a pass, so it waits for two unless one may be enough.
        for _ in range(1 if self.gap <= CONTRACTION * self.accuracy * self.known_cost else 2):
            self._visit_rows()
        self.known_cost = self.problem.cost(self.theta)
        self.gap = self.known_cost - self._lower_bound()
        if self.gap <= self.accuracy * self.known_cost:
            self.status = "converged"
        return np.array((self.known_cost,))

    def point(self) -> Array:
        return self.theta.copy()

    def cost(self) -> float:
        return self.known_cost

    def _visit_rows(self) -> None:
        centre = float(self.theta[0, -1])
        self.theta[0, -1] += self.intercept_move
        order = sample_order("shuffle", self.kernel.n_runs, 0, self.epoch)
        for runs in visits.runs(self.block, order, self.block.n_rows / len(order)):
            self.kernel.visit(runs)
        self.epoch, self.intercept_move = self.epoch + 1, float(self.theta[0, -1]) - centre

    def _lower_bound(self) -> float:
        problem = self.problem
        conjugates, slopes = visits.conjugates(self.block, problem.loss, 0, self.kernel.slopes)
        # No penalty bounds the intercept's error, so allow for ten more moves like its last.
        intercept = slopes * float(self.theta[0, -1]) - 10 * abs(slopes * self.intercept_move)
        return (intercept - conjugates) / self.block.total_weight - problem.penalty.value(
            self.theta
        )
