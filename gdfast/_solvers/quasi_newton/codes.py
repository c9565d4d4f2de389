"""Softmax on data with a huge code, such as 999999999, in the rows of only some classes.

Such a row ties its class's weights to the leading ones, and leaves the rest free. No Hessian in
float64 holds both curvatures. But the row feels only the gaps between weights, times the code. So
the run uses a smaller code, and then narrows those gaps to suit the real one.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Data
from gdfast._data.columns import dense_columns, moments_where
from gdfast._data.moments import Moments
from gdfast._driver import Solver
from gdfast._inputs import ranges
from gdfast._problem import Problem
from gdfast._solvers.quasi_newton.solver import QuasiNewton
from gdfast._types import Array

TAME = 3e6  # times a column's other values; quasi-Newton steps still resolve such a code
SUSPECT = 1e13  # a column's sum of squares
DOMINATED = 1e-4  # the share of a column's variance that is left without those rows
SAMPLE_ROWS = 1024
OUT_OF_PLAY = 100  # a class that is so far behind in its score has no chance
MAX_SCORE = 1e14  # of tied classes, whose gap would otherwise be mostly rounding
AGREES = 1e-4  # of the cost


def if_needed(problem: Problem, start: Array, tol: float | None) -> Tamed | None:
    data, mean_square = problem.data, problem.spread()[1]
    columns = ranges.largest_columns(mean_square, SUSPECT / data.n_rows)
    if not len(columns):
        return None
    limits = ranges.LARGE * np.sqrt(mean_square[columns])
    small, large = np.max(data.map(_greatest_sizes, columns, limits), axis=0)
    is_wild = (small > 0) & (large > TAME * small)
    columns, limits = columns[is_wild], TAME * small[is_wild]
    if not len(columns) or _patterns(data, columns, limits, len(start)) is None:
        return None
    # Lesser columns that those rows dominate, as a code does beside its square, shrink with them.
    near = data.reduce(Moments.merge, moments_where, columns, limits, False).variance
    is_dominated = (near > 0) & (near < DOMINATED * problem.moments.variance)
    lesser = np.setdiff1d(np.flatnonzero(is_dominated), columns)
    columns, limits = np.append(columns, lesser), np.append(limits, np.full(len(lesser), np.inf))
    patterns = _patterns(data, columns, limits, len(start))
    return None if patterns is None else Tamed(problem, start, tol, columns, limits, patterns)


class Tamed(Solver):
    """`patterns` are the distinct ways in which rows exceed the `limits` of those `columns`."""

    def __init__(
        self,
        problem: Problem,
        start: Array,
        tol: float | None,
        columns: NDArray[np.intp],
        limits: Array,
        patterns: Array,
    ) -> None:
        self.problem, self.start, self.tol, self.columns = problem, start, tol, columns
        self.ceiling = np.inf  # the smaller code shows that the least cost is below this
        self.initial_cost = problem.checked(problem.cost(start))
        self.factors = _factors(patterns, limits)
        self.patterns = patterns * self.factors[:, None]
        data = problem.data.transform(_tamed, columns, limits)
        tame = Problem(data, problem.loss, problem.penalty, problem.fit_intercept)
        self.inner = QuasiNewton(tame, start, None, tol)

    def advance(self, limit: int) -> Array:
        history = np.empty(0) if self.inner.status else self.inner.advance(limit)
        self.status = self.inner.status
        if self.status in (None, "no_minimum"):
            return history
        if self.inner.problem is not self.problem:
            if self.status == "converged" and not self._has_digits():
                self._refuse()
            self.ceiling = (1 + AGREES) * self.inner.cost()
            if self.status != "converged" or self.cost() > self.ceiling:
                # Other values in those rows may have a say in the gaps. Try the real data instead.
                self.inner = QuasiNewton(self.problem, self.start, None, self.tol)
                self.status = None
        elif self.status == "converged" and self.cost() > self.ceiling:
            self._refuse()
        return history

    def point(self) -> Array:
        theta = self.inner.point().copy()
        if self.inner.problem is self.problem:
            return theta
        scores, is_in_play = self._scores()
        # The gaps close towards the least score, so that a lasso's zeros stay.
        least = np.where(is_in_play, np.abs(scores), np.inf).argmin(axis=0)
        gaps = is_in_play * (scores - np.take_along_axis(scores, least[None], axis=0))
        theta[:, self.columns] -= gaps * (1 - self.factors) @ np.linalg.pinv(self.patterns.T)
        return theta

    def cost(self) -> float:
        return self.problem.cost(self.point())

    def _refuse(self) -> None:
        ranges.refuse_outlier(self.columns[np.abs(self.patterns).max(axis=0).argmax()])

    def _scores(self) -> tuple[Array, NDArray[np.bool_]]:
        """What each tamed pattern adds to each class's score, and whether it is in play."""
        scores = self.inner.point()[:, self.columns] @ self.patterns.T
        return scores, scores > scores.max(axis=0) - OUT_OF_PLAY

    def _has_digits(self) -> bool:
        """Whether the weights can hold the narrowed gaps."""
        scores, is_in_play = self._scores()
        is_tied = is_in_play & (is_in_play.sum(axis=0) > 1)
        return bool(np.abs(is_tied * scores / self.factors).max() < MAX_SCORE)


