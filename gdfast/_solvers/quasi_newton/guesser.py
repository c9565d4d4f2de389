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

DIAGONAL = 3  # its cost, in passes
LAST_ITERATIONS = 2  # that are needed even with a perfect guess
EASY_RUN = 10  # iterations that a diagonal needs on uncorrelated columns
BY_CLASS_GAIN = 0.5  # the share of iterations that it saves
PROBE_ROWS = 512
ALIKE = 10  # a ratio of curvatures


class _Recipe(NamedTuple):
    """What it costs to make one kind of matrix."""

    form: hessian.Form
    size: int
    fixed_work: float
    row_work: float

    def work(self, n_rows: float) -> float:
        return self.fixed_work + n_rows * self.row_work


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
        self.latest: _Recipe | None = None  # None is a diagonal
        self.diagonal: Array | None = None
        self.is_exact = False
        self.due_at = 0.0  # the work on passes before the next guess
        self.stale_at = 0.0  # the cost below which a rough guess is worth repeating

    def first(self, here: Point) -> Guess:
        """A guess to start from."""
        recipe = self._affordable(here)
        if recipe is not None and not self._looks_uncorrelated(here):
            return self._matrices(here, recipe, self._step(here, recipe))
        guess = self._diagonal(here)
        if recipe is not None:
            self.due_at = EASY_RUN * self.pass_work
        return guess

    def better(self, here: Point, iterations_left: float) -> Guess | None:
        """A new guess, if one is due and can save more than it costs."""
        saving = (iterations_left - LAST_ITERATIONS) * self.pass_work
        if self._spent(here) < self.due_at or saving <= 0:
            return None
        recipe, has_moved = self._affordable(here), here.value < self.stale_at
        if recipe is None:
            is_stale = self.latest is None and has_moved
            return self._diagonal(here) if is_stale and saving > DIAGONAL * self.pass_work else None
        # Secants know more than a second rough guess at the same place would.
        is_repeat = self.latest is not None and (self.latest.form == "whole" or not has_moved)
        if recipe.form == "by class" and is_repeat:
            return None
        step = self._step(here, recipe)
        if recipe.form == "by class":
            saving *= BY_CLASS_GAIN
        is_worth_it = saving > recipe.work(self.problem.data.n_rows / step)
        return self._matrices(here, recipe, step) if is_worth_it else None

    def best(self, here: Point) -> Guess:
        """The best guess at any price."""
        return self._matrices(here, self.recipes[0], 1) if self.recipes else self._diagonal(here)

    def _spent(self, here: Point) -> float:
        return (here.axes.n_passes - 1) * self.pass_work

    def _least_rows(self, recipe: _Recipe) -> float:
        return min(self.problem.data.n_rows, self.rows_each * recipe.size)

    def _affordable(self, here: Point) -> _Recipe | None:
        """The best recipe that is not dear beside the passes so far."""
        most = max(10 * self.pass_work, 1.5 * self._spent(here))
        return next((r for r in self.recipes if r.work(self._least_rows(r)) <= most), None)

    def _step(self, here: Point, recipe: _Recipe) -> int:
        """From one row of the sample to the next."""
        least = self._least_rows(recipe)
        budget = max(2 * self.pass_work, self._spent(here) / 2, recipe.fixed_work)
        # Past a few hundred rows for each parameter, sampling is no longer the main error.
        n_rows = max(least, min(budget / recipe.row_work, 50 * least))
        return hessian.sample_step(self.problem.data, n_rows)

    def _looks_uncorrelated(self, here: Point) -> bool:
        """Whether a diagonal, which is free at the start, would serve as well as a sample."""
        problem, data = self.problem, self.problem.data
        is_large = self.pass_work > 4 * work.CALL and data.n_rows > 30 * len(self.ridge)
        if not is_large or problem.penalty.l1 or here.theta[:, :-1].any():
            return False
        # Correlations would pile up along the gradient, or cancel there.
        squares = problem.spread()[1]
        probe = np.zeros_like(here.gradient)
        np.divide(here.gradient[:, :-1], squares, out=probe[:, :-1], where=squares > 0)
        step = hessian.sample_step(data, PROBE_ROWS)
        found = data.sum(hessian.squared_predictions, probe, here.axes.frame, step)
        expected = data.total_weight * np.einsum("kj,kj", probe, here.gradient)
        return bool(expected / 1.3 < found < expected * 1.3)

    def _record(self, here: Point, recipe: _Recipe | None, cost: float) -> None:
        spent, is_whole = self._spent(here), recipe is not None and recipe.form == "whole"
        self.due_at = spent + max(cost, 0 if is_whole else spent) / 2
        self.latest, self.stale_at = recipe, 0.98 * here.value

    def _matrices(self, here: Point, recipe: _Recipe, step: int) -> Guess:
        problem, data, width, form = self.problem, self.problem.data, len(self.ridge), recipe.form
        self._record(here, recipe, recipe.work(data.n_rows / step))
        self.is_exact, self.rows_each = form == "whole" and step == 1, 1.2 * self.rows_each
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
        self._record(here, None, 2 * DIAGONAL * self.pass_work)
        self.is_exact = False
        are_apart = problem.fit_intercept and not l1
        diagonal, means = self._curvatures(here, are_apart)
        if l2 and not (l1 or problem.data.is_sparse):
            # Where the data has little curvature, the penalty's is the same in every direction.
            # Scaling would spoil that, so columns of like size are left alike.
            columns = diagonal[:-1]
            typical = np.partition(columns, len(columns) // 2)[len(columns) // 2]
            np.clip(typical, columns / ALIKE, columns * ALIKE, out=columns)
        if self.diagonal is not None:
            changes = np.log2(diagonal[:-1] + 1e-300) - np.log2(self.diagonal[:-1] + 1e-300)
            if changes.max(initial=-np.inf) < changes.min(initial=np.inf) + 1:
                self.stale_at /= 10  # only its size has changed, which secants follow
        self.diagonal = diagonal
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
