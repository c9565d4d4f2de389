"""First guesses of the Hessian, from rough and cheap to exact, and when to pay for which."""

from __future__ import annotations

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data.moments import Moments
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton import hessian
from gdfast._types import Array

MAX_SIZE = 2048  # of a matrix that is factorised
CALL_WORK = 3e5  # Python's share of a pass, in multiplications
SPARSE_WORK = 4  # dense multiplications in the time of a sparse one
OVERDRAFT = 4  # a better kind of guess is worth this many budgets
JITTER = 1e-13  # relative to the diagonal; a little above the rounding in a sum of squares


class Factorised:
    """A positive semi-definite matrix, ready to be solved with."""

    def __init__(self, matrix: Array) -> None:
        # Scaled to a unit diagonal, it has no units. A column of zeros is held still.
        self.scale = reciprocal(np.sqrt(np.maximum(matrix.diagonal(), 0)))
        jitter = JITTER
        while True:
            self.factor = matrix * self.scale * self.scale[:, None]
            self.factor.flat[:: len(matrix) + 1] = 1 + jitter
            if _kernels.active.cholesky(self.factor) or jitter > len(matrix):
                return
            jitter *= 100

    def solve(self, vector: Array) -> Array:
        solution = vector * self.scale
        _kernels.active.cholesky_solve(self.factor, solution)
        solution *= self.scale
        return solution


class Guess:
    """A stand-in for the Hessian in the flattened theta."""

    def solve(self, vector: Array) -> Array:
        raise NotImplementedError


class Whole(Guess):
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    @cached_property
    def factorised(self) -> Factorised:
        return Factorised(self.matrix)

    def solve(self, vector: Array) -> Array:
        return self.factorised.solve(vector)


class ByClass(Guess):
    def __init__(self, matrices: Array) -> None:
        self.blocks = [Factorised(matrix) for matrix in matrices]

    def solve(self, vector: Array) -> Array:
        parts = zip(self.blocks, vector.reshape(len(self.blocks), -1), strict=True)
        return _balanced(np.array([block.solve(part) for block, part in parts]))


class Diagonal(Guess):
    """Columns taken as uncorrelated about `means`, which differ from the frame's centre."""

    def __init__(self, diagonal: Array, means: Array | None) -> None:
        self.diagonal, self.inverse, self.means = diagonal, reciprocal(diagonal), means

    def solve(self, vector: Array) -> Array:
        gradient = vector.reshape(self.inverse.shape)
        if self.means is None:
            return _balanced(gradient * self.inverse)
        step = (gradient - self.means * gradient[:, -1:]) * self.inverse
        step[:, -1] -= np.einsum("kj,kj->k", step, self.means)
        return _balanced(step)


class _Recipe(NamedTuple):
    """What it costs to make one kind of matrix, in multiplications of a dense pass."""

    is_whole: bool
    size: int
    fixed_work: float
    row_work: float


