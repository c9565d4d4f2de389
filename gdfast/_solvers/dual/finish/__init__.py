"""Steps on all rows at once, which check a run of sample updates and end it if it fell short.

Sample updates crawl where columns nearly cancel, where an outlier sets a column's scale, and where
the rows can be fitted exactly. The cost then looks settled, far from its minimum. Curvature tells.

Squared and log loss have their batch solvers. The other losses have an interior-point method
(`working_set`), which needs the rows in memory and a square matrix. Data too large for that is
checked in part: on a `sample` of its rows, or on its `largest` columns.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdfast._data import RAW, Block, Data, Frame
from gdfast._data.columns import with_targets
from gdfast._driver import Watch, drive
from gdfast._fit import Status
from gdfast._losses import LOG, SQUARED
from gdfast._problem import Problem, recentre
from gdfast._solvers import least_squares
from gdfast._solvers.dual.axes import Axes
from gdfast._solvers.dual.finish import patience, sample, working_set
from gdfast._solvers.dual.finish.largest import LargestColumns
from gdfast._solvers.dual.finish.working_set import MAX_SIDE
from gdfast._solvers.quasi_newton import QuasiNewton
from gdfast._solvers.root import Root, dwarfing_columns
from gdfast._types import Array

BATCH_TOL = 1e-4  # the root of an estimate, so it is kept far below what is needed
LEAST_TOL = 1e-11
PART_SHARE = 0.25  # of `tol`, for a check of part of the problem
WIDE = 1.25  # columns for each row, from which a `Root` pays
USUAL_STEPS = 10
TIME_SHARE = 0.6  # of the time that finishing takes, which epochs may have first
# The batch solvers can also do without a matrix.
BATCH_TIME_SHARE = 0.3
MAX_BATCH_PATIENCE = 12  # epochs


class Request(NamedTuple):
    """Points here are for the features x - axes.shift."""

    output: int
    point: Array
    doubt: float  # about how far off the point may be, as a share of its cost
    is_about_loose: bool  # a duality gap has proven all but the loose weights


class Ending(NamedTuple):
    point: Array
    status: Status | None  # None if only a part of the problem was taken on
    leeway: float = 0.0  # a point whose cost is at most this share higher is good enough too


class Finisher:
    """It ends within a share `tol` of the least cost."""

    def __init__(self, problem: Problem, axes: Axes, tol: float) -> None:
        data, l1 = problem.data, problem.penalty.l1
        self.problem, self.axes, self.tol = problem, axes, max(tol, LEAST_TOL)
        self.is_squares = problem.loss == SQUARED and not l1
        self.is_batch = self.is_squares or problem.loss == LOG
        self.stride = sample.stride_for(data)
        self.kept = _kept_by_root(problem) if self.stride == 1 else None
        side = data.n_features if self.kept is None else len(self.kept) + data.n_rows  # of a matrix
        if l1:
            side = min(side, 2 * data.n_rows, MAX_SIDE)
        self.is_too_large = not self.is_batch and side > MAX_SIDE

        n_steps, has_root = 1 if self.is_squares else USUAL_STEPS, self.kept is not None
        share = BATCH_TIME_SHARE if self.is_batch else TIME_SHARE
        epochs = patience.epochs_allowed(data, side, n_steps, has_root, self.stride, share)
        if self.is_batch:
            epochs = min(epochs, MAX_BATCH_PATIENCE)
        self.patience = math.inf if self.is_too_large else epochs

    def finish(self, requests: list[Request]) -> list[Ending]:
        """An ending for each request."""
        data, frame = self.problem.data, self.axes.frame
        if self.is_too_large or all(request.is_about_loose for request in requests):
            block = sample.gathered(data, self.stride)
            return [self._in_largest_columns(block, request) for request in requests]
        if self.is_squares:  # whose outputs share one matrix
            return self._by_batch(data, frame, requests)
        if self.kept is not None:
            root = Root(self.problem, sample.gathered(data, 1), self.kept)
            return [self._on_root(root, request) for request in requests]
        is_whole = self.is_batch or self.stride == 1
        data = data if self.is_batch else sample.gathered(data, self.stride)
        return [self._end(data, frame, request, is_whole) for request in requests]

    def _in_largest_columns(self, block: Block, request: Request) -> Ending:
        largest = LargestColumns(block, self.axes, request.point)
        request = request._replace(point=largest.start)
        ending = self._end(largest.block, largest.frame, request, is_whole=False)
        return ending._replace(point=largest.expand(ending.point))

    def _on_root(self, root: Root, request: Request) -> Ending:
        start = root.project(recentre(request.point[None], -self.axes.shift))[0]
        ending = self._end(root.block, RAW, request._replace(point=start), is_whole=True)
        return ending._replace(point=recentre(root.expand(ending.point[None]), self.axes.shift)[0])

    def _end(self, data: Data, frame: Frame, request: Request, is_whole: bool) -> Ending:
        tol = self.tol if is_whole else PART_SHARE * self.tol
        if self.is_batch:
            ending = self._by_batch(data, frame, [request])[0]
        else:
            part = self._part(data, [request.output])
            ending = Ending(*working_set.minimise(part, frame, request.point, tol, request.doubt))
        if is_whole and ending.status:
            return ending
        return Ending(ending.point, None, PART_SHARE * self.tol)

    def _by_batch(self, data: Data, frame: Frame, requests: list[Request]) -> list[Ending]:
        outputs, points = [r.output for r in requests], [r.point for r in requests]
        shift = np.zeros(data.n_features) if frame.shift is None else frame.shift
        choose = least_squares.solver if self.is_squares else QuasiNewton
        start, tol = recentre(np.array(points), -shift), min(BATCH_TOL, math.sqrt(self.tol) / 10)
        solver = choose(self._part(data, outputs), start, None, tol)
        run = drive(solver, None, Watch(progress=False), lambda run: run, lambda warning: None)
        return [Ending(point, run.status, self.tol) for point in recentre(run.point, shift)]

    def _part(self, data: Data, outputs: list[int]) -> Problem:
        """The problem for some outputs."""
        whole = self.problem
        is_all = outputs == list(range(data.n_targets))
        some = data if is_all else data.transform(with_targets, outputs)
        part = Problem(some, whole.loss, whole.penalty, whole.fit_intercept)
        if data is whole.data:
            part.moments = whole.moments
        return part


def _kept_by_root(problem: Problem) -> NDArray[np.intp] | None:
    """The columns that a `Root` would keep, if one is worth making."""
    data, (l2, l1) = problem.data, problem.penalty
    # With no penalty, any column beyond the number of rows makes the Newton matrix singular.
    most = data.n_features / WIDE if l2 else data.n_features - 1
    if l1 or data.n_rows > min(most, MAX_SIDE):
        return None
    kept = dwarfing_columns(problem)
    return kept if len(kept) + data.n_rows <= min(most, MAX_SIDE) else None
