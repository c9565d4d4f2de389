"""The iteration: a step from the model, a line search, and the test of convergence."""

import math

import numpy as np

from gdfast._data import Block, passes
from gdfast._driver import Solver
from gdfast._problem import Problem, recentre
from gdfast._solvers.quasi_newton.guesses import Guess, Guesser, Whole
from gdfast._solvers.quasi_newton.steps import MAX_MEMORY, MEMORY, LassoSteps, SmoothSteps, Steps
from gdfast._solvers.separation import separates
from gdfast._types import Array

DEFAULT_TOL = 1e-6
ROUNDING = 1e-15  # in a cost, relative to it
FAST = 0.03  # a gap that shrinks by this factor in one step needs no better guess
LONG_RUN = 32  # iterations; most runs have ended by then
MAX_TRIALS = 40  # of a line search


class QuasiNewton(Solver):
    """It converges once its estimate of (cost - minimum) / cost is below `tol` squared."""

    def __init__(
        self, problem: Problem, start: Array, count: int | None, tol: float | None
    ) -> None:
        self.problem, self.is_open_ended = problem, count is None
        self.accuracy = (DEFAULT_TOL if tol is None else tol) ** 2
        self.is_tested = count is None or tol is not None
        self.guesser = Guesser(problem, start.shape)
        self.centre = self.guesser.centre
        frame = problem.moments.frame(self.centre)
        self.sums = passes.objective(problem.data, problem.loss, start.shape, frame)
        self.start, self.theta = start, recentre(start, self.centre)
        self.value, self.gradient = self._evaluate(self.theta)
        self.initial_cost = problem.checked(self.value)
        self.costs = [self.value]

        self.shares = problem.data.sum(_class_weights, len(start)) / problem.data.total_weight
        has_one_class = problem.fit_intercept and np.count_nonzero(self.shares) == 1
        self.may_separate = has_one_class or not any(problem.penalty)
        self.is_separated = self.is_stuck = self.has_insisted = False
        self.steps: Steps | None = None
        self.gap = self.last_gap = self.value_at_guess = math.inf
        self.spent = self.next_guess_at = 0.0  # work on passes
        self.next_remedy = LONG_RUN
        if not self._blind_model_is_better():
            self._plan()

    def advance(self, limit: int) -> Array:
        if self.steps is None:
            self._move_to(*self.blind)
        elif not self.is_stuck and not self._search():
            self._recover()
            return np.empty(0)
        self.costs.append(self.value)
        if not self.is_stuck:
            self._plan()
        return np.array(self.costs[-1:])

    def point(self) -> Array:
        return recentre(self.theta, -self.centre) if len(self.costs) > 1 else self.start

    def cost(self) -> float:
        return self.value

    def _evaluate(self, theta: Array) -> tuple[float, Array]:
        value, gradient = self.problem.from_sums(theta, *self.sums(theta))
        if not self.problem.fit_intercept:
            gradient[:, -1] = 0
        return value, gradient

    def _blind_model_is_better(self) -> bool:
        """Try the model that ignores X. It saves steps on rare classes and from wild starts."""
        shares, theta = self.shares, np.zeros_like(self.theta)
        if self.value < -1.1 * sum(share * math.log(share) for share in shares if share > 0):
            return False
        theta[:, -1] = self.theta[:, -1]
        if self.problem.fit_intercept:
            logs = np.log(np.maximum(shares, 1e-12))
            theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        if np.array_equal(theta, self.theta):
            return False
        self.blind = theta, *self._evaluate(theta)
        return self.blind[1] < self.value

    def _plan(self) -> None:
        """Choose the next step, and see whether one is needed."""
        if self.may_separate and not self.is_separated and self._is_nearly_perfect():
            self.is_separated = separates(self.problem, self.point())
        if self.is_separated and self.is_open_ended:
            self.status = "no_minimum"
            return
        if len(self.costs) >= self.next_remedy:
            self._remedy_long_run()
        self.last_gap = self.gap
        if self.steps is not None:
            self._aim()
        is_slow = self.gap > FAST * self.last_gap and self.spent >= self.next_guess_at
        if self.steps is None or (is_slow and not self._has_converged()):
            has_moved = self.value < 0.98 * self.value_at_guess
            self._adopt(self.guesser.guess(self.theta, self.spent, has_moved))
        if self.is_tested and self._has_converged():
            self.status = "converged"

    def _remedy_long_run(self) -> None:
        self.next_remedy += self.next_remedy // 2
        if isinstance(self.steps, SmoothSteps):
            # Only secants can learn the correlations that the guess misses. Keep as many as
            # cost a small part of a pass, in time and in memory.
            affordable = self.problem.data.n_entries // (8 * self.theta.size)
            self.steps.memory = min(max(MEMORY, affordable), MAX_MEMORY)
        if self.problem.fit_intercept and self.guesser.follow_curvature(self.theta):
            self.theta = recentre(self.theta, self.guesser.centre - self.centre)
            self.centre, problem = self.guesser.centre, self.problem
            frame, shape = self.guesser.frame, self.theta.shape
            self.sums = passes.objective(problem.data, problem.loss, shape, frame)
            self.value, self.gradient = self._evaluate(self.theta)
            self.steps, self.gap, self.value_at_guess = None, math.inf, math.inf

    def _adopt(self, guess: Guess, keep_secants: bool = True) -> None:
        if self.steps is not None and keep_secants and not isinstance(guess, Whole):
            self.steps.guess = guess  # the secants know what such a guess leaves out
        elif self.problem.penalty.l1:
            thresholds = np.full_like(self.theta, self.problem.penalty.l1)
            thresholds[:, -1] = 0
            self.steps = LassoSteps(guess, thresholds.ravel())
        else:
            self.steps = SmoothSteps(guess)
        self.value_at_guess, wait = self.value, self.guesser.work / 2
        if not isinstance(guess, Whole):
            wait = max(wait, self.spent / 2)
        self.next_guess_at = self.spent + wait
        self._aim()

    def _aim(self) -> None:
        assert self.steps is not None
        point, gradient = self.theta.ravel(), self.gradient.ravel()
        step = self.steps.step(point, gradient)
        self.step, self.slope = (
            step.reshape(self.theta.shape),
            self.steps.slope(point, gradient, step),
        )
        self.gap = abs(self.slope) / 2

    def _has_converged(self) -> bool:
        assert self.steps is not None
        enough = max(self.accuracy, ROUNDING) * self.value
        if self.is_separated or not self.gap <= 10 * enough:
            return False
        # The gap is an estimate, and a poor one while progress is slow: an outlier's curvature,
        # or a direction that the guess misses, can hide a large gain.
        if self.gap <= max(1e-4 * self.accuracy, ROUNDING) * self.value:
            return True
        if isinstance(self.steps.guess, Whole):
            return self.gap <= min(enough, 0.1 * self.last_gap) and self.last_gap < math.inf
        # So the gains to come are also extrapolated from two recent stretches, and trusted less
        # as the run gets longer.
        window = max(2, len(self.costs) // 8)
        if len(self.costs) <= 2 * window:
            return False
        first, second, last = self.costs[-1 - 2 * window :: window]
        earlier, later = first - second, second - last
        allowed = enough * min(10, max(1, 200 / len(self.costs)))
        return self.gap <= allowed and later**2 <= allowed * (earlier - later)

    def _search(self) -> bool:
        """Back off from the whole step until the cost falls."""
        assert self.steps is not None
        share = 1.0
        for _ in range(MAX_TRIALS if self.slope < 0 else 0):
            step = self.step if share == 1 else share * self.step
            theta = self.theta + step
            value, gradient = self._evaluate(theta)
            self.spent += self.guesser.pass_work
            promised = share * self.slope
            if value < self.value and value - self.value <= 1e-4 * promised:
                self.steps.learn(step.ravel(), (gradient - self.gradient).ravel())
                self._move_to(theta, value, gradient)
                return True
            if -promised <= 10 * ROUNDING * self.value:
                break
            if -promised > 1e3 * self.value or not value < math.inf:
                share *= 1e-3
            else:
                last_slope = self.steps.slope(self.theta.ravel(), gradient.ravel(), step.ravel())
                share *= _cubic_minimum(value - self.value, promised, last_slope)
        return False

    def _move_to(self, theta: Array, value: float, gradient: Array) -> None:
        self.theta, self.value, self.gradient = theta, value, gradient

    def _recover(self) -> None:
        """No step gained anything: either the model is poor, or rounding is all that is left."""
        assert self.steps is not None
        is_near = self.gap <= max(self.accuracy, 1e4 * ROUNDING) * self.value
        is_best_model = not self.steps.moves and (self.guesser.is_exact or self.has_insisted)
        if is_near or is_best_model:
            self.is_stuck = True
            if self.is_tested and not self.is_separated:
                self.status = "converged" if is_near else "max_iter"
            return
        self.has_insisted = True
        self._adopt(self.guesser.best_guess(self.theta), keep_secants=False)

    def _is_nearly_perfect(self) -> bool:
        """Whether all the rows' losses together are below that of one row on the boundary."""
        loss = self.value - self.problem.penalty.value(self.theta)
        return loss * self.problem.data.n_rows < math.log(2)


def _cubic_minimum(rise: float, first_slope: float, last_slope: float) -> float:
    """Where to try next along a step that failed, given the slopes at its two ends."""
    bend = first_slope + last_slope - 3 * rise
    root = math.sqrt(max(bend * bend - first_slope * last_slope, 0))
    span = last_slope - first_slope + 2 * root
    return min(max(1 - (last_slope + root - bend) / span, 0.02), 0.8) if span > 0 else 0.5


def _class_weights(block: Block, n_outputs: int) -> Array:
    assert block.targets is not None
    y = block.targets[0]
    if n_outputs > 1:
        return np.bincount(y.astype(np.intp), block.weights, n_outputs).astype(np.float64)
    positive = y.sum() if block.weights is None else (y * block.weights).sum()
    return np.array([block.total_weight - positive, positive])
