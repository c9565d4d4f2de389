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
from gdfast._solvers.quasi_newton import outliers, valleys
from gdfast._solvers.quasi_newton.guesser import Guesser
from gdfast._solvers.quasi_newton.guesses import Guess, Valleys, Whole
from gdfast._solvers.quasi_newton.points import ROUNDING, Axes, Point
from gdfast._solvers.quasi_newton.steps import LassoSteps, SmoothSteps, Steps
from gdfast._types import Array

DEFAULT_TOL = 1e-6
FAST = 0.03  # a gap that shrinks by this factor in one step needs no better guess
WINDOW = 4  # iterations
LONG_RUN = 32  # most runs have ended by then


class QuasiNewton(Solver):
    """It converges once its estimate of (cost - minimum) / cost is below `tol` squared."""

    def __init__(
        self, problem: Problem, start: Array, count: int | None, tol: float | None
    ) -> None:
        self.problem, self.start, self.is_open_ended = problem, start, count is None
        self.accuracy = (DEFAULT_TOL if tol is None else tol) ** 2
        self.proven_accuracy = proven_accuracy(tol)
        self.is_tested = count is None or tol is not None
        is_warm = bool(start[:, :-1].any())
        self.here = _first_point(problem, start, is_warm)
        self.initial_cost = problem.checked(self.here.value)
        self.costs = [self.here.value]

        totals = class_totals(problem.data, max(len(start), 2))
        self.may_separate = separation.may_separate(problem, totals)
        shares = totals / problem.data.total_weight
        # The most that an outlier's margin can be after one step.
        self.first_margin = math.inf if is_warm else 1 + 1 / max(shares.min(), 1e-9)
        self.is_separated = self.is_stuck = self.has_insisted = False
        self.guesser = Guesser(problem, start.shape)
        self.valleys: Valleys | None = None
        self.next_remedy = LONG_RUN
        self._restart(self.here)
        # A better point that the model did not lead to, for the next iteration.
        self.leap = _without_columns(self.here, shares)
        if self.leap is None:
            self._plan()

    def advance(self, limit: int) -> Array:
        if self.leap is not None:
            self._restart(self.leap)
        elif not self.is_stuck and not self._descend():
            self._recover()
            return np.empty(0)
        self.costs.append(self.here.value)
        if not self.is_stuck:
            self._plan()
        return np.array(self.costs[-1:])

    def point(self) -> Array:
        return self.here.uncentred() if len(self.costs) > 1 else self.start

    def cost(self) -> float:
        return self.here.value

    def _restart(self, here: Point) -> None:
        self.steps: Steps | None = None
        self.here, self.leap = here, None
        self.gap = math.inf
        self.earlier_gaps: list[float] = []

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
        is_near = self.gap <= max(self.accuracy, 1e4 * ROUNDING) * self.here.value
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
        if len(self.costs) >= self.next_remedy and self._leaps_from_long_run():
            return
        if self.steps is None:
            self._adopt(self.guesser.first(self.here))
        else:
            self.earlier_gaps.append(self.gap)
            self._aim()
            if not self._has_converged() and (
                guess := self.guesser.better(self.here, self._iterations_left())
            ):
                self._adopt(guess)
        if self.is_tested and self._has_converged() and self._passes_review():
            self.status = "converged"

    def _iterations_left(self) -> float:
        """At the recent rate. A rough guess makes the gap jump about, so it gets a longer look."""
        assert self.steps is not None
        is_whole = isinstance(self.steps.guess, Whole)
        gaps = self.earlier_gaps[-1 if is_whole else -WINDOW :]
        enough = max(self.accuracy, ROUNDING) * self.here.value
        if not min(self.gap, gaps[0], enough) > 0:
            return 0
        rate = (self.gap / gaps[0]) ** (1 / len(gaps))
        if not FAST < rate < 1:
            return 0 if rate < 1 else math.inf
        return math.log(enough / (100 if is_whole and rate > 0.1 else 1) / self.gap) / math.log(
            rate
        )

    def _adopt(self, guess: Guess) -> None:
        if self.steps is not None and not isinstance(guess, Whole):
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
        self.gap = abs(self.slope) / 2

    def _leaps_from_long_run(self) -> bool:
        """Look for what makes the run slow. Some remedies start with a leap."""
        if self.steps is None:
            return False
        problem, here = self.problem, self.here
        self.next_remedy += self.next_remedy // 2
        # As many as cost a small part of a pass, in time and in memory.
        self.steps.remember_more(problem.data.n_entries // (8 * here.theta.size))
        if problem.fit_intercept and outliers.may_matter(problem, self.accuracy):
            axes = here.axes.towards(outliers.unsettled(problem, here.theta, here.axes.frame))
            if axes is not here.axes:
                self.valleys = None
                self._restart(here.on(axes))
                return False
        return self._leaps_along_valleys(max(100 * self.gap, 1e5 * ROUNDING * here.value))

    # Knowing when to stop.

    def _has_converged(self) -> bool:
        assert self.steps is not None
        enough = max(self.accuracy, ROUNDING) * self.here.value
        is_whole = isinstance(self.steps.guess, Whole)
        if not (is_whole or self.is_separated) and self._is_proven():
            return True
        if self.is_separated or not self.gap <= 10 * enough:
            return False
        # The gap is an estimate, and a poor one while progress is slow: an outlier's curvature,
        # or a direction that the guess misses, can hide a large gain.
        if self.gap <= max(1e-4 * self.accuracy, ROUNDING) * self.here.value:
            return True
        if is_whole:
            return bool(self.earlier_gaps) and self.gap <= min(enough, 0.1 * self.earlier_gaps[-1])
        # So the gains to come are also extrapolated from two recent stretches, and trusted less
        # as the run gets longer.
        window = max(2, len(self.costs) // 8)
        if len(self.costs) <= 2 * window:
            return False
        first, second, last = self.costs[-1 - 2 * window :: window]
        earlier, later = first - second, second - last
        allowed = enough * min(10, max(0.5, (32 / len(self.costs)) ** 2))
        return self.gap <= allowed and later**2 <= allowed * (earlier - later)

    def _is_proven(self) -> bool:
        """An L2 penalty is a floor under the curvature of the weights, which bounds the gap."""
        (l2, l1), enough = self.problem.penalty, self.proven_accuracy * self.here.value
        if l1 or not self.gap <= enough / 2:
            return False
        slopes = self.here.gradient[:, :-1]
        return bool(np.einsum("kj,kj", slopes, slopes) <= 2 * l2 * (enough - self.gap))

    def _passes_review(self) -> bool:
        """Look for a gain that the model cannot see. If there is one, make ready to go on."""
        assert self.steps is not None
        problem, here = self.problem, self.here
        enough = max(self.accuracy, 1e5 * ROUNDING) * here.value
        least_loss = math.exp(-self.first_margin - len(self.costs))  # an iteration adds about 1
        may_hide = least_loss < max(self.accuracy, ROUNDING) * problem.data.n_rows
        if may_hide and outliers.may_matter(problem, self.accuracy):
            asked = self.accuracy
            self.leap, self.accuracy = outliers.review(here, asked, enough)
            if self.accuracy < asked:
                return self._has_converged() and self._passes_review()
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


def proven_accuracy(tol: float | None) -> float:
    """An estimate of the gap must be below `tol` squared. A proof needs less margin."""
    return 3e-9 if tol is None else min(30 * tol**2, tol)


def _first_point(problem: Problem, start: Array, is_warm: bool) -> Point:
    centre, mean_square = problem.spread()
    if sum(problem.penalty) < 1e-140:
        ranges.require_visible(problem.data, centre, mean_square)
    ranges.require_no_fill_values(problem.data, mean_square)
    axes = Axes(problem, start.shape, centre)
    if is_warm and np.abs(start[:, :-1] * np.sqrt(mean_square)).max() > 1e4:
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
