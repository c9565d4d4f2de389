"""A primal-dual interior-point method (Mehrotra's) for losses with corners, and for L1.

It takes some ten Newton steps, whatever the units and however the columns are correlated, and ends
with a lower bound that proves its answer. The rows' part of a step is in src/dual/ramps.pxi.
"""

from __future__ import annotations

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, Frame, passes, rows
from gdfast._inputs import ranges
from gdfast._problem import Problem
from gdfast._solvers.convergence import LAST_DIGIT, ROUNDING
from gdfast._solvers.dual.axes import ridge_of
from gdfast._solvers.dual.finish.factor import Factor
from gdfast._types import Array

MAX_STARTS = 6
MAX_STEPS = 100  # from one start
STEP_SHARE = 0.99  # of the way to the nearest bound
SHORT_STEP = 0.1
MAX_SHORT_STEPS = 4  # in a row
BLUR = 0.3  # of a margin
ZEROS_ACCURACY = 1e-3  # relative to `tol`; only that near the minimum do L1's zeros show
BALANCED = 1e-30  # an imbalance that has shrunk so much is nothing, even beside an outlier's


class InteriorPoint:
    """For one output and rows in memory. Costs are sums over the rows, not means.

    `entries` are what the ramps read: each row's prediction, and then theta.
    """

    def __init__(self, problem: Problem, frame: Frame, start: Array) -> None:
        block = problem.data
        assert isinstance(block, Block)
        self.problem, self.block, self.frame, self.ridge = problem, block, frame, ridge_of(problem)
        self.rows, self.parameters = slice(block.n_rows), slice(block.n_rows, None)
        l1 = problem.penalty.l1 * block.total_weight
        self.ramps = _kernels.active.Ramps(block.table(), problem.loss, l1)
        self.entries = self._entries(start)
        self.best, self.best_cost = start, self._cost(self.entries)
        self.bound, self.row_forces = 0.0, np.zeros(block.n_rows)  # the forces prove the bound

    def minimise(self, tol: float, doubt: float) -> bool:
        """Bring `best` to within a share `tol` of the least cost, and say if that is proven.

        `doubt` is about how far off the start may be, as a share of its cost.
        """
        negligible = ROUNDING**2 * self._cost(np.zeros_like(self.entries))
        for _ in range(MAX_STARTS):
            self._follow_path(tol, doubt, negligible)
            # The predictions were moved along with theta, and have gathered the moves' rounding.
            self.best_cost = self._cost(self._entries(self.best))
            if self.best_cost <= max(self.bound * (1 + tol), negligible):
                return True
            theta = self.entries[self.parameters] if self.cost < np.inf else self.best
            self.entries, doubt = self._entries(theta), 1
        return False

    def _follow_path(self, tol: float, doubt: float, negligible: float) -> None:
        """Take steps until `best` is proven, or until they jam because the level fell too soon."""
        ramps, has_l1, n_short_steps = self.ramps, self.problem.penalty.l1 > 0, 0
        self.cost, self.imbalance = self._cost(self.entries), 1.0
        self.level = doubt * self.cost / ramps.count
        ramps.centre(self.entries, self.level, BLUR * doubt * self.problem.loss.margin)
        for _ in range(MAX_STEPS):
            if not negligible < self.cost < np.inf or n_short_steps == MAX_SHORT_STEPS:
                return
            self._factorise()
            trial, trial_share, trial_level = self._try_step(0, 0)
            enough = tol * (ZEROS_ACCURACY if has_l1 else 1) * self.best_cost / ramps.count
            if self.level <= 2 * enough:
                self._raise_bound()
            is_proven = self.best_cost <= self.bound * (1 + tol)
            if is_proven and (not has_l1 or self._finds_zeros(trial, tol)):
                return
            # The level falls as fast as the trial allows, but not far below what a proof needs.
            level = self.level * (trial_level / self.level) ** 3
            level = level if is_proven else max(level, enough / 10)
            move, share = self._try_step(level, trial_share)[:2]
            self._advance(move, STEP_SHARE * share)
            n_short_steps = n_short_steps + 1 if share < SHORT_STEP else 0

    def _factorise(self) -> None:
        self.curvatures = self.ramps.curvatures()
        weighted = Block(self.block.X, None, self.curvatures[self.rows], self.block.n_threads)
        diagonal = self.ridge + self.curvatures[self.parameters]
        self.factor = Factor(weighted, self.frame, diagonal, self.problem.fit_intercept)

    def _try_step(self, level: float, foresight: float) -> tuple[Array, float, float]:
        """The entries' move, how much of it can be taken, and the level that this reaches."""
        move = self._answer(self.ramps.aim(level, foresight))
        share, level_reached = self.ramps.follow(move)
        return move, share, level_reached

    def _advance(self, move: Array, share: float) -> None:
        self.level = self.ramps.advance(share)
        self.entries += share * move
        self.cost = self._cost(self.entries)
        self.imbalance *= 1 - share  # of the forces, as a share of what it was at first
        if self.cost < self.best_cost:
            self.best, self.best_cost = self.entries[self.parameters].copy(), self.cost

    def _raise_bound(self) -> None:
        """Slopes within their bounds, whose forces balance the ridge's, give a lower bound."""
        forces = self.ramps.forces()
        move = self._answer(forces)
        moved, at_zero, is_inside = self.ramps.dual_values(move)
        ridge_cost = self._ridge_cost(self.entries + move)
        # In balance the two are equal, so their difference is what rounding may have added.
        bound = moved + ridge_cost - abs(moved + 2 * ridge_cost - at_zero)
        if bound > self.bound and (is_inside or self._is_balanced()):
            self.bound, self.row_forces = bound, (forces + self.curvatures * move)[self.rows]

    def _is_balanced(self) -> bool:
        """The last resort, since rows that can be separated for free only balance on a bound."""
        if not self.imbalance < BALANCED:
            return False
        # A fill value would look the same, and hide its whole column.
        ranges.require_no_fill_values(self.block, self.problem.spread()[1])
        return True

    def _finds_zeros(self, trial: Array, tol: float) -> bool:
        """Put the weights that are on their way to zero there, if the proof survives that."""
        theta = self.entries[self.parameters]
        is_vanishing = np.abs(theta + trial[self.parameters]) < np.abs(theta) / 2
        is_vanishing[-1] = False
        theta = np.where(is_vanishing, 0.0, theta)
        if self._cost(self._entries(theta)) <= self.bound * (1 + tol):
            self.best = theta
            return True
        return bool(self.ramps.count * self.level < LAST_DIGIT * self.cost)  # no more can be learnt

    def _answer(self, forces: Array) -> Array:
        """The entries' Newton move, under these forces and the ridge's."""
        gradient = forces[self.parameters] + self.ridge * self.entries[self.parameters]
        gradient[:-1] += rows.combine(self.block, forces[None, self.rows], self.frame)[0]
        gradient[-1] = forces[self.rows].sum() if self.problem.fit_intercept else 0
        return self._entries(-self.factor.solve(gradient))

    def _entries(self, theta: Array) -> Array:
        predictions = passes.predictions(self.block, theta[None], frame=self.frame)[0]
        return np.concatenate((predictions[0], theta))

    def _cost(self, entries: Array) -> float:
        return float(self.ramps.value(entries)) + self._ridge_cost(entries)

    def _ridge_cost(self, entries: Array) -> float:
        theta = entries[self.parameters]
        return float(_kernels.active.inner(self.ridge * theta, theta)) / 2
