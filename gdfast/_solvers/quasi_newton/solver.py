"""Quasi-Newton descent. An iteration steps to the minimum of a quadratic model, and one fused pass
then gives the cost and gradient there. The model is a guess of the Hessian, corrected by secants.
"""

from __future__ import annotations

import math

import numpy as np

from gdfast._data import RAW
from gdfast._data.moments import class_totals
from gdfast._driver import Solver
from gdfast._inputs import ranges
from gdfast._problem import Problem, recentre
from gdfast._solvers import separation
from gdfast._solvers.quasi_newton import outliers, saturation, valleys
from gdfast._solvers.quasi_newton.guesser import Guesser
from gdfast._solvers.quasi_newton.guesses import Guess, Whole
from gdfast._solvers.quasi_newton.points import ROUNDING, Axes, Point
from gdfast._solvers.quasi_newton.steps import LassoSteps, SmoothSteps, Steps
from gdfast._solvers.quasi_newton.stopping import Record
from gdfast._types import Array

LONG_RUN = 32  # iterations; most runs have ended by then
DISCREDITED = 1e-3
LEAST_GAIN = 1e5 * ROUNDING  # of the cost, for a leap


class QuasiNewton(Solver):
    """It converges once its estimate of (cost - minimum) / cost is below `tol` squared."""

    def __init__(
        self, problem: Problem, start: Array, count: int | None, tol: float | None
    ) -> None:
        self.problem, self.start, self.is_open_ended = problem, start, count is None
        self.is_tested = count is None or tol is not None
        self.here = _first_point(problem, start)
        self.initial_cost = problem.checked(self.here.value)
        self.record = Record(tol, self.here.value)

        totals = class_totals(problem.data, max(len(start), 2))
        self.may_separate = separation.may_separate(problem, totals)
        self.is_separated = self.is_stuck = self.has_insisted = False
        self.guesser = Guesser(problem, start.shape)
        self.valleys: valleys.Valleys | None = None
        self.next_remedy, self.last_doubted = LONG_RUN, math.inf
        self._restart(self.here)
        # A better point that the model did not lead to, for the next iteration.
        self.leap = _without_columns(self.here, totals / problem.data.total_weight)
        if self.leap is None:
            self._plan()

    def advance(self, limit: int) -> Array:
        if self.leap is not None:
            self._restart(self.leap)
        elif not self.is_stuck and not self._descend():
            self._recover()
            return np.empty(0)
        self.record.costs.append(self.here.value)
        if not self.is_stuck:
            self._plan()
        return np.array(self.record.costs[-1:])

    def point(self) -> Array:
        return self.here.uncentred() if len(self.record.costs) > 1 else self.start

    def cost(self) -> float:
        return self.here.value

    def _restart(self, here: Point) -> None:
        self.steps: Steps | None = None
        self.here, self.leap = here, None
        self.record.gaps.clear()

    def _descend(self) -> bool:
        assert self.steps is not None
        found = self.here.search(self.step, self.slope)
        if found is not None:
            move, there = found
            self.steps.learn(move, (there.gradient - self.here.gradient).ravel())
            self.here = there
        return found is not None

    def _recover(self) -> None:
        """No step gained anything: either the model is poor, or rounding is all that is left."""
        assert self.steps is not None
        is_near = (
            self.record.gaps[-1] <= max(self.record.accuracy, 1e4 * ROUNDING) * self.here.value
        )
        is_best_model = not self.steps.moves and (self.guesser.is_exact or self.has_insisted)
        if not (is_near or is_best_model):
            self.has_insisted, self.steps = True, None
            self._adopt(self.guesser.best(self.here))
        elif self.is_separated or self._passes_review():
            self.is_stuck = True
            if self.is_tested and not self.is_separated:
                self.status = "converged" if is_near else "max_iter"

    # Choosing the next step.

    def _plan(self) -> None:
        if self.may_separate and not self.is_separated and self._is_nearly_perfect():
            self.is_separated = separation.separates(self.problem, self.point())
        if self.is_separated and self.is_open_ended:
            self.status = "no_minimum"
            return
        if len(self.record.costs) >= self.next_remedy and self._leaps_from_long_run():
            return
        if self.steps is None:
            self._adopt(self.guesser.first(self.here))
        else:
            self._aim()
            left = 0 if self._has_converged() else self.record.iterations_left(self.is_rough)
            if guess := self.guesser.better(self.here, left):
                self._adopt(guess)
        if self.is_tested and self._has_converged() and self._passes_review():
            self.status = "converged"

    def _adopt(self, guess: Guess) -> None:
        self.is_rough = not isinstance(guess, Whole)
        del self.record.gaps[-1:]  # the old guess's estimate at this point
        if self.steps is not None and self.is_rough:
            self.steps.guess = guess  # the secants know what such a guess leaves out
        elif self.problem.penalty.l1:
            self.steps = LassoSteps(guess, self.start.shape, self.problem.penalty)
        else:
            self.steps = SmoothSteps(guess, self.start.shape, self.valleys)
        self._aim()

    def _aim(self) -> None:
        assert self.steps is not None
        self.step = self.steps.step(self.here.theta.ravel(), self.here.gradient.ravel())
        self.slope = self.here.slope(self.step)
        self.record.gaps.append(abs(self.slope) / 2)

    def _leaps_from_long_run(self) -> bool:
        """Look for what makes the run slow. Some remedies start with a leap."""
        if self.steps is None:
            return False
        problem, here = self.problem, self.here
        self.next_remedy += self.next_remedy // 2
        # As many as cost a small part of a pass, in time and in memory.
        self.steps.remember_more(problem.data.n_entries // (8 * here.theta.size))
        if problem.fit_intercept and outliers.may_matter(problem, self.record.accuracy):
            axes = here.axes.towards(outliers.unsettled(problem, here.theta, here.axes.frame))
            if axes is not here.axes:
                self.valleys = None
                self._restart(here.on(axes))
                return False
        return self._leaps_along_valleys(max(100 * self.record.gaps[-1], LEAST_GAIN * here.value))

    # Knowing when to stop.

    def _has_converged(self) -> bool:
        return not self.is_separated and self.record.has_converged(self.here, self.is_rough)

    def _passes_review(self) -> bool:
        """Look for a gain that the model cannot see. If there is one, make ready to go on."""
        record, asked = self.record, self.record.accuracy
        enough = max(asked, LEAST_GAIN) * self.here.value
        assert self.steps is not None
        # A guess that was this wrong along one secant has shrunk the model's every other step.
        if self.steps.factor < DISCREDITED and self.here.value < self.last_doubted - enough:
            self.last_doubted = self.here.value
            self._restart(self.here)
            self._adopt(self.guesser.first(self.here))
            return False
        if outliers.may_matter(self.problem, asked):
            self.leap, record.accuracy = outliers.review(self.here, asked, enough)
            if record.accuracy < asked:
                return self._has_converged() and self._passes_review()
        self.leap = self.leap or saturation.review(self.here, self.step, enough)
        return self.leap is None and not self._leaps_along_valleys(enough)

    def _leaps_along_valleys(self, enough: float) -> bool:
        assert self.steps is not None
        found = valleys.find(self.here, self.steps.guess)
        self.leap = found and valleys.follow(self.here, found, enough)
        if self.leap is not None:
            self.valleys = found
        return self.leap is not None

    def _is_nearly_perfect(self) -> bool:
        """Whether all the rows' losses together are below that of one row on the boundary."""
        loss = self.here.value - self.problem.penalty.value(self.here.theta)
        return loss * self.problem.data.n_rows < math.log(2)


def _first_point(problem: Problem, start: Array) -> Point:
    centre, mean_square = problem.spread()
    ranges.require_resolvable(problem.data, centre, mean_square, sum(problem.penalty))
    axes = Axes(problem, start.shape, centre)
    if start.any() and np.abs(start[:, :-1] * np.sqrt(mean_square)).max(initial=0) > 1e4:
        axes = axes.towards(outliers.unsettled(problem, start, RAW))  # it may have fitted some
    return axes.at(recentre(start, axes.centre))


def _without_columns(here: Point, shares: Array) -> Point | None:
    """The model that ignores X, if it is better. It saves steps on rare classes and wild starts."""
    if here.value < -1.1 * sum(share * math.log(share) for share in shares.tolist() if share > 0):
        return None
    theta = np.zeros_like(here.theta)
    theta[:, -1] = here.theta[:, -1]
    if here.axes.problem.fit_intercept:
        logs = np.log(np.maximum(shares, 1e-12))
        theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
    if np.array_equal(theta, here.theta):
        return None
    there = here.axes.at(theta)
    return there if there.value < here.value else None
