"""The interior-point method on the rows and columns that matter.

Rows well inside their margin cost nothing, and most weights under L1 stay at zero. Without them a
problem is quicker to solve, and its lower bound shows whether any were wrongly left out.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Frame, passes
from gdfast._data.rows import combine
from gdfast._fit import Status
from gdfast._losses import Kind
from gdfast._problem import Penalty, Problem
from gdfast._solvers.dual.finish.interior import InteriorPoint
from gdfast._types import Array

Mask = NDArray[np.bool_]

MAX_SIDE = 2048  # of a matrix that is factorised
MIN_SPARE = 300  # rows or columns; fewer save less than another round would cost
MAX_SHARE = 0.6  # of the rows; a copy of more is not worth making
PART_SHARE = 0.8  # of `tol`; the rest is for whatever was left out


def minimise(
    problem: Problem, frame: Frame, start: Array, tol: float, doubt: float
) -> tuple[Array, Status | None]:
    """A point within a share `tol` of the least cost. No status means too many columns matter."""
    rows, columns = np.zeros(problem.data.n_rows, bool), _first_columns(problem, start)
    theta = best = start
    while (n_columns := int(columns.sum())) <= MAX_SIDE:
        _add_rows(rows, _excesses(problem, frame, theta), n_columns)
        if rows.all() and columns.all():
            method = InteriorPoint(problem, frame, best)
            is_proven = method.minimise(tol, doubt)
            return method.best, "converged" if is_proven else "max_iter"

        part, part_frame, kept = _part(problem, frame, rows, columns)
        method, theta = InteriorPoint(part, part_frame, best[kept]), np.zeros_like(start)
        is_proven = method.minimise(PART_SHARE * tol, doubt)
        theta[kept] = method.best
        overload = _add_columns(columns, problem, frame, rows, method.row_forces)
        cost, best_cost = (problem.cost(point[None], frame) for point in (theta, best))
        # Forces that are weaker by the overload hold every other weight at zero.
        if cost * problem.data.total_weight <= method.bound / overload * (1 + tol):
            return theta, "converged"
        best = theta if cost < best_cost else best
        if rows.all() and overload == 1:
            return best, "converged" if is_proven else "max_iter"
    return best, None


def _first_columns(problem: Problem, start: Array) -> Mask:
    """All of them, unless L1 leaves most at zero."""
    data = problem.data
    count = min(int(np.count_nonzero(start[:-1])), data.n_rows) + 1
    if not problem.penalty.l1 or data.n_features <= min(count + MIN_SPARE, MAX_SIDE):
        return np.ones(data.n_features, bool)
    return _largest(start[:-1] ** 2 * problem.spread()[1], count)


def _add_columns(columns: Mask, problem: Problem, frame: Frame, rows: Mask, forces: Array) -> float:
    """Take in those on which the rows' forces most overload L1. Return the greatest overload."""
    if columns.all():
        return 1.0
    block, all_forces = problem.data, np.zeros(len(rows))
    assert isinstance(block, Block)
    all_forces[rows] = forces
    loads = np.abs(combine(block, all_forces[None], frame)[0]) * ~columns
    loads /= problem.penalty.l1 * block.total_weight
    columns |= _largest(loads, max(MIN_SPARE, int(columns.sum()) // 2)) & (loads > 1)
    return max(float(loads.max()), 1.0)


def _excesses(problem: Problem, frame: Frame, theta: Array) -> Array:
    """How far each row is past its margin."""
    block, loss = problem.data, problem.loss
    assert isinstance(block, Block) and block.targets is not None
    z, y = passes.predictions(block, theta[None], frame=frame)[0][0], block.targets[0]
    is_margin = loss.kind == Kind.MARGIN
    excesses: Array = loss.margin + (1 - 2 * y) * z if is_margin else np.abs(z - y) - loss.margin
    if block.weights is not None:
        excesses[block.weights == 0] = -np.inf
    return excesses


def _add_rows(rows: Mask, excesses: Array, n_columns: int) -> None:
    """Take in those that have a loss, and some that nearly do."""
    rows |= excesses >= 0
    count = int(rows.sum())
    spare = max(MIN_SPARE, n_columns, count // 3)
    if count + spare > MAX_SHARE * len(rows):
        rows[:] = True
    else:
        rows |= _largest(np.where(rows, -np.inf, excesses), spare)


def _largest(values: Array, count: int) -> Mask:
    mask = np.zeros(len(values), bool)
    mask[np.argpartition(-values, min(count, len(values) - 1))[:count]] = True
    return mask


def _part(problem: Problem, frame: Frame, rows: Mask, columns: Mask) -> tuple[Problem, Frame, Mask]:
    """The problem on those rows and columns, its frame, and which parameters it keeps."""
    block = problem.data
    assert isinstance(block, Block) and block.targets is not None
    X = block.X[rows]
    is_used = np.bincount(X.indices, None, X.shape[1]) > 0 if block.is_sparse else X.any(axis=0)
    if frame.shift is not None:
        is_used |= frame.shift != 0
    if (columns & is_used).any():
        columns = columns & is_used
    if not columns.all():
        X = X[:, columns] if block.is_sparse else X.compress(columns, axis=1)
    weights = None if block.weights is None else block.weights[rows]
    part = Block(X, block.targets.compress(rows, axis=1), weights, block.n_threads)
    penalty = Penalty(*(term * block.total_weight / part.total_weight for term in problem.penalty))
    frame = Frame(None if frame.shift is None else frame.shift[columns])
    return (
        Problem(part, problem.loss, penalty, problem.fit_intercept),
        frame,
        np.append(columns, True),
    )
