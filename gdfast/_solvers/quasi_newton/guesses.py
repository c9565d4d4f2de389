"""First guesses of the Hessian, from rough and cheap to exact, and when to pay for which."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gdfast import _kernels
from gdfast._data.moments import MAX_OFFSET, Moments
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton import hessian
from gdfast._types import Array

MAX_SIZE = 2048  # of a matrix that is factorised
CALL_WORK = 3e5  # Python's share of a pass, in multiplications
SPARSE_WORK = 4  # dense multiplications in the time of a sparse one
ALIKE = 10  # a ratio of curvatures
JITTER = 1e-13  # relative to the diagonal; a little above the rounding in a sum of squares


class Factorised:
    """A positive semi-definite matrix, ready to be solved with."""

    def __init__(self, matrix: Array, n_threads: int) -> None:
        # The jitter keeps a direction that has a slope but, to rounding, no curvature.
        jitter, jittered = JITTER * np.maximum(matrix.diagonal(), 0), matrix.copy()
        jittered.flat[:: len(matrix) + 1] += jitter
        self.factor = _kernels.active.pivoted_cholesky(jittered, jitter / 10, n_threads)[:2]

    def solve(self, sides: Array) -> Array:
        """A solution for each row of `sides`."""
        half = _kernels.active.substitute_forward(*self.factor, sides)
        solutions: Array = _kernels.active.substitute_back(*self.factor, half, sides.shape[1])
        return solutions


class Guess:
    """A stand-in for the Hessian in the flattened theta."""

    def solve(self, vector: Array) -> Array:
        raise NotImplementedError


class Whole(Guess):
    def __init__(self, matrix: Array, n_threads: int) -> None:
        self.matrix, self.n_threads = matrix, n_threads

    @cached_property
    def factorised(self) -> Factorised:
        return Factorised(self.matrix, self.n_threads)

    def solve(self, vector: Array) -> Array:
        solution: Array = self.factorised.solve(vector[None])[0]
        return solution


class ByClass(Guess):
    """A matrix for each class, or one for them all."""

    def __init__(self, matrices: Array, n_threads: int) -> None:
        self.blocks = [Factorised(matrix, n_threads) for matrix in matrices]
        self.shape = len(matrices), -1, matrices.shape[1]

    def solve(self, vector: Array) -> Array:
        parts = zip(self.blocks, vector.reshape(self.shape), strict=True)
        return _balanced(np.concatenate([block.solve(part) for block, part in parts]))


class Diagonal(Guess):
    """Columns taken as uncorrelated about `means`, which differ from the frame's centre."""

    def __init__(self, diagonal: Array, means: Array | None) -> None:
        self.diagonal, self.inverse, self.means = diagonal, reciprocal(diagonal), means

    def solve(self, vector: Array) -> Array:
        gradient = vector.reshape(self.inverse.shape)
        if self.means is None:
            return _balanced(gradient * self.inverse)
        step = (gradient - self.means * gradient[:, -1:]) * self.inverse
        step[:, -1] -= np.einsum("kj,j->k", step, self.means)
        return _balanced(step)


