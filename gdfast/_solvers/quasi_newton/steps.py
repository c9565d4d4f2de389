"""The step to the minimum of a quadratic model: a first guess, corrected by recent secants."""

import numpy as np

from gdfast import _kernels
from gdfast._solvers.quasi_newton.guesses import Diagonal, Factorised, Guess, Whole
from gdfast._types import Array

MEMORY = 10  # secants


class SmoothSteps:
    """Limited-memory BFGS, on flat vectors."""

    def __init__(self, guess: Guess) -> None:
        self.guess, self.factor = guess, 1.0
        self.moves: list[Array] = []
        self.changes: list[Array] = []
        self.curvatures: list[float] = []

    def learn(self, move: Array, change: Array) -> None:
        """Take in a move and the change that it made in the gradient."""
        curvature = _kernels.active.inner(move, change)
        if curvature > 1e-300:
            self.moves = [*self.moves[1 - MEMORY :], move]
            self.changes = [*self.changes[1 - MEMORY :], change]
            self.curvatures = [*self.curvatures[1 - MEMORY :], curvature]

    def step(self, point: Array, gradient: Array) -> Array:
        if self.moves:
            # The guess is rescaled to fit the latest secant.
            change = self.changes[-1]
            expected = _kernels.active.inner(change, self.guess.solve(change))
            self.factor = self.curvatures[-1] / expected if expected > 0 else 1.0
        step: Array = _kernels.active.apply_inverse_hessian(
            self.moves, self.changes, self.curvatures, self._solve, -gradient
        )
        return step

    def _solve(self, vector: Array) -> Array:
        return self.factor * self.guess.solve(vector)


class LassoSteps(SmoothSteps):
    """The same model plus sum(thresholds * |point|), whose minimum has exact zeros."""

    def __init__(self, guess: Guess, thresholds: Array) -> None:
        super().__init__(guess)
        self.thresholds = thresholds
        self.in_play = thresholds == 0

    def step(self, point: Array, gradient: Array) -> Array:
        # Most weights sit at zero with no wish to leave. Only the others enter the model.
        self.in_play |= (point != 0) | (np.abs(gradient) > self.thresholds)
        free = np.flatnonzero(self.in_play)
        moves, changes = (
            np.array([vector[free] for vector in vectors]).reshape(len(vectors), len(free))
            for vectors in (self.moves, self.changes)
        )
        target, step = point[free], np.zeros_like(point)
        model = self.thresholds[free], gradient[free], target
        if isinstance(self.guess, Whole):
            matrix = self.guess.matrix[np.ix_(free, free)]
            factors = _kernels.active.secant_factors(
                moves, changes, np.einsum("ij,kj->ki", matrix, moves, order="C")
            )
            signed = factors * (-1.0) ** np.arange(len(factors))[:, None]
            _minimise_dense(matrix + np.einsum("ki,kj->ij", signed, factors), *model)
        else:
            assert isinstance(self.guess, Diagonal)
            diagonal = self.guess.diagonal.ravel()[free]
            if self.moves:
                expected = np.einsum("j,j,j", *changes[[-1, -1]], self.guess.inverse.ravel()[free])
                diagonal *= expected / self.curvatures[-1]
            factors = _kernels.active.secant_factors(moves, changes, moves * diagonal)
            _kernels.active.coordinate_descent(None, diagonal, factors.T.copy(), *model, 50, 1e-3)
        step[free] = target - point[free]
        return step


def _minimise_dense(matrix: Array, thresholds: Array, gradient: Array, x: Array) -> None:
    """Coordinate descent finds the signs. It crawls on correlated columns, so Newton finishes."""
    diagonal, no_factors = matrix.diagonal().copy(), np.empty((len(x), 0))
    for _ in range(10):
        _kernels.active.coordinate_descent(
            matrix, diagonal, no_factors, thresholds, gradient, x, 100, 1e-6
        )
        support = np.flatnonzero((x != 0) | (thresholds == 0))
        signs = np.sign(x[support]) * (thresholds[support] > 0)
        slopes = gradient[support] + signs * thresholds[support]
        move = -Factorised(matrix[np.ix_(support, support)]).solve(slopes)
        # Stop where the first weight reaches zero.
        crossing = np.flatnonzero(signs * (x[support] + move) < 0)
        if crossing.size:
            shares = -x[support[crossing]] / move[crossing]
            move *= shares.min()
            move[crossing[shares.argmin()]] = -x[support[crossing[shares.argmin()]]]
        x[support] += move
        gradient += np.einsum("i,ij->j", move, matrix[support])
        if not crossing.size and (np.abs(gradient) <= thresholds * (1 + 1e-9))[x == 0].all():
            return