def _values(block: Block, columns: NDArray[np.intp]) -> Array:
    values = dense_columns(block, columns)
    return values if block.weights is None else values * (block.weights > 0)[:, None]


def _greatest_sizes(block: Block, columns: NDArray[np.intp], limits: Array) -> Array:
    """Of each column's values within its limit, and of them all."""
    sizes = np.abs(_values(block, columns))
    return np.array([(sizes * (sizes <= limits)).max(0, initial=0), sizes.max(0, initial=0)])


def _patterns(data: Data, columns: NDArray[np.intp], limits: Array, n_classes: int) -> Array | None:
    """The distinct far parts of rows, if they need taming and each can have gaps of its own."""
    labelled = np.unique(np.vstack(data.map(_labelled_patterns, columns, limits)), axis=0)
    patterns, counts = np.unique(labelled[:, 1:], axis=0, return_counts=True)
    # A pattern that every class has ties all the weights, which does no harm.
    if counts.min() == n_classes or np.linalg.matrix_rank(patterns / limits) < len(patterns):
        return None
    return np.asarray(patterns)


def _labelled_patterns(block: Block, columns: NDArray[np.intp], limits: Array) -> Array:
    """A class and then a far part, for some of the rows that have one."""
    assert block.targets is not None
    values = _values(block, columns)
    is_far = _is_far(values, limits)
    rows = np.flatnonzero(is_far.any(axis=1))
    rows = rows[:: 1 + len(rows) // SAMPLE_ROWS]
    return np.unique(np.column_stack((block.targets[0, rows], values[rows] * is_far[rows])), axis=0)


def _is_far(values: Array, limits: Array) -> NDArray[np.bool_]:
    """A column with no limit is far whenever another is."""
    is_beyond = np.abs(values) > limits
    return np.asarray(is_beyond | np.outer(is_beyond.any(axis=1), np.isinf(limits)))


def _factors(patterns: Array, limits: Array) -> Array:
    """For each row, the one that brings it within the limits."""
    return np.asarray(1 / (np.abs(patterns) / limits).max(axis=1, initial=1))


def _tamed(block: Block, columns: NDArray[np.intp], limits: Array) -> Block:
    X = block.X.astype(np.float64)
    values = dense_columns(block, columns)
    rows, places = np.nonzero(_is_far(values, limits))
    X[rows, columns[places]] = values[rows, places] * _factors(values[rows], limits)
    return Block(X, block.targets, block.weights, block.n_threads, False, block.first_row)