class _Recipe(NamedTuple):
    """What it costs to make one kind of matrix, in multiplications of a dense pass."""

    form: hessian.Form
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

        def recipe(form: hessian.Form, count: int, size: int, row_work: float) -> list[_Recipe]:
            if size > MAX_SIZE or count * size**2 > 2 * max(data.n_entries, 2**20):
                return []
            fixed_work = overhead + count * (CALL_WORK + size**2 * (size / 8 + 40))
            return [_Recipe(form, size, fixed_work, count * row_work)]

        gram_work, size = row_work * (row_length / 4 + 6) + 60, n_outputs * width
        self.recipes = recipe(
            "whole", 1, size, gram_work if n_outputs == 1 else size * (size / 4 + 20)
        )
        if n_outputs > 1 and not problem.penalty.l1:
            # A row has curvature in about two classes, and is left out of the others.
            self.recipes += recipe("by class", n_outputs, width, 2 * gram_work / n_outputs)
        self.rows_each = 8.0  # the least rows in a sample, for each row of the matrix
        self.work = 0.0  # of the latest guess
        self.is_exact = False
        self.form: hessian.Form | None = None
        self.latest = Guess()

    def guess(self, theta: Array, spent: float, has_moved: bool = True) -> Guess:
        """The best guess that is not dear beside the work `spent` on passes so far.

        Unless theta `has_moved`, a rough guess is replaced only by one of a better form.
        """
        n_rows = self.problem.data.n_rows
        for form, size, fixed_work, row_work in self.recipes:
            least = min(n_rows, self.rows_each * size)
            if fixed_work + least * row_work > max(10 * self.pass_work, 1.5 * spent):
                continue
            if form == self.form != "whole" and not has_moved:
                return self.latest
            budget = max(2 * self.pass_work, spent / 2, fixed_work)
            # Past a few hundred rows for each parameter, sampling is no longer the main error.
            step = max(1, int(n_rows / max(least, min(budget / row_work, 50 * least))))
            step -= step % 2 == 0  # an even step would see half of any alternating pattern
            self.work = fixed_work + n_rows / step * row_work
            self.is_exact = form == "whole" and step == 1
            self.rows_each *= 1.2
            self.form, self.latest = form, self._matrices(theta, form, step)
            return self.latest
        if has_moved:
            self.work, self.is_exact = 6 * self.pass_work, False
            self.form, self.latest = None, self._diagonal(theta)
        return self.latest

    def best_guess(self, theta: Array) -> Guess:
        """The best guess at any price."""
        self.rows_each = self.problem.data.n_rows
        return self.guess(theta, np.inf)

    def follow_curvature(self, theta: Array) -> bool:
        """Move the centre to the rows that still have curvature, if it is far from them.

        An outlier drags a column's mean away. Once that row is fitted, the others see a column
        so like the intercept's that rounding hides the difference.
        """
        problem, plain = self.problem, self.problem.moments
        felt = problem.data.reduce(Moments.merge, hessian.diagonal, problem.loss, theta, self.frame)
        is_far = (felt.mean - self.centre) ** 2 > MAX_OFFSET**2 * felt.variance
        is_far &= felt.variance > 0
        if is_far.any():
            self.centre = np.where(is_far, felt.mean, self.centre)
            self.frame = plain.frame(self.centre, exact=True)
        return bool(is_far.any())

    def _matrices(self, theta: Array, form: hessian.Form, step: int) -> Guess:
        data, loss = self.problem.data, self.problem.loss
        matrices, squares = data.sum(hessian.sampled, loss, theta, self.frame, form, step)
        matrices /= data.total_weight
        diagonal = np.einsum("kjj->kj", matrices)  # a view
        diagonal += np.resize(self.ridge, diagonal.shape)
        if step > 1 and (4 * squares < data.total_weight * self.mean_square).any():
            # The sample has missed a rare feature or an outlier.
            exact = self._diagonal(theta, about_centre=True).diagonal
            np.maximum(diagonal, np.resize(exact, diagonal.shape), out=diagonal)
        if not self.problem.fit_intercept:
            intercepts = slice(theta.shape[1] - 1, None, theta.shape[1])
            matrices[:, intercepts] = matrices[:, :, intercepts] = 0
        n_threads = data.n_threads
        return Whole(matrices[0], n_threads) if form == "whole" else ByClass(matrices, n_threads)

    def _diagonal(self, theta: Array, about_centre: bool = False) -> Diagonal:
        problem, data = self.problem, self.problem.data
        if theta[:, :-1].any():
            moments = data.reduce(Moments.merge, hessian.diagonal, problem.loss, theta, self.frame)
            curvature = moments.weight / data.total_weight
        else:  # every row has the same curvature, and secants will find its size
            moments, curvature = problem.moments, 0.25 / len(theta)
            if not data.is_sparse:  # on wide data it is packed into as many directions as rows
                curvature *= 1 + data.n_features / data.n_rows
        spread = np.append(moments.variance, problem.fit_intercept)
        means = np.append(moments.mean - self.centre, 0)
        is_plain = about_centre or problem.penalty.l1 or not problem.fit_intercept
        diagonal = curvature * (spread + means**2 if is_plain else spread) + self.ridge
        if problem.penalty.l2 and not (about_centre or problem.penalty.l1 or data.is_sparse):
            # Where the data has little curvature, the penalty's is the same in every direction.
            # Scaling would spoil that, so columns of like size are left alike.
            columns = diagonal[:-1]
            typical = np.partition(columns, len(columns) // 2)[len(columns) // 2]
            np.clip(typical, columns / ALIKE, columns * ALIKE, out=columns)
        return Diagonal(np.tile(diagonal, (len(theta), 1)), None if is_plain else means)


def reciprocal(values: Array) -> Array:
    """1 / values, with 0 where that would overflow."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)


def _balanced(step: Array) -> Array:
    """Flatten a step. Softmax ignores what is added to every class, so that part is dropped."""
    return (step - step.mean(axis=0) if len(step) > 1 else step).ravel()
