"""When to pay for which guess of the Hessian."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gdfast._data.moments import Moments
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton import hessian, work
from gdfast._solvers.quasi_newton.guesses import ByClass, Diagonal, Guess, Whole
from gdfast._solvers.quasi_newton.points import Point
from gdfast._types import Array

ALIKE = 10  # a ratio of curvatures


class _Recipe(NamedTuple):
    """What it costs to make one kind of matrix."""

    form: hessian.Form
    size: int
    fixed_work: float
    row_work: float


class Guesser:
    """Makes guesses for one problem, each the best that a budget of work pays for."""

    def __init__(self, problem: Problem, shape: tuple[int, ...]) -> None:
        self.problem, data = problem, problem.data
        n_outputs, width = shape
        self.ridge = np.full(width, problem.penalty.l2)
        self.ridge[-1] = 0
        self.pass_work = work.iteration(data, n_outputs)

        def recipe(form: hessian.Form, count: int, size: int, row_work: float) -> list[_Recipe]:
            if size > work.MAX_SIDE or not work.fits_in_memory(count * size**2, data):
                return []
            fixed_work = work.CALL + data.pass_overhead + count * work.factorising(size)
            return [_Recipe(form, size, fixed_work, row_work)]

        size = n_outputs * width
        gram_work = work.gram(data.n_rows, data.n_entries, data.is_sparse) / data.n_rows
        self.recipes = recipe(
            "whole", 1, size, gram_work if n_outputs == 1 else work.gram(1, size, False) + 14 * size
        )
        if n_outputs > 1 and not problem.penalty.l1:
            # A row has curvature in about two classes, and is left out of the others.
            self.recipes += recipe("by class", n_outputs, width, 2 * gram_work)
        self.rows_each = 8.0  # the least rows in a sample, for each row of the matrix
        self.work = 0.0  # of the latest guess
        self.is_exact = False
        self.form: hessian.Form | None = None
        self.latest = Guess()

    def guess(self, here: Point, spent: float, has_moved: bool = True) -> Guess:
        """The best guess that is not dear beside the work `spent` on passes so far.

        Unless the point `has_moved`, a rough guess is replaced only by one of a better form.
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
            self.form, self.latest = form, self._matrices(here, form, step)
            return self.latest
        if has_moved:
            self.work, self.is_exact = 6 * self.pass_work, False
            self.form, self.latest = None, self._diagonal(here)
        return self.latest

    def best_guess(self, here: Point) -> Guess:
        """The best guess at any price."""
        self.rows_each = self.problem.data.n_rows
        return self.guess(here, np.inf)

    def _matrices(self, here: Point, form: hessian.Form, step: int) -> Guess:
        problem, data, width = self.problem, self.problem.data, len(self.ridge)
        matrices, squares = data.sum(
            hessian.sampled, problem.loss, here.theta, here.axes.frame, form, step
        )
        matrices /= data.total_weight
        # A view, with a row for each matrix and then for each class that it covers.
        diagonal = np.einsum("kjj->kj", matrices).reshape(len(matrices), -1, width)
        diagonal += self.ridge
        if step > 1 and (4 * squares < data.total_weight * problem.spread()[1]).any():
            # The sample has missed a rare feature or an outlier.
            np.maximum(diagonal, self._curvatures(here, are_apart=False)[0], out=diagonal)
        if not problem.fit_intercept:
            matrices[:, width - 1 :: width] = matrices[:, :, width - 1 :: width] = 0
        n_threads = data.n_threads
        return Whole(matrices[0], n_threads) if form == "whole" else ByClass(matrices, n_threads)

    def _diagonal(self, here: Point) -> Diagonal:
        problem, (l2, l1) = self.problem, self.problem.penalty
        are_apart = problem.fit_intercept and not l1
        diagonal, means = self._curvatures(here, are_apart)
        if l2 and not (l1 or problem.data.is_sparse):
            # Where the data has little curvature, the penalty's is the same in every direction.
            # Scaling would spoil that, so columns of like size are left alike.
            columns = diagonal[:-1]
            typical = np.partition(columns, len(columns) // 2)[len(columns) // 2]
            np.clip(typical, columns / ALIKE, columns * ALIKE, out=columns)
        return Diagonal(diagonal, means if are_apart else None)

    def _curvatures(self, here: Point, are_apart: bool) -> tuple[Array, Array]:
        """The Hessian's diagonal, as a mean over the classes, and the columns' means as the
        curvature weighs them. If the two `are_apart`, the first is about the second.
        """
        problem, data, theta = self.problem, self.problem.data, here.theta
        if theta[:, :-1].any():
            frame = here.axes.frame
            moments = data.reduce(Moments.merge, hessian.diagonal, problem.loss, theta, frame)
            curvature = moments.weight / data.total_weight
        else:  # every row has the same curvature, and secants will find its size
            moments, curvature = problem.moments, 0.25 / len(theta)
            if not data.is_sparse:  # on wide data it is packed into as many directions as rows
                curvature *= 1 + data.n_features / data.n_rows
        spread = np.append(moments.variance, problem.fit_intercept)
        means = np.append(moments.mean - here.axes.centre, 0)
        return curvature * (spread if are_apart else spread + means**2) + self.ridge, means
