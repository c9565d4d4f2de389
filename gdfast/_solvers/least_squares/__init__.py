"""Automatic runs for squared loss with no L1 penalty.

Where a square matrix of the columns or of the rows is cheap, one step reaches the minimum.
Otherwise conjugate gradients run, until they have cost as much as that matrix would have.
"""

from __future__ import annotations

from gdfast._data import Block, Data
from gdfast._driver import Solver
from gdfast._problem import Problem
from gdfast._solvers.least_squares.conjugate import ConjugateGradients
from gdfast._solvers.least_squares.steps import NewtonStep, Relay
from gdfast._solvers.least_squares.summary import summarise
from gdfast._solvers.least_squares.wide import RowSpace
from gdfast._types import Array

# Sides of the square matrix.
TINY = 64
SMALL = 512  # always worth it, since the estimators can then go on with partial_fit
LARGE = 2048  # a dense one now costs over a hundred passes
AFFORDABLE = 4096  # in memory, however small the data

USUAL_PASSES = 40  # of conjugate gradients on well-conditioned data
PATIENCE = 2000  # passes spent on the shortest minimiser, before settling for any

# Times, in dense multiplications of a pass.
CALL_WORK = 3e5
SPARSE_WORK = 4
MATRIX_ENTRY_WORK = 60
BLOCKED_SPEED_UP = 6


def solver(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    data = problem.data
    if is_direct(data, problem.penalty.l2):
        return _direct(problem, start, count, tol)
    first = ConjugateGradients(problem, start, count, tol)
    if _side(data) ** 2 <= max(data.n_entries, AFFORDABLE**2):
        first.seek_shortest()
        budget = max(1, int(_direct_passes(data)))
        return Relay(first, budget, lambda point: _direct(problem, point, count, tol))
    if data.n_features < data.n_rows or problem.penalty.l2:
        return first
    first.seek_shortest()
    return Relay(first, PATIENCE, lambda point: ConjugateGradients(problem, point, count, tol))


def is_direct(data: Data, l2: float) -> bool:
    """Whether to form a square matrix straight away."""
    side = _side(data)
    if side <= (TINY if data.is_sparse and is_wide(data) else SMALL):
        return True
    if side**2 > max(data.n_entries, AFFORDABLE**2):
        return False
    if not data.is_sparse and (side <= LARGE or not l2):
        return True
    return _direct_passes(data) <= USUAL_PASSES


def is_wide(data: Data) -> bool:
    """Whether that matrix is of the rows, which must then all be at hand."""
    return data.n_features > max(data.n_rows, TINY) and isinstance(data, Block)


def wide_solver(space: RowSpace, start: Array, count: int | None, tol: float | None) -> Solver:
    problem, stops = space.problem, count is None or tol is not None
    initial_cost = problem.checked(problem.cost(start))
    if space.is_sharp:
        return NewtonStep(start, initial_cost, *space.minimum(), stops)

    # Small columns can vanish beside huge ones in products of rows, so a unit-free test follows.
    def check(point: Array) -> Solver:
        descent = ConjugateGradients(problem, point, count, tol)
        if problem.data.n_features > AFFORDABLE:
            return descent
        return Relay(descent, USUAL_PASSES, lambda point: _by_columns(problem, point, count, tol))

    return Relay(NewtonStep(start, initial_cost, *space.minimum(), stops=False), 1, check)


def _direct(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    if not is_wide(problem.data):
        return _by_columns(problem, start, count, tol)
    return wide_solver(RowSpace(problem, start[:, -1]), start, count, tol)


def _by_columns(problem: Problem, start: Array, count: int | None, tol: float | None) -> Solver:
    data, intercept = problem.data, None if problem.fit_intercept else start[:, -1]
    summary = summarise(data, problem.penalty.l2 * data.total_weight, intercept)
    theta, stops = summary.theta(summary.factor.minimiser()), count is None or tol is not None
    return NewtonStep(start, problem.checked(summary.cost(start)), theta, summary.least_cost, stops)


def _side(data: Data) -> int:
    return data.n_rows if is_wide(data) else data.n_features


def _direct_passes(data: Data) -> float:
    """The cost of a direct solution, in steps of conjugate gradients."""
    side = _side(data)
    line_length = data.n_entries * side / (data.n_rows * data.n_features)
    entry_work = SPARSE_WORK if data.is_sparse else 1
    gram = data.n_entries * line_length * (entry_work if data.is_sparse else 0.5 / BLOCKED_SPEED_UP)
    factor = side**2 * (MATRIX_ENTRY_WORK + side / 6 / BLOCKED_SPEED_UP)
    step = data.n_targets * (2 * entry_work * data.n_entries + 20 * data.n_features)
    return (gram + factor) / (step + CALL_WORK + data.pass_overhead)
