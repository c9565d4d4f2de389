"""The step to the minimum of a quadratic model: a first guess, corrected by recent secants."""

import numpy as np

from gdfast import _kernels
from gdfast._solvers.quasi_newton.guesses import Diagonal, Factorised, Guess, Whole
from gdfast._types import Array

MEMORY = 10  # secants
MAX_MEMORY = 300


class Steps:
    """A quadratic model of the cost, on flat vectors."""

    def __init__(self, guess: Guess) -> None:
        self.guess, self.memory = guess, MEMORY
        self.moves: list[Array] = []
        self.changes: list[Array] = []
        self.curvatures: list[float] = []

    def learn(self, move: Array, change: Array) -> None:
        """Take in a move and the change that it made in the gradient."""
        curvature = _kernels.active.inner(move, change)
        if curvature > 1e-300:
            self.moves = [*self.moves[1 - self.memory :], move]
            self.changes = [*self.changes[1 - self.memory :], change]
            self.curvatures = [*self.curvatures[1 - self.memory :], curvature]

    def step(self, point: Array, gradient: Array) -> Array:
        """The move to the model's minimum."""
        raise NotImplementedError

    def slope(self, point: Array, gradient: Array, step: Array) -> float:
        """The change in cost along a step, with its smooth part taken as linear."""
        return float(_kernels.active.inner(gradient, step))


class SmoothSteps(Steps):
    """Limited-memory BFGS."""

    def step(self, point: Array, gradient: Array) -> Array:
        kernels, solve, factor = _kernels.active, self.guess.solve, 1.0
        if self.moves:  # the guess is rescaled to fit the latest secant
            expected = kernels.inner(self.changes[-1], solve(self.changes[-1]))
            factor = self.curvatures[-1] / expected if expected > 0 else 1.0
        step: Array = kernels.apply_inverse_hessian(
            self.moves, self.changes, self.curvatures, lambda x: factor * solve(x), -gradient
        )
        return step


class LassoSteps(Steps):
    """The model plus sum(thresholds * |point|), whose minimum has exact zeros."""

    def __init__(self, guess: Guess, thresholds: Array) -> None:
        super().__init__(guess)
        self.thresholds = thresholds
        self.in_play = thresholds == 0

    def learn(self, move: Array, change: Array) -> None:
        super().learn(move, change)
        if isinstance(self.guess, Whole):
            _kernels.active.update_hessian(self.guess.matrix, move, change)

    def step(self, point: Array, gradient: Array) -> Array:
        if isinstance(self.guess, Whole):
            return self._dense_step(self.guess, point, gradient)
        assert isinstance(self.guess, Diagonal)
        return self._low_rank_step(self.guess, point, gradient)

    def slope(self, point: Array, gradient: Array, step: Array) -> float:
        growth: float = _kernels.active.l1_change(self.thresholds, point, step)
        return super().slope(point, gradient, step) + growth

    def _dense_step(self, guess: Whole, point: Array, gradient: Array) -> Array:
        def solve(matrix: Array, sides: Array) -> Array:
            return Factorised(matrix, guess.n_threads).solve(sides)

        target = point.copy()
        _kernels.active.dense_lasso(guess.matrix, self.thresholds, gradient.copy(), target, solve)
        return target - point

    def _low_rank_step(self, guess: Diagonal, point: Array, gradient: Array) -> Array:
        # Most weights sit at zero with no wish to leave. Only the others enter the model.
        self.in_play |= (point != 0) | (np.abs(gradient) > self.thresholds)
        kept = np.flatnonzero(self.in_play)
        diagonal, target = guess.diagonal.ravel()[kept], point[kept]
        if self.moves:
            change = self.changes[-1][kept] * (self.moves[-1][kept] != 0)
            expected = _kernels.active.inner(change, change * guess.inverse.ravel()[kept])
            diagonal *= expected / self.curvatures[-1]
        factors = _kernels.active.secant_factors(self.moves, self.changes, kept, diagonal).T.copy()
        _kernels.active.low_rank_lasso(
            diagonal, factors, self.thresholds[kept], gradient[kept], target
        )
        step = np.zeros(len(point))
        step[kept] = target - point[kept]
        return step
