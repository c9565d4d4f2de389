"""The step to the minimum of a quadratic model: a first guess, corrected by recent secants."""

import numpy as np

from gdfast import _kernels
from gdfast._problem import Penalty
from gdfast._solvers.quasi_newton.guesses import Diagonal, Guess, Whole
from gdfast._solvers.quasi_newton.valleys import Valleys
from gdfast._types import Array

MEMORY = 10  # secants
MAX_MEMORY = 300


class Steps:
    """A quadratic model of the cost, on flat vectors."""

    def __init__(self, guess: Guess) -> None:
        self.guess, self.memory = guess, MEMORY
        self.factor = 1.0  # on the guess's inverse, to fit the latest secant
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

    def remember_more(self, affordable: int) -> None:
        """Only secants can learn the correlations that the guess misses."""


class SmoothSteps(Steps):
    """Limited-memory BFGS."""

    def __init__(self, guess: Guess, shape: tuple[int, ...], valleys: Valleys | None) -> None:
        super().__init__(guess)
        self.shape, self.valleys = shape, valleys

    def remember_more(self, affordable: int) -> None:
        self.memory = min(max(MEMORY, affordable), MAX_MEMORY)

    def step(self, point: Array, gradient: Array) -> Array:
        kernels, solve = _kernels.active, self._solve
        if self.moves:
            expected = kernels.inner(self.changes[-1], solve(self.changes[-1]))
            self.factor = self.curvatures[-1] / expected if expected > 0 else 1.0
        step: Array = kernels.apply_inverse_hessian(
            self.moves, self.changes, self.curvatures, lambda x: self.factor * solve(x), -gradient
        )
        return step

    def _solve(self, vector: Array) -> Array:
        solution = self.guess.solve(vector)
        if self.valleys is not None:
            solution += self.valleys.solve(vector.reshape(self.shape))
        return solution


class LassoSteps(Steps):
    """The model plus sum(thresholds * |point|), whose minimum has exact zeros."""

    def __init__(self, guess: Guess, shape: tuple[int, ...], penalty: Penalty) -> None:
        super().__init__(guess)
        thresholds = np.full(shape, penalty.l1)
        thresholds[:, -1] = 0
        self.thresholds = thresholds.ravel()
        self.n_tied = 1 if penalty.l2 else shape[0]
        self.in_play = self.thresholds == 0

    def learn(self, move: Array, change: Array) -> None:
        super().learn(move, change)
        if isinstance(self.guess, Whole):
            _kernels.active.update_hessian(self.guess.matrix, move, change)

    def step(self, point: Array, gradient: Array) -> Array:
        if isinstance(self.guess, Whole):
            return self._dense_step(self.guess, point, gradient)
        assert isinstance(self.guess, Diagonal)
        return self._low_rank_step(self.guess, point, gradient)

    def _dense_step(self, guess: Whole, point: Array, gradient: Array) -> Array:
        target = point.copy()
        _kernels.active.dense_lasso(
            guess.matrix, self.thresholds, gradient.copy(), target, self.n_tied, guess.n_threads
        )
        return target - point

    def _low_rank_step(self, guess: Diagonal, point: Array, gradient: Array) -> Array:
        # Most weights sit at zero with no wish to leave. Only the others enter the model.
        self.in_play |= (point != 0) | (np.abs(gradient) > self.thresholds)
        kept = np.flatnonzero(self.in_play)
        columns = kept if len(point) == len(guess.diagonal) else kept % len(guess.diagonal)
        diagonal, target = guess.diagonal[columns], point[kept]
        if self.moves:
            change = self.changes[-1][kept] * (self.moves[-1][kept] != 0)
            expected = _kernels.active.inner(change, change * guess.inverse[columns])
            self.factor = self.curvatures[-1] / expected if expected > 0 else 1.0
            diagonal /= self.factor
        factors = _kernels.active.secant_factors(self.moves, self.changes, kept, diagonal).T.copy()
        _kernels.active.low_rank_lasso(
            diagonal, factors, self.thresholds[kept], gradient[kept], target
        )
        step = np.zeros(len(point))
        step[kept] = target - point[kept]
        return step