class Guesser:
    """Makes guesses for one problem, each the best that a budget of work pays for."""

    def __init__(self, problem: Problem, shape: tuple[int, ...]) -> None:
        self.problem, data = problem, problem.data
        self.centre, self.mean_square = problem.spread()
        self.frame = problem.moments.frame(self.centre, exact=not data.is_sparse)
        n_outputs, width = shape
        self.ridge = np.append(np.full(width - 1, problem.penalty.l2), 0)

        row_length = data.n_entries / data.n_rows
        row_work = row_length * (SPARSE_WORK if data.is_sparse else 1)
        overhead = CALL_WORK + data.pass_overhead
        self.pass_work = overhead + n_outputs * (data.n_rows * (2 * row_work + 30) + 50 * width)

        def recipe(count: int, size: int, row_work: float) -> list[_Recipe]:
            if size > MAX_SIZE or count * size**2 > 2 * max(data.n_entries, 2**20):
                return []
            fixed_work = overhead + count * (CALL_WORK + size**2 * (size / 8 + 40))
            return [_Recipe(count == 1, size, fixed_work, count * row_work)]

        gram_work, size = row_work * (row_length / 4 + 6) + 60, n_outputs * width
        self.recipes = recipe(1, size, gram_work if n_outputs == 1 else size * (size / 4 + 20))
        if n_outputs > 1 and not problem.penalty.l1:
            self.recipes += recipe(n_outputs, width, gram_work / 2)
        self.rows_each = 8.0  # the least rows in a sample, for each row of the matrix
        self.work = 0.0  # of the latest guess
        self.is_exact = False

    def guess(self, theta: Array, budget: float) -> Guess:
        n_rows = self.problem.data.n_rows
        for is_whole, size, fixed_work, row_work in self.recipes:
            least = min(n_rows, self.rows_each * size)
            if fixed_work + least * row_work > OVERDRAFT * budget:
                continue
            # Past a thousand rows for each parameter, sampling is no longer the main error.
            affordable = min(max(budget, fixed_work) / row_work, 125 * self.rows_each * size)
            step = max(1, int(n_rows / max(least, affordable)))
            step -= step % 2 == 0  # an even step would see half of any alternating pattern
            self.work, self.is_exact = fixed_work + n_rows / step * row_work, is_whole and step == 1
            self.rows_each *= 1.2
            return self._matrices(theta, is_whole, step)
        self.work, self.is_exact = 4 * self.pass_work, False
        return self._diagonal(theta)

    def best_guess(self, theta: Array) -> Guess:
        """The best guess at any price."""
        self.rows_each = self.problem.data.n_rows
        return self.guess(theta, np.inf)

    def _matrices(self, theta: Array, is_whole: bool, step: int) -> Guess:
        data, loss = self.problem.data, self.problem.loss
        if is_whole:
            matrices = data.sum(hessian.whole, loss, theta, self.frame, step)[None]
        else:
            matrices = data.sum(hessian.by_class, theta, self.frame, step)
        matrices /= data.total_weight
        diagonal = np.einsum("kjj->kj", matrices)  # a view
        diagonal += np.tile(self.ridge, len(theta)).reshape(diagonal.shape)
        if step > 1 and not self._is_fair(step):
            exact = self._diagonal(theta, about_centre=True).diagonal
            np.maximum(diagonal, exact.reshape(diagonal.shape), out=diagonal)
        if not self.problem.fit_intercept:
            intercepts = slice(theta.shape[1] - 1, None, theta.shape[1])
            matrices[:, intercepts] = matrices[:, :, intercepts] = 0
        return Whole(matrices[0]) if is_whole else ByClass(matrices)

    def _is_fair(self, step: int) -> bool:
        """Whether the sample shows the spread of every column, rare features included."""
        sample = reduce(Moments.merge, self.problem.data.map(hessian.sample_moments, step))
        return bool((4 * sample.about(self.problem.fit_intercept)[1] >= self.mean_square).all())

    def _diagonal(self, theta: Array, about_centre: bool = False) -> Diagonal:
        problem, data = self.problem, self.problem.data
        diagonal, means = np.ones_like(theta), np.zeros_like(theta)
        if theta[:, :-1].any():
            blocks = data.map(hessian.diagonal, problem.loss, theta, self.frame)
            outputs = [reduce(Moments.merge, parts) for parts in zip(*blocks, strict=True)]
        else:  # every row has the same curvature, and secants will find its size
            outputs = [problem.moments._replace(weight=data.total_weight / 4 / len(theta))]
            outputs *= len(theta)
        for k, moments in enumerate(outputs):
            diagonal[k, :-1], means[k, :-1] = moments.variance, moments.mean - self.centre
            diagonal[k, -1] = problem.fit_intercept
        is_plain = about_centre or problem.penalty.l1 or not problem.fit_intercept
        if is_plain:
            diagonal += means**2
        diagonal *= [[moments.weight / data.total_weight] for moments in outputs]
        return Diagonal(diagonal + self.ridge, None if is_plain else means)


def reciprocal(values: Array) -> Array:
    """1 / values, with 0 where that would overflow."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)


def _balanced(step: Array) -> Array:
    """Flatten a step. Softmax ignores what is added to every class, so that part is dropped."""
    return (step - step.mean(axis=0) if len(step) > 1 else step).ravel()
